"""The commands and paths that a rule's code spans plainly name. Pure."""

import re

from livectx.text.blocks import Block
from livectx.text.sentences import is_fence_line

PACKAGE_MANAGERS = {
    "npm": ("npm install", "npm ci", "npm run"),
    "pnpm": ("pnpm install", "pnpm add", "pnpm run"),
    "yarn": ("yarn install", "yarn add", "yarn run"),
    "bun": ("bun install", "bun add", "bun run"),
    "pip": ("pip install",),
    "poetry": ("poetry install", "poetry add", "poetry run"),
}
"""What a ban on each one is about. It is no ban on asking it something, as `npm view` does."""

# "Use" is as often followed by a function or a library, so only these count as programs there.
_PROGRAMS = re.compile(
    r"(?:npm|pnpm|yarn|bun|npx|bunx|deno|pip3?|pipx|uvx?|poetry|conda|cargo|go|dotnet|mvn|gradle|bundle|composer|mix"
    r"|make|just|task|mise|bazel|nx|turbo|git|gh|jj|docker|docker-compose|kubectl|helm|terraform|brew|apt|apt-get"
    r"|rm|chmod|pkill|sudo|pytest|tox|nox|ruff|mypy|pre-commit|rake|swift|flutter|python3?"
    r"|[\w./-]+\.sh|\./[\w/-]+) .+"
)
# Words without quotes, placeholders, variables or operators.
_COMMAND = re.compile(r"(?:\./)?[a-z][a-z\d_./-]*(?: [\w./:@=,+*-]+)*")
_PATH = re.compile(
    r"(?:\./)?(?P<name>[\w.*@-]+/[\w.*/@-]*|\*?\.[a-z][\w.*-]*|[\w.*-]+\."
    r"(?:lock|lockb|sum|mod|json|ya?ml|toml|md|txt|xml|sql|snap|[cm]?[jt]sx?|py|go|rs|rb|cs|dart|java"
    r"|proto|css|html|sh|c|h|cpp|kt|swift|php|jsonl|csv))"
)
# Too much honest work goes through these for a ban on one to be meant word for word.
_INTERPRETERS = ("python", "python3", "node", "ruby", "bash", "sh")
_SKIPPING_HOOKS = ("git commit --no-verify", "git push --no-verify")


def is_command(code: str, *, is_run: bool) -> bool:
    """`is_run` says that the sentence speaks of running it."""
    is_cut_short = code.endswith((" ...", " *"))
    return bool(_COMMAND.fullmatch(code) and not is_cut_short and (is_run or _PROGRAMS.fullmatch(code)))


def banned_commands(code: str, *, is_run: bool) -> tuple[str, ...]:
    """What a mark should deny, if a sentence forbids this code."""
    if code in _INTERPRETERS:
        return ()
    if code == "--no-verify":
        return _SKIPPING_HOOKS
    return PACKAGE_MANAGERS.get(code) or ((code,) if is_command(code, is_run=is_run) else ())


def required_commands(code: str) -> tuple[str, ...]:
    """Each command of `a && b`. There are none if one of them is not plain."""
    commands = tuple(part.strip() for part in code.split("&&"))
    is_plain = all(is_command(one, is_run=True) and one.split()[0] not in ("cd", "git", "source") for one in commands)
    return commands if is_plain else ()


def glob_of(code: str) -> str | None:
    if not (found := _PATH.fullmatch(code)) or ".." in code:
        return None
    name = found["name"]
    return f"{name}**" if name.endswith("/") else name


def code_lines(block: Block) -> list[str]:
    """The lines of a piece of code, without prompts and comments."""
    lines = (line.strip().removeprefix("$ ") for line in block.text.split("\n") if not is_fence_line(line))
    return [code for line in lines if (code := f" {line}".partition(" #")[0].strip())]


def comments_of(block: Block) -> str:
    """The comments of a piece of code, one to a line."""
    return "\n".join(f" {line}".partition(" #")[2] for line in block.text.split("\n"))
