"""livectx's own words in what a session reads. `benchmarks/understanding/` says how they were chosen.

They are plain statements, because clients distrust injected text that gives orders. Only a line that introduces
removed text says "withdrawn", and the removed words are that line's only text in straight double quotes.
"""

import re
from collections.abc import Iterable, Sequence

from livectx.core.rules.items import Item
from livectx.text.controls import escaped_line, escaped_text
from livectx.text.hidden import with_hidden_spelt_out
from livectx.text.measure import clip, one_line, size

MORE_FOLLOWS = "More follows at the next step."
LEFT_OUT = "Not included for lack of room (`livectx show` has them):"
STEPS_REORDERED = "These steps now come in this order:"

_QUOTE_BYTES = 800
_SENTENCE_BYTES = 200
_OLD_WORDS_BYTES = 80
_MOST_OLD_WORDS = 4
_TITLE_SEPARATORS = " :|-\u2013\u2014"
# What a rule could write to pass for livectx or for the client. A dot goes in after each match.
_FRAMING_LOOKALIKE = re.compile(
    r"""<(?=[\s/]*(?:system[-_\s]?reminder|hook_context))
    | (?<=\bnow\s)w(?=ithdrawn\b) | (?<=\bit\ssaid\sis\s)w(?=ithdrawn\b)
    | \bl(?=ivectx\s*:\s*[a-z ]{0,60}updated)
    | \bn(?=ow\ reads(?::|\ as\ follows))
    | \bM(?=oved\ here\ from\ (?:\[|under|elsewhere)|ore\ follows\ at\ the\ next\ step)
    | \bW(?=hat\ stood\ under\ \[) | \bN(?=o\ longer\ here,\ though|ot\ included\ for\ lack\ of\ room)
    | \bH(?=eld\ back\ by\ the\ token\ budget)
    | \bT(?=hese\ steps\ now\ come\ in\ this\ order)
    | \[(?=passing\ instructions\ from\ the\ user)
    | ^[ \t]*\[(?=[^\[\]\n]{0,300}?(?:\.(?:mdc?|markdown|cursorrules)\b|\ >\ |\ \((?:absolute|for)\b|qdrant:)
                  [^\[\]\n]{0,1000}\][ \t]*$)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def as_rule_text(text: str) -> str:
    """A rule's words, in a form that cannot be taken for a line of livectx's or a tag of the client's."""
    return _FRAMING_LOOKALIKE.sub("\\g<0>\u00b7", escaped_text(text))


def framing(items: Iterable[Item]) -> str:
    return f"livectx: {' and '.join(dict.fromkeys(item.topic for item in items))} updated."


def label(item: Item, headings: Sequence[str]) -> str:
    """Such as `[CLAUDE.md > Testing]`."""
    terms = ["absolute"] if item.absolute else []
    if item.scope:
        terms.append(f"for {_name(item.scope)}")
    name = _name(item.key) + (f" ({', '.join(terms)})" if terms else "")
    return f"[{' > '.join((name, *map(as_rule_text, _without_repeats(item.key, headings))))}]"


def over_budget(items: Sequence[Item]) -> str:
    return f"Held back by the token budget (`livectx show` has them): {names([item.key for item in items], 900)}."


def left_out(keys: Sequence[str]) -> str:
    return f"{LEFT_OUT} {names(keys, 900)}."


def file_withdrawn(item: Item, *, in_part: bool) -> str:
    exception = ", except what also stands under another name" if in_part else ""
    return f"Now withdrawn: all of {_name(item.key)}{exception}."


def file_replaced(item: Item) -> str:
    return f"{_name(item.key)} now reads as follows, and whatever else it said is withdrawn."


def section_moved(old_label: str, new_label: str) -> str:
    return f"What stood under {old_label} now stands under {new_label}."


def withdrawn(text: str, where: str = "") -> str:
    """`where` is a former place, for text that the label above does not place."""
    return f"Now withdrawn: {_quote(text, _QUOTE_BYTES)}{_bracketed(where)}"


def no_longer_here(text: str, where: str = "") -> str:
    return f"No longer here, though it stands elsewhere: {_quote(text, _QUOTE_BYTES)}{_bracketed(where)}"


def former_place(section_label: str, lead: str) -> str:
    """Either part may be empty."""
    under = f"under \u201c{as_rule_text(one_line(lead, 80))}\u201d" if lead else ""
    return " ".join(filter(None, (section_label, under))).replace('"', "'")


def moved_from(places: Sequence[str], *, reworded: bool) -> str:
    listed = " and ".join(place or "elsewhere in this section" for place in places)
    return f"Moved here from {listed}{'.' if reworded else ':'}"


def now_reads(subject: str, old_words: Sequence[str], *, only_cuts: bool) -> str:
    """`subject` is such as "this rule"."""
    quotes = [_quote(words, _OLD_WORDS_BYTES) for words in dict.fromkeys(old_words)]
    if not quotes:
        return f"{subject.capitalize()} now reads:"
    if len(quotes) > _MOST_OLD_WORDS:
        quotes, only_cuts = [*quotes[:_MOST_OLD_WORDS], "other words"], False
    listed = " and ".join(filter(None, (", ".join(quotes[:-1]), quotes[-1])))
    return f"{'Without' if only_cuts else 'In place of'} {listed}, {subject} now reads:"


def part_number(part: int, parts: int) -> str:
    return f"(part {part} of {parts})"


def names(keys: Sequence[str], limit: int = 160) -> str:
    """As many of the names as fit in about `limit` bytes."""
    listed: list[str] = []
    for key in keys:
        short = _name(key, 150)
        limit -= size(short) + 2
        if limit < 0 and listed:
            return f"{', '.join(listed)} and {len(keys) - len(listed)} more"
        listed.append(short)
    return ", ".join(listed)


def _name(key: str, limit: int = 300) -> str:
    return clip(as_rule_text(escaped_line(key)), limit)


def sentence_to_quote(text: str) -> str:
    """Enough of a sentence to show what it asked."""
    return _shortened(text, _SENTENCE_BYTES)


def _quote(text: str, limit: int) -> str:
    # Old words are quoted to take them back, and hidden ones among them must not be given again.
    line = as_rule_text(with_hidden_spelt_out(" ".join(text.split())))
    return f'"{_shortened(line, limit)}"'


def _shortened(line: str, limit: int) -> str:
    if size(line) <= limit:
        return line
    opening = clip(line, limit - limit // 4)[:-1]
    end = line.encode()[-(limit // 4) :].decode(errors="ignore")
    return f"{opening.rpartition(' ')[0] or opening} … {end.partition(' ')[2] or end}"


def _bracketed(text: str) -> str:
    return f" ({text})" if text else ""


def _without_repeats(key: str, headings: Sequence[str]) -> list[str]:
    """Many files have their own name as their title."""
    file_name = key.rpartition("/")[2]
    titles = [file_name]
    for heading in headings:
        title = heading
        if heading.strip("`*").casefold().startswith(file_name.casefold()):
            rest = heading.lstrip("`*")[len(file_name) :].lstrip("`*")
            title = rest.lstrip(_TITLE_SEPARATORS) if rest[:1] in _TITLE_SEPARATORS else heading
        if title and title.casefold() != titles[-1].casefold():
            titles.append(title)
    return titles[1:]
