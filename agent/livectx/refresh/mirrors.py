"""Keeping a project's mirrors current, without losing anything that livectx did not write."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path

from livectx.atomic import write_atomically
from livectx.project.project import Project
from livectx.rules import mirrors
from livectx.rules.globs import is_within
from livectx.rules.model import MOST_RULE_BYTES, Problem, Rule

_FOREIGN = "mirrors {}, which this machine has never had, so it is kept as it is; share one Qdrant server"
_EDITED = "was edited by hand, so it is kept as it is; move the edit into its source, then delete the {}"


def sync_mirrors(project: Project, rules: Sequence[Rule]) -> list[Problem]:
    """Write the kinds of mirror that are wanted, and clear away those that were wanted before."""
    root, wanted, former = project.root, sorted(project.settings.mirrors), project.record.get("mirrors") or []
    problems: list[Problem] = []
    for kind in sorted({*wanted, *former}) if os.path.isdir(root) else ():
        own = rules if kind in wanted else ()
        try:
            problems += _sync_folder(project, own, kind) if kind in mirrors.FOLDERS else _sync_block(project, own)
        except OSError as error:
            name = os.path.relpath(error.filename or root, root)
            problems.append(Problem(name, f"the {kind} mirror cannot be written ({error.strerror})"))
    if wanted != former:
        project.record.set("mirrors", wanted)
    return problems


def _sync_folder(project: Project, rules: Sequence[Rule], client: str) -> Iterator[Problem]:
    root, (folder, suffix) = project.root, mirrors.FOLDERS[client]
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
            elif name not in files and project.is_foreign(copy.source):
                yield Problem(name, _FOREIGN.format(copy.source))
            elif name not in files:
                path.unlink()
            if copy is None or not copy.untouched or files.get(name, text) == text:
                continue
        write_atomically(path, files[name].encode())


def _sync_block(project: Project, rules: Sequence[Rule]) -> Iterator[Problem]:
    root, name = project.root, mirrors.AGENTS_FILE
    path = Path(os.path.realpath(os.path.join(root, name)))
    if not is_within(str(path), root) or (os.path.lexists(path) and not path.is_file()):
        yield Problem(name, "gets no mirror, since it is not a regular file inside the project")
        return
    data = path.read_bytes() if path.exists() else b""
    # Bytes that are not UTF-8 are the user's too, and pass through unchanged.
    bom, present = BOM_UTF8 * data.startswith(BOM_UTF8), data.decode("utf-8-sig", errors="surrogateescape")
    text = mirrors.with_block(present, mirrors.mirror_block(rules))
    copies = mirrors.split_mirrors(present.replace("\r\n", "\n"))[0]
    if text is None:
        yield Problem(name, "its livectx block " + _EDITED.format("block"))
    elif foreign := [copy.source for copy in copies if project.is_foreign(copy.source)]:
        yield Problem(name, _FOREIGN.format(foreign[0]))
    elif (updated := bom + text.encode(errors="surrogateescape")) != data:
        if updated or os.path.islink(os.path.join(root, name)):
            write_atomically(path, updated)
        else:
            path.unlink()


def _text_of(path: Path) -> str:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > 2 * MOST_RULE_BYTES:
        return ""
    return path.read_text(encoding="utf-8-sig", errors="replace")
