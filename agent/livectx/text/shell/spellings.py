"""The many spellings of one command, as data. Pure."""

import re
from collections.abc import Iterator
from functools import lru_cache

_WINDOWS_ENDING = re.compile(r"\.(?:exe|cmd|bat)\Z")
_NUMBERED = re.compile(r"(pip|python)[\d.]+")

# In each group, every word means the same.
_SUBCOMMANDS = {
    "bun": ("install i", "add a", "remove rm"),
    "cargo": ("test t", "build b", "check c", "run r"),
    "mise": ("run r",),
    "npm": ("install i add", "uninstall un remove rm r", "update up upgrade", "run run-script", "test t", "view info"),
    "pnpm": ("install i", "remove rm uninstall un", "update up upgrade", "run run-script", "test t"),
}
_FLAGS = {
    "git add": ("--all -A", "--force -f", "--dry-run -n"),
    "git branch": ("--delete -d", "--force -f"),
    "git checkout": ("--force -f",),
    "git clean": ("--force -f", "--dry-run -n"),
    "git commit": ("--no-verify -n", "--all -a", "--message -m"),
    "git mv": ("--dry-run -n",),
    "git push": ("--force -f", "--delete -d", "--dry-run -n"),
    "git rm": ("--dry-run -n",),
    "npm": ("--global -g", "--save-dev -D"),
    "pnpm": ("--global -g", "--save-dev -D"),
    "rm": ("--recursive -r -R", "--force -f"),
}
# These run a project's script with or without `run` before it, unless they have a command of that name themselves.
_PACKAGE_COMMANDS = "add audit cache config create exec help info init install link list ls outdated pack patch publish"
_OWN_COMMANDS = {
    program: frozenset(f"run {names}".split())
    for program, names in {
        "bun": f"{_PACKAGE_COMMANDS} a build i pm remove rm test update upgrade why x",
        "mise": "config doctor en env exec fmt generate help install latest link list ls r set tasks up use watch x",
        "npm": f"{_PACKAGE_COMMANDS} ci dedupe docs i prune rebuild remove run-script uninstall update version view",
        "pnpm": f"{_PACKAGE_COMMANDS} dedupe deploy dlx i prune rebuild remove rm run-script setup update version why",
        "turbo": "boundaries daemon gen generate link login ls prune query watch",
        "yarn": f"{_PACKAGE_COMMANDS} check dedupe dlx global remove set up upgrade version why workspace workspaces",
    }.items()
}

USUAL_FLAGS = {
    command: {flag: group.split()[0] for group in groups for flag in group.split()}
    for command, groups in _FLAGS.items()
}
"""For a program, or a program and its subcommand: the one spelling that stands for each of its flags."""


@lru_cache(maxsize=256)
def program_named(word: str) -> str:
    """Return the same name for `/usr/bin/pip3`, `PIP.EXE` and `pip`."""
    name = _WINDOWS_ENDING.sub("", word.rpartition("/")[2].lower())
    return found[1] if (found := _NUMBERED.fullmatch(name)) else name


def has_spellings(program: str) -> bool:
    return program in _SUBCOMMANDS or program in _OWN_COMMANDS


def respelt(program: str, words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the other ways to write a program's words from its subcommand on."""
    if program == "yarn" and words[:1] in ((), ("workspace",)):
        yield from (words[2:], *respelt(program, words[2:])) if words[2:] else [("install",)]
        return
    if not words:
        return
    same = next((group.split() for group in _SUBCOMMANDS.get(program, ()) if words[0] in group.split()), words[:1])
    yield from ((word, *words[1:]) for word in same if word != words[0])
    if own := _OWN_COMMANDS.get(program):
        if same[0] == "run":
            script = next((word for word in words[1:] if not word.startswith("-")), "run")
            yield from [words[1:]] if script not in own else ()
        elif own.isdisjoint(same):
            yield ("run", same[0], *words[1:])
