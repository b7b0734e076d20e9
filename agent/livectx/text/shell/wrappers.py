"""Wrappers, which are programs that run a command or a script given in their arguments. Pure."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Words = tuple[str, ...]

MOST_WRAPPERS = 16
_SHELLS = frozenset({"sh", "bash", "dash", "ksh", "zsh"})
_FIND_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
_PYTHON = re.compile(r"python[\d.]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PACKAGE_VERSION = re.compile(r"(?<=\w)(?:@|==).*", re.DOTALL)


class _Wrapper(NamedTuple):
    valued: frozenset[str]
    """Its flags that take a value."""
    idle: frozenset[str]
    """Its flags with which it runs nothing."""
    operands: int
    """How many words stand between its flags and the command, such as the duration of `timeout`."""


def _wrapper(valued: str = "", *, idle: str = "", operands: int = 0) -> _Wrapper:
    return _Wrapper(frozenset(valued.split()), frozenset(["--help", "--version", *idle.split()]), operands)


_UV = _wrapper(
    "-p --python -w --with --with-editable --with-requirements --from --extra --group --only-group --no-group "
    "--package --project --directory --env-file --index --index-url --config-file --cache-dir --color"
)
_NPM = _wrapper("-p --package -w --workspace --prefix -c --call --registry")
_PNPM = _wrapper("-C --dir -F --filter --package")
_CONDA = _wrapper("-n --name -p --prefix --cwd")
_TIMEOUT = _wrapper("-s --signal -k --kill-after", operands=1)
_COMPOSE = _wrapper("-e --env -u --user -w --workdir -v --volume -p --publish --name --entrypoint --index", operands=1)
_PLAIN = _wrapper()

# A name of several words is a program and its subcommands.
_WRAPPERS = {
    "builtin": _PLAIN,
    "caffeinate": _wrapper("-t -w"),
    "chronic": _PLAIN,
    "command": _wrapper(idle="-v -V"),
    "cross-env": _PLAIN,
    "doas": _wrapper("-u", idle="-C"),
    "env": _wrapper("-u --unset -C --chdir"),
    "exec": _wrapper("-a"),
    "flock": _wrapper("-w --timeout -E --conflict-exit-code", operands=1),
    "gtimeout": _TIMEOUT,
    "ionice": _wrapper("-c --class -n --classdata", idle="-p -P -u"),
    "nice": _wrapper("-n --adjustment"),
    "nohup": _PLAIN,
    "setsid": _PLAIN,
    "stdbuf": _wrapper("-i --input -o --output -e --error"),
    "sudo": _wrapper(
        "-u --user -g --group -C --close-from -D --chdir -p --prompt -R --chroot -r --role -t --type -T -U",
        idle="-l --list -e --edit -v --validate -V -K",
    ),
    "taskset": _wrapper(idle="-p", operands=1),
    "time": _wrapper("-f --format -o --output"),
    "timeout": _TIMEOUT,
    "unbuffer": _PLAIN,
    "watch": _wrapper("-n --interval"),
    "xargs": _wrapper("-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars"),
    "xvfb-run": _wrapper("-n --server-num -s --server-args -e --error-file -f --auth-file"),
    "bun x": _NPM,
    "bundle exec": _wrapper("--gemfile"),
    "bunx": _NPM,
    "conda run": _CONDA,
    "corepack": _PLAIN,
    "coverage run": _wrapper("--source --include --omit --rcfile --data-file --context --concurrency"),
    "docker compose exec": _COMPOSE,
    "docker compose run": _COMPOSE,
    "docker exec": _wrapper("-e --env --env-file -u --user -w --workdir", operands=1),
    "docker-compose exec": _COMPOSE,
    "docker-compose run": _COMPOSE,
    "git submodule foreach": _PLAIN,
    "direnv exec": _wrapper(operands=1),
    "hatch run": _wrapper("-e --env"),
    "mamba run": _CONDA,
    "micromamba run": _CONDA,
    "npm exec": _NPM,
    "npx": _NPM,
    "pdm run": _wrapper("-p --project --venv"),
    "pipenv run": _PLAIN,
    "pipx run": _wrapper("--spec --python"),
    "pixi run": _wrapper("-e --environment --manifest-path"),
    "pnpm dlx": _PNPM,
    "pnpm exec": _PNPM,
    "poetry run": _wrapper("-C --directory -P --project"),
    "uv run": _UV,
    "uvx": _UV,
    "yarn dlx": _wrapper("-p --package"),
    "yarn exec": _wrapper("--cwd"),
}
_COMPOSE_FLAGS = _wrapper("-f --file -p --project-name --profile --env-file --project-directory")
# The flags that may stand before a subcommand. Most programs take the same ones there as after it.
_BEFORE_SUBCOMMAND = {name.rpartition(" ")[0]: wrapper for name, wrapper in _WRAPPERS.items() if " " in name} | {
    "docker": _wrapper("-c --context -H --host"),
    "docker compose": _COMPOSE_FLAGS,
    "docker-compose": _COMPOSE_FLAGS,
    "git": _wrapper("-C -c"),
}
# These run any word that is not a subcommand of theirs. Only the subcommands that share a program's name matter.
_RUN_ANY_WORD = frozenset({"pnpm", "yarn"})
_THEIR_SUBCOMMANDS = frozenset(
    {"env", "import", "init", "install", "link", "ln", "ls", "patch", "rm", "test", "unlink"}
)
# These take a package, whose name may have a version after it.
_PACKAGE_RUNNERS = frozenset({"bun", "bunx", "corepack", "npm", "npx", "pipx", "pnpm", "uvx", "yarn"})
# These can succeed although the command failed, or was never started.
_HIDE_STATUS = frozenset({"find", "git", "setsid", "watch", "xargs"})
_PYTHON_FLAGS = _wrapper("-W -X", idle="-c -h -V")


class Started(NamedTuple):
    """A run is one program that a command starts, itself or through wrappers."""

    program: str
    """Its base name."""
    arguments: Words
    gives_status: bool
    """Whether the command succeeds only if this program does."""


class InnerScript(NamedTuple):
    """An inner script is text that a command gives a shell to run."""

    text: str
    options: Words = ()
    """The flags of the new shell."""
    gives_status: bool = True
    in_same_shell: bool = False


def runs(words: Sequence[str]) -> list[Started]:
    """Return what a command's words would run, outermost first."""
    found: list[Started] = []
    level = [(tuple(words), True)]
    for _ in range(MOST_WRAPPERS + 1):
        started = [Started(words[0].rpartition("/")[2], words[1:], gives) for words, gives in level if words]
        if not started:
            break
        found += started
        level = [
            (inner, run.gives_status and run.program not in _HIDE_STATUS) for run in started for inner in _wrapped(run)
        ]
    return found


def inner_script(words: Sequence[str], given: str | None) -> InnerScript | None:
    """Return the script of `eval`, `trap` or `bash -c`, or of a shell whose input is the text `given`."""
    if len(words) > 1 and words[0] == "eval":
        return InnerScript(" ".join(words[1:]), in_same_shell=True)
    if len(words) > 2 and words[0] == "trap" and not words[1].startswith("-"):
        return InnerScript(words[1], gives_status=False)
    shell = next((run for run in runs(words) if run.program in _SHELLS), None)
    if shell is None:
        return None
    arguments, at, letters = shell.arguments, 0, ""
    while at < len(arguments) and arguments[at].startswith(("-", "+")):
        flags = "" if arguments[at].startswith("--") else arguments[at]
        letters += flags
        at += 2 if "o" in flags.lower() else 1
    operand = arguments[at] if at < len(arguments) else None
    text = operand if "c" in letters else given if operand is None or "s" in letters else None
    # With `-n`, a shell only checks the syntax.
    return InnerScript(text, arguments[:at], shell.gives_status) if text and "n" not in letters else None


def _wrapped(run: Started) -> Iterator[Words]:
    if run.program == "find":
        yield from _find_actions(run.arguments)
    elif _PYTHON.fullmatch(run.program):
        yield _python_module(run.arguments)
    elif words := _command_of(run.program, run.arguments):
        yield (_PACKAGE_VERSION.sub("", words[0]), *words[1:]) if run.program in _PACKAGE_RUNNERS else words


def _command_of(name: str, arguments: Words) -> Words:
    if wrapper := _WRAPPERS.get(name):
        words = _after_flags(arguments, wrapper)[wrapper.operands :]
        # In `env $(cat .env) make`, the substitution gives assignments.
        skipped = ("$(",) if name == "env" else ()
        starts = (at for at, word in enumerate(words) if not (_ASSIGNMENT.match(word) or word.startswith(skipped)))
        return words[next(starts, len(words)) :]
    if name not in _BEFORE_SUBCOMMAND or not (words := _after_flags(arguments, _BEFORE_SUBCOMMAND[name])):
        return ()
    longer = f"{name} {words[0]}"
    if name in _RUN_ANY_WORD and longer not in _WRAPPERS:
        return () if words[0] in _THEIR_SUBCOMMANDS else words
    return _command_of(longer, words[1:])


def _after_flags(arguments: Words, wrapper: _Wrapper) -> Words:
    """Return the words after the leading flags and their values; none if a flag says to run nothing."""
    at = 0
    while at < len(arguments) and (word := arguments[at]).startswith("-"):
        at += 1
        if word == "--":
            break
        flags = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
        for count, flag in enumerate(flags, 1):
            if flag in wrapper.idle:
                return ()
            if flag in wrapper.valued:
                # In `-n5`, the rest of the word is the value.
                at += count == len(flags)
                break
    return arguments[at:]


def _python_module(arguments: Words) -> Words:
    if "-m" not in arguments:
        return ()
    at = arguments.index("-m")
    # After the name of a script, `-m` is a flag of that script.
    is_first = _after_flags((*arguments[:at], "module"), _PYTHON_FLAGS) == ("module",)
    return arguments[at + 1 :] if is_first else ()


def _find_actions(arguments: Words) -> Iterator[Words]:
    start = None
    for at, word in enumerate(arguments):
        if start is None:
            start = at + 1 if word in _FIND_ACTIONS else None
        elif word == ";" or (word == "+" and arguments[at - 1] == "{}"):
            yield arguments[start:at]
            start = None
