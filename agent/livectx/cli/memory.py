"""The commands `mcp`, `recall` and `memory`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from livectx.cli.options import counted, json_option, plain, print_json, print_rows
from livectx.cli.overview import livectx
from livectx.cli.settings import reload_daemon
from livectx.plumbing.home import Home
from livectx.text.measure import one_line

if TYPE_CHECKING:
    from livectx.memory.workspace import Workspace

_BATCHES_BEFORE_A_SEARCH = 8
_KINDS = ("decision", "discovery", "idea", "blocker", "progress")


@livectx.command()
@click.option("--project", metavar="PATH", help="The project's absolute path; by default the current folder.")
@click.option(
    "--tools", type=click.Choice(["core", "all"]), default="all", help="The five for daily use, or by default all."
)
def mcp(project: str | None, tools: str) -> None:
    """Serve the memory's tools over MCP, on standard input and output. `livectx install` registers this.

    Example: livectx mcp --tools core
    """
    from livectx.mcp.server import serve

    serve(project, core_only=tools == "core")


@livectx.command()
@click.argument("query", nargs=-1, required=True, metavar="QUERY")
@click.option("--project", metavar="NAME", help="Only this project, or * for all; by default no other repository.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only notes with this tag.")
@click.option("--since", metavar="DATE", help="Only from this day on.")
@click.option("--until", metavar="DATE", help="Only up to and including this day.")
@click.option("--limit", type=click.IntRange(1, 1000), default=10, metavar="N", help="At most this many of each kind.")
@json_option
def recall(query: tuple[str, ...], tags: tuple[str, ...], limit: int, as_json: bool, **filters: Any) -> None:
    """Search the memory with a plain question.

    Example: livectx recall "why did we drop the cache?"
    """
    from livectx.memory.search import Filters, completed, search

    own = _workspace()
    if own.embeddings and own.memory.path.exists():
        own.embeddings.on_download = lambda sentence: click.echo(sentence, err=True)
        all(own.embeddings.embed_some() for _ in range(_BATCHES_BEFORE_A_SEARCH))
    question, chosen = " ".join(query), Filters(tags=tags, **filters)
    found = search(own.memory, own.embeddings, own.here, question, chosen, limit)
    if own.memory.path.exists() and not _has_results(found):
        found = search(own.memory, own.embeddings, own.here, completed(own.memory, question), chosen, limit)
    if as_json:
        print_json(found)
        return
    for thought in found["thoughts"]["results"]:
        _print_thought(thought)
    for entry in found["context"]["results"]:
        _print_note(f"context {entry['key']}", entry["updated_at"], entry["value"])
    if not _has_results(found):
        click.echo("Nothing was found.")


def _has_results(found: dict[str, Any]) -> bool:
    return bool(found["thoughts"]["count"] or found["context"]["count"])


@livectx.group()
def memory() -> None:
    """Look after the shared memory. These need no daemon.

    Example: livectx memory check
    """


@memory.command()
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@click.option(
    "--kind", type=click.Choice(_KINDS), default="decision", help="By default a decision, which sessions get."
)
@click.option("--replaces", type=click.IntRange(0, 2**53), metavar="ID", help="The note that this one outdates.")
@json_option
def add(text: tuple[str, ...], kind: str, replaces: int | None, as_json: bool) -> None:
    """Record a note for this project.

    Example: livectx memory add "Store money as integer cents."
    """
    recorded = _workspace().timeline("user").note(" ".join(text), kind, replaces)
    if as_json:
        print_json(recorded)
        return
    click.echo(f"Recorded {kind} {recorded['thought_id']}.")
    if recorded["warning"]:
        click.echo(recorded["warning"], err=True)


@memory.command("list")
@click.option("--kind", type=click.Choice([*_KINDS, "handoff"]), help="Only notes of this kind.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=20, metavar="N", help="At most this many; by default 20."
)
@json_option
def list_(kind: str | None, limit: int, as_json: bool) -> None:
    """List this project's notes and handoffs, newest first.

    Example: livectx memory list --kind decision
    """
    thoughts = _workspace().timeline(None).list_notes(kind, limit)
    if as_json:
        print_json(thoughts)
        return
    for thought in thoughts:
        _print_thought(thought)
    if not thoughts:
        click.echo(f"This project has no {kind or 'note'} yet; `livectx memory add TEXT` records a note.")


@memory.command()
@click.argument("target", metavar="FILE")
@click.option("--files", is_flag=True, help="Write sessions.json, decisions.json and context.json into a folder.")
def export(target: str, files: bool) -> None:
    """Write a whole dump, local rows included. A folder as FILE implies --files.

    It replaces an earlier export, and no other file.

    Example: livectx memory export memory.json
    """
    from livectx.memory.transfer import import_export

    as_files = files or target.endswith("/") or Path(target).is_dir()
    written = import_export.export(_workspace().memory, Path(target), as_files=as_files)
    click.echo(f"Wrote {', '.join(map(str, written))}.")


@memory.command("import")
@click.argument("source")
@click.option("--map", "pairs", multiple=True, metavar="THEIRS=OURS", help="A table, or TABLE.COLUMN=COLUMN.")
@click.option("--dry-run", is_flag=True, help="Check and count everything, and keep nothing.")
@json_option
def import_(source: str, pairs: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Merge in a dump, a SQLite file, a postgresql:// URL, or the JSON files or their folder.

    It is all or nothing, and a second run adds nothing.

    Example: livectx memory import old.db --map notes=timeline_thoughts --map notes.body=content
    """
    from livectx.memory.transfer import import_export

    if wrong := next((pair for pair in pairs if "=" not in pair), None):
        raise click.UsageError(f"--map {wrong} has no `=`")
    own, mapping = _workspace(), dict(pair.split("=", 1) for pair in pairs)
    with ExitStack() as stack:
        bars: list[Any] = []

        def advance(total: int) -> None:
            if not bars:
                bar = click.progressbar(
                    length=total, label="Importing", file=sys.stderr, update_min_steps=total // 200 + 1
                )
                bars.append(stack.enter_context(bar))
            bars[0].update(1)

        tally = import_export.import_source(own.memory, source, mapping, own.here, advance, commit=not dry_run)
    if as_json:
        print_json({"dry_run": dry_run, "read": tally.read, "added": tally.added, "notes": tally.notes})
        return
    added = "would be added" if dry_run else "added"
    print_rows([(name, f"{count:,} read", f"{tally.added[name]:,} {added}") for name, count in tally.read.items()])
    click.echo("\n".join((*map(plain, tally.notes[:20]), f"{counted(tally.added.total(), 'row')} {added}.")))


@memory.command()
@json_option
def check(as_json: bool) -> None:
    """Verify structure, references, indexes and checksums, and exit 1 on a fault.

    Example: livectx memory check
    """
    from livectx.memory import inspection
    from livectx.memory.database import REPAIR_ADVICE

    faults, warnings = inspection.check(_workspace().memory)
    if as_json:
        print_json({"ok": not faults, "faults": faults, "warnings": warnings})
    else:
        click.echo("\n".join((*faults, *warnings, f"{counted(len(faults), 'fault')} found.")))
        if faults:
            click.echo(f"{REPAIR_ADVICE}.")
    sys.exit(bool(faults))


@memory.command()
def repair() -> None:
    """Replace a damaged memory with all that can be read of it, and keep the damaged file beside it.

    Example: livectx memory repair
    """
    from livectx.memory import repair

    own = _workspace()
    if (done := repair.repair(own.memory)) is None:
        click.echo("The memory has no fault, so nothing was changed.")
        return
    print_rows([(name, f"{count:,}") for name, count in done.row_counts.items()])
    click.echo(f"Salvaged {counted(sum(done.row_counts.values()), 'row')}. The damaged file is kept as {done.kept_as}")
    if done.local_rows_in_doubt:
        click.echo("The list of local rows was damaged: some may be missing, and a row of unknown class is now local.")
    click.echo("If you have a backup or an export, `livectx memory restore` or `import` adds what is missing.")


@memory.command()
@click.argument("name", metavar="ID_OR_KEY")
def forget(name: str) -> None:
    """Remove a thought or a context entry from livectx's files. Open sessions are told that it is withdrawn.

    Example: livectx memory forget project:shop:database
    """
    from livectx.team import forgetting

    own = _workspace()
    for line in forgetting.forget(own.home, own.config.backup, own.memory, name):
        click.echo(plain(line))


@memory.command()
@json_option
def conflicts(as_json: bool) -> None:
    """List the entries and decisions that were changed differently in two places.

    Example: livectx memory conflicts --json
    """
    from livectx.memory.conflicts import open_conflicts

    own = _workspace()
    with own.memory.reading() as connection:
        found = open_conflicts(connection, hidden=own.exclusions.project_ids(connection))
    if as_json:
        print_json(found)
        return
    for conflict in found:
        click.secho(plain(str(conflict["key"])), bold=True)
        print_rows(
            [(str(v["number"]), v["time"], plain(one_line(str(v["value"]), 200))) for v in conflict["values"]], "  "
        )
    click.echo("Keep one with `livectx memory resolve KEY_OR_ID --keep N`." if found else "There are no conflicts.")


@memory.command()
@click.argument("name", metavar="KEY_OR_ID")
@click.option("--keep", type=int, required=True, metavar="N", help="The value's number in `memory conflicts`.")
def resolve(name: str, keep: int) -> None:
    """End a conflict by keeping one of its values.

    Example: livectx memory resolve project:shop:database --keep 2
    """
    from livectx.memory.conflicts import Resolutions

    Resolutions(_workspace().memory).resolve(name, keep)
    click.echo(f"Kept value {keep}.")


@memory.command()
def backup() -> None:
    """Bring the backup at `backup.url` up to date, and return when it is. It holds only public rows.

    Example: livectx memory backup
    """
    import asyncio

    from livectx.team.backup.keeper import Backup

    own = _workspace()
    asyncio.run((target := Backup(own.home, own.config.backup, own.memory)).sync())
    click.echo(f"The public rows are backed up to {plain(target.shown)}.")


@memory.command()
def restore() -> None:
    """Merge in the backup at `backup.url`, and write to it from now on. No row that is here is discarded.

    Example: livectx memory restore
    """
    import asyncio

    from livectx.team.backup.keeper import Backup

    own = _workspace()
    added = asyncio.run((source := Backup(own.home, own.config.backup, own.memory)).restore())
    reload_daemon(own.home)
    click.echo(f"Restored {counted(added, 'row')} from {plain(source.shown)}.")


def _print_thought(thought: dict[str, Any]) -> None:
    title, metadata = f"{thought['thought_type']} {thought['id']}", thought["metadata"]
    if thought["thought_type"] == "handoff" and isinstance(metadata, dict) and metadata.get("branch"):
        title += f" on {metadata['branch']}"
    if "replaced_by" in thought:
        title += f" (replaced by {thought['replaced_by']})"
    _print_note(title, thought["created_at"], thought["content"])


def _print_note(title: str, time: object, text: object) -> None:
    click.echo(f"{click.style(plain(title), bold=True)}  {plain(str(time)[:10])}\n  {plain(one_line(str(text), 600))}")


def _workspace() -> "Workspace":
    from livectx.memory.workspace import Stores, Workspace

    return Workspace(Stores(Home.from_environment()), ".")
