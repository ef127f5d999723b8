"""Printing results, warnings and errors."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import click

from mjuglass.cli.next_steps import COMMAND_WORDING
from mjuglass.core import DiagnosticsReport, Message, SkipReason, format_count

_MAX_EXAMPLE_COUNT = 3
_MAX_MESSAGE_COUNT = 50
# These are keys of --json output, like the values of the other reasons.
_SKIP_REASON_WORDING = {
    SkipReason.ANNOTATION_FILE: "not an image; annotations go in with 'mjuglass annotate import'",
    SkipReason.DEPTH_DISABLED: "left out by --no-depth",
}


class StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, so that a live display can redirect it."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print one record."""
        message = record.msg
        text = format_message(message) if isinstance(message, Message) else record.getMessage()
        with suppress(OSError):
            print(escape_unprintable(text), file=sys.stderr, flush=True)


def format_message(message: Message) -> str:
    """Return `message` with a next step that names commands and options."""
    return message.format_text(COMMAND_WORDING)


def escape_unprintable(text: str) -> str:
    """Escape control characters, which a user's file name could send to the terminal."""
    return "".join(
        character if character.isprintable() or character == "\n" else ascii(character)[1:-1]
        for character in text
    )


def print_text(text: str) -> None:
    """Print `text` to stdout, with control characters escaped."""
    click.echo(escape_unprintable(text))


def print_json(document: Any) -> None:
    """Print `document` to stdout as indented JSON."""
    click.echo(json.dumps(document, indent=2))


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    """Print headings and values in two aligned columns."""
    rows = list(rows)
    width = max(len(heading) for heading, _ in rows)
    for heading, value in rows:
        print_text(f"{heading:<{width}}  {value}")


def print_result(
    as_json: bool,
    document: dict[str, Any],
    lines: Iterable[str],
    diagnostics: DiagnosticsReport | None = None,
) -> None:
    """Print a command's result, followed by its diagnostics.

    Args:
        as_json: Whether to print `document` instead of `lines`.
        document: The result as JSON values.
        lines: The result as text.
        diagnostics: What the command skipped, failed on or warns about.

    Raises:
        click.ClickException: After printing, if any input failed, so that the exit status is 1.
    """
    if diagnostics is not None:
        document = document | _serialize_diagnostics(diagnostics)
        lines = [*lines, *_format_diagnostics(diagnostics)]
    if as_json:
        print_json(document)
    else:
        print_text("\n".join(lines))
    if diagnostics is not None and diagnostics.failures:
        failures = diagnostics.failures
        lines = [f"{format_count(len(failures), 'input')} could not be used:"]
        lines += [f"  {format_message(failure)}" for failure in failures[:_MAX_MESSAGE_COUNT]]
        if len(failures) > _MAX_MESSAGE_COUNT:
            lines.append("  --json lists the rest.")
        raise click.ClickException(escape_unprintable("\n".join(lines)))


def _format_skip_reason(reason: SkipReason) -> str:
    return _SKIP_REASON_WORDING.get(reason, reason.value)


def _serialize_diagnostics(diagnostics: DiagnosticsReport) -> dict[str, Any]:
    skipped = diagnostics.skipped
    return {
        "skipped": {_format_skip_reason(reason): files for reason, files in skipped.items()},
        "failed": list(map(format_message, diagnostics.failures)),
        "notes": list(map(format_message, diagnostics.warnings)),
        "files_used": diagnostics.used_file_count,
        "seconds_lost": diagnostics.lost_seconds,
    }


def _format_diagnostics(diagnostics: DiagnosticsReport) -> Iterator[str]:
    for reason, files in diagnostics.skipped.items():
        examples = ", ".join(files[:_MAX_EXAMPLE_COUNT])
        if len(files) > _MAX_EXAMPLE_COUNT:
            examples += f" and {len(files) - _MAX_EXAMPLE_COUNT:,} more"
        yield f"Skipped {len(files):,} ({_format_skip_reason(reason)}): {examples}"
    yield from map(format_message, diagnostics.warnings[:_MAX_MESSAGE_COUNT])
    if len(diagnostics.warnings) > _MAX_MESSAGE_COUNT:
        yield f"--json lists {len(diagnostics.warnings) - _MAX_MESSAGE_COUNT:,} more."
