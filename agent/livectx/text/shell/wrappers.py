"""Wrappers, which are programs that run a command or a script given in their arguments. Pure."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from livectx.text.shell.spellings import program_named

Words = tuple[str, ...]

MOST_WRAPPERS = 16
_SHELLS = frozenset({"sh", "bash", "dash", "ksh", "zsh", "fish"})
_FIND_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
_MOST_READINGS = 4
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PACKAGE_VERSION = re.compile(r"(?<=\w)(?:@|==).*", re.DOTALL)


class _Wrapper(NamedTuple):
    valued: frozenset[str]
    """Its flags that take a value."""
    plain: frozenset[str]
    """Its flags that take none. Any other flag is tried both ways."""
    idle: frozenset[str]
    """Its flags with which it runs nothing."""
    scripted: frozenset[str]
    """Its flags whose value is a script."""
    operands: int
    """How many words stand between its flags and the command, such as the duration of `timeout`."""


def _wrapper(valued: str = "", plain: str = "", *, idle: str = "", scripted: str = "", operands: int = 0) -> _Wrapper:
    tables = (f"{valued} {scripted}", f"{plain} -q --quiet --verbose", f"{idle} --help --version", scripted)
    valued_flags, plain_flags, idle_flags, scripted_flags = (frozenset(table.split()) for table in tables)
    return _Wrapper(valued_flags, plain_flags, idle_flags, scripted_flags, operands)


_UV = _wrapper(
    "-p --python -w --with --with-editable --with-requirements --from --extra --group --only-group --no-group "
    "--package --project --directory --env-file --index --index-url --config-file --cache-dir --color",
    "--frozen --locked --no-sync --no-project --all-extras --all-groups --dev --isolated --active -m",
)
_NPM = _wrapper("-p --package -w --workspace --prefix --registry", "-y --yes --no --bun", scripted="-c --call")
_PNPM = _wrapper("-C --dir -F --filter --package", "-r --recursive -w --workspace-root -s --silent -c")
_MISE = _wrapper("-C --cd -E --env -j --jobs", scripted="-c --command")
_CONDA = _wrapper("-n --name -p --prefix --cwd")
_TIMEOUT = _wrapper("-s --signal -k --kill-after", "--preserve-status --foreground", operands=1)
_COMPOSE = _wrapper(
    "-e --env -u --user -w --workdir -v --volume -p --publish --name --entrypoint --index",
    "-T -i -t -d --rm",
    operands=1,
)
_POWERSHELL = _wrapper(scripted="-c -Command -command")
_PLAIN = _wrapper()

# A name of several words is a program and its subcommands.
_WRAPPERS = {
    "builtin": _PLAIN,
    "caffeinate": _wrapper("-t -w"),
    "chronic": _PLAIN,
    "cmd": _PLAIN,
    "command": _wrapper(plain="-p", idle="-v -V"),
    "cross-env": _PLAIN,
    "doas": _wrapper("-u", idle="-C"),
    "dotenv": _wrapper("-e -f --file -v"),
    "env": _wrapper("-u --unset -C --chdir", "-i", scripted="-S --split-string"),
    "exec": _wrapper("-a"),
    "flock": _wrapper("-w --timeout -E --conflict-exit-code", "-n -x -s", scripted="-c", operands=1),
    "gtimeout": _TIMEOUT,
    "ionice": _wrapper("-c --class -n --classdata", idle="-p -P -u"),
    "nice": _wrapper("-n --adjustment"),
    "nix-shell": _wrapper("-p", scripted="--run --command"),
    "nohup": _PLAIN,
    "powershell": _POWERSHELL,
    "pwsh": _POWERSHELL,
    "rtk": _PLAIN,
    "su": _wrapper(scripted="-c --command"),
    "wsl": _wrapper("-d --distribution -u --user --cd", "-e --exec"),
    "setsid": _PLAIN,
    "stdbuf": _wrapper("-i --input -o --output -e --error"),
    "sudo": _wrapper(
        "-u --user -g --group -C --close-from -D --chdir -p --prompt -R --chroot -r --role -t --type -T -U",
        "-E -H -n -i -S -b -k",
        idle="-l --list -e --edit -v --validate -V -K",
    ),
    "taskset": _wrapper(idle="-p", operands=1),
    "time": _wrapper("-f --format -o --output", "-p -v"),
    "timeout": _TIMEOUT,
    "unbuffer": _PLAIN,
    "watch": _wrapper("-n --interval"),
    "xargs": _wrapper(
        "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars", "-0 -r -t -p"
    ),
    "xvfb-run": _wrapper("-n --server-num -s --server-args -e --error-file -f --auth-file"),
    "bun x": _NPM,
    "bundle exec": _wrapper("--gemfile"),
    "bunx": _NPM,
    "conda run": _CONDA,
    "corepack": _PLAIN,
    "coverage run": _wrapper("--source --include --omit --rcfile --data-file --context --concurrency"),
    "docker compose exec": _COMPOSE,
    "docker compose run": _COMPOSE,
    "docker exec": _wrapper("-e --env --env-file -u --user -w --workdir", "-i -t -d", operands=1),
    "docker-compose exec": _COMPOSE,
    "docker-compose run": _COMPOSE,
    "asdf exec": _PLAIN,
    "devbox run": _PLAIN,
    "doppler run": _wrapper("-p --project -c --config", scripted="--command"),
    "dotenvx run": _wrapper("-f --env-file -e --env"),
    "fnm exec": _wrapper("--using"),
    "mise exec": _MISE,
    "mise x": _MISE,
    "nix develop": _wrapper(plain="-c --command"),
    "op run": _wrapper("--env-file"),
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
_RUN_ANY_WORD = frozenset({"bun", "pnpm", "yarn"})
# These words may stand before the command, and change nothing about it.
_FILLERS = {"cmd": ("/c", "/C", "//c"), "dotenv": ("run",), "rtk": ("proxy", "err", "test", "summary")}
# What these are given before a `--` is no part of the command.
_ENDED_BY_DASHES = frozenset({"mise exec", "mise x"})
_THEIR_SUBCOMMANDS = frozenset(
    {"env", "import", "init", "install", "link", "ln", "ls", "patch", "rm", "test", "unlink"}
)
# These take a package, whose name may have a version after it.
_PACKAGE_RUNNERS = frozenset({"bun", "bunx", "corepack", "npm", "npx", "pipx", "pnpm", "uvx", "yarn"})
# These can succeed although the command failed, or was never started.
_HIDE_STATUS = frozenset({"find", "git", "setsid", "watch", "xargs"})
_WRAP_ALWAYS = frozenset({*_WRAPPERS, *_RUN_ANY_WORD, "find", "python"})
_WRAPPING_SUBCOMMANDS = frozenset(name.rpartition(" ")[2] for name in _WRAPPERS if " " in name)
_PYTHON_FLAGS = _wrapper("-W -X", "-u -B -I -P -s -O", idle="-c -h -V")


class Started(NamedTuple):
    """One program that a command starts, itself or through wrappers."""

    program: str
    """As `program_named` gives it."""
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
    if words and not _may_wrap(program := program_named(words[0]), words[1:]):
        return [Started(program, tuple(words[1:]), True)]
    found: list[Started] = []
    level = [(tuple(words), True)]
    for _ in range(MOST_WRAPPERS + 1):
        started = [Started(program_named(words[0]), words[1:], gives) for words, gives in level if words]
        started = [one for one in dict.fromkeys(started) if one not in found][: 2 * _MOST_READINGS]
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
    started = runs(words)
    if (shell := next((run for run in started if run.program in _SHELLS), None)) is None:
        return next((InnerScript(text, (), run.gives_status) for run in started if (text := _script_in(run))), None)
    arguments, at, letters = shell.arguments, 0, ""
    while at < len(arguments) and arguments[at].startswith(("-", "+")):
        flags = "" if arguments[at].startswith("--") else arguments[at]
        letters += flags
        at += 2 if "o" in flags.lower() else 1
    operand = arguments[at] if at < len(arguments) else None
    text = operand if "c" in letters else given if operand is None or "s" in letters else None
    # With `-n`, a shell only checks the syntax.
    return InnerScript(text, arguments[:at], shell.gives_status) if text and "n" not in letters else None


def subcommand_starts(arguments: Words, valued: frozenset[str], plain: frozenset[str]) -> list[int]:
    """Return each position at which the words after a program's leading flags may begin."""
    wrapper = _Wrapper(valued, plain, frozenset(), frozenset(), 0)
    return [len(arguments) - len(rest) for rest in _after_flags(arguments, wrapper)]


def _may_wrap(program: str, arguments: Sequence[str]) -> bool:
    """Most commands cannot, and are spared the reading of their flags."""
    return program in _WRAP_ALWAYS or (
        program in _BEFORE_SUBCOMMAND and not _WRAPPING_SUBCOMMANDS.isdisjoint(arguments)
    )


def _script_in(run: Started) -> str | None:
    """Return the command that a wrapper takes as one string."""
    if not _may_wrap(run.program, run.arguments):
        return None
    names = (run.program, " ".join((run.program, *run.arguments[:1])))
    flags = {flag for name in names if name in _WRAPPERS for flag in _WRAPPERS[name].scripted}
    wrapped = list(_wrapped(run))
    inner = next((len(words) for words in wrapped if words and not words[0].startswith("-")), 0)
    own = run.arguments if run.program == "su" else run.arguments[: len(run.arguments) - inner]
    if given := next((value for flag, value in pairwise(own) if flag in flags), None):
        return given
    return next((words[0] for words in wrapped if len(words) == 1 and " " in words[0]), None)


def _wrapped(run: Started) -> Iterator[Words]:
    if run.program == "find":
        yield from _find_actions(run.arguments)
    elif run.program == "python":
        yield _python_module(run.arguments)
    else:
        for words in filter(None, _commands_of(run.program, run.arguments)):
            yield (_PACKAGE_VERSION.sub("", words[0]), *words[1:]) if run.program in _PACKAGE_RUNNERS else words


def _commands_of(name: str, arguments: Words) -> Iterator[Words]:
    if name in _ENDED_BY_DASHES:
        yield arguments[arguments.index("--") + 1 :] if "--" in arguments else ()
    elif wrapper := _WRAPPERS.get(name):
        # In `env $(cat .env) make`, the substitution gives assignments.
        skipped = ("$(",) if name == "env" else ()
        for rest in _after_flags(arguments, wrapper):
            words = rest[wrapper.operands :]
            words = words[1:] if words and words[0] in _FILLERS.get(name, ()) else words
            starts = (
                at
                for at, word in enumerate(words)
                if not (_ASSIGNMENT.match(word) or word == "--" or word.startswith(skipped))
            )
            yield words[next(starts, len(words)) :]
    elif name in _BEFORE_SUBCOMMAND:
        for words in filter(None, _after_flags(arguments, _BEFORE_SUBCOMMAND[name])):
            longer = f"{name} {words[0]}"
            if name in _RUN_ANY_WORD and longer not in _WRAPPERS:
                yield () if words[0] in _THEIR_SUBCOMMANDS else words
            else:
                yield from _commands_of(longer, words[1:])


def _after_flags(arguments: Words, wrapper: _Wrapper) -> list[Words]:
    """Return each way to read the words after the leading flags; none if a flag says to run nothing."""
    found, starts = list[int](), {0}
    for at in range(len(arguments) + 1):
        if at not in starts:
            continue
        word = arguments[at] if at < len(arguments) else ""
        if word == "--" or not word.startswith("-"):
            found.append(at + (word == "--"))
        else:
            starts.update(at + step for step in _lengths(word, wrapper))
    return [arguments[at:] for at in islice(dict.fromkeys(found), _MOST_READINGS)]


def _lengths(word: str, wrapper: _Wrapper) -> tuple[int, ...]:
    """How many words a flag may take up, with its value."""
    is_whole = word.startswith("--") or word in wrapper.valued
    flags = [word] if is_whole else [f"-{letter}" for letter in word[1:]]
    for count, flag in enumerate(flags, 1):
        if flag in wrapper.idle:
            return ()
        if flag in wrapper.valued:
            # In `-n5`, the rest of the word is the value.
            return (1 + (count == len(flags)),)
    return (1,) if "=" in word or not flags or flags[-1] in wrapper.plain else (1, 2)


def _python_module(arguments: Words) -> Words:
    if "-m" not in arguments:
        return ()
    at = arguments.index("-m")
    # After the name of a script, `-m` is a flag of that script.
    is_first = ("module",) in _after_flags((*arguments[:at], "module"), _PYTHON_FLAGS)
    return arguments[at + 1 :] if is_first else ()


def _find_actions(arguments: Words) -> Iterator[Words]:
    start = None
    for at, word in enumerate(arguments):
        if start is None:
            start = at + 1 if word in _FIND_ACTIONS else None
        elif word == ";" or (word == "+" and arguments[at - 1] == "{}"):
            yield arguments[start:at]
            start = None
