"""A rule set as one Markdown file.

The first line holds a hash of the rest. That tells a file that livectx wrote, which is never a
source, and tells whether someone has edited it since.
"""

from livectx.core.rules.model import Rule, RuleSet
from livectx.text.measure import digest, one_line

_OPENING = "<!-- Written by livectx "


def render_document(rule_set: RuleSet) -> str:
    body = f"# Rules, version {rule_set.version}\n" + "".join(map(_section, rule_set.rules))
    return _first_line(body) + body


def is_generated(text: str) -> bool:
    return text.startswith(_OPENING)


def is_untouched(text: str) -> bool:
    """Whether the text is as livectx wrote it, but for the blank line that a formatter puts after a comment."""
    first, end, body = text.partition("\n")
    return first + end == _first_line(body.lstrip("\n"))


def _first_line(body: str) -> str:
    return f"{_OPENING}({digest(body)}). Edit the sources instead: an edited copy is set aside. -->\n"


def _section(rule: Rule) -> str:
    terms = ["absolute"] if rule.authority == "absolute" else []
    if rule.scope_words:
        terms.append(f"for {rule.scope_words}")
    title = one_line(rule.origin + (f" ({', '.join(terms)})" if terms else ""), 1000)
    return f"\n---\n\n**{title}**\n\n{rule.sent_text.strip()}\n"
