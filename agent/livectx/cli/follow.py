"""The commands `follow` and `unfollow`."""

import os

import click

from livectx.cli.config_lists import change_list
from livectx.cli.options import counted, plain
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home


@click.command()
@click.argument("url")
@click.option("--ref", metavar="REF", help="A branch, tag or commit; by default the repository's default branch.")
@click.option("--path", metavar="DIR", help="The folder of rules in the repository; by default `rules`.")
def follow(url: str, ref: str | None, path: str | None) -> None:
    """Take the rules in a git repository into every project. They are fetched now, and then every minute.

    Example: livectx follow git@example.com:acme/rules.git
    """
    import asyncio

    from livectx.core.settings.config import load_config, parse_config
    from livectx.core.sources.followed import followed_in
    from livectx.core.sources.git_fetch import fetch

    home = Home.from_environment()
    given = {name: value for name, value in (("url", _absolute(url)), ("ref", ref), ("path", path)) if value}
    (entry,) = parse_config({"follow": [given]}, home.path, "follow").follow
    listed = load_config(home).follow
    same = [at for at, other in enumerate(listed) if (other.url, other.path) == (entry.url, entry.path)]
    *_, followed = followed_in(home, [*(other for at, other in enumerate(listed) if at not in same), entry])
    home.create()
    try:
        copy = asyncio.run(fetch(followed, needs_rules=True))
    except LivectxError as error:
        advice = "check the URL, --ref, --path and your git credentials"
        raise LivectxError(plain(f"That repository cannot be followed ({error}); {advice}.")) from None
    if entry not in listed:
        change_list(home, "follow", same, [given])
    click.echo(f"Following {followed.name}: {counted(len(copy.texts), 'rule')} at {copy.commit[:7]}.")
    for name, fault in copy.faults.items():
        click.echo(plain(f"{followed.name}/{name}: {fault}"), err=True)


@click.command()
@click.argument("url")
def unfollow(url: str) -> None:
    """Stop following a repository. Running sessions are told that its rules are withdrawn.

    Example: livectx unfollow git@example.com:acme/rules.git
    """
    import shutil

    from livectx.core.settings.config import load_config
    from livectx.core.sources.followed import followed_in

    home = Home.from_environment()
    listed = load_config(home).follow
    gone = [one for one in followed_in(home, listed) if one.url in (url, _absolute(url)) or one.name == url]
    if not gone:
        raise LivectxError(f"That repository is not followed; `follow` in {home.config} lists those that are.")
    places = {(one.url, one.path) for one in gone}
    change_list(home, "follow", [at for at, entry in enumerate(listed) if (entry.url, entry.path) in places], [])
    for one in gone:
        shutil.rmtree(one.folder, ignore_errors=True)
    click.echo(f"No longer following {gone[0].name}.")


def _absolute(url: str) -> str:
    return os.path.abspath(url) if os.path.exists(url) else url.rstrip("/")


COMMANDS = (follow, unfollow)
