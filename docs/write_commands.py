"""Generate commands.md from the help text of each command.

Usage: python docs/write_commands.py
"""

from collections.abc import Iterator
from pathlib import Path

import click

from mjuglass.cli import main

OUTPUT_PATH = Path(__file__).with_name("commands.md")

_INTRODUCTION = (
    "# Commands\n\nIn working order. Each one's `--help` adds its defaults and an example."
)
_EXAMPLE_MARKER = "\b"  # Tells click not to rewrap the paragraph that follows.
_DEFAULTS_MARKER = "  ["  # Starts the suffix in which click lists an option's default and range.


def render_page() -> str:
    """Return the content of commands.md."""
    return "\n".join([_INTRODUCTION, *_render_command(main, "mjuglass"), ""])


def _render_command(command: click.Command, command_path: str) -> Iterator[str]:
    """Yield the Markdown lines of `command` and of its subcommands."""
    context = click.Context(command)
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    usage = " ".join([command_path, *arguments])
    description = " ".join(command.help.partition(_EXAMPLE_MARKER)[0].split())
    yield f"\n## `{usage}`\n\n{description}"
    yield from _render_options(context)
    if isinstance(command, click.Group):
        for name, subcommand in command.commands.items():
            yield from _render_command(subcommand, f"{command_path} {name}")


def _render_options(context: click.Context) -> Iterator[str]:
    """Yield a table of the visible options of `context.command`, if it has any."""
    options = [
        parameter
        for parameter in context.command.params
        if isinstance(parameter, click.Option) and not parameter.hidden
    ]
    if options:
        yield "\n| Option | Meaning |\n|---|---|"
    for option in options:
        names, help_text = (text.replace("|", "\\|") for text in option.get_help_record(context))
        yield f"| `{names}` | {help_text.partition(_DEFAULTS_MARKER)[0]} |"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_page(), encoding="utf-8")
