"""Native rules: the files that a client loads by itself, read in the way that it reads them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from livectx.core.clients import CLIENTS
from livectx.core.clients.native_files import Loader, NativeFile
from livectx.core.rules.mirrors import Copy
from livectx.core.rules.model import DEEPEST_IMPORT, Launch, Rule
from livectx.core.rules.sharing import with_shared
from livectx.core.sources.building import Loading, ParsedFile, mirror_rule, parse_native, unreadable_rule
from livectx.core.sources.disk import Content
from livectx.core.sources.scan import MadeRule, Scan
from livectx.core.sources.shared import SharedLoader
from livectx.text.limits import IMPORTS


class NativeReading:
    """Reads the native and shared files of one launch, in a scan. `nested` is the folders that may hold more."""

    def __init__(self, scan: Scan, launch: Launch, nested: Sequence[str]) -> None:
        self._scan, self._launch, loader = scan, launch, CLIENTS[launch.client].loader
        skips = loader.skips(launch, scan.root, scan)
        own = _FileReading(scan, launch, loader)
        for file in loader.native_files(launch, scan.root, nested, scan):
            own.read_with_imports(file, skips)
        self._own, self._copies, self._shared = list(own.rules.values()), own.copies, list[Rule]()
        sharing = SharedLoader(scan.bounds.shared, loader)
        for file in sharing.native_files(launch, scan.root, nested, scan) if scan.bounds.shared else ():
            # Each is read by itself, since several may import the same file. Their mirrors are left out.
            reading = _FileReading(scan, launch, sharing)
            reading.read_with_imports(file, skips)
            self._shared += reading.rules.values()

    def replace(self, saved: Mapping[Rule, Rule]) -> None:
        self._own, self._shared = ([saved.get(rule, rule) for rule in rules] for rules in (self._own, self._shared))

    def rules(self, managed: Mapping[str, Rule], is_foreign: Callable[[str], bool]) -> tuple[Rule, ...]:
        """Return its own and shared rules, and the managed ones, present or removed, that it has as mirrors."""
        copies = ((origin, details) for origin, details in self._copies.items() if not is_foreign(origin))
        mirrors = (self._mirror(managed.get(origin), *details) for origin, details in copies)
        own = self._own
        if self._shared:
            managed_files = {rule.real_path for rule in managed.values()}
            own = with_shared(own, (rule for rule in self._shared if rule.real_path not in managed_files))
        return (*own, *filter(None, mirrors))

    def _mirror(self, source: Rule | None, copy: Copy, path: str, loading: Loading) -> Rule | None:
        scan = self._scan

        def parse(text: str) -> Rule:
            return scan.memo(mirror_rule, source, copy._replace(text=text), path, loading)

        return scan.parsed(f"{path} ({copy.source})", copy.text, parse, reader=self._launch.client)


class _FileReading:
    """Reads files and their imports in the way of one loader."""

    def __init__(self, scan: Scan, launch: Launch, loader: Loader) -> None:
        self._scan, self._launch, self._loader = scan, launch, loader
        self.copies: dict[str, tuple[Copy, str, Loading]] = {}
        self.rules: dict[str, Rule] = {}

    def read_with_imports(self, first: NativeFile, skips: Callable[[str], bool]) -> None:
        scan, stack = self._scan, [(first, tuple[str, ...]())]
        while stack:
            file, chain = stack.pop()
            if skips(file.path):
                continue
            if not (content := scan.read(file.path, file.owner, file.importers, followed=True)):
                if file.path in scan.disk.garbled:
                    self._note_unreadable(file)
                continue
            if content.real_path in chain:
                scan.report(file.importers[-1], f"has an import cycle with {scan.shown(file.path)}")
                continue
            earlier = self.rules.get(content.real_path)
            # A file that is reached twice loads once, and as widely as either way asks.
            if earlier and not (earlier.scope and file.importers and not file.nested_in):
                continue
            if (found := _parse(self._launch, self._loader, file, scan, content)) is None:
                self._note_unreadable(file)
                continue
            parsed, imports = found
            self.copies.update({copy.source: (copy, file.path, loading) for copy, loading in parsed.copies})
            if parsed.rule:
                self.rules[content.real_path] = parsed.rule
                again = partial(_read_again, self._launch, self._loader, file, parsed.import_words)
                scan.follow(file.path, MadeRule(parsed.rule, again))
            stack += [(inner, (*chain, content.real_path)) for inner in reversed(imports)]

    def _note_unreadable(self, file: NativeFile) -> None:
        """The client may load it all the same."""
        if not (file.nested_in or file.shared):
            self.rules[file.path] = self._scan.memo(unreadable_rule, self._scan.shown(file.path))


def _read_again(
    launch: Launch, loader: Loader, file: NativeFile, import_words: tuple[str, ...], scan: Scan, content: Content
) -> Rule | None:
    found = _parse(launch, loader, file, scan, content)
    return found[0].rule if found and found[0].import_words == import_words else None


def _parse(
    launch: Launch, loader: Loader, file: NativeFile, scan: Scan, content: Content
) -> tuple[ParsedFile, list[NativeFile]] | None:
    """Return what the file holds, or else its last good text, and the files that it imports."""
    is_loaded = loader.loads(file, content.real_path, launch)

    def parse(text: str) -> tuple[ParsedFile, list[NativeFile]]:
        used = content if text is content.text else content._replace(text=text, current=False)
        arguments = (launch.client, loader, file, used, scan.root, is_loaded)
        parsed, imports = scan.memo(parse_native, *arguments, scan.disk.imported.get(file.path, ())), []
        if parsed.import_words:
            scan.take(IMPORTS, file.path, len(parsed.import_words))
            imports = _imports(scan, file, content.real_path, parsed.import_words)
            # Only now is it known which of its lines import a file, and so are no part of its rule.
            parsed = scan.memo(parse_native, *arguments, scan.disk.imported.get(file.path, ()))
        if parsed.rule:
            scan.admit(file.path, parsed.rule)
        for fault in parsed.faults:
            scan.report(file.path, fault)
        return parsed, imports

    return scan.parsed(file.path, content.text, parse, reader=launch.client)


def _imports(scan: Scan, file: NativeFile, real_path: str, words: Iterable[str]) -> list[NativeFile]:
    # An import counts from the file itself, or else from the link to it.
    bases = [os.path.dirname(path) for path in dict.fromkeys((real_path, file.path))]
    if not (found := {word: path for word in words if (path := _imported(scan, word, bases))}):
        return []
    # A line that only imported a file does not turn into a rule when that file is deleted.
    scan.disk.imported[file.path] = frozenset(found).union(scan.disk.imported.get(file.path, ()))
    if len(file.importers) >= DEEPEST_IMPORT:
        scan.report(file.path, f"has imports past the limit of {DEEPEST_IMPORT} deep")
        return []
    importers = (*file.importers, file.path)
    return [replace(file, path=path, glob_base=None, importers=importers) for path in found.values()]


def _imported(scan: Scan, word: str, bases: list[str]) -> str | None:
    target = os.path.expanduser("~") + word[1:] if word.startswith("~/") else word
    paths = (os.path.normpath(os.path.join(base, target)) for base in bases)
    return next((path for path in paths if scan.exists(path)), None)
