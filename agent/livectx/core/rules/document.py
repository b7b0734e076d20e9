"""A rule set as one Markdown file.

The first line holds a hash of the rest. That tells a file that livectx wrote, which is never a
source, and tells whether someone has edited it since.
"""

from livectx.core.rules.model import RuleSet
from livectx.text.measure import digest, digest_bytes

_OPENING = "<!-- Written by livectx "


def render_document(rule_set: RuleSet) -> str:
    sections = (f"\n---\n\n**{rule.title}**\n\n{rule.sent_text.strip()}\n" for rule in rule_set.rules)
    body = "".join((f"# Rules, version {rule_set.version}\n", *sections))
    return _first_line(digest(body)) + body


def is_generated(text: str) -> bool:
    return text.startswith(_OPENING)


def is_untouched(text: str) -> bool:
    """Whether the text is as livectx wrote it, but for the blank line that a formatter puts after a comment."""
    first, end, body = text.partition("\n")
    return first + end == _first_line(digest(body.lstrip("\n")))


def is_as_written(data: bytes) -> bool:
    """The same to the byte, which is quick to tell of a large file."""
    return data.startswith(_first_line(digest_bytes(memoryview(data)[data.find(b"\n") + 1 :])).encode())


def _first_line(body_hash: str) -> str:
    return f"{_OPENING}({body_hash}). Edit the sources instead: an edited copy is set aside. -->\n"
