"""The command `completion`."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete livectx's commands.

    Example: livectx completion bash > ~/.local/share/bash-completion/completions/livectx
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "livectx", "_LIVECTX_COMPLETE", f"{shell}_source")


COMMANDS = (completion,)
