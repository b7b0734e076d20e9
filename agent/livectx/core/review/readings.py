"""What a scan has read, in the form in which review compares it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakKeyDictionary

from livectx.core.review.texts import is_file, reviewed_text, stored_content
from livectx.core.rules.model import Rule
from livectx.core.sources.disk import Content
from livectx.core.sources.scan import Scan

_STORED: WeakKeyDictionary[Rule, Content] = WeakKeyDictionary()


def reviewed_content(path: str, content: Content, *, is_settings: bool) -> Content | None:
    text = reviewed_text(path, content.text, is_settings=is_settings)
    # An unchanged file then gives the same object as before, which is quick to compare.
    return content if text is content.text else None if text is None else content._replace(text=text)


@dataclass
class Readings:
    """Holds each file and stored rule as it really is on disk."""

    contents: dict[str, Content | None] = field(default_factory=dict)
    """None is for a file that has nothing which review is about."""
    personal: set[str] = field(default_factory=set)
    settings_files: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, scan: Scan, managed: Iterable[Rule], before: Self) -> Self:
        readings = cls(dict(scan.contents), set(scan.personal), set(scan.settings_files))
        for path, content in scan.contents.items():
            if (is_settings := path in scan.settings_files) or before.contents.get(path) is not content:
                readings.contents[path] = reviewed_content(path, content, is_settings=is_settings)
        for rule in (rule for rule in managed if rule.path is None):
            if rule not in _STORED:
                _STORED[rule] = stored_content(rule)
            readings.contents[rule.origin] = _STORED[rule]
        return readings

    def is_gone(self, key: str) -> bool:
        """A file may also have gone unread, as when nothing imports it any more."""
        return key not in self.contents and not (is_file(key) and os.path.isfile(key))
