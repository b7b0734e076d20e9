"""The files that Claude Code loads by itself."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from livectx.core.clients.native_files import Files, Loader, NativeFile, is_markdown_name
from livectx.core.rules.front_matter import FrontMatter, read_fields, read_front_matter, split_at_dashes, usable_globs
from livectx.core.rules.globs import match_everything, matches_path, split_globs
from livectx.core.rules.model import Launch
from livectx.plumbing import system
from livectx.text.blocks import without_comment_blocks
from livectx.text.imports import find_text_imports
from livectx.text.paths import folders_below, folders_down_to, is_within

MANAGED_FOLDER = system.claude_code_managed_folder()
"""Where an organisation keeps the instructions and settings that its users cannot change."""

_AGENTS_PLUGINS = ("agents-md@builtin", "cc-plugin-agents-md@builtin")
_BOTH, _ONLY_MEMORY = "claude-md-and-agents-md", "claude-md"
_TOP_FILE = re.compile(r"(.*?)/(?:\.claude/rules/.+\.md|(?:\.claude/)?(?:CLAUDE(?:\.local)?|AGENTS)\.md)")
_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_AGENTS_FILES = ("AGENTS.md", ".claude/AGENTS.md")
_DEEPEST_LOADED_IMPORT = 4
_MOST_FRONT_CHARACTERS = 32_000
_LOADED_AT_START = {"**", "**/**"}
"""With any other glob, even one that matches every file, a rule waits until a file is opened."""
_LOOSE_VALUE = re.compile(r"""^([\w-]+):\s+([^"'].*)$""")


class ClaudeCodeLoader(Loader):
    globs_at_any_depth = True
    markers = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude")

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        yield NativeFile(f"{MANAGED_FOLDER}/CLAUDE.md", None)
        yield NativeFile(f"{launch.settings}/CLAUDE.md", None)
        for path in files.walk(f"{launch.settings}/rules", is_markdown_name, None):
            yield NativeFile(path, None, glob_base=launch.folder)
        above, main, mode = folders_down_to(launch.folder), files.main_work_tree(root), _agents_mode(launch, files)
        # A worktree kept inside its repository has its own copy of all that is checked in.
        checked_out_twice = [f for f in above if main and is_within(f, main) and not is_within(f, root)]
        names: tuple[str, ...] = _MEMORY_FILES + _AGENTS_FILES if mode == _BOTH else _MEMORY_FILES
        if mode not in (_BOTH, _ONLY_MEMORY) and not any(self._has_memory(folder, launch, files) for folder in above):
            names = _AGENTS_FILES
        for folder in above:
            if folder in checked_out_twice:
                yield NativeFile(os.path.join(folder, "CLAUDE.local.md"), folder)
            else:
                yield from _folder_files(folder, None, files, names)
        for folder in (extra for extra in launch.extras if extra != _BOTH):
            yield from _folder_files(folder, None, files, _MEMORY_FILES)
        for folder in folders_below(launch.folder, nested):
            has_own_memory = names == _AGENTS_FILES and self._has_memory(folder, launch, files)
            yield from _folder_files(folder, folder, files, _MEMORY_FILES if has_own_memory else names)

    def extra_for(self, path: str, launch: Launch) -> str | None:
        """A folder from `--add-dir`, or a setting that was given in a place that livectx cannot see."""
        if not (found := _TOP_FILE.fullmatch(path)) or is_within(path, launch.settings) or found[1] == MANAGED_FOLDER:
            return None
        if not is_within(launch.folder, found[1] or "/"):
            return None if path.endswith("/AGENTS.md") and "/.claude/rules/" not in path else found[1]
        return _BOTH if path.removeprefix(f"{found[1]}/") in _AGENTS_FILES else None

    def skips(self, launch: Launch, root: str, files: Files) -> Callable[[str], bool]:
        local = [f"{folder}/.claude/settings{kind}.json" for folder in {root, launch.folder} for kind in ("", ".local")]
        lists = (files.settings(path).get("claudeMdExcludes") for path in (f"{launch.settings}/settings.json", *local))
        globs = [glob for found in lists if isinstance(found, list) for glob in found if isinstance(glob, str)]
        return lambda path: matches_path(path, globs) and path != f"{MANAGED_FOLDER}/CLAUDE.md"

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        fields, body = split_at_dashes(text)
        if not fields:
            return FrontMatter(), body
        paths = read_fields(fields).get("paths", [])
        paths = paths if paths and file.glob_base and _parses(fields) else []
        globs, faults = usable_globs(paths)
        listed = {glob for value in paths for glob in split_globs(value)}
        if match_everything(listed) and not listed <= _LOADED_AT_START:
            globs = ("**/*",)
        ours = read_front_matter("\n".join(("---", *fields, "---")))[0]
        return FrontMatter(
            ours.name, ours.description, ours.authority, ours.priority, globs=globs, faults=tuple(faults)
        ), body

    def in_request(self, text: str) -> str:
        return without_comment_blocks(text)

    def imports(self, text: str) -> tuple[str, ...]:
        return find_text_imports(text)

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        if len(file.importers) > _DEEPEST_LOADED_IMPORT:
            return False
        if file.owner is None:
            return True
        if file.importers:
            # One from outside the launch folder needs the user's approval, which livectx cannot see.
            return is_within(real_path, launch.folder)
        return not file.glob_base or is_within(real_path, file.owner) or is_within(real_path, launch.folder)

    @staticmethod
    def _has_memory(folder: str, launch: Launch, files: Files) -> bool:
        paths = (os.path.join(folder, name) for name in _MEMORY_FILES)
        return any(files.exists(path) for path in paths if os.path.dirname(path) != launch.settings)


def settings_folders(launch: Launch) -> list[str]:
    """Those of the project in which it looks for subagents and skills, the nearest first."""
    return [f"{folder}/.claude" for folder in reversed(folders_down_to(launch.folder))]


def beginning_of(path: Path) -> str:
    """Enough of a subagent's or a skill's file to hold its front matter. It is empty if the file cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_MOST_FRONT_CHARACTERS)
    return ""


def _folder_files(folder: str, nested_in: str | None, files: Files, names: Iterable[str]) -> Iterator[NativeFile]:
    for name in names:
        yield NativeFile(os.path.join(folder, name), folder, nested_in)
    for path in files.walk(os.path.join(folder, ".claude/rules"), is_markdown_name, folder):
        yield NativeFile(path, folder, nested_in, glob_base=folder)


def _agents_mode(launch: Launch, files: Files) -> object:
    """Return the setting of the built-in plugin that decides whether `AGENTS.md` is loaded."""
    if _BOTH in launch.extras:
        return _BOTH
    settings = files.settings(f"{launch.settings}/settings.json")
    for plugin in _AGENTS_PLUGINS:
        with suppress(KeyError, TypeError):
            return settings["pluginConfigs"][plugin]["options"]["instructionFiles"]
    return None


def _parses(lines: list[str]) -> bool:
    """Whether Claude Code can read the front matter. It forgives an unquoted value, and nothing else."""
    quoted = (_LOOSE_VALUE.sub(lambda found: f"{found[1]}: {json.dumps(found[2])}", line) for line in lines)
    for attempt in (lines, quoted):
        with suppress(yaml.YAMLError, RecursionError):
            yaml.load("\n".join(attempt), yaml.BaseLoader)
            return True
    return False
