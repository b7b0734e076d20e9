"""The marks that a plain sentence asks for. Pure.

A sentence is plain only if one of the forms here matches all of it, up to the reason that it gives. Any word that
they do not know may narrow it, so it then gets no mark.
"""

import re
from collections.abc import Sequence

from livectx.audit.code_spans import PACKAGE_MANAGERS, banned_commands, glob_of, is_command, required_commands
from livectx.audit.general_titles import is_general_label
from livectx.core.guards.mark_syntax import Mark
from livectx.text.sentences import CODE_SPAN

_SPAN = re.compile(CODE_SPAN)
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|unless|except|exceptions?|without|until|while|during|only|but|however|otherwise"
    r"|optional(?:ly)?|recommended|usually|ideally|as needed|where possible)\b",
    re.IGNORECASE,
)
_PAUSE = r" ?[\u2014\u2013] ?| --? |[;:] "
_OPENING = re.compile(r"^[^\w`]*(?:[ x]?\] |(?:warning|important|caution)\] )?", re.IGNORECASE)
_LABEL = re.compile(rf"([\w &-]+?)(?:{_PAUSE}| ?[:!] )")
_STRESS = re.compile(r" \((?:required|mandatory|important)\)\Z", re.IGNORECASE)
_ONLY_STRESSES = re.compile(
    r"\b(?:(?:fails?|breaks?) (?:otherwise|without (?:it|them)|if you (?:skip|forget|don't))|no exceptions"
    rf"|(?:{'|'.join(PACKAGE_MANAGERS)}|uv)\W{{1,4}}only(?=[.*;,)]|\Z)|only package manager)(?!\w)",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(
    r"\b(?:unless|except|exceptions?|however|but|only|fine|okay|allowed|skip|if you|approval|permission)\b",
    re.IGNORECASE,
)
_PLACE_OR_TIME = r"(?:on|in|to|for|from|at|as|against|with|within|after|before|inside|outside|under|via|that|or)\b"
_NO_PLACE_OR_TIME = rf"(?! ?{_PLACE_OR_TIME})"
_WHY = r",? (?:because|since|as it|as they) |(?:, | \()(?:it|they|see|use)\b| \((?:auto-)?generated\)"
# One word in brackets, such as "(frontend)", more often names a place than a reason.
_REASON = rf"(?:(?:(?:{_PAUSE}| \((?=[^ )]+ )){_NO_PLACE_OR_TIME}|{_WHY}).*)?"

_HAS_MANY_USES = ("npm install", "npm i", "pnpm install", "bun install", "pip install", "git checkout")

_SOME = rf"{CODE_SPAN}(?:(?:,|,? or|,? and|,? nor| ?/) ?{CODE_SPAN})*"
_MANAGER = rf"`?(?:{'|'.join(PACKAGE_MANAGERS)}|uv)`?"
_MANAGERS = rf"{_MANAGER}(?:(?:,|,? or|,? and|,? nor| ?/) ?{_MANAGER})*"
_NEVER = r"(?:please )?(?:you (?:must|should) (?:never|not)|must not|never(?: ever)?|do not(?: ever)?|don['\u2019]t)"
_ALWAYS = r"(?:please )?(?:you )?(?:must |should )?(?:always )?(?:(?:make sure|be sure|remember) to )?"
_BY_HAND = r"(?: (?:directly|manually|by hand|yourself))?"
_HERE = (
    r"(?: (?:here|(?:in|for) this (?:repo|repository|project)|anywhere|at all|on any branch|under any circumstances"
    r"|for any reason))?"
)
# A ban may end with something that no mark can name: "`make seed` or any similar script".
_OR_MORE = rf"(?:,? or(?: (?!{_PLACE_OR_TIME})[\w-]+){{1,3}})?"
_EDIT = r"(?:manually |directly |hand-)?(?:edit|modify|change|touch)(?: or (?:edit|modify|change|delete|create))?"
_FILES = r"(?:(?:the |any )?(?:generated )?(?:files?|anything|code) (?:in|under|inside) )?(?:the )?(?:generated )?"
_KIND = r"(?: (?:files?|folder|directory|contents?))?"
_NOT = rf"(?:,|;|\.| ?[\u2014\u2013]| --?)? ?\(?(?:and )?(?:not|never|instead of|rather than|{_NEVER} use)"
_INSTALL_WITH = r"(?:install|add) (?:packages|dependencies) with"
_PACKAGES = (
    r"(?: (?:for|as the|as your|to (?:install|manage)) (?:all )?(?:(?:package|dependency) \w+|packages|dependencies))?"
)

_CHANGES = r"(?: (?:any |your |the )?(?:changes|code|work))?"
_EACH = r"(?:each |every |any |a |you |making a |creating a )?"
_OR_LATER = r"(?:(?: or | and |/)(?:push(?:ing)?|(?:opening |creating |submitting )?(?:a )?(?:PR|pull request)s?))?"
_TASK = r"(?: (?:a |the |any |your )?(?:task|work|turn|change)s?)?"
_MOMENTS = {
    "git commit": rf"(?:before|prior to) (?:{_EACH}commits?|committing){_CHANGES}{_OR_LATER}",
    "git push": rf"(?:before|prior to) (?:{_EACH}push|pushing){_CHANGES}{_OR_LATER}",
    "stop": rf"before (?:you finish|finishing|completing|you are done){_TASK}"
    rf"|before (?:declaring|considering|calling|marking|reporting){_TASK}(?: as)? (?:done|complete|finished)"
    r"|after (?:making )?(?:any |every |each |all |your )?(?:changes?|edits?)",
}
_MOMENT = f"(?P<moment>{'|'.join(_MOMENTS.values())})"
_AND_FIX = r"(?:,? and (?:fix|resolve)(?: any| all)? (?:errors|issues|failures|warnings))?"
_PURPOSE = rf"(?: to (?:ensure|verify|check|make sure|catch|format|fix) [\w ,-]+|{_AND_FIX})"
_RUN = (
    rf"(?:{_ALWAYS}run(?: (?:the )?tests with)?|(?:always )?(?:make sure|ensure)(?: that)?):? (?P<code>{_SOME})"
    r"(?: pass(?:es)?| locally)?"
)
_THESE = r"(?: all(?: of)?)?(?: (?:these|this|the following))?(?: (?:commands?|checks?))?(?: in (?:order|sequence))?"


def _form(*alternatives: str) -> list[str]:
    """They are slow to compile, so each stays text until a sentence needs it."""
    return [rf"(?:{one}){_REASON}" for one in alternatives]


# A choice of package manager may also follow words that name one: "Node 22 with pnpm (never use npm)".
_AFTER_A_MANAGER = rf"(?:{_NO_PLACE_OR_TIME}[^(:]*?\b{_MANAGER}[^(]*?(?: \(| ?[\u2014\u2013] ?| --? ))?"
_BANS = _form(
    rf"{_NEVER} (?P<verb>run|execute|use) (?P<code>{_SOME})(?: commands?)?{_OR_MORE}{_BY_HAND}{_HERE}",
    rf"{_AFTER_A_MANAGER}{_NEVER} (?P<verb>run|use) (?P<code>{_MANAGERS})(?: commands?)?{_BY_HAND}{_HERE}\)?",
    rf"{_NEVER} (?P<verb>)(?P<code>{_SOME})",
    rf"{_ALWAYS}(?P<verb>use|run|{_INSTALL_WITH}) (?P<good>{CODE_SPAN}){_NOT} (?P<code>{_SOME}){_BY_HAND}\)?",
    rf"{_AFTER_A_MANAGER}{_ALWAYS}(?:we |this (?:repo|repository|project) )?"
    rf"(?P<verb>uses?|{_INSTALL_WITH}) (?P<good>{_MANAGER})(?: commands| exclusively)?"
    rf"{_PACKAGES}{_NOT} (?P<code>{_MANAGERS})\)?{_PACKAGES}{_HERE}",
)
_EDITS = _form(
    rf"{_NEVER} {_EDIT} {_FILES}(?P<code>{_SOME}){_KIND}{_OR_MORE}{_BY_HAND}{_HERE}",
    rf"{_FILES}(?P<code>{_SOME}) (?:is|are) (?:auto-?)?generated(?:[,;:]| ?[\u2014\u2013]| --?)(?: so)? ?"
    rf"{_NEVER} {_EDIT}(?: it| them)?{_BY_HAND}",
)
_READS = _form(rf"{_NEVER} (?:read|open)(?: or (?:edit|modify))? {_FILES}(?P<code>{_SOME}){_KIND}{_OR_MORE}")
_REQUIREMENTS = _form(
    rf"{_RUN}{_AND_FIX} {_MOMENT}{_PURPOSE}",
    rf"{_MOMENT}[,:]? {_RUN}{_PURPOSE}",
    rf"(?P<code>{_SOME}) must pass {_MOMENT}",
)
_LISTED = _form(rf"(?:{_ALWAYS}run:? )?`(?P<code>[^`]+)`(?: (?:must )?pass(?:es)?)?{_PURPOSE}")
_NAMES_CODE = re.compile(rf"`|{_MANAGER}", re.IGNORECASE)
_CLAUSE = re.compile(rf"(?:{CODE_SPAN}|[^;])+")

_BARE_BAN = re.compile(rf"(?:{_NEVER}|don['\u2019]ts|what not to do)(?: do(?: this)?)?", re.IGNORECASE)
_BAN_LEAD = rf"{_NEVER} (?P<verb>run|use){_THESE}|(?:forbidden|banned|prohibited) (?P<commands>commands)"
_EDIT_LEAD = rf"{_NEVER} {_EDIT}{_THESE}(?: (?:files|paths|folders|directories))?{_BY_HAND}"
_REQUIREMENT_LEADS = [rf"{_ALWAYS}run{_THESE} {_MOMENT}", rf"{_MOMENT}(?:,? {_ALWAYS}run{_THESE}| checklist)?"]


def has_condition(text: str) -> bool:
    return bool(_CONDITION.search(_prose(text)))


def has_exception(text: str) -> bool:
    return bool(_EXCEPTION.search(_prose(text)))


def marks_of_sentence(sentence: str, above: str) -> list[Mark]:
    """`above` is the heading or lead-in that it stands under, which may be its first word: "Never:"."""
    words = _bare(sentence)
    if _BARE_BAN.fullmatch(_bare(above)) and not re.match(_NEVER, words, re.IGNORECASE):
        words = f"never {words}"
    if not _NAMES_CODE.search(words) or has_condition(words):
        return []
    # After a colon, all the clauses may depend on the words before it.
    clauses = [words] if ": " in _SPAN.sub("", words) else _CLAUSE.findall(words)
    later = (mark for at in range(1, len(clauses)) for mark in _marks_of_clause(";".join(clauses[at:]).strip()))
    # A command that a later clause asks for is often only for the files that the first one speaks of.
    return [*_marks_of_clause(words), *(mark for mark in later if mark.strength == "deny")]


def listed_code(item: str) -> str | None:
    """The piece of code that an item of a list names, if it says no more than what that is for."""
    found = _first(_LISTED, words := _bare(item))
    return found["code"] if found and not has_condition(words) else None


def _marks_of_clause(words: str) -> list[Mark]:
    if found := _first(_BANS, words):
        return _ban(found)
    if found := _first(_EDITS, words):
        return _denial("edit", _files(found))
    if found := _first(_READS, words):
        return _denial("read", _files(found))
    if found := _first(_REQUIREMENTS, words):
        return _requirements(found["moment"], _codes(found["code"]), is_choice=_is_choice(found["code"]))
    return []


def marks_of_lead(sentence: str, codes: Sequence[str]) -> list[Mark]:
    """For a heading or a lead-in, and the pieces of code that are listed under it."""
    words = _bare(sentence)
    if found := _first([_BAN_LEAD], words):
        return _command_denial([banned_commands(code, is_run=(found["verb"] or "").lower() != "use") for code in codes])
    if _first([_EDIT_LEAD], words):
        return _denial("edit", codes)
    if found := _first(_REQUIREMENT_LEADS, words):
        return _requirements(found["moment"], codes, is_choice=False)
    return []


def _prose(text: str) -> str:
    """Without what only sounds like a condition: "CI fails if you skip it", "pnpm only"."""
    return _SPAN.sub("", _ONLY_STRESSES.sub("", text))


def _bare(sentence: str) -> str:
    """A label that is not general stays, since it may say when the sentence holds: "New icons: run …"."""
    words = _OPENING.sub("", sentence)
    if (label := _LABEL.match(words)) and is_general_label(label[1]):
        words = words[label.end() :]
    return _STRESS.sub("", words.rstrip(".!: "))


def _first(forms: Sequence[str], words: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(form, words, re.IGNORECASE) for form in forms)), None)


def _codes(listed: str) -> list[str]:
    """Only package managers are known without a code span."""
    found = re.findall(rf"{CODE_SPAN}|\b{_MANAGER}", listed, re.IGNORECASE)
    return [code.strip("` ") if code.startswith("`") else code.lower() for code in found]


def _files(found: re.Match[str]) -> list[str]:
    """Before the word "files", `.api` is an ending and not a name."""
    are_endings = found.string.startswith(" files", found.end("code"))
    return [f"*{code}" if are_endings and re.fullmatch(r"\.[\w.]+", code) else code for code in _codes(found["code"])]


def _is_choice(listed: str) -> bool:
    return bool(re.search(r"\bor\b|/", _SPAN.sub("", listed)))


def _ban(found: re.Match[str]) -> list[Mark]:
    verb = found["verb"].lower()
    is_run = verb in ("run", "execute")
    good = _codes(found.groupdict().get("good", ""))
    if not all(code in (*PACKAGE_MANAGERS, "uv") or is_command(code, is_run=is_run) for code in good):
        return []
    bad = _codes(found["code"])
    # "Use `npm ci`, not `npm install`" is about one use of a command that has others.
    if any(code in _HAS_MANY_USES and code.split()[0] in " ".join(good).split() for code in bad):
        return []
    commands = [banned_commands(code, is_run=is_run) for code in bad]
    if re.search(r"\b(?:install|add) ", _SPAN.sub("", found.string[found.start("verb") : found.end("code")]), re.I):
        commands = [tuple(one for one in some if one.endswith((" install", " add"))) for some in commands]
    return _command_denial(commands)


def _command_denial(commands: Sequence[tuple[str, ...]]) -> list[Mark]:
    patterns = tuple(dict.fromkeys(one for some in commands for one in some))
    return [Mark("deny", "run", patterns)] if commands and all(commands) else []


def _denial(trigger: str, codes: Sequence[str]) -> list[Mark]:
    globs = tuple(filter(None, map(glob_of, codes)))
    return [Mark("deny", trigger, globs)] if globs and len(globs) == len(codes) else []


def _requirements(moment: str, codes: Sequence[str], *, is_choice: bool) -> list[Mark]:
    before = next(name for name, form in _MOMENTS.items() if re.fullmatch(form, moment, re.IGNORECASE))
    trigger, patterns = ("stop", ()) if before == "stop" else ("run", (before,))
    commands = [required_commands(code) for code in codes]
    each = [one for some in commands for one in some]
    if not all(commands) or (is_choice and len(each) > len(codes)):
        return []
    choices = [tuple(each)] if is_choice else [(one,) for one in each]
    return [Mark("require", trigger, patterns, required=choice) for choice in choices]
