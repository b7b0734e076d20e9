"""Mirrors: managed rules as a client's own files, and reading them back.

A mark names each copy's source and holds a hash of what livectx wrote. So any machine can tell a
mirror from a rule, and an untouched one from one that was edited, with nothing stored elsewhere.
The first mark also holds a `wording` hash, by which a mirror that was only reformatted counts as untouched.
"""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import bracex

from livectx.core.rules.model import STORE_PREFIX, Rule
from livectx.core.rules.wording_hash import wording_hash
from livectx.text.markdown import split_lines
from livectx.text.measure import digest, file_stem, one_line

AGENTS_FILE = "AGENTS.md"
FOLDERS = {"cursor": (".cursor/rules", ".mdc"), "copilot": (".github/instructions", ".instructions.md")}

_MARK = re.compile(r"^<!-- livectx mirror; edit the source instead: (\{.*\}) -->\n", re.MULTILINE)
# It stops at the next opening, since many that never end would take quadratic time.
_BLOCK = re.compile(
    r"(?:\A|\r?\n)<!-- livectx:begin (\w+) -->\r?\n((?:(?!<!-- livectx:begin).)*?)<!-- livectx:end -->(?:\r?\n|\Z)",
    re.DOTALL,
)


class Copy(NamedTuple):
    """A copy is a managed rule as it was read back from a mirror."""

    source: str
    absolute: bool
    scope_words: str
    text: str
    untouched: bool


def mirrored(rules: Iterable[Rule], client: str | None) -> list[Rule]:
    """Mirrors get committed, so they hold only the project's own rules. None is for any client."""
    # A project may also have the rules of a repository around it, or of one inside it.
    inside = (rule for rule in rules if not rule.personal and "/.livectx/rules/" not in rule.origin)
    own = (r for r in inside if r.sent_text.strip() and (not r.globs or _translated(r.globs)))
    return sorted((r for r in own if not r.clients or client in r.clients), key=lambda rule: rule.origin)


def mirror_files(rules: Iterable[Rule], client: str) -> dict[str, str]:
    """The text for each path, relative to the project."""
    folder, suffix = FOLDERS[client]
    files, taken = {}, set[str]()
    for rule in mirrored(rules, client):
        stem = _stem(rule)
        if stem.lower() in taken:
            stem += "-" + digest(rule.origin)[:6]
        taken.add(stem.lower())
        front = "".join(f"{line}\n" for line in ("---", *_front_lines(rule, client), "---"))
        title = _exceptions(rule)
        text = _with_marks_escaped(title + rule.sent_text.strip("\n"))
        files[f"{folder}/{stem}{suffix}"] = front + _mark(rule, digest(front + text), has_title=bool(title)) + text
    return files


def mirror_block(rules: Iterable[Rule]) -> str:
    """The marked block for `AGENTS.md`, which has no scopes, so that they are said in words."""
    sections = []
    for rule in mirrored(rules, None):
        terms = ["absolute"] if rule.authority == "absolute" else []
        if rule.scope:
            terms.append(f"only for {rule.scope_words}")
        title = one_line(f"Rule `{rule.name}`" + (f" ({', '.join(terms)})" if terms else ""), 2000)
        text = rule.blocks[0].text if rule.on_request else rule.sent_text
        sections.append(f"{_mark(rule, '')}{title}:\n\n{_with_marks_escaped(text)}\n")
    return _block("".join(sections)) if sections else ""


def with_block(text: str, block: str) -> str | None:
    """The text with this block in place of the old one. None if that would lose a hand edit."""
    found, wanted = _BLOCK.search(text), _BLOCK.search(block)
    if text.count("<!-- livectx:begin") != bool(found):
        return None
    if found and not _is_untouched_block(found):
        if not (wanted and says_the_same(_body(found), wanted[2])):
            return None
    elif found and wanted and found[1] == digest(_with_wording(wanted[2], _stored_wording(_body(found)))):
        # It is the block that is wanted, and putting its layout back would only fight the user's formatter.
        return text
    block = _block(with_wording_hash(wanted[2])) if wanted else ""
    before, after = (text[: found.start()], text[found.end() :]) if found else (text, "")
    if block and before:
        block = "\n" + block
    elif before and after and not before.endswith("\n"):
        block = "\n"
    return before + (block.replace("\n", "\r\n") if "\r\n" in text else block) + after


def with_wording_hash(text: str) -> str:
    """A mirror as it is to be written. This takes a parse, so it is left until then."""
    return _with_wording(text, _wording(text))


def says_the_same(present: str, wanted: str) -> bool:
    """Whether they differ only in layout, so that writing one over the other loses nothing."""
    return _wording(present) == _wording(wanted)


def was_written_as(present: str, wanted: str) -> bool:
    """Whether a mirror file held the wanted text when livectx wrote it."""
    return _first_mark(present) | {"wording": None} == _first_mark(wanted) | {"wording": None}


def read_mirror_file(text: str) -> Copy | None:
    """The copy in a file, if the file is a mirror."""
    if (found := _MARK.search(text)) is None or "<!-- livectx:begin" in text[: found.start()]:
        return None
    mark, body = _fields(found), text[found.end() :]
    if not mark.get("hash") or "\n```" in "\n" + text[: found.start()]:
        return None
    without_blank_lines = text[: found.start()].rstrip("\n") + "\n" + body.lstrip("\n")
    untouched = digest(without_blank_lines) == mark["hash"] or _has_its_wording(text)
    return _copy(mark, _without_title(body) if mark.get("title") else body, untouched)


def split_mirrors(text: str) -> tuple[tuple[Copy, ...], str]:
    """The copies in a native file, and the text that is the user's own."""
    if "<!-- livectx" not in text:
        return (), text
    if copy := read_mirror_file(text):
        return (copy,), ""
    if (block := _BLOCK.search(text)) is None:
        return (), text
    marks, untouched = list(_MARK.finditer(block[2])), _is_untouched_block(block)
    ends = [*(mark.start() for mark in marks[1:]), None]
    bodies = (_without_title(block[2][mark.end() : end]) for mark, end in zip(marks, ends, strict=False))
    copies = tuple(_copy(_fields(mark), body, untouched) for mark, body in zip(marks, bodies, strict=True))
    rest = text[block.end() :]
    return copies, text[: block.start()] + (f"\n{rest}" if rest else "")


def block_lines(text: str) -> range:
    """The numbers, from 0, of the lines that the marked block takes up in a text."""
    if (block := _BLOCK.search(text)) is None:
        return range(0)
    return range(len(split_lines(text[: block.start(1)])) - 1, len(split_lines(text[: block.end(2)])))


def _block(body: str) -> str:
    return f"<!-- livectx:begin {digest(body)} -->\n{body}<!-- livectx:end -->\n"


def _body(block: re.Match[str]) -> str:
    return block[2].replace("\r\n", "\n")


def _without_title(section: str) -> str:
    return section.lstrip("\n").partition("\n\n")[2]


def _is_untouched_block(block: re.Match[str]) -> bool:
    body = _body(block)
    # A block from a release that wrote no wording hash may still get blank lines around its marks.
    without_blank_lines = re.sub(rf"({_MARK.pattern})\n+", r"\1", body.strip("\n") + "\n\n", flags=re.MULTILINE)
    return block[1] in (digest(body), digest(without_blank_lines)) or _has_its_wording(body)


def _wording(text: str) -> str:
    return wording_hash(_MARK.sub("<!-- -->\n", text))


def _stored_wording(text: str) -> str:
    return str(_first_mark(text).get("wording", ""))


def _has_its_wording(text: str) -> bool:
    return bool(stored := _stored_wording(text)) and stored == _wording(text)


def _with_wording(text: str, wording: str) -> str:
    return _MARK.sub(lambda mark: _mark_line(_fields(mark) | {"wording": wording}), text, count=1)


def _first_mark(text: str) -> dict[str, Any]:
    return _fields(found) if (found := _MARK.search(text)) else {}


def _mark(rule: Rule, content_hash: str, *, has_title: bool = False) -> str:
    fields = {"source": rule.origin, "absolute": rule.authority == "absolute", "for": rule.scope_words}
    return _mark_line(fields | {"hash": content_hash, "title": has_title})


def _mark_line(fields: dict[str, Any]) -> str:
    data = json.dumps({key: value for key, value in fields.items() if value})
    return "<!-- livectx mirror; edit the source instead: {} -->\n".format(data.replace(">", "\\u003e"))


def _fields(mark: re.Match[str]) -> dict[str, Any]:
    try:
        return dict(json.loads(mark[1]))
    except (ValueError, RecursionError):
        return {}


def _copy(mark: dict[str, Any], text: str, untouched: bool) -> Copy:
    return Copy(str(mark.get("source")), bool(mark.get("absolute")), str(mark.get("for", "")), text, untouched)


def _with_marks_escaped(text: str) -> str:
    """A rule's own words must not pass for a mark."""
    return text.strip("\n").replace("<!-- livectx", "<!--  livectx") + "\n"


def _stem(rule: Rule) -> str:
    if rule.origin.startswith(STORE_PREFIX):
        return file_stem(rule.name)
    name = rule.origin.removeprefix(".livectx/rules/")
    return re.sub(r"(\.instructions)?\.(md|mdc|markdown)$", "", name, flags=re.IGNORECASE).lstrip(".")


def _front_lines(rule: Rule, client: str) -> list[str]:
    globs = ",".join(_translated(rule.globs))
    description = one_line(rule.description, 2000)
    # Cursor reads its values as plain text, so they are quoted only where YAML would misread them.
    plain = re.fullmatch(r"\w[^:#]*", description)
    lines = []
    if description:
        lines.append(f"description: {description if plain else json.dumps(description, ensure_ascii=False)}")
    if client == "cursor":
        if globs:
            lines.append(f"globs: {globs}")
        lines.append(f"alwaysApply: {'false' if globs or rule.on_request else 'true'}")
    elif not rule.on_request:
        lines.append(f"applyTo: {json.dumps(globs or '**', ensure_ascii=False)}")
    return [*lines, *rule.other_front_matter]


def _exceptions(rule: Rule) -> str:
    """The `!` globs, which neither client has, as a paragraph that goes before the rule."""
    globs = ", ".join(f"`{glob[1:]}`" for glob in rule.globs if glob.startswith("!"))
    return f"This rule does not apply to {one_line(globs, 2000)}.\n\n" if globs else ""


def _translated(globs: Iterable[str]) -> list[str]:
    """Both clients count globs from the project and split them at commas, and neither has `!`."""
    found = []
    for pattern in (one for glob in globs if not glob.startswith("!") for one in bracex.expand(glob)):
        inner = one_line(pattern, 1000).removeprefix("./").lstrip("/")
        if pattern.endswith("/"):
            inner += "**"
        found.append(inner if "/" in pattern.rstrip("/") else f"**/{inner}")
    return found
