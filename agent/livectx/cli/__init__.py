"""The `livectx` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import gc
import os
import sys
from importlib import import_module

import click

from livectx.cli.overview import livectx
from livectx.plumbing.errors import LivectxError

_MODULES = """audit check dashboard doctor events guards history install memory remember review rules settings
show start_stop status team tell"""

# Each adds its commands to `livectx`.
for name in _MODULES.split():
    import_module(f"{__name__}.{name}")


def _command_path(arguments: list[str]) -> str:
    """Click does not say which command it was reading when an option lacks its value."""
    command: click.Command = livectx
    names = ["livectx"]
    for word in arguments:
        if isinstance(command, click.Group) and word in command.commands:
            command = command.commands[word]
            names.append(word)
    return " ".join(names)


def main() -> None:
    # Otherwise the interpreter goes through all that was imported as it exits.
    gc.freeze()
    try:
        sys.exit(livectx(prog_name="livectx", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else _command_path(sys.argv[1:])
        click.echo(f"{' '.join(error.format_message().split()).rstrip('.')}; see `{command} --help`.", err=True)
        sys.exit(2)
    except click.Abort:
        sys.exit(1)
    except LivectxError as error:
        click.echo(str(error), err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        what = os.fsdecode(error.filename) if error.filename else "A file"
        click.echo(f"{what} cannot be used ({error.strerror or error}); mend that and try again.", err=True)
        sys.exit(1)
