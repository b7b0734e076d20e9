"""The group of all commands, and its list: in `livectx --help`, with the daily ones first, and in a shell."""

import click

GROUPS = {
    "Every day": {
        "audit": "See which rules past sessions broke, and what rules cost.",
        "status": "Show sessions, what they lack, and any problems.",
        "show": "List the rules in force, or print one.",
        "sent": "Print the exact text that a session was given.",
        "remember": "Add a rule that lasts.",
        "tell": "Give every session a passing instruction.",
        "guards": "List the guards and their refusals, or try a command.",
        "allow": "Let the last refused call through.",
        "check": "Report problems in rule files.",
        "dashboard": "See all of this in the browser.",
    },
    "Review and undo": {
        "review": "Show the changes and proposals that wait for you.",
        "accept": "Let them come into force.",
        "reject": "Keep them out, and stop asking.",
        "history": "List the versions of a project's rules.",
        "diff": "Show how two versions differ.",
        "rollback": "Put an earlier version in force.",
        "pause": "Keep the version in force, whatever is edited.",
        "resume": "End a pause or a rollback.",
    },
    "Setting up": {
        "install": "Add livectx to your assistants, and start it at login.",
        "doctor": "Check the set-up, and say how to mend it.",
        "uninstall": "Take livectx out of your assistants.",
        "share": "Give files such as AGENTS.md to every assistant.",
        "unshare": "Stop doing that.",
        "off": "Keep livectx out of a project.",
        "on": "Let it back in.",
        "completion": "Print the script for a shell's tab completion.",
    },
    "Memory": {
        "recall": "Search the memory with a plain question.",
        "memory": "Add, list, export and repair notes.",
        "mcp": "Serve the memory's tools to an assistant.",
    },
    "Teams": {
        "follow": "Take the rules of a git repository into every project.",
        "unfollow": "Stop following a repository.",
        "rules": "Add, list and remove the rules in Qdrant.",
        "team": "Show the machines that share rules or memory.",
    },
    "The daemon": {
        "start": "Start it in the background.",
        "stop": "Stop it.",
        "run": "Run it in the foreground.",
        "events": "Follow its events as they happen.",
        "refresh-now": "Write outputs and publish a refresh at once.",
    },
}


class GroupedCommands(click.Group):
    """Lists its commands by `GROUPS`, and not by the alphabet."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, summaries in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


@click.group(cls=GroupedCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="livectx", message="livectx %(version)s")
def livectx() -> None:
    """See which of your rules your coding assistants break, enforce them, and put each edit into running sessions.

    `livectx COMMAND --help` says more about each.

    Example: livectx install
    """


@livectx.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete livectx's commands.

    Example: livectx completion bash > ~/.local/share/bash-completion/completions/livectx
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "livectx", "_LIVECTX_COMPLETE", f"{shell}_source")
