"""`rules add`, `rm`, `list` and `export`: the rules in Qdrant. They work with or without the daemon."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from livectx.cli.options import FOLDER, counted, json_option, plain, print_json
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.errors import ConfigError, ExcludedError, LivectxError, NotRunningError
from livectx.plumbing.home import Home

if TYPE_CHECKING:
    from livectx.core.settings.config import Config
    from livectx.core.sources.qdrant.layouts import StoredRule

_LONGEST_NAME = 200


@livectx.group()
def rules() -> None:
    """Manage the rules in Qdrant.

    Example: livectx rules list
    """


@rules.command()
@click.argument("text")
@click.option("--name", required=True, metavar="NAME", help="A rule of the same name is replaced.")
@click.option("--absolute", is_flag=True, help="Send it first, and past the token budget.")
@click.option("--priority", type=click.IntRange(0, 100), default=50, metavar="N", help="Higher goes first.")
@click.option("--project", type=FOLDER, metavar="DIR", help="Only for this project; by default for all.")
@click.option("--glob", "globs", multiple=True, metavar="G", help="Only once a session touches a matching path.")
def add(text: str, name: str, absolute: bool, priority: int, project: str | None, globs: tuple[str, ...]) -> None:
    """Add or replace a rule. With - for TEXT, it is read from standard input.

    Example: livectx rules add "Store money as integer cents." --name money --glob "*.py"
    """
    from livectx.core.rules.front_matter import usable_globs
    from livectx.core.rules.model import MOST_RULE_BYTES
    from livectx.core.sources.qdrant import access, edits
    from livectx.core.sources.qdrant.layouts import StoredRule

    try:
        data = sys.stdin.buffer.read(MOST_RULE_BYTES + 1) if text == "-" else text.encode()
        if len(data) > MOST_RULE_BYTES:
            raise ConfigError("The text is past the limit of 1 MB for a rule; split it.")
        text, name = data.decode("utf-8-sig"), " ".join(name.split())
        if not text.strip() or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise ConfigError(f"A rule needs a text, and a name of at most {_LONGEST_NAME} bytes; give both.")
    except UnicodeError:
        raise ConfigError("The rule is not UTF-8; convert it and try again.") from None
    usable, faults = usable_globs(list(globs))
    if faults:
        raise ConfigError(f"The rule was not added, since {faults[0]}; simplify it.")
    with _store(writing=True) as (home, config):
        owner = _ids(config, project)[0] if project else None
        rule = StoredRule(name, text, owner, "absolute" if absolute else "default", priority, usable)
        replaced = edits.put_rule(config.qdrant, home.snapshot, rule)
    reach = f"project {owner}" if owner else "every project"
    click.echo(
        f"{'Replaced' if replaced else 'Added'} {plain(name)!r}, for {reach}, in {access.describe(config.qdrant)}."
    )


@rules.command()
@click.argument("name")
@click.option("--project", type=FOLDER, metavar="DIR", help="Remove this project's rule.")
def rm(name: str, project: str | None) -> None:
    """Remove a rule. Without --project, that is the global one, or else the only one of that name.

    Example: livectx rules rm money
    """
    from livectx.core.sources.qdrant import access, edits

    with _store(writing=True) as (home, config):
        owners = _ids(config, project) if project else None
        edits.remove_rule(config.qdrant, home.snapshot, " ".join(name.split()), owners)
    click.echo(f"Removed {plain(name)!r} from {access.describe(config.qdrant)}.")


@rules.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the rules in Qdrant. `livectx show` lists those in files too.

    Example: livectx rules list --json
    """
    stored = _stored()
    if as_json:
        print_json([rule._asdict() for rule in stored])
        return
    for rule in stored:
        terms = [f"project {rule.project}" if rule.project else "global", rule.authority, f"priority {rule.priority}"]
        click.echo(f"{click.style(plain(rule.name), bold=True)} ({plain(', '.join((*terms, *rule.globs)))})")
        click.echo("  " + plain(rule.text.strip()).replace("\n", "\n  "))
    if not stored:
        click.echo('There are no rules in Qdrant. Add one with `livectx rules add "TEXT" --name NAME`.')
    if in_files := _count_rule_files():
        click.echo(f"This project has {counted(in_files, 'rule')} in files, which `livectx show` lists.")


def _count_rule_files() -> int:
    from livectx.core.delivery.queries import current_rules
    from livectx.core.rules.model import STORE_PREFIX

    with suppress(ExcludedError):
        rules = current_rules(Home.from_environment(), os.getcwd(), None)["rules"]
        return sum(not rule["origin"].startswith(STORE_PREFIX) for rule in rules)
    return 0


@rules.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
def export(folder: Path) -> None:
    """Write the rules as rule files. A project's go in a folder named by its id. No file is overwritten.

    Example: livectx rules export exported
    """
    import yaml

    from livectx.plumbing.atomic import write_atomically
    from livectx.text.measure import file_stem

    stored = _stored()
    for rule in stored:
        fields = {"name": rule.name, "authority": rule.authority, "priority": rule.priority, "globs": list(rule.globs)}
        front = yaml.safe_dump({k: v for k, v in fields.items() if v != []}, sort_keys=False, allow_unicode=True)
        content = f"---\n{front}---\n{rule.text.rstrip()}\n".encode()
        stem, number = folder / (file_stem(rule.project) if rule.project else "") / file_stem(rule.name), 1
        path = Path(f"{stem}.md")
        while path.exists() and path.read_bytes() != content:
            number += 1
            path = Path(f"{stem}-{number}.md")
        write_atomically(path, content)
    click.echo(f"Wrote {counted(len(stored), 'rule')} to {folder}.")


@contextmanager
def _store(*, writing: bool) -> Iterator[tuple[Home, "Config"]]:
    from livectx.core.settings.loading import load_config
    from livectx.core.sources.qdrant.access import StoreError

    home = Home.from_environment()
    config = load_config(home)
    if writing:
        home.create()
    try:
        yield home, config
    except StoreError as error:
        cause = str(error)
        raise LivectxError(f"{cause[0].upper()}{cause[1:]}; check `qdrant` in {home.config} and try again.") from None
    if writing:
        _announce(home, config)


def _announce(home: Home, config: "Config") -> None:
    try:
        connection.post(home, "/v1/rules/changed")
    except NotRunningError:
        import asyncio

        from livectx.core.events.mqtt import announce_rules_changed

        if config.mqtt.url and not asyncio.run(announce_rules_changed(config.mqtt, config.node)):
            click.echo(
                "The MQTT broker cannot be reached, so other machines learn of this at their next poll.", err=True
            )


def _stored() -> list["StoredRule"]:
    from livectx.core.sources.qdrant import edits

    with _store(writing=False) as (home, config):
        snapshot = edits.list_rules(config.qdrant, home.snapshot)
    for problem in snapshot.problems:
        click.echo(plain(str(problem)), err=True)
    return sorted(snapshot.rules, key=lambda rule: (rule.project or "", rule.name))


def _ids(config: "Config", folder: str) -> tuple[str, ...]:
    from livectx.core.git import project_root
    from livectx.core.project.configured import configured_projects
    from livectx.core.sources.qdrant.source import ids_of

    root = project_root(folder)
    entry = configured_projects(config).get(root)
    return ids_of(root, entry.id if entry else None)
