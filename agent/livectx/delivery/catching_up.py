"""Working out what a session holds after a time in which livectx did not see it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from livectx.clients.events import Past
from livectx.clients.transcripts import consult
from livectx.delivery import ledgers
from livectx.rules.items import Item, some_version
from livectx.rules.model import Rule
from livectx.sources.files import shown_path
from livectx.store.session import Session
from livectx.text.paths import folders_down_to, is_within

# A client writes a compaction into its transcript about when it runs the hook for it.
_SAME_COMPACTION_SECONDS = 2.0
# File times come from a coarser clock, which lags by up to this much.
_FILE_CLOCK_SECONDS = 0.01
_RULES_SENT = re.compile(rb"livectx: [a-z ]{0,40}rules[a-z ]{0,40} updated\.")
_LOST = Item("the rules that livectx sent earlier", (), unknown=True)


def folders_above(paths: Sequence[str], top: str) -> set[str]:
    parents = {os.path.dirname(path) for path in paths if is_within(path, top) and path != top}
    return {folder for parent in parents for folder in folders_down_to(parent, top)}


def caught_up(session: Session, past: Past, native: Sequence[Rule], first_seen: bool) -> Session:
    if first_seen or (past.compacted_at or 0) > session.compacted_at + _SAME_COMPACTION_SECONDS:
        session = from_past(session, past, native)
    return _with_unseen_loads(session, past, native)


def with_lost_deliveries(session: Session, transcript: str) -> Session:
    """A session that was sent rules of which there is no record. Some may have gone since, so all are withdrawn."""
    if not consult(transcript, lambda found: bool(_RULES_SENT.search(found.data)), False):
        return session
    return with_unknown_deliveries(session)


def with_unknown_deliveries(session: Session) -> Session:
    return replace(session, ledger={**session.ledger, _LOST.key: _LOST})


def from_past(session: Session, past: Past, native: Sequence[Rule]) -> Session:
    """Count every native file that may have changed since the client loaded it as held in an unknown version."""
    edited = {rule.origin for rule in native if edited_since(rule, past.loaded_at)}
    loaded = None if past.files is None else {shown_path(path, session.project) for path in past.files}

    def changed(rule: Rule) -> bool:
        # An old file may have been imported only since.
        newly_imported = rule.imported and bool(edited) and (loaded is None or rule.origin not in loaded)
        return rule.origin in edited or newly_imported

    gone = [shown_path(path, session.project) for path in past.files or () if not os.path.lexists(path)]
    # The transcript also lists files that are not rules, such as the client's own memory.
    gone = [key for key in gone if not os.path.isabs(key) and "/projects/" not in key]
    return replace(ledgers.unknown(session, native, changed, gone), compacted_at=past.compacted_at or 0.0)


def _with_unseen_loads(session: Session, past: Past, native: Sequence[Rule]) -> Session:
    if past.opened is None:
        return session
    items = {
        rule.origin: some_version(rule.origin) if edited_since(rule, past.opened[rule.path]) else rule.as_loaded
        for rule in native
        if rule.scope and rule.path and rule.path in past.opened and rule.origin not in session.loaded
    }
    return ledgers.loaded_unseen(session, items)


def edited_since(rule: Rule, moment: float | None, slack: float = _FILE_CLOCK_SECONDS) -> bool:
    if moment is None or rule.path is None:
        return True
    try:
        return max(os.stat(rule.path).st_ctime, os.lstat(rule.path).st_ctime) >= moment - slack
    except OSError:
        return True
