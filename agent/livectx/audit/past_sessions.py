"""Finding a repository's past sessions, and replaying them on several cores."""

import multiprocessing
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from livectx.audit.histories import HISTORIES
from livectx.audit.history import PastSession, Skip
from livectx.audit.replay import Replay, Replayed
from livectx.core import git
from livectx.core.clients import CLIENTS

# Each adds some 30 MB.
_MOST_WORKERS = 4
_LEAST_BYTES_FOR_WORKERS = 4 * 1024 * 1024
# Claude Code makes worktrees here, and removes them when it is done.
_OWN_WORKTREE = re.compile(r".*/\.claude/worktrees/[^/]+")


class Found(NamedTuple):
    session: PastSession
    tree: str
    size: int


def find_sessions(root: str, since: float, is_excluded: Callable[[str], bool], skip: Skip) -> list[Found]:
    """Return those that began in any worktree of the repository, the largest first."""
    trees = {root, *git.other_work_trees(root)}

    @cache
    def tree_of(folder: str) -> str | None:
        if "\0" in folder or not os.path.isabs(folder) or is_excluded(real := os.path.realpath(folder)):
            return None
        # Without git, a project has no top but the folder that was named.
        tree = git.project_root(real) if git.work_tree(real) or not real.startswith(f"{root}/") else root
        inner = _OWN_WORKTREE.match(real)
        return None if tree not in trees else inner[0] if inner and len(inner[0]) > len(tree) else tree

    found = [
        Found(session, tree, sum(map(_size, session.paths)))
        for name, history in HISTORIES.items()
        for session in history.sessions(CLIENTS[name].settings_folder(os.environ), since, skip)
        if (tree := tree_of(session.folder))
    ]
    return sorted(found, key=lambda one: -one.size)


def replay_all(sessions: Sequence[Found], replays: Mapping[str, Replay], since: float) -> Iterator[Replayed]:
    """Yield what comes of each, in order."""
    workers = min(os.cpu_count() or 1, _MOST_WORKERS, len(sessions))
    if workers < 2 or sum(one.size for one in sessions) < _LEAST_BYTES_FOR_WORKERS:
        yield from (_replay(one, replays, since) for one in sessions)
        return
    # Forked workers have the guards as they are, and hash a key as this process does.
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, _inherited.append, ((replays, since),))
    try:
        yield from pool.map(_replay_in_worker, sessions, chunksize=1 + len(sessions) // 100)
    finally:
        pool.shutdown(cancel_futures=True)


_inherited: list[tuple[Mapping[str, Replay], float]] = []


def _replay_in_worker(found: Found) -> Replayed:
    return _replay(found, *_inherited[0])


def _replay(found: Found, replays: Mapping[str, Replay], since: float) -> Replayed:
    session, skipped = found.session, Counter[tuple[str, str]]()
    replayed, events = (
        Replayed(skipped=skipped),
        HISTORIES[session.client].events(session, lambda *why: skipped.update([why])),
    )
    try:
        replays[session.client].run(events, found.tree, since, replayed)
    except Exception as error:
        # A transcript may hold anything, and must cost only itself.
        skipped[session.paths[0], f"could not be replayed to its end ({type(error).__name__})"] += 1
    return replayed


def _size(path: str) -> int:
    with suppress(OSError):
        return os.path.getsize(path)
    return 0
