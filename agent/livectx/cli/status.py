"""The command `status`."""

import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import urlencode

import click

from livectx.cli.options import columns, counted, json_option, plain, print_json, print_problems, short_path, some
from livectx.cli.overview import livectx
from livectx.cli.tell import instruction_lines
from livectx.plumbing import connection
from livectx.plumbing.errors import NotRunningError
from livectx.plumbing.grouping import grouped
from livectx.plumbing.home import Home
from livectx.text.json_text import Json
from livectx.text.measure import short_id

_MOST_SESSIONS = 20
_COLOURS = {"ok": "green", "connected": "green"}
_IN_HEADLINE = {"edit held": "with an edit held", "file unreadable": "with a file unreadable"}


@livectx.command()
@click.option(
    "--all", "every", is_flag=True, help=f"List every session, and not only {_MOST_SESSIONS} for each project."
)
@json_option
def status(every: bool, as_json: bool) -> None:
    """Show projects, sessions, what waits for review, sources and problems.

    Example: livectx status --json
    """
    try:
        report = ask_for_status(Home.from_environment())
    except NotRunningError:
        if as_json:
            print_json({"running": False})
        raise
    if as_json:
        print_json(report)
        return
    own = [(project["path"], problem) for project in report["projects"] for problem in project["problems"]]
    own += [(each["path"], one["message"]) for each in report["projects"] for one in each["unshared_files"]]
    problems = report["problems"] + [f"{short_path(path)}: {one}" for path, one in own if one not in report["problems"]]
    lines = (
        *_headline(report, len(problems)),
        *_projects(report, None if every else _MOST_SESSIONS),
        *_passing(report),
        *_sources(report),
        *_tool_costs(report),
    )
    click.echo("\n".join(lines))
    print_problems(problems)


def ask_for_status(home: Home) -> Json:
    """The daemon reads the clients' settings, since loading their modules here would triple this command's time."""
    folders = {
        name: value if value.startswith("~") else os.path.abspath(value)
        for name, value in os.environ.items()
        if value and name.endswith(("HOME", "_DIR"))
    }
    report: Json = connection.get(home, "/v1/status", environment=urlencode(folders, errors="surrogateescape"))
    return report


def _tool_costs(report: Json) -> Iterator[str]:
    if report["mcp_tools"]:
        yield click.style("\nMemory tools", bold=True)
    for one in report["mcp_tools"]:
        size = f"{one['tool_count']} tools, about {one['tokens']:,} tokens ({one['bytes']:,} bytes) in each request"
        advice = _dim("; `livectx install --mcp core` takes fewer") if one["tools"] == "all" else ""
        yield f"  {one['tools']}: {size} of {', '.join(one['clients'])}{advice}"


def _headline(report: Json, problems: int) -> Iterator[str]:
    states = Counter(session["state"] for session in report["sessions"] if session["state"] != "current")
    not_current = ", ".join(f"{count:,} {_IN_HEADLINE.get(state, state)}" for state, count in sorted(states.items()))
    sessions = counted(len(report["sessions"]), "session")
    if report["sessions"]:
        sessions += ", " + (click.style(not_current, fg="yellow") if states else "all current")
    trouble = click.style(counted(problems, "problem"), fg="yellow") if problems else "no problems"
    if waiting := sum(len(project["review"]) for project in report["projects"]):
        sessions += "; " + click.style(f"{counted(waiting, 'change')} to review", fg="yellow")
    running = click.style(f"livectx is running on {plain(report['node'])}", bold=True)
    yield f"{running} {_dim('(pid {pid})'.format_map(report))}: {sessions}; {trouble}."


def _projects(report: Json, most: int | None) -> Iterator[str]:
    """Each with its sessions, those that are behind first. A repository's other worktrees follow its first."""
    groups = {path: group for group in report["worktrees"] for path in group["paths"]}
    sessions = grouped(sorted(report["sessions"], key=lambda one: one["current"]), lambda one: one["project"])
    clients = {one["client"] for one in report["sessions"]}.union(*(one["clients"] for one in report["mcp_tools"]))

    def first(path: str) -> str:
        return str(groups[path]["paths"][0]) if path in groups else path

    for project in sorted(report["projects"], key=lambda p: (first(p["path"]), first(p["path"]) != p["path"])):
        path = project["path"]
        notes = [] if project["state"] == "live" else [project["state"].replace("-", " ")]
        if differing := groups.get(path, {}).get("differing", {}).get(path):
            notes.append(f"differs in {some(differing)}")
        name = click.style(short_path(path) if first(path) == path else f"worktree {short_path(path)}", bold=True)
        sizes = f"{counted(project['rules'], 'rule')}, {_request_cost(project['tokens_per_request'], clients)}"
        sizes += f", {counted(project['guards'], 'guard')}" if project["guards"] else ""
        title = f"\n{name}  version {project['version']}  {_dim(sizes)}"
        yield f"{title}  {click.style('; '.join(notes), fg='yellow')}" if notes else title
        if waiting := project["review"]:
            yield click.style(f"  Waiting for review: {_names(waiting)}; run `livectx review` there.", fg="yellow")
        own = sessions.get(path, [])
        yield from (
            f"  {line}" for line in columns([_session(one, project["version"], report["budget"]) for one in own[:most]])
        )
        if rest := own[most or len(own) :]:
            yield _dim(f"  and {len(rest):,} more, which `livectx status --all` lists")
    if not report["projects"]:
        yield "\nNo project yet. One joins when an assistant starts in it; `livectx doctor` checks the hooks."


def _request_cost(tokens_by_client: dict[str, int], own_clients: set[str]) -> str:
    """Until a hook has run, the report has a figure for every client that livectx knows."""
    client = max(tokens_by_client, key=lambda name: (name in own_clients, tokens_by_client[name]))
    cost = f"{counted(tokens_by_client[client], 'token')} in each request"
    return f"{cost} of {client}" if client in own_clients else cost


def _names(waiting: list[Json]) -> str:
    held = [entry["origin"] for entry in waiting if entry["reason"] != "proposal"]
    proposed = [counted(len(waiting) - len(held), "proposed rule")] if len(waiting) > len(held) else []
    return some([*proposed, *held])


def _session(session: Json, version: str, budget: int) -> tuple[str, ...]:
    name = short_id(session["id"], session["agent"])
    state = click.style("current", fg="green")
    if session["state"] != "current":
        state = click.style(f"{session['state']}: {some(session['about'])}", fg="yellow")
        state += _dim(f" (at {session['version']})") if session["version"] not in (None, version) else ""
    if session["held_back"]:
        state += f" ({len(session['held_back'])} held back by the budget)"
    if skills := session.get("skills"):
        state += f"; skills: {some([os.path.basename(os.path.dirname(origin)) for origin in skills])}"
    tokens = f"{session['budget_used']:,}".rjust(len(f"{budget:,}")) + _dim(f" of {budget:,} tokens")
    return session["client"], plain(name), tokens, _dim(_ago(session["last_seen"])), state


def _passing(report: Json) -> Iterator[str]:
    if report["passing"]:
        yield click.style("\nPassing instructions", bold=True)
        yield from instruction_lines(report["passing"])


def _sources(report: Json) -> Iterator[str]:
    qdrant, mqtt, stats = report["qdrant"], report["mqtt"], report["stats"]
    states = []
    # The embedded store is there by default, so it counts only once it has rules or fails.
    if qdrant["rules"] or qdrant["state"] != "ok" or "://" in qdrant["location"]:
        about = f"{counted(qdrant['rules'], 'rule')} in {short_path(qdrant['location'])}"
        states.append(("Qdrant", qdrant["state"], about))
    if mqtt["url"]:
        states.append(("MQTT", mqtt["state"], mqtt["url"]))
    states += [
        (name.title(), report[name]["state"], "")
        for name in ("replication", "backup")
        if report[name]["state"] != "off"
    ]
    rows = [(name, click.style(state, fg=_COLOURS.get(state, "yellow")), about) for name, state, about in states]
    rows += [("Following", plain(one["name"]), (one["commit"] or "")[:7]) for one in report["follow"]]
    last = stats["last_refresh_at"] and f"the last {_ago(stats['last_refresh_at'])}"
    pending = stats["pending_changes"] and f"pending: {some(stats['pending_changes'])}"
    rows.append(("Refreshes", f"{stats['total_refreshes']:,}", "; ".join(filter(None, (last, pending)))))
    if jump := report["last_clock_jump"]:
        rows.append(("Clock", _ago(jump["time"]), f"{jump['message']}; every source was read again"))
    yield click.style("\nSources and events", bold=True)
    yield from (f"  {line}" for line in columns([(name, state, _dim(about)) for name, state, about in rows]))


def _dim(text: str) -> str:
    return text and click.style(text, dim=True)


def _ago(stamp: str) -> str:
    minutes = int((datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds() // 60)
    return "just now" if minutes < 1 else f"{minutes} min ago" if minutes < 60 else f"{minutes // 60} h ago"
