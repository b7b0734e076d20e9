"""Keeping a project's mirrors current, without losing anything that livectx did not write."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from livectx.atomic import write_atomically
from livectx.rules import mirrors
from livectx.rules.globs import is_within
from livectx.rules.model import MOST_RULE_BYTES, Problem, Rule

_EDITED = "was edited by hand, so it is kept as it is; move the edit into its source, then delete the {}"


def sync_mirrors(root: str, rules: Sequence[Rule], wanted: Collection[str], former: Collection[str]) -> list[Problem]:
    """Write the kinds of mirror that are `wanted`, and clear away the `former` ones."""
    problems: list[Problem] = []
    for kind in sorted({*wanted, *former}) if os.path.isdir(root) else ():
        own = rules if kind in wanted else ()
        try:
            problems += _sync_folder(root, own, kind) if kind in mirrors.FOLDERS else _sync_block(root, own)
        except OSError as error:
            name = os.path.relpath(error.filename or root, root)
            problems.append(Problem(name, f"the {kind} mirror cannot be written ({error.strerror})"))
    return problems


def _sync_folder(root: str, rules: Sequence[Rule], client: str) -> Iterator[Problem]:
    folder, suffix = mirrors.FOLDERS[client]
    files = mirrors.mirror_files(rules, client)
    present = [os.path.join(above, name) for above, _, names in os.walk(Path(root, folder)) for name in names]
    for name in sorted({*files, *(os.path.relpath(path, root) for path in present if path.endswith(suffix))}):
        path = Path(root, name)
        if not is_within(os.path.realpath(path), root):
            yield from [Problem(name, "is not mirrored, since a link leads out of the project")] * (name in files)
            continue
        if os.path.lexists(path):
            text = _text_of(path)
            copy = mirrors.read_mirror_file(text)
            if copy is None:
                yield from [Problem(name, "is in a mirror's way, and is kept; rename it or the rule")] * (name in files)
            elif not copy.untouched:
                yield Problem(name, _EDITED.format("file"))
            elif name not in files:
                path.unlink()
            if copy is None or not copy.untouched or files.get(name, text) == text:
                continue
        write_atomically(path, files[name].encode())


def _sync_block(root: str, rules: Sequence[Rule]) -> Iterator[Problem]:
    name = mirrors.AGENTS_FILE
    path = Path(os.path.realpath(os.path.join(root, name)))
    if not is_within(str(path), root) or (os.path.lexists(path) and not path.is_file()):
        yield Problem(name, "gets no mirror, since it is not a regular file inside the project")
        return
    data = path.read_bytes() if path.exists() else b""
    # Bytes that are not UTF-8 are the user's too, and pass through unchanged.
    text = mirrors.with_block(data.decode(errors="surrogateescape"), mirrors.mirror_block(rules))
    if text is None:
        yield Problem(name, "its livectx block " + _EDITED.format("block"))
    elif (updated := text.encode(errors="surrogateescape")) != data:
        if updated or os.path.islink(os.path.join(root, name)):
            write_atomically(path, updated)
        else:
            path.unlink()


def _text_of(path: Path) -> str:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > 2 * MOST_RULE_BYTES:
        return ""
    return path.read_text(encoding="utf-8-sig", errors="replace")
