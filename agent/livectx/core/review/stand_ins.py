"""The text that stays in force while a file is held. It lacks none of the trusted rules that are on disk. Pure."""

from collections.abc import Callable, Iterable
from difflib import SequenceMatcher

from livectx.core.review.origins import Evidence, Question, Trusted, find_suspect
from livectx.core.review.statements import statements, together


def first_text(name: str, trusted: Trusted, own_texts: Iterable[str], evidence: Evidence) -> str | None:
    """For a file without an earlier text: the user's last commit that needs no review, or else the merge-base's."""
    wanted = statements(trusted.base) - together(one for one in evidence.own if one.is_in_head).removed
    whole = (text for text in own_texts if wanted <= statements(text))
    return next((text for text in whole if not find_suspect(Question(name, None, text), evidence)), trusted.base)


def with_newer_trusted_lines(
    question: Question, trusted: Trusted, past_texts: Callable[[], Iterable[str]]
) -> str | None:
    """A branch may have begun from a newer trusted text than the earlier one. Return None if it has not."""
    on_disk = statements(trusted.base) & statements(*trusted.tips) & statements(question.text)
    if not (trusted.base and (lacking := "\n".join(on_disk - statements(question.earlier)))):
        return None
    earlier, base = (f"{text.rstrip()}\n".splitlines(keepends=True) for text in (question.earlier or "", trusted.base))
    lines: list[str] = []
    for kind, start, end, base_start, base_end in SequenceMatcher(None, earlier, base).get_opcodes():
        old, new = earlier[start:end], base[base_start:base_end] if kind != "equal" else []
        # A wrapped line holds only part of a statement.
        new = [line for line in new if not line.strip() or any(part in lacking for part in statements(line))]
        if not "".join(new).strip():
            new = []
        elif old:
            replaced = {line for text in past_texts() for line in text.splitlines(keepends=True)}.difference(base)
            old = [line for line in old if line not in replaced]
        lines += (*old, *new)
    return "".join(lines)
