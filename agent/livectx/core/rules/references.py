"""The paths, package scripts and make targets that a rule's text names, as things that should be there.

This only reads. Whether a word really was a path is for git or the disk to say.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.model import Rule
from livectx.text.markdown import find_fences, split_lines
from livectx.text.path_words import has_extension, is_spelt_like_a_file
from livectx.text.paths import folders_down_to, is_within

ReferenceKind = Literal["path", "link", "script", "target"]

_LONGEST_PASSAGE = 5000
_LONGEST_PATH = 300
_COMMENT = re.compile(r"`[^`\n]*`|(<!--(?:(?!<!--).)*?-->)", re.DOTALL)
_PASSAGE = re.compile(r"^.*\S.*(?:\n(?![ \t]*(?:[-+*] |\d+[.)] |[#|]|$)).+)*", re.MULTILINE)
_SENTENCE = re.compile(r"(?:`[^`]*`|e\.g\.|i\.e\.|[^.!?]|[.!?](?!\s))+")
_PIECE = re.compile(
    r"\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\]\((?P<link><[^>\n]+>|(?:[^\s()]|\([^\s()]*\))+)[^)\n]*\)"
    r"|^ {0,3}\[[^\]\n]+\]: +(?P<definition>\S+)"
    r"|`(?P<code>[^`]+)`"
    r"|(?<![\w./@:~$<>{}*-])(?P<word>[\w.-]++/[\w./-]*+)",
    re.MULTILINE,
)
_CODE_WORD = re.compile(r"""[^\s"'`;|&=,]+""")
_PATH = re.compile(r"(?![@~/$-])[\w./@+()\[\] -]+")
_PLACE_IN_FILE = re.compile(r"(?::\d[\d:-]*|::[\w:]+|#[\w-]*|:[A-Za-z_]\w*(?:\(\))?)$")
_WILDCARD = re.compile(r"[*?{<$]|\.\.\.")
_SHELL_FENCES = ("", "sh", "bash", "zsh", "shell", "console", "text", "txt")

_SAYS_IT_IS_GONE = re.compile(
    r"\b(?:removed|deleted|dropped|retired|renamed|moved|migrated|replace[ds]|superseded|gone|obsolete|former(?:ly)?"
    r"|previously|no longer|any ?more|used to (?:be|live|have|hold)|the old|there(?: is|'s| are) no|not exist"
    r"|n't exist|if (?:[\w'-]+ +){0,4}(?:exists?|present|missing|absent)|re-?(?:create|add|introduce)|bring back)\b",
    re.IGNORECASE,
)
# What is about to be made or deleted need not be there, and nor need what a rule turns down.
_NEED_NOT_BE_THERE = re.compile(
    r"(?:\b(?:(?:create|add|commit|generate|produce|write|delete|remove)s?|(?:written|writes?|saved?|outputs?) to"
    r"|no|not|never|(?:not|never|n't) (?:use|run)|avoid|instead of|rather than|was|touch|mkdir|rm)"
    r"(?: +(?:an?|the|any|new|file|-\w+))*|\s>>?|\s-o|--out\w*)[ *=`]*$",
    re.IGNORECASE,
)
_JOINS_A_LIST = re.compile(r"[ *`]*(?:,|/|,? *(?:or|and|nor))[ *`]*")

_RUNNER = re.compile(r"(?:^|[;&|(]|\$ )\s*(?:\w+=\S* +)*(npm|pnpm|yarn|bun|make) +([^;&|#)\n]*)")
_FLAGS_WITH_VALUE = ("-C", "-f", "-F", "--filter", "--prefix", "--dir", "--cwd", "--workspace", "workspace")
_TASK = re.compile(r"\w[\w:./-]*")
# These do something of their own where there is no script of that name.
_OWN_COMMANDS = re.compile(
    r"add|audit|bin|cache|check|ci|config|create|dedupe|deploy|dlx|doctor|env|exec|fetch|i|import|info|init|install"
    r"|licenses|link|list|login|node|outdated|pack|patch|prune|publish|rebuild|remove|setup|start|up|update|upgrade"
    r"|version|why"
)


class Reference(NamedTuple):
    line: int
    kind: ReferenceKind
    name: str
    """A path as it is written, without a place in the file or a wildcard, or the name of a script or target."""
    command: str = ""
    """The code that runs a script or target, which may say in which package."""

    @property
    def is_path(self) -> bool:
        return self.kind in ("path", "link")


@lru_cache(maxsize=256)
def references_in(text: str) -> tuple[Reference, ...]:
    """Return them in the order of their lines. Front matter, comments and examples of source code name nothing."""
    lines = split_lines(text)
    start = len(lines) - read_front_matter("\n".join(lines))[1].count("\n") - 1
    body = _COMMENT.sub(lambda one: " " + "\n" * one[0].count("\n") if one[1] else one[0], "\n".join(lines[start:]))
    prose, found = body.split("\n"), list[Reference]()
    for fence in find_fences(body):
        if fence.info.lower() in _SHELL_FENCES:
            for at in range(fence.start + 1, fence.end):
                found += _in_fence_line(prose[at], start + at + 1)
        prose[fence.start : fence.end] = [""] * (fence.end - fence.start)
    body, line, position = "\n".join(prose), start + 1, 0
    for passage in _PASSAGE.finditer(body):
        for sentence in _SENTENCE.finditer(
            body, passage.start(), min(passage.end(), passage.start() + _LONGEST_PASSAGE)
        ):
            line, position = line + body.count("\n", position, sentence.start()), sentence.start()
            found += _in_sentence(sentence[0], line)
    return tuple(sorted(set(found)))


def is_of_project(rule: Rule, root: str) -> bool:
    """A rule for many projects may mean another project's path."""
    return bool(rule.path) and not rule.personal and is_within(rule.path or "", root)


def base_folders(rule: Rule, root: str) -> list[str]:
    """Return the folders from which a path in a rule of the project may count, the nearest first."""
    files = (path for path in (rule.path, rule.real_path) if path and is_within(path, root))
    folders = (folder for path in files for folder in reversed(folders_down_to(posixpath.dirname(path), root)))
    return sorted(dict.fromkeys(folders), key=lambda folder: -folder.count("/"))


def possible_paths(reference: Reference, bases: list[str]) -> list[str]:
    """Return the absolute paths that it may mean. The last of the bases is the project's root."""
    if reference.name.startswith("/"):
        bases = bases[-1:]
    return list(dict.fromkeys(posixpath.normpath(f"{base}/{reference.name}") for base in bases))


def _in_sentence(sentence: str, first_line: int) -> Iterator[Reference]:
    pieces = list(_PIECE.finditer(sentence))
    if not pieces or _SAYS_IT_IS_GONE.search(" ".join(_PIECE.sub("it", sentence).split())):
        return
    end, is_excused = 0, False
    for piece in pieces:
        before, end = sentence[end : piece.start()].replace("\n", " "), piece.end()
        is_excused = bool(_NEED_NOT_BE_THERE.search(before[-60:]) or (is_excused and _JOINS_A_LIST.fullmatch(before)))
        line = first_line + sentence.count("\n", 0, piece.start())
        if is_excused:
            continue
        if code := piece["code"]:
            yield from _in_code(code.replace("\n", " ").strip(), line, takes_bare_names=True)
        elif word := (piece["word"] or "").rstrip("."):
            # In prose, "client/server" is no path.
            yield from [Reference(line, "path", word)] if has_extension(word) or word.endswith("/") else ()
        elif target := _link_target(piece["link"] or piece["definition"] or ""):
            yield Reference(line, "link", target)


def _in_fence_line(text: str, line: int) -> Iterator[Reference]:
    code, _, comment = text[:_LONGEST_PASSAGE].partition("#")
    # In a drawing of a tree, a name counts from the line above it.
    if not (_SAYS_IT_IS_GONE.search(comment) or re.search("[\u2500-\u257f]", code)):
        yield from _in_code(code.strip(), line, takes_bare_names=False)


def _in_code(code: str, line: int, *, takes_bare_names: bool) -> Iterator[Reference]:
    yield from _tasks(code, line)
    first = code.partition(" ")[0]
    if " " in code and "/" in first and not first.startswith("./") and is_spelt_like_a_file(code):
        yield Reference(line, "path", code)
    for word in (word for word in _CODE_WORD.finditer(code) if len(word[0]) <= _LONGEST_PATH):
        # Of a glob or a template, the folders before the first wildcard are a path.
        wildcard = _WILDCARD.search(word[0])
        path = word[0][: word[0].rfind("/", 0, wildcard.start()) + 1] if wildcard else _PLACE_IN_FILE.sub("", word[0])
        is_bare = "/" not in path.rstrip("/")
        is_name = takes_bare_names and (has_extension(path) or path.endswith("/"))
        is_excused = _NEED_NOT_BE_THERE.search(code[max(0, word.start() - 60) : word.start()])
        if _PATH.fullmatch(path) and path.strip("./") and (is_name or not is_bare) and not is_excused:
            yield Reference(line, "path", path)


def _link_target(written: str) -> str:
    """Cursor writes `mdc:` before a path from the root."""
    target = re.sub(r"^mdc:/?", "/", re.split("[#?]", written.strip("<>"))[0])
    is_elsewhere = re.match(r"[A-Za-z][\w+.-]*:|//|~", target)
    return "" if is_elsewhere or not target.strip("./") else _PLACE_IN_FILE.sub("", unquote(target)).replace("\0", "")


def _tasks(code: str, line: int) -> Iterator[Reference]:
    for runner, rest in _RUNNER.findall(code):
        given = rest.partition(" -- ")[0].split()
        pairs = zip(["", *given], given, strict=False)
        words = [word for before, word in pairs if not ({before, word} & {*_FLAGS_WITH_VALUE} or word[0] == "-")]
        if runner == "make":
            yield from (Reference(line, "target", word, code) for word in words if _TASK.fullmatch(word))
        elif "--if-present" not in given and _TASK.fullmatch(script := _script(runner, words)):
            yield Reference(line, "script", script, code)


def _script(runner: str, words: list[str]) -> str:
    first, second, *_ = (*words, "", "")
    if first in ("run", "run-script"):
        return second
    if runner == "npm":
        return first if first == "test" else ""
    return "" if _OWN_COMMANDS.fullmatch(first) or (runner == "bun" and first in ("test", "build", "x")) else first
