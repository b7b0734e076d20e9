"""What the scans of one pass have read, in the form in which review compares it."""

import os
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from livectx.review.texts import is_file, reviewed_text, stored_content
from livectx.rules.model import Rule
from livectx.sources.disk import Content
from livectx.sources.scan import Scan

_STORED: WeakKeyDictionary[Rule, Content] = WeakKeyDictionary()


class Readings:
    """Holds each file and stored rule as it really is, whatever stood in for it."""

    def __init__(self) -> None:
        self.contents: dict[str, Content | None] = {}
        """None is for a file that has nothing which review is about."""
        self.personal: set[str] = set()
        self.settings_files: set[str] = set()
        self.used_stand_ins: set[str] = set()

    def add(self, scan: Scan, managed: Iterable[Rule]) -> None:
        self.personal |= scan.personal
        self.settings_files |= scan.settings_files
        self.used_stand_ins |= scan.used_stand_ins
        for path, content in scan.contents.items():
            text = reviewed_text(path, content.text, is_settings=path in scan.settings_files)
            # An unchanged file then gives the same object as before, which is quick to compare.
            self.contents[path] = (
                content if text is content.text else None if text is None else content._replace(text=text)
            )
        for rule in (rule for rule in managed if rule.path is None):
            if rule not in _STORED:
                _STORED[rule] = stored_content(rule)
            self.contents[rule.origin] = _STORED[rule]

    def is_gone(self, key: str) -> bool:
        """A file may also have gone unread, as when nothing imports it any more."""
        return key not in self.contents and not (is_file(key) and os.path.isfile(key))
