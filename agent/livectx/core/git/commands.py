"""The few things that livectx asks of the user's git. They only read, and nothing in a repository runs."""

import os
import re
import subprocess
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from livectx.core.git import own_folder
from livectx.core.rules.model import MOST_RULE_BYTES
from livectx.text.measure import one_line

MOST_SECONDS = 120
_MOST_BLOB_BYTES = 64 * MOST_RULE_BYTES
_MOST_PATHSPECS = 100
_SUBMODULE_MODE = "160000"
_OPTIONS = [
    "--literal-pathspecs",
    "--no-replace-objects",
    "-c",
    "log.showSignature=false",
    "-c",
    "core.fsmonitor=false",
]
# A partial clone would otherwise fetch what it lacks. Older gits know only the first, which overrides every setting.
_NEVER_FETCH = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_CHECK_IGNORE = ("--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
_ONLY_PRESENT = ("--ignore-missing", "--missing=allow-any")
# Other tools keep the user's own work under other names.
_REF_FOLDERS = ["heads", "remotes", "tags", "pull", "pr", "merge-requests", "changes"]


class GitError(Exception):
    """git is missing, refuses the repository, or takes too long. The message says which."""


class GitTimeoutError(GitError):
    pass


class Ref(NamedTuple):
    """A ref is a branch or a tag, by its full name."""

    name: str
    commit: str
    target: str
    """The ref that it stands for, as `origin/HEAD` does, or an empty string."""


class LogEntry(NamedTuple):
    ref: str
    commit: str
    time: float
    message: str


class Blob(NamedTuple):
    """A blob is one version of a file or a link."""

    id: str
    is_link: bool


class Commit(NamedTuple):
    """A commit's date is its author's word."""

    time: float
    tree: str
    parents: tuple[str, ...]


class Difference(NamedTuple):
    """What one commit does to one path."""

    commit: str
    path: str
    before: Blob | None
    after: Blob | None


class Removal(NamedTuple):
    """A commit deletes a file, or moves it away."""

    commit: str
    path: str
    moved_to: str


class Git:
    """Runs git in one work tree. Every method may raise `GitError`."""

    def __init__(self, work_tree: str, most_seconds: float | None = None) -> None:
        self.work_tree, self._most_seconds = work_tree, most_seconds

    def is_ignored(self, path: str) -> bool:
        return bool(self._run(_CHECK_IGNORE, _as_input([path], "\0"), may_find_nothing=True))

    def start_ignore_checker(self) -> subprocess.Popen[bytes]:
        """For each path that it is sent, it prints four fields, of which the third is the pattern that matches."""
        pipe, environment = subprocess.PIPE, _environment() | {"GIT_FLUSH": "1"}
        command = ["git", *_OPTIONS, *_CHECK_IGNORE, "--verbose", "--non-matching"]
        return subprocess.Popen(
            command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=self.work_tree, env=environment
        )

    def changed_lines(self, paths: Sequence[str]) -> list[tuple[float, list[str], list[str]]]:
        """Return each commit's time, with the lines that it adds to those files and removes. The oldest comes first."""
        plain_patch = ("--patch", "--unified=0", "--no-ext-diff", "--no-textconv", "--no-color")
        output = self._text("log", "--reverse", "--format=%x00%at", *plain_patch, "--", *paths)
        commits = (one.split("\n") for one in output.split("\0")[1:])
        return [
            (float(time), [one[1:] for one in lines if one[:1] == "+"], [one[1:] for one in lines if one[:1] == "-"])
            for time, *lines in commits
        ]

    def refs(self) -> dict[str, Ref]:
        output = self._text(
            "for-each-ref", "--format=%(refname) %(objectname) %(symref)", *(f"refs/{one}" for one in _REF_FOLDERS)
        )
        return {ref.name: ref for ref in (Ref(*line.split(" ")) for line in output.split("\n") if line)}

    def remotes(self) -> tuple[list[str], list[str], bool]:
        """Return their names, the refs that local branches follow, the oldest first, and whether trees are left out."""
        keys = r"^(remote\..*\.(url|partialclonefilter)|branch\..*\.(remote|merge))$"
        output = self._text("config", "-z", "--get-regexp", keys, may_find_nothing=True)
        values = dict(entry.partition("\n")[::2] for entry in output.split("\0") if entry)
        remotes = [key[len("remote.") : -len(".url")] for key in values if key.endswith(".url")]
        lacks_trees = any("tree" in value for key, value in values.items() if key.endswith(".partialclonefilter"))
        merges = (
            (values.get(key.removesuffix("merge") + "remote"), value)
            for key, value in values.items()
            if key.endswith(".merge")
        )
        tracked = [f"refs/remotes/{remote}/{branch.removeprefix('refs/heads/')}" for remote, branch in merges]
        return remotes, tracked, lacks_trees

    def reflog(self, names: Iterable[str]) -> list[LogEntry]:
        """Return that of every worktree's `HEAD`, of every local branch, and of the refs with these names."""
        local = ("--ignore-missing", "--exclude=refs/*", "--all", "--glob=refs/heads/*")
        output = self._text(
            "log", "--walk-reflogs", "--date=unix", "--format=%H %gD %gs", *local, "--stdin", lines=names
        )
        found = re.findall(r"^(\w+) (\S+)@\{(\d+)\} (.*)$", output, re.MULTILINE)
        return [LogEntry(ref, commit, float(time), message) for commit, ref, time, message in found]

    def commits(self, tips: Iterable[str], without: Iterable[str] = (), *options: str) -> dict[str, Commit]:
        """Return the newest first."""
        given = [*tips, *(f"^{commit}" for commit in without)]
        output = self._text("rev-list", *_ONLY_PRESENT, "--format=%H %ct %T %P", *options, "--stdin", lines=given)
        rows = (line.split() for line in output.splitlines() if not line.startswith("commit "))
        return {commit: Commit(float(time), tree, tuple(parents)) for commit, time, tree, *parents in rows}

    def present(self, ids: Iterable[str]) -> set[str]:
        """Return those of some trees or blobs that a partial clone has."""
        options = ("--objects", "--no-object-names", "--filter=tree:0", *_ONLY_PRESENT)
        return set(self._text("rev-list", *options, "--stdin", lines=ids).split())

    def commits_changing(self, tips: Iterable[str], paths: Sequence[str], most: int) -> list[str]:
        options = ("--ignore-missing", "--full-history", "--date-order", f"--max-count={most}")
        return self._text("rev-list", *options, "--stdin", "--", *_pathspecs(paths), lines=tips).split()

    def head(self) -> str:
        """Return an empty string before the first commit."""
        return self._text("rev-parse", "--verify", "--quiet", "HEAD", may_find_nothing=True).strip()

    def merge_base(self, commit: str, others: Sequence[str]) -> str:
        return self._text("merge-base", commit, *others, may_find_nothing=True).strip()

    def newest_of(self, commits: Sequence[str]) -> list[str]:
        """Leave out each commit that is an ancestor of another of them."""
        return self._text("merge-base", "--independent", *commits).split() if len(commits) > 1 else list(commits)

    def converted(self, paths: Sequence[str]) -> set[str]:
        """Return those to which a checkout may write another text than the commit has, line ends apart."""
        arguments = ("check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding")
        fields = os.fsdecode(self._run(arguments, _as_input(paths, "\0"))).split("\0")[:-1]
        values = zip(fields[::3], fields[2::3], strict=True)
        return {path for path, value in values if value.lower() not in ("unspecified", "unset", "utf-8")}

    def differences(self, commits: Iterable[str], paths: Sequence[str]) -> Iterator[Difference]:
        """Compare each commit with each of its parents, or with the commit that follows it after a space."""
        for commit, path, old_mode, new_mode, old_id, new_id in self._raw_differences(commits, paths):
            yield Difference(commit, path, _blob(old_mode, old_id), _blob(new_mode, new_id))

    def pins_set_by(self, commits: Iterable[str], submodule: str) -> set[str]:
        """A *pin* is the commit of a submodule that a commit of this repository names."""
        found = self._raw_differences(commits, [submodule])
        return {new_id for _, path, _, mode, _, new_id in found if (path, mode) == (submodule, _SUBMODULE_MODE)}

    def removed_submodules(self, commits: Iterable[str], folders: Sequence[str]) -> dict[str, str]:
        found = self._raw_differences(commits, folders)
        return {path: commit for commit, path, old, new, _, _ in found if old == _SUBMODULE_MODE != new}

    def pin(self, commit: str, submodule: str) -> str:
        entry = self._text("ls-tree", "-z", commit, "--", submodule)
        return entry.split()[2] if entry.startswith(_SUBMODULE_MODE) else ""

    def names_like(self, paths: Sequence[str], commit: str) -> list[str]:
        """Return the files of the index and of a commit that may be those, in another letter case or Unicode form."""
        # git folds only ASCII letters, so any other character is left open.
        names = (unicodedata.normalize("NFC", path) for path in _pathspecs(paths))
        patterns = (":(icase)" + re.sub(r"[^A-Za-z0-9/.-]+", "*", f"{name}*") for name in names)
        options = ("-z", *([f"--with-tree={commit}"] if commit else ()))
        return self._text("--no-literal-pathspecs", "ls-files", *options, "--", *patterns).split("\0")[:-1]

    def tree(self, commit: str, paths: Sequence[str]) -> dict[str, Blob | None]:
        entries = self._text("ls-tree", "-r", "-z", commit, "--", *_pathspecs(paths)).split("\0")
        found = (re.split(r"[ \t]", entry, maxsplit=3) for entry in entries if entry)
        return {path: _blob(mode, blob_id) for mode, _, blob_id, path in found}

    def is_shallow(self) -> bool:
        return self._text("rev-parse", "--is-shallow-repository").strip() == "true"

    def files(self) -> tuple[set[str], set[str]]:
        """Return those in the index that are not deleted from the disk, and the untracked ones that are not ignored."""
        entries = self._text("ls-files", "-z", "-t", "--cached", "--deleted", "--others", "--exclude-standard")
        tagged = [(entry[0], entry[2:].rstrip("/")) for entry in entries.split("\0") if entry]
        deleted, untracked = ({path for tag, path in tagged if tag == wanted} for wanted in "R?")
        return {path for _, path in tagged} - deleted - untracked, untracked

    def files_not_checked_out(self) -> list[str]:
        """Return the whole paths of those that a sparse checkout leaves out."""
        if not os.path.exists(os.path.join(own_folder(self.work_tree), "info", "sparse-checkout")):
            return []
        entries = self._text("ls-files", "-z", "-t").split("\0")
        return [os.path.join(self.work_tree, entry[2:]) for entry in entries if entry.startswith("S ")]

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Return those that a pattern ignores, tracked or not. None may lie behind a link."""
        given = _as_input((f"./{path}" for path in paths), "\0")
        found = os.fsdecode(self._run((*_CHECK_IGNORE, "--no-index"), given, may_find_nothing=True))
        return {path.removeprefix("./") for path in found.split("\0") if path}

    def removals(self, commits: Iterable[str], similarity: int | None = None) -> Iterator[Removal]:
        """Without a similarity, in percent, no move is looked for. Any below 100 needs the files' texts."""
        options = ("--stdin", "-r", *_removal_options(similarity))
        return _removals(self._text("diff-tree", *options, lines=commits))

    def staged_removals(self, similarity: int) -> Iterator[Removal]:
        return _removals(self._text("diff-index", "--cached", *_removal_options(similarity), "HEAD", "--"))

    def contents(self, blobs: Iterable[Blob]) -> dict[str, bytes]:
        """Leave out those that a partial clone lacks, and the last past a total. One that is too large is a NUL."""
        ids = list(dict.fromkeys(blob.id for blob in blobs))
        present = filter(self.present(ids).__contains__, ids)
        sizes = self._text("cat-file", "--batch-check=%(objectname) %(objectsize)", lines=present)
        wanted, found, room = dict[str, int](), dict[str, bytes](), _MOST_BLOB_BYTES
        for blob_id, size in map(str.split, sizes.splitlines()):
            if int(size) > MOST_RULE_BYTES:
                found[blob_id] = b"\0"
            elif int(size) <= room:
                wanted[blob_id], room = int(size), room - int(size)
        data, start = self._run(("cat-file", "--batch"), _as_input(wanted)), 0
        for blob_id, length in wanted.items():
            start = data.index(b"\n", start) + 1
            found[blob_id], start = data[start : start + length], start + length + 1
        return found

    def _raw_differences(self, commits: Iterable[str], paths: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """Yield each commit and path, with the old and new mode, and the old and new id."""
        options = ("--stdin", "-r", "-m", "--root", "--raw", "--no-renames", "--ignore-submodules=none", "-z")
        output, commit = self._text("diff-tree", *options, "--", *_pathspecs(paths), lines=commits), ""
        for field in (fields := iter(output.split("\0"))):
            if field.startswith(":"):
                yield commit, next(fields), *field[1:].split()[:4]
            else:
                commit = field

    def _text(self, *arguments: str, lines: Iterable[str] = (), may_find_nothing: bool = False) -> str:
        return os.fsdecode(self._run(arguments, _as_input(lines), may_find_nothing=may_find_nothing))

    def _run(self, arguments: Sequence[str], given: bytes, *, may_find_nothing: bool = False) -> bytes:
        try:
            done = subprocess.run(
                ["git", *_OPTIONS, *arguments],
                input=given,
                cwd=self.work_tree,
                env=_environment(),
                capture_output=True,
                timeout=self._most_seconds or MOST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitTimeoutError("git took too long") from None
        except OSError as error:
            raise GitError(f"git cannot be run: {error.strerror}") from None
        if done.returncode and not (may_find_nothing and done.returncode == 1):
            raise GitError(one_line(done.stderr.decode(errors="replace").partition("\n")[0], 200) or "git failed")
        return done.stdout


def _environment() -> dict[str, str]:
    # A daemon that was started from a git hook has variables that name that hook's repository.
    own = {name: value for name, value in os.environ.items() if not re.match("GIT_(?!CONFIG|TEST)", name)}
    return own | _NEVER_FETCH


def _as_input(lines: Iterable[str], end: str = "\n") -> bytes:
    return os.fsencode("".join(line + end for line in lines))


def _removal_options(similarity: int | None) -> tuple[str, ...]:
    # git would take any empty file for the new place of any other.
    moves = (f"--find-renames={similarity}%", "--no-rename-empty") if similarity else ("--no-renames",)
    return ("-z", "--name-status", "--diff-filter=DR", *moves)


def _removals(output: str) -> Iterator[Removal]:
    commit = ""
    for field in (fields := iter(output.split("\0"))):
        if field.startswith(("D", "R")):
            yield Removal(commit, next(fields), next(fields) if field[0] == "R" else "")
        else:
            commit = field


def _blob(mode: str, blob_id: str) -> Blob | None:
    return Blob(blob_id, mode == "120000") if mode.startswith(("100", "120")) else None


def _pathspecs(paths: Sequence[str]) -> Sequence[str]:
    """git compares each file with each path that it is given, so many paths are given as their folders."""
    return paths if len(paths) <= _MOST_PATHSPECS else sorted({os.path.dirname(path) or path for path in paths})
