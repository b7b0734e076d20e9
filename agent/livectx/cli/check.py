"""The command `check`."""

import os
import sys

import click

from livectx.cli.options import counted, json_option, plain, print_json
from livectx.cli.overview import livectx
from livectx.plumbing.grouping import grouped
from livectx.plumbing.home import Home
from livectx.text.annotations import annotation


@livectx.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True), metavar="[PATH]...")
@click.option("--github", is_flag=True, help="Print annotations for GitHub Actions.")
@json_option
def check(paths: tuple[str, ...], github: bool, as_json: bool) -> None:
    """Report problems in rule files, and exit 1 if there are any. It needs no daemon.

    Each PATH is a file or a folder; by default it is the current project.

    Example: livectx check CLAUDE.md .claude/rules
    """
    from livectx.core.check.checker import Checker, Finding
    from livectx.core.git import project_root, rules_root
    from livectx.core.project.project import Project
    from livectx.core.project.settings import ProjectSettings
    from livectx.core.settings.loading import load_config
    from livectx.core.sources.folders import FolderSource
    from livectx.core.sources.followed_source import FollowedSource
    from livectx.core.store.database import Database

    if github and as_json:
        raise click.UsageError("Give --github or --json, not both.")
    home = Home.from_environment()
    config = load_config(home)
    found, caveats = set[Finding](), set[str]()
    for root, own in grouped(map(_resolved, paths or (project_root("."),)), rules_root).items():
        settings = ProjectSettings.find(root, config.model_copy(update={"exclude": ()}), frozenset())
        project = Project(root, settings, [FolderSource(home, config), FollowedSource(home, config)], Database())
        checker = Checker(project, own)
        found.update(checker.findings())
        caveats.add(checker.staleness.caveat)
    for caveat in sorted(filter(None, caveats)):
        click.echo(annotation("warning", plain(caveat)) if github else plain(caveat), err=True)
    findings = [finding._replace(path=os.path.relpath(finding.path)) for finding in sorted(found)]
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for path, line, kind, message in findings:
            # An annotation keeps the place in its text, since the job's log shows nothing else of it.
            text = plain(f"{path}:{line}: {message} [{kind}]")
            click.echo(annotation("error", text, file=plain(path), line=line, title="livectx") if github else text)
        click.echo(f"{counted(len(findings), 'problem')} found.")
    sys.exit(bool(findings))


def _resolved(path: str) -> str:
    """A file's last name stays as it is, since a rule file may be a link."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)
