"""The commands `guards`, `guards try`, `guards log` and `allow`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from textwrap import indent

import click

from livectx.cli.options import (
    client_option,
    counted,
    json_option,
    local_time,
    place,
    plain,
    print_json,
    print_problems,
    print_rows,
    project_option,
    short_path,
)
from livectx.cli.overview import livectx
from livectx.cli.status import ask_for_status
from livectx.core.delivery.queries import allow_last_call, current_guards, end_allowing, recent_refusals, try_call
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line, without_surrogates
from livectx.text.json_text import Json

_HOW_TO_MAKE_ONE = """To make a guard, add a mark to a sentence in any rule file:

  - Install packages with pnpm. <!-- livectx: deny run "npm install" -->

Then try it with `livectx guards try npm install`."""
_HOLDS = {"paused": "paused at", "rolled-back": "rolled back to"}
_VERDICTS = {
    "refused": ("It would be refused. The model would read:", "red"),
    "reminded": ("It would run. With its result, the model would read:", "yellow"),
    "runs": ("It would run.", "green"),
}


@livectx.group(invoke_without_command=True, subcommand_metavar="[try|log ...]")
@project_option
@json_option
@click.pass_context
def guards(context: click.Context, project: str, as_json: bool) -> None:
    """List a project's guards, and how often each matched, refused and was followed by the same call.

    It works without the daemon too.

    Example: livectx guards
    """
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"project": project, "as_json": as_json}}
        return
    report = current_guards(Home.from_environment(), project)
    if as_json:
        print_json(report["guards"])
        return
    click.echo("\n".join(_listing(report)))
    print_problems(_problems(report))


# `-h` is left to the command that is tried, as in `df -h`.
@guards.command("try", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[COMMAND]...")
@click.option("--edit", "path", default="", type=click.Path(readable=False), help="Try an edit of this file instead.")
@click.option("--read", default="", type=click.Path(readable=False), help="Try reading this file instead.")
@click.option("--tool", default="", metavar="SERVER/NAME", help="Try a call of this MCP tool instead.")
@click.option("--text", default="", metavar="TEXT", help="The text that the edit adds, for `write` guards.")
@client_option
@project_option
@json_option
def try_(
    words: tuple[str, ...], path: str, read: str, tool: str, text: str, client: str | None, project: str, as_json: bool
) -> None:
    """Say what a new session would be told about a call, and exit 1 if it would be refused.

    Nothing is run or counted, and it works without the daemon too. Put COMMAND in quotes if it has
    `&&`, a pipe, a redirection or one of the options below. It starts in DIR, and PATH counts from there.

    Example: livectx guards try git push --force
    """
    command = (words[0] if len(words) == 1 else shlex.join(words)).strip()
    if command.startswith("-"):
        raise click.NoSuchOption(visible_line(words[0]), ctx=click.get_current_context())
    if sum(map(bool, (command, path, read, tool))) != 1 or (text and not path):
        raise click.UsageError("Give either a COMMAND, --edit PATH with an optional --text, --read or --tool.")
    given = {"command": command, "path": path, "text": text, "read": read, "tool": tool}
    trial = {name: without_surrogates(value) for name, value in given.items()}
    report = try_call(Home.from_environment(), {**trial, "folder": project, "client": client})
    if as_json:
        print_json(report)
    else:
        click.echo("\n\n".join(_verdict(report)))
        print_problems(_problems(report))
    sys.exit(report["outcome"] == "refused")


@guards.command()
@project_option
@json_option
def log(project: str, as_json: bool) -> None:
    """List the last 200 refusals in this repository, newest first. The calls themselves are never stored.

    Example: livectx guards log
    """
    refusals = recent_refusals(Home.from_environment(), project)
    if as_json:
        print_json(refusals)
    elif refusals:
        rows = [("TIME", "CLIENT", "SESSION", "GUARD", "PATTERN")]
        rows += [
            (local_time(one["time"]), one["client"], one["session"], place(one), one["pattern"]) for one in refusals
        ]
        print_rows([list(map(visible_line, row)) for row in rows])
    else:
        click.echo("No call has been refused in this project.")


@livectx.command()
@click.option("--for", "duration", metavar="TIME", help="Set its guard aside for that long, such as 10m or 1h.")
@click.option("--end", is_flag=True, help="End all that you have allowed in this repository.")
@project_option
def allow(duration: str | None, end: bool, project: str) -> None:
    """Let the last call that was refused in this repository through, once.

    Run it in your own terminal, and then tell the assistant to try again. It works without the daemon too.

    Example: livectx allow --for 1h
    """
    from livectx.core.corrections.passing import parse_duration

    if end and duration is not None:
        raise click.UsageError("Give either --for or --end")
    if end:
        ended = end_allowing(Home.from_environment(), project)["ended"]
        click.echo("The guards hold again in this repository." if ended else "Nothing is allowed in this repository.")
        return
    allowed = allow_last_call(Home.from_environment(), project, None if duration is None else parse_duration(duration))
    guard = f"{place(allowed)} (`{visible_line(allowed['pattern'])}`)"
    if duration is None:
        click.echo(f"The call that {guard} refused at {local_time(allowed['time'])} may run once, within an hour.")
    else:
        click.echo(f"The guard at {guard} is set aside in this repository until {local_time(allowed['until'])}.")
    click.echo("Tell the assistant to try it again.")


def _problems(report: Json) -> list[str]:
    """A guard refuses nothing in a client that skips the hooks.

    Only the daemon is asked about that, since reading the clients' settings here would triple the command's time.
    """
    of_clients: list[str] = []
    with suppress(LivectxError):
        of_clients = ask_for_status(Home.from_environment())["client_problems"]
    return [*of_clients, *report["problems"]]


def _listing(report: Json) -> Iterator[str]:
    repeated = sum(guard["strength"] == "repeat" for guard in report["guards"])
    sizes = counted(len(report["guards"]) - repeated, "guard")
    sizes += f" and {counted(repeated, 'repeated block')}" if repeated else ""
    yield f"{short_path(report['project'])}: {sizes}"
    yield from _hold(report)
    for guard in report["guards"]:
        yield f"\n{_title(guard)}\n{indent(plain(guard['text']), '  ')}"
        if guard["strength"] != "repeat":
            counts = "Matched {matched:,}, refused {refused:,}, tried again {insisted:,}."
            yield click.style(f"  {counts.format_map(guard)}", dim=True)
        yield from _limits(guard)
    if not report["guards"]:
        yield f"\n{_HOW_TO_MAKE_ONE}"


def _verdict(report: Json) -> Iterator[str]:
    """Yield paragraphs."""
    words, colour = _VERDICTS[report["outcome"]]
    yield f"{click.style(words, fg=colour)} {_why_it_runs(report)}".rstrip()
    yield from _told(report)
    if report["after_an_edit"]:
        yield "A new session has edited nothing, so `require` passes. After an edit it would be refused with:"
        yield from _told(report["after_an_edit"])
    if report["at_turn_end"]:
        yield "If the turn ended there, the model would be asked to go on with:"
        yield from _told(report["at_turn_end"])
    yield from _hold(report)


def _why_it_runs(report: Json) -> str:
    if report["outcome"] != "runs" or report["after_an_edit"]:
        return ""
    if not report["parses"]:
        return "It does not parse as a shell command, or is past a limit of size, and guards let such a call through."
    if not report["matched"]:
        return "No guard matches it."
    if report["is_allowed"]:
        return "You have allowed it; `livectx allow --end` ends that."
    return "It keeps each `require` guard that it matches."


def _told(told: Json) -> Iterator[str]:
    if told["text"]:
        yield indent(plain(told["text"]), "  ")
    for guard in told["guards"]:
        yield "\n".join((_title(guard), *_limits(guard)))


def _title(guard: Json) -> str:
    return f"{click.style(place(guard), bold=True)}  {visible_line(guard['mark'])}"


def _limits(guard: Json) -> Iterator[str]:
    if until := guard["set_aside_until"]:
        yield click.style(f"  Set aside until {local_time(until)}, or `livectx allow --end`", fg="yellow")
    if guard["scope"]:
        yield f"  Only for {visible_line(guard['scope'])}"
    if guard["is_for_some_clients"]:
        yield f"  Only in {', '.join(guard['clients']) or 'clients that are not installed'}"


def _hold(report: Json) -> Iterator[str]:
    if hold := _HOLDS.get(report["state"]):
        yield click.style(f"The rules are {hold} version {report['version']}, until `livectx resume`.", fg="yellow")
