"""livectx's own words in a refusal or a reminder. They quote the rule and its mark, and nothing of the call."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from livectx.core.delta.wording import as_rule_text, names
from livectx.core.guards.built_in import built_in_rule
from livectx.core.guards.excerpts import Excerpt, quote
from livectx.core.guards.guard import Guard
from livectx.core.guards.triggers import Match, as_code
from livectx.core.guards.work import Shortfall
from livectx.text.controls import escaped_line
from livectx.text.measure import clip, one_line

_SHORTFALLS: Mapping[Shortfall, str] = {
    "not run": "Run {} first: it has not been run since the last edit.",
    "failed": "The last call that ran {} failed. It has to succeed first.",
    "piped": "Run {} as a call of its own and read its output first: in this call, the pipe hides whether it succeeds.",
    "background": "Wait until {} has finished, or run it in the foreground.",
    "not joined": "Run {} first, or join it to what follows with `&&`, so that a failure stops the rest.",
    "edits first": "This call edits a file first. Move that edit to a call of its own, and run {} after it.",
}
_CAN_ALLOW = "who can let it through with `livectx allow`."
STOP_OPENING = "livectx: this turn edited files"
# Long headings and escaped characters add to the excerpts, and the whole must fit into one answer.
_MOST_QUOTED_BYTES = 8500
_MOST_RECEIPTS = 3
_MOST_PLACES = 10


def denial(guards: Sequence[Guard]) -> str:
    advice = "The same call will be refused again. Find a way that keeps the rule, or ask the user"
    return _refusal(guards, f"{advice}." if guards[0].rule is built_in_rule() else f"{advice}, {_CAN_ALLOW}")


def question(guards: Sequence[Guard]) -> str:
    """The user reads it at the client's prompt. Where nobody can answer, the model reads it in place of a result."""
    opening = f"livectx: this call needs the user's approval, because of {_these(guards)}."
    return _message(opening, guards, f"If nobody could be asked here, it did not run: ask the user, {_CAN_ALLOW}")


def need_to_ask(guards: Sequence[Guard]) -> str:
    return _refusal(guards, f"It needs the user's approval. Ask the user, {_CAN_ALLOW} Then make the same call again.")


def interruption(guards: Sequence[Guard]) -> str:
    return _refusal(guards, "If the rule is kept, try again: this rule will not stop the call a second time.")


def requirement(unmet: Mapping[Guard, Shortfall], *, is_stuck: bool) -> str:
    give_up = f"This has been refused twice already, so stop and ask the user, {_CAN_ALLOW}"
    return _refusal(unmet, f"{_shortfalls(unmet)} {give_up if is_stuck else 'Then try again.'}")


def stop(unmet: Mapping[Guard, Shortfall]) -> str:
    opening = f"{STOP_OPENING}, and {_these(unmet)} {'has' if _is_one(unmet) else 'have'} not been kept yet."
    return _message(opening, unmet, f"{_shortfalls(unmet)} If that cannot be done, tell the user.")


def reminder(match: Match) -> str:
    opening = f"livectx: a reminder of a rule that concerns {as_rule_text(match.subject)}."
    return f"{opening}\n{_quoted([match.guard.excerpt])}"


def changed_by_script(match: Match) -> str:
    opening = f"livectx: that script has made {as_rule_text(match.subject)}, which this rule concerns."
    return _message(opening, [match.guard], "If the rule does not allow that, undo the change or tell the user.")


def replaced_command(command: str, successor: Excerpt) -> str:
    opening = f"livectx: the rules no longer name {as_rule_text(as_code(command))}. The rule that did now reads:"
    return f"{opening}\n{_quoted([successor])}"


def removed_paths(places: Sequence[tuple[str, int, str]]) -> tuple[str, str]:
    """Each place is a rule's file, a line, and the path that it names. Return the text and the receipt."""
    shown = [(f"{names([origin])}:{line}", as_code(path)) for origin, line, path in places[:_MOST_PLACES]]
    more = [f"- and {len(places) - len(shown)} more"] if len(places) > len(shown) else []
    opening = "livectx: the project's rules still name what you have just moved or deleted."
    lines = (f"- {where} names {as_rule_text(path)}" for where, path in shown)
    advice = "If that is to last, update those lines in the same change, or tell the user."
    return "\n".join((opening, *lines, *more, advice)), "{} names {}, which is gone".format(*shown[0])


def distant_rules(excerpts: Iterable[Excerpt]) -> str:
    return f"livectx: a reminder of rules that are still in force.\n{quote(excerpts)}"


def refusal_receipt(match: Match, *, asks: bool, is_repeated: bool) -> str:
    receipt = f"{'asked about' if asks else 'refused'} {match.subject} ({place(match.guard)})"
    needs_user = match.guard.mark.strength == "ask" or (is_repeated and match.guard.mark.strength != "interrupt")
    is_for_user = needs_user and not asks and match.guard.rule is not built_in_rule()
    return f"{receipt}; `livectx allow` lets it through once" if is_for_user else receipt


def stopped_notice(marks: Mapping[str, str]) -> str:
    """`marks` has the file of each."""
    listed = joined_receipts(
        f"{escaped_line(one_line(mark, 120))} ({names([origin])})" for mark, origin in marks.items()
    )
    return f"{'this guard has' if len(marks) == 1 else 'these guards have'} stopped: {listed}"


def stop_receipt(guard: Guard) -> str:
    return f"asked for {_required(guard)} before the turn ends ({place(guard)})"


def reminder_receipt(guard: Guard) -> str:
    return f"reminded of {place(guard)}"


def files_receipt(excerpts: Iterable[Excerpt]) -> str:
    return f"reminded of {names(list(dict.fromkeys(excerpt.item.key for excerpt in excerpts)))}"


def joined_receipts(receipts: Iterable[str]) -> str:
    different = list(dict.fromkeys(receipts))
    more = len(different) - _MOST_RECEIPTS
    return "; ".join(different[:_MOST_RECEIPTS]) + (f" and {more} more" if more > 0 else "")


def place(guard: Guard) -> str:
    return guard.origin if guard.rule is built_in_rule() else f"{names([guard.origin])}:{guard.line}"


def _refusal(guards: Collection[Guard], advice: str) -> str:
    return _message(f"livectx: this call did not run, because of {_these(guards)}.", guards, advice)


def _these(guards: Iterable[Guard]) -> str:
    return "this rule" if _is_one(guards) else "these rules"


def _message(opening: str, guards: Collection[Guard], advice: str) -> str:
    text = _quoted(guard.excerpt for guard in guards)
    if branch := next((guard.branch for guard in guards if guard.branch), ""):
        text += f"\n\nThat is from the branch {as_code(branch)}, which this checkout is older than."
    return f"{opening}\n{text}\n\n{advice}"


def _required(guard: Guard) -> str:
    return " or ".join(map(as_code, guard.mark.required[:_MOST_RECEIPTS]))


def _quoted(excerpts: Iterable[Excerpt]) -> str:
    return clip(quote(excerpts), _MOST_QUOTED_BYTES)


def _is_one(guards: Iterable[Guard]) -> bool:
    return len({guard.excerpt.block.id for guard in guards}) == 1


def _shortfalls(unmet: Mapping[Guard, Shortfall]) -> str:
    sentences = (_SHORTFALLS[lack].format(as_rule_text(_required(guard))) for guard, lack in unmet.items())
    return " ".join(dict.fromkeys(sentences))
