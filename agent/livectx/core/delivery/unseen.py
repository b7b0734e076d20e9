"""Working out, from file times and a transcript, what a client loaded at a time when livectx did not see it.

A session of which livectx has no record is sent every native file that may have changed since it began. If its
transcript shows that livectx had sent it rules, those are withdrawn and sent anew.
"""

import os
import re
from collections.abc import Sequence

from livectx.core.clients.events import Past
from livectx.core.clients.transcripts import Transcript
from livectx.core.rules.items import Items, some_version
from livectx.core.rules.model import Rule
from livectx.core.sources.scan import shown_path

# File times come from a coarser clock, which lags by up to this much.
_FILE_CLOCK_SECONDS = 0.01
_RULES_SENT = re.compile(rb"livectx: [a-z ]{0,40}rules[a-z ]{0,40} updated\.")


def was_sent_rules(transcript: str) -> bool:
    with Transcript(transcript) as file:
        return any(file.matches(_RULES_SENT, file.size))
    return False


def ledger_from(past: Past, native: Sequence[Rule], root: str) -> Items:
    """The session holds the files that are unchanged since its client loaded them, and some version of the others."""
    edited = {rule.origin for rule in native if edited_since(rule, past.loaded_at)}
    loaded = None if past.files is None else {shown_path(path, root) for path in past.files}

    def may_differ(rule: Rule) -> bool:
        # An old file may have been imported only since.
        newly_imported = rule.imported and bool(edited) and (loaded is None or rule.origin not in loaded)
        return rule.origin in edited or newly_imported

    gone = [shown_path(path, root) for path in past.files or () if not os.path.lexists(path)]
    # The transcript also lists files that are not rules, such as the client's own memory.
    gone = [key for key in gone if not os.path.isabs(key) and "/projects/" not in key]
    ledger = {
        rule.origin: some_version(rule.origin) if may_differ(rule) else rule.as_loaded
        for rule in native
        if rule.scope is None and rule.self_loaded
    }
    return ledger | {key: some_version(key) for key in gone}


def scoped_files_from(past: Past, native: Sequence[Rule]) -> Items:
    opened = past.opened or {}
    return {
        rule.origin: some_version(rule.origin) if edited_since(rule, opened[rule.path]) else rule.as_loaded
        for rule in native
        if rule.scope and rule.path and rule.path in opened
    }


def edited_since(rule: Rule, moment: float | None, slack: float = _FILE_CLOCK_SECONDS) -> bool:
    if moment is None or rule.path is None:
        return True
    try:
        return max(os.stat(rule.path).st_ctime, os.lstat(rule.path).st_ctime) >= moment - slack
    except OSError:
        return True
