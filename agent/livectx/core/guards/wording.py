"""livectx's own words in a refusal or a reminder. They quote the rule and its mark, and nothing of the call."""

from collections.abc import Iterable, Mapping, Sequence

from livectx.core.delta.wording import as_rule_text, names
from livectx.core.guards.built_in import built_in_rule
from livectx.core.guards.excerpts import Excerpt, quote
from livectx.core.guards.guard import Guard
from livectx.core.guards.triggers import Match, as_code
from livectx.core.guards.work import Shortfall
from livectx.text.measure import clip

_SHORTFALLS: Mapping[Shortfall, str] = {
    "not run": "Run {} first: it has not been seen to succeed since the last edit.",
    "failed": "The last call that ran {} failed. It has to succeed first.",
    "piped": "Run {} without the pipe, which hides whether it succeeds.",
    "background": "Run {} in the foreground, so that its result is known.",
    "hidden": "Run {} as a call of its own: other commands in the call hid whether it succeeded.",
    "unknown": "Run {} in the foreground and wait for it: the result of its last run is not known.",
    "not joined": "Run {} first, or join it to what follows with `&&`, so that a failure stops the rest.",
    "edits first": "This call edits a file first. Move that edit to a call of its own, and run {} after it.",
}
STOP_OPENING = "livectx: this turn edited files"
# Long headings and escaped characters add to the excerpts, and the whole must fit into one answer.
_MOST_QUOTED_BYTES = 8500
_MOST_RECEIPTS = 3


def denial(guards: Sequence[Guard]) -> str:
    advice = "The same call will be refused again. Find a way that keeps the rule, or ask the user."
    return _refusal(guards, advice)


def interruption(guards: Sequence[Guard]) -> str:
    return _refusal(guards, "If the rule is kept, try again: this rule will not stop the call a second time.")


def requirement(unmet: Mapping[Guard, Shortfall], *, is_stuck: bool) -> str:
    ending = "This has been refused twice already, so stop and ask the user." if is_stuck else "Then try again."
    return _refusal(list(unmet), f"{_shortfalls(unmet)} {ending}")


def stop(unmet: Mapping[Guard, Shortfall]) -> str:
    opening = f"{STOP_OPENING}, and {_rules(unmet)} not been kept yet."
    advice = f"{_shortfalls(unmet)} If that cannot be done, tell the user."
    return "\n".join((opening, _quoted(guard.excerpt for guard in unmet), "", advice))


def reminder(match: Match) -> str:
    opening = f"livectx: a reminder of a rule that concerns {as_rule_text(match.subject)}."
    return f"{opening}\n{_quoted([match.guard.excerpt])}"


def replaced_command(command: str, successor: Excerpt) -> str:
    opening = f"livectx: the rules no longer name {as_rule_text(as_code(command))}. The rule that did now reads:"
    return f"{opening}\n{_quoted([successor])}"


def distant_rules(excerpts: Iterable[Excerpt]) -> str:
    return f"livectx: a reminder of rules that are still in force.\n{quote(excerpts)}"


def refusal_receipt(match: Match) -> str:
    return f"refused {match.subject} ({place(match.guard)})"


def stop_receipt(guard: Guard) -> str:
    return f"asked for {as_code(guard.mark.required)} before the turn ends ({place(guard)})"


def reminder_receipt(guard: Guard) -> str:
    return f"reminded of {place(guard)}"


def files_receipt(excerpts: Iterable[Excerpt]) -> str:
    return f"reminded of {names(list(dict.fromkeys(excerpt.item.key for excerpt in excerpts)), 160)}"


def joined_receipts(receipts: Iterable[str]) -> str:
    different = list(dict.fromkeys(receipts))
    more = len(different) - _MOST_RECEIPTS
    return "; ".join(different[:_MOST_RECEIPTS]) + (f" and {more} more" if more > 0 else "")


def place(guard: Guard) -> str:
    return guard.origin if guard.rule is built_in_rule() else f"{names([guard.origin], 160)}:{guard.line}"


def _refusal(guards: Sequence[Guard], advice: str) -> str:
    opening = f"livectx: this call did not run, because of {'this rule' if _is_one(guards) else 'these rules'}."
    return "\n".join((opening, _quoted(guard.excerpt for guard in guards), "", advice))


def _quoted(excerpts: Iterable[Excerpt]) -> str:
    return clip(quote(excerpts), _MOST_QUOTED_BYTES)


def _rules(guards: Iterable[Guard]) -> str:
    return "this rule has" if _is_one(guards) else "these rules have"


def _is_one(guards: Iterable[Guard]) -> bool:
    return len({guard.excerpt.block.id for guard in guards}) == 1


def _shortfalls(unmet: Mapping[Guard, Shortfall]) -> str:
    sentences = (_SHORTFALLS[lack].format(as_rule_text(as_code(guard.mark.required))) for guard, lack in unmet.items())
    return " ".join(dict.fromkeys(sentences))
