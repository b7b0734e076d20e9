"""Fetching a followed repository with the user's own git.

Nothing is ever checked out, so no hook, filter, link or submodule of the repository comes into play.
"""

import asyncio
import os
import re
import signal
from contextlib import suppress
from io import BytesIO

from livectx.core.rules.model import MOST_RULE_BYTES, MOST_RULES
from livectx.core.sources.disk import TOO_LARGE, text_fault
from livectx.core.sources.folders import is_managed_name
from livectx.core.sources.followed import Fetched, Followed, is_readme
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.locks import locked_async
from livectx.plumbing.system import local_network_advice
from livectx.text.measure import one_line

FETCH_SECONDS = 30
_MOST_BYTES = 64 * MOST_RULE_BYTES
_FETCHED = "refs/livectx/fetched"
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "protocol.ext.allow=never",
    "credential.interactive=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


async def fetch(followed: Followed, *, needs_rules: bool = False) -> Fetched:
    """Bring the copy up to date. If that fails, it stays as it was."""
    try:
        followed.folder.mkdir(parents=True, exist_ok=True)
        async with asyncio.timeout(FETCH_SECONDS), locked_async(followed.folder / "lock"):
            return await _fetch(followed, needs_rules)
    except TimeoutError:
        raise LivectxError(f"git did not end within {FETCH_SECONDS} s") from None
    except OSError as error:
        raise LivectxError(f"{error.filename or followed.folder} cannot be used ({error.strerror})") from None


async def _fetch(followed: Followed, needs_rules: bool) -> Fetched:
    # A git that was killed leaves its locks, and no other can be running here.
    for stale in (*followed.repository.glob("*.lock"), *followed.repository.glob("refs/**/*.lock")):
        stale.unlink()
    if not (followed.repository / "HEAD").exists():
        await _git(followed, "init", "--bare", "--template=")
    options = ("--depth=1", "--no-tags", "--no-recurse-submodules", "--quiet")
    await _git(followed, "fetch", *options, "--", followed.url, f"+{followed.ref}:{_FETCHED}")
    commit = (await _git(followed, "rev-parse", f"{_FETCHED}^{{commit}}")).decode().strip()
    before = await asyncio.to_thread(Fetched.load, followed.copy)
    if before.faults and not before.commit:
        raise LivectxError(before.faults[""])
    copy = before if commit == before.commit else await _read(followed, commit, before)
    if needs_rules and "" in copy.faults:
        raise LivectxError(f"it {copy.faults['']}")
    if copy is not before:
        await asyncio.to_thread(copy.save, followed.copy)
    return copy


async def _read(followed: Followed, commit: str, before: Fetched) -> Fetched:
    folder = f"{followed.path}/" if followed.path != "." else ""
    listing = await _git(followed, "--literal-pathspecs", "ls-tree", "-r", "-z", "-l", commit, "--", folder or ".")
    blobs, faults, total = dict[str, str](), dict[str, str](), 0
    for line in listing.decode(errors="backslashreplace").split("\0")[:-1]:
        details, path = line.split("\t", 1)
        (mode, _, blob, length), path = details.split(), path.removeprefix(folder)
        if not is_managed_name(os.path.basename(path)) or is_readme(path):
            continue
        if not mode.startswith("100"):
            faults[path] = "is a link or a submodule, which is not followed"
        elif int(length) > MOST_RULE_BYTES:
            faults[path] = TOO_LARGE
        else:
            blobs[path], total = blob, total + int(length)
    if len(blobs) > MOST_RULES or total > _MOST_BYTES:
        raise LivectxError(f"`{followed.path}` is past the limit of {MOST_RULES:,} rules or 64 MB")
    contents = BytesIO(await _git(followed, "cat-file", "--batch", given="".join(f"{b}\n" for b in blobs.values())))
    texts = {}
    for path in blobs:
        data = contents.read(int(contents.readline().split()[2]) + 1)[:-1]
        text, fault = await asyncio.to_thread(text_fault, data)
        if fault:
            faults[path] = fault
        else:
            texts[path] = text
    for path in faults.keys() & before.texts.keys():
        texts[path] = before.texts[path]
        faults[path] += "; its last good text stays in force"
    if not texts and not faults:
        faults[""] = f"has no rule files in `{followed.path}`"
    return Fetched(commit, dict(sorted(texts.items())), faults)


async def _git(followed: Followed, *arguments: str, given: str = "") -> bytes:
    pipe, settings = asyncio.subprocess.PIPE, (part for setting in _SETTINGS for part in ("-c", setting))
    inherited = {name: value for name, value in os.environ.items() if name not in ("GIT_WORK_TREE", "GIT_INDEX_FILE")}
    # In a session of its own there is no terminal, so ssh cannot ask either.
    process = await asyncio.create_subprocess_exec(
        *("git", f"--git-dir={followed.repository}", *settings, *arguments),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=inherited | _NO_PROMPTS,
        cwd=followed.folder,
        start_new_session=True,
    )
    try:
        output, errors = await process.communicate(given.encode())
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        said = re.sub(
            r"(?<=://)[^/\s]*@|\?[^\s']*| after \d+ ms|(?m:^(fatal|error): )", "", errors.decode(errors="replace")
        )
        cause = one_line(said.strip().partition("\n\n")[0], 300).rstrip(".") or "git failed"
        raise LivectxError(cause + local_network_advice(said))
    return output
