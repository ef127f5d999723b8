"""The info, remove, verify and export commands."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mjuglass import core, exporters
from mjuglass.cli import options
from mjuglass.cli.output import format_message, print_json, print_result, print_rows
from mjuglass.core import format_count
from mjuglass.workspace import Workspace

if TYPE_CHECKING:
    from mjuglass.dataset import RemovalResult
    from mjuglass.workspace import WorkspaceStatus


@click.command("info")
@options.json_option
@click.pass_obj
def print_status(workspace: Workspace, as_json: bool) -> None:
    """Print the data card, and what to do next.

    \b
    Example:
      mjuglass info --json
    """
    status = workspace.read_status()
    next_command = _format_next_command(status)
    if as_json:
        print_json(status.summary.to_json() | {"next": next_command})
    else:
        print_rows([*status.summary.format_rows().items(), ("Next", next_command)])


def _format_next_command(status: "WorkspaceStatus") -> str:
    from mjuglass.workspace import Stage

    commands = {
        Stage.IMPORT: "import",
        Stage.ANNOTATE: "annotate",
        Stage.SPLIT: "build-split",
        Stage.MINE_DIFFICULT: f"build-split --difficult {status.difficult_count}",
        Stage.AUDIT: "audit",
        Stage.BENCHMARK: "benchmark --recipe quick",
        Stage.PREDICT: f"predict {shlex.quote(status.run_name or '')} test -o masks --overlays",
    }
    return f"mjuglass {commands[status.next_stage]}"


def _check_time(_context: object, _parameter: object, text: str | None) -> str | None:
    try:
        core.parse_time(text)
    except core.InvalidInputError as error:
        raise click.BadParameter(error.reason) from None
    return text


@click.command("remove")
@click.argument("frames", nargs=-1, metavar="[ID]...")
@click.option("--name", metavar="GLOB", help="Frames whose name matches the pattern.")
@click.option("--camera", help="Frames from this camera.")
@click.option("--source", help="Frames from this source, as info lists it.")
@click.option("--recording", help="Frames from this recording, by id or directory.")
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test", "withheld"], case_sensitive=False),
    help="Frames in this split.",
)
@click.option("--after", callback=_check_time, metavar="TIME", help="Frames at or after this time.")
@click.option(
    "--before", callback=_check_time, metavar="TIME", help="Frames at or before this time."
)
@click.option("--purge", is_flag=True, help="Also erase their pixels, irreversibly.")
@click.option("--restore", is_flag=True, help="Restore removed frames instead.")
@click.option("--dry-run", is_flag=True, help="Only list the frames.")
@options.json_option
@click.pass_obj
def remove_frames(
    workspace: Workspace,
    purge: bool,
    restore: bool,
    dry_run: bool,
    as_json: bool,
    **conditions: Any,
) -> None:
    """Remove frames from the dataset. A frame must match all filters.

    \b
    Example:
      mjuglass remove --camera cam2 --after 2025-03-01T14:30 --before 2025-03-01T14:31
    """
    if purge and restore:
        raise click.UsageError("Give --purge or --restore, not both.")
    if restore:
        result = workspace.restore_frames(dry_run=dry_run, **conditions)
    else:
        result = workspace.remove_frames(purge=purge, dry_run=dry_run, **conditions)
    document = {"ids": result.frame_ids}
    if dry_run:
        print_result(as_json, document, result.frame_ids)
    elif restore:
        print_result(
            as_json, document, [f"Restored {format_count(len(result.frame_ids), 'frame')}."]
        )
    else:
        document |= {"still_in": result.remaining_copies, "twins": result.duplicate_ids}
        print_result(as_json, document, _format_removal(result, purge))


def _format_removal(result: "RemovalResult", is_purged: bool) -> list[str]:
    removed = f"Removed {format_count(len(result.frame_ids), 'frame')}"
    lines = [f"{removed} and erased the pixels." if is_purged else f"{removed}."]
    sections = {
        "These files contain them, unless you have deleted them:": result.remaining_copies,
        "These frames have identical images, and are still in the dataset:": result.duplicate_ids,
    }
    for heading, items in sections.items():
        if items:
            lines += [heading, *(f"  {item}" for item in items)]
    return lines


@click.command("verify")
@click.argument("file", required=False, type=options.PATH)
@options.json_option
@click.pass_obj
def verify_dataset(workspace: Workspace, file: Path | None, as_json: bool) -> None:
    """Check the dataset, or an HDF5 export, against its checksums.

    \b
    Example:
      mjuglass verify
    """
    corruptions = workspace.verify_dataset(file)
    items = []
    lines = []
    for corruption in corruptions:
        path, reason, frame_ids = str(corruption.path), corruption.reason, corruption.frame_ids
        items.append({"file": path, "cause": reason, "frames": frame_ids})
        lines.append(
            f"{path}: {reason}. Frames: {', '.join(frame_ids)}"
            if frame_ids
            else f"{path}: {reason}"
        )
    print_result(as_json, {"damage": items}, lines or ["No corruption found."])
    if corruptions:
        raise click.ClickException("The dataset is corrupt. Restore those files from a backup.")


@click.command("export")
@click.argument(
    "layout",
    type=click.Choice([*exporters.LAYOUT_NAMES, "onnx"], case_sensitive=False),
)
@click.argument("run", type=options.PATH, required=False)
@options.make_size_option("For onnx: the size of the input frames [the dataset's].")
@options.make_output_option("output", "PATH")
@options.json_option
@click.pass_obj
def export_data(
    workspace: Workspace,
    layout: str,
    run: Path | None,
    size: tuple[int, int] | None,
    output: Path,
    as_json: bool,
) -> None:
    """Write the dataset for other tools, or a RUN as ONNX.

    \b
    Example:
      mjuglass export hdf5 -o glass.h5
      mjuglass export onnx runs/lite-paper-0 -o glass.onnx
    """
    if (layout == "onnx") != bool(run) or (size and not run):
        raise click.UsageError("RUN and --size apply only to onnx, which needs a RUN.")
    if run:
        input_size = workspace.export_onnx(run, output, size=size).size
        document = {"output": str(output), "width": input_size.width, "height": input_size.height}
        print_result(
            as_json, document, [f"Exported {run} to {output}, for frames of {input_size}."]
        )
        return
    result = workspace.export_dataset(layout, output)
    messages = list(map(format_message, result.messages))
    lines = [f"Exported {format_count(result.frame_count, 'frame')} to {output}"]
    if result.unlabeled_count:
        lines.append(f"Left out {format_count(result.unlabeled_count, 'frame')} without a mask.")
    document = {"frames": result.frame_count, "left_out": result.unlabeled_count, "notes": messages}
    print_result(as_json, document, lines + messages)
