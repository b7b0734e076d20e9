"""The command `show`."""

import click

from livectx import connection
from livectx.cli.options import (
    check_client,
    complete_client,
    counted,
    json_option,
    plain,
    print_json,
    print_problems,
    project_option,
    short_path,
)
from livectx.home import Home
from livectx.text.controls import visible_line


@click.command()
@project_option
@click.option("--client", metavar="NAME", shell_complete=complete_client, help="Only the rules that this client gets.")
@click.option("--session", metavar="ID", help="Say why this session has, or lacks, each rule.")
@json_option
def show(project: str, client: str | None, session: str | None, as_json: bool) -> None:
    """Print every rule with its origin, globs and token count.

    It works without the daemon too.

    Example: livectx show --client claude-code
    """
    home, client = Home.from_environment(), client and check_client(client)
    if session:
        report = connection.get(home, "/v1/session-rules", session=session)
    else:
        from livectx.project.report import current_rules

        report = current_rules(home, project, client)
    if as_json:
        print_json(report)
        return
    click.echo(f"{short_path(report['project'])}: {counted(len(report['rules']), 'rule')}, version {report['version']}")
    for rule in report["rules"]:
        terms = [rule["kind"], rule["authority"], f"priority {rule['priority']}", counted(rule["tokens"], "token")]
        if rule["scope"]:
            terms.append(f"for {rule['scope']}")
        if rule["clients"]:
            terms.append(f"to {' and '.join(rule['clients'])}")
        click.echo(f"\n{click.style(visible_line(rule['origin']), bold=True)} ({visible_line(', '.join(terms))})")
        if session:
            verdict = click.style("has it", fg="green") if rule["held"] else click.style("lacks it", fg="yellow")
            click.echo(f"The session {verdict}: {visible_line(rule['reason'])}.")
        click.echo(plain(rule["text"].strip("\n")))
    print_problems(report["problems"])


COMMANDS = (show,)
