"""The completion command."""

import click


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def print_completion(context: click.Context, shell: str) -> None:
    """Print the script that gives a shell Tab completion.

    \b
    Example:
      eval "$(mjuglass completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(
        context.find_root().command, {}, "mjuglass", "_MJUGLASS_COMPLETE", f"{shell}_source"
    )
