"""Native rules: the files that a client loads by itself, read in the way that it reads them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from livectx.core.clients import CLIENTS
from livectx.core.clients.native_files import Loader, NativeFile
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import lines_in_file
from livectx.core.rules.mirrors import Copy, split_mirrors
from livectx.core.rules.model import DEEPEST_IMPORT, NATIVE, SHARED, Launch, Loads, Rule, describe_scope
from livectx.core.rules.sharing import with_shared
from livectx.core.sources.building import Loading, RuleLocation, mirror_rule, native_rule, unreadable_rule
from livectx.core.sources.disk import Content
from livectx.core.sources.scan import Scan
from livectx.core.sources.shared import SharedLoader
from livectx.text.controls import without_surrogates
from livectx.text.limits import IMPORTS


class NativeReading:
    """Reads the native and shared files of one launch, in a scan. `nested` is the folders that may hold more."""

    def __init__(self, scan: Scan, launch: Launch, nested: Sequence[str]) -> None:
        self._scan, self._launch, loader = scan, launch, CLIENTS[launch.client].loader
        skips = loader.skips(launch, scan.root, scan)
        self._own = _FileReading(scan, launch, loader)
        for file in loader.native_files(launch, scan.root, nested, scan):
            self._own.read_with_imports(file, skips)
        self._shared: list[Rule] = []
        sharing = SharedLoader(scan.bounds.shared, loader)
        for file in sharing.native_files(launch, scan.root, nested, scan) if scan.bounds.shared else ():
            # Each is read by itself, since several may import the same file. Their mirrors are left out.
            reading = _FileReading(scan, launch, sharing)
            reading.read_with_imports(file, skips)
            self._shared += reading.rules.values()

    def rules(self, managed: Mapping[str, Rule], is_foreign: Callable[[str], bool]) -> tuple[Rule, ...]:
        """Return its own and shared rules, and the managed ones, present or removed, that it has as mirrors."""
        copies = ((origin, details) for origin, details in self._own.copies.items() if not is_foreign(origin))
        mirrors = (self._mirror(managed.get(origin), *details) for origin, details in copies)
        own: Iterable[Rule] = self._own.rules.values()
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
            if not (content := scan.read(file.path, file.owner, file.importers)):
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
            parse = partial(self._parse, file, content)
            if (parsed := scan.parsed(file.path, content.text, parse, reader=self._launch.client)) is None:
                self._note_unreadable(file)
                continue
            rule, imports = parsed
            if rule:
                self.rules[content.real_path] = rule
            stack += [(inner, (*chain, content.real_path)) for inner in reversed(imports)]

    def _note_unreadable(self, file: NativeFile) -> None:
        """The client may load it all the same."""
        if not (file.nested_in or file.shared):
            self.rules[file.path] = self._scan.memo(unreadable_rule, self._scan.shown(file.path))

    def _parse(self, file: NativeFile, content: Content, whole_text: str) -> tuple[Rule | None, list[NativeFile]]:
        """Return the file's rule, unless it holds only mirrors, and the files that it imports."""
        scan, loader, client = self._scan, self._loader, self._launch.client
        if whole_text is not content.text:
            content = content._replace(text=whole_text, current=False)
        self_loaded = loader.loads(file, content.real_path, self._launch)
        if known := scan.memo.recall(key := (client, file, content, self_loaded)):
            scan.admit(file.path, known)
            return known, []
        copies, own_text = scan.memo(_split_mirrors, whole_text)
        settings, text = scan.memo(loader.read, own_text or whole_text, file)
        text = text if own_text else ""
        candidates = scan.memo(loader.imports, text)
        scan.take(IMPORTS, file.path, len(candidates))
        imports = self._imports(file, content.real_path, candidates)
        # A line that only imported a file does not turn into a rule when that file is deleted.
        silent = tuple(word for word in candidates if (file.path, word) in scan.disk.imported)
        folder = file.glob_base if settings.globs else file.nested_in
        scope = Scope(folder, settings.globs, loader.globs_at_any_depth) if folder else None
        words = describe_scope(scan.shown(folder), settings.globs) if folder else ""
        is_loaded = self_loaded and (scope is None or loader.loads_scoped)
        loads: Loads = "live" if file.live else "once" if is_loaded else "never"
        kind = SHARED if file.shared else NATIVE
        loading = Loading(client, scope, words, bool(file.importers), loads, content.current, kind)
        rule = None
        if text.strip() or not copies:
            place = RuleLocation(scan.shown(file.path), file.path, content.real_path, personal=file.owner is None)
            rule = scan.memo(
                native_rule, place, loading, settings, text, silent, scan.memo(lines_in_file, text, whole_text)
            )
            scan.admit(file.path, rule)
        # Only now is it certain that this text, and not the last good one, is in force.
        self.copies.update({copy.source: (copy, file.path, loading) for copy in copies})
        for fault in settings.faults:
            scan.report(file.path, fault)
        if not (candidates or copies or settings.faults):
            # As for most files, nothing else on disk has a say in it, so the next scan can skip all this.
            scan.memo.keep(key, rule)
        return rule, imports

    def _imports(self, file: NativeFile, real_path: str, candidates: Iterable[str]) -> list[NativeFile]:
        # An import counts from the file itself, or else from the link to it.
        bases = [os.path.dirname(path) for path in dict.fromkeys((real_path, file.path))]
        found = {word: path for word in candidates if (path := self._imported(word, bases))}
        self._scan.disk.imported.update((file.path, word) for word in found)
        if found and len(file.importers) >= DEEPEST_IMPORT:
            self._scan.report(file.path, f"has imports past the limit of {DEEPEST_IMPORT} deep")
            return []
        importers = (*file.importers, file.path)
        return [replace(file, path=path, glob_base=None, importers=importers) for path in found.values()]

    def _imported(self, word: str, bases: list[str]) -> str | None:
        target = os.path.expanduser("~") + word[1:] if word.startswith("~/") else word
        paths = (os.path.normpath(os.path.join(base, target)) for base in bases)
        return next((path for path in paths if self._scan.exists(path)), None)


def _split_mirrors(text: str) -> tuple[tuple[Copy, ...], str]:
    """A mirror's mark is JSON, whose escapes can stand for lone surrogates."""
    copies, own_text = split_mirrors(text)
    mended = (
        copy._replace(source=without_surrogates(copy.source), scope_words=without_surrogates(copy.scope_words))
        for copy in copies
    )
    return tuple(mended), own_text
