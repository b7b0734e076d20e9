"""Prints docs/commands.md, from the program's own help."""

import click

from livectx.cli import livectx

INTRODUCTION = """# Commands

<!-- `make docs` writes this page from the program's help. -->

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Failed |
| 2 | Wrong usage or configuration |
| 3 | The daemon is not running |

| Signal | Effect on the daemon |
|---|---|
| `SIGUSR1` | `refresh-now --force` |
| `SIGHUP` | Reloads the configuration |
| `SIGTERM`, `SIGINT` | Stops it cleanly |
"""


def helps(command=livectx, name="livectx", parent=None):
    context = click.Context(command, info_name=name, parent=parent, terminal_width=100, **command.context_settings)
    yield context.command_path, command.get_help(context)
    for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from helps(command.get_command(context, inner), inner, context)


def page():
    return INTRODUCTION + "".join(f"\n## {path}\n\n```\n{text}\n```\n" for path, text in helps())


if __name__ == "__main__":
    print(page(), end="")
