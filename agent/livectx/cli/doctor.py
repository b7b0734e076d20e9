"""The command `doctor`."""

import sys
import time

import click

from livectx.cli.options import json_option, plain, print_json
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@livectx.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the whole set-up, with a real round trip through each hook, and say how to mend each fault.

    It exits 1 on a fault, but not on a warning.

    Example: livectx doctor
    """
    from livectx.setup.doctor import examine

    home, asked_at = Home.from_environment(), time.time()
    try:
        status = connection.get(home, "/v1/status")
    except LivectxError as error:
        status = error
    findings = examine(home, status, asked_at)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for level, subject, message in findings:
            click.echo(f"{click.style(level.ljust(7), fg=_COLOURS[level])}  {plain(subject)}: {plain(message)}")
    sys.exit(any(finding.level == "fault" for finding in findings))
