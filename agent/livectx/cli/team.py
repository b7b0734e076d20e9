"""The command `team`."""

import click

from livectx.cli.options import json_option, plain, print_json, print_rows
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.home import Home


@livectx.group()
def team() -> None:
    """The machines that share rules or memory with this one.

    Example: livectx team status
    """


@team.command()
@json_option
def status(as_json: bool) -> None:
    """List the nodes: whether each is online, its version of the shared rules, its log position and its outbox.

    Example: livectx team status --json
    """
    report = connection.get(Home.from_environment(), "/v1/team")
    if as_json:
        print_json(report)
        return
    rows = [("node", "state", "rules", "position", "outbox", "checksum")]
    for node in report["nodes"]:
        state = {True: "online", False: "offline", None: "unknown"}[node["online"]]
        figures = (node[name] for name in ("rule_version", "position", "outbox", "checksum"))
        name = plain(node["node"]) + (" (this one)" if node["this"] else "")
        rows.append((name, state, *(plain("-" if value is None else str(value)) for value in figures)))  # type: ignore[arg-type]
    print_rows(rows)
    replication = report["replication"]
    if replication["state"] == "off":
        click.echo("\nThe memory is not replicated; set `team.etcd` for that.")
    else:
        click.echo(f"\nReplication in team {plain(report['name'])}: {replication['state']}.")
        shared = [
            (str(p["id"]), plain(p["name"]), "shared" if p["shared"] else "stays here") for p in report["projects"]
        ]
        print_rows(shared, "  ")
    for problem in report["problems"]:
        click.secho(plain(problem), fg="yellow")
