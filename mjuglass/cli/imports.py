"""The import, download and align commands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mjuglass import importers
from mjuglass.cli import options
from mjuglass.cli.output import print_result
from mjuglass.core import format_count
from mjuglass.workspace import Workspace


@click.command("import")
@click.argument("paths", nargs=-1, type=options.PATH, metavar="[PATH]...")
@options.depth_unit_option
@click.option("--all-frames", is_flag=True, help="Take every recorded frame, not only keyframes.")
@click.option(
    "--target",
    "target_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take about N recorded frames in total.",
)
@click.option("--no-depth", is_flag=True, help="Omit an image set's depth.")
@options.glass_value_option
@options.make_size_option("Frame size of a new dataset [640x480].")
@click.option(
    "--calibration",
    "calibrations",
    multiple=True,
    metavar="[CAMERA=]FILE",
    help="Realign recordings from their raw depth, keeping ids and masks. Repeatable.",
)
@options.json_option
@click.pass_obj
def import_paths(
    workspace: Workspace,
    no_depth: bool,
    calibrations: tuple[str, ...],
    as_json: bool,
    **arguments: Any,
) -> None:
    """Add recordings, directories or zip files to the dataset.

    Without a PATH, it takes what is new in the workspace's recordings. Of a recording, it keeps the
    sharpest frames of each new view.

    \b
    Example:
      mjuglass import images.zip depth.zip mask.zip
    """
    if arguments["all_frames"] and arguments["target_count"]:
        raise click.UsageError("Give --all-frames or --target, not both.")
    calibration = dict(map(_parse_calibration, calibrations))
    result = workspace.import_paths(use_depth=not no_depth, calibration=calibration, **arguments)
    _print_import_result(result, as_json, arguments["target_count"])


def _parse_calibration(text: str) -> tuple[str, str]:
    camera, separator, file = text.partition("=")
    if not separator or Path(text).exists():
        return importers.ALL_CAMERAS, text
    return camera, file


def _print_import_result(
    result: importers.ImportResult, as_json: bool, target_count: int | None = None
) -> None:
    attributes = ", ".join(f"{count:,} {name}" for name, count in result.attribute_counts.items())
    added = f"Added {format_count(result.added_count, 'frame')}"
    lines = [f"{added} ({attributes})." if attributes else f"{added}."]
    unselected_counts = {}
    if result.unselected_count:
        reason = "a sharper frame shows the same view"
        if result.is_target_reached:
            reason = f"beyond --target {target_count}"
        unselected_counts[reason] = result.unselected_count
        lines.append(
            f"Skipped {format_count(result.unselected_count, 'recorded frame')} ({reason}). "
            "--target or --all-frames adds more."
        )
    counts = {
        "Existing frames with new pixels or a new mask": result.updated_count,
        "Frames already in the dataset": result.existing_count,
        "Frames that were removed earlier, and stay out": result.removed_count,
        "Files used": result.diagnostics.used_file_count,
    }
    lines += [f"{heading}: {count:,}." for heading, count in counts.items() if count]
    document = {
        "added": result.added_count,
        "updated": result.updated_count,
        "already_there": result.existing_count,
        "removed_earlier": result.removed_count,
        "split_conflicts": result.split_conflict_count,
        "dropped": unselected_counts,
        "traits": result.attribute_counts,
    }
    print_result(as_json, document, lines, result.diagnostics)


@click.command("download")
@click.argument("name", type=click.Choice(["mju-glass"], case_sensitive=False))
@click.option("--from", "base_url", metavar="URL", help="A mirror that has the same files.")
@options.glass_value_option
@options.json_option
@click.pass_obj
def download_dataset(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Download a published dataset into downloads/, and import it.

    \b
    Example:
      mjuglass download mju-glass
    """
    _print_import_result(workspace.download_dataset(**arguments), as_json)


@click.command("align")
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="DEPTH...")
@click.option(
    "--calibration", required=True, type=options.PATH, metavar="FILE", help="JSON or YAML."
)
@options.output_directory_option
@options.overwrite_option
@options.json_option
def align_depth(output_directory: Path, as_json: bool, **arguments: Any) -> None:
    """Align raw depth images to the color camera.

    \b
    Example:
      mjuglass align raw/*.png --calibration cam1.json -o aligned
    """
    report = Workspace.align_depth(output_directory=output_directory, **arguments)
    line = f"Aligned {format_count(report.used_file_count, 'image')} into {output_directory}"
    print_result(as_json, {"aligned": report.used_file_count}, [line], report)
