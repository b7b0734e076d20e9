"""Working out where a session is, and what it holds after a time in which livectx did not see it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from livectx.clients.base import Past, folders_down_to
from livectx.clients.transcripts import consult
from livectx.delivery import ledgers
from livectx.rules.globs import is_within
from livectx.rules.items import Item, some_version
from livectx.rules.model import Rule
from livectx.sources import git
from livectx.sources.files import shown_path
from livectx.store.session import Session

# A client writes a compaction into its transcript about when it runs the hook for it.
_SAME_COMPACTION_SECONDS = 2.0
_RULES_SENT = re.compile(rb"livectx: [a-z ]{0,40}rules[a-z ]{0,40} updated\.")
_LOST = Item("the rules that livectx sent earlier", (), unknown=True)


def follow_worktree(session: Session, cwd: str) -> Session:
    """A `cd` changes nothing, unless it enters another worktree of the same repository."""
    root = git.work_tree(cwd)
    if root is None or root == session.project:
        return session
    repository = git.repository(root)
    if repository is None or repository != git.repository(session.project):
        return session
    folder = os.path.normpath(os.path.join(root, os.path.relpath(session.launch.folder, session.project)))

    def moved(paths: Sequence[str]) -> list[str]:
        return [root + path[len(session.project) :] for path in paths if is_within(path, session.project)]

    return replace(
        session,
        project=root,
        launch=session.launch._replace(folder=folder if os.path.isdir(folder) else root),
        touched=session.touched.extended(moved(session.touched.paths)),
        reached=session.reached.extended(moved(session.reached.paths)),
    )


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
    return replace(session, ledger={**session.ledger, _LOST.key: _LOST})


def from_past(session: Session, past: Past, native: Sequence[Rule]) -> Session:
    """Count every native file that may have changed since the client loaded it as held in an unknown version."""
    edited = {rule.origin for rule in native if _edited_since(rule, past.loaded_at)}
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
        rule.origin: some_version(rule.origin) if _edited_since(rule, past.opened[rule.path]) else rule.as_loaded
        for rule in native
        if rule.scope and rule.path and rule.path in past.opened and rule.origin not in session.loaded
    }
    return ledgers.loaded_unseen(session, items)


def _edited_since(rule: Rule, moment: float | None) -> bool:
    if moment is None or rule.path is None:
        return True
    try:
        # File times come from a coarser clock, which lags by up to a hundredth of a second.
        return max(os.stat(rule.path).st_ctime, os.lstat(rule.path).st_ctime) >= moment - 0.01
    except OSError:
        return True
