"""The annotate commands."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mjuglass import annotate, dataset
from mjuglass.cli import options
from mjuglass.cli.output import print_result
from mjuglass.core import format_count
from mjuglass.workspace import Workspace

_paths_argument = click.argument(
    "paths", nargs=-1, required=True, type=options.PATH, metavar="PATH..."
)
_frames_argument = click.argument("frames", nargs=-1, metavar="[ID]...")


def _add_label_options(command: Callable[..., None]) -> Callable[..., None]:
    decorators = [
        click.option(
            "--label",
            "glass_labels",
            multiple=True,
            metavar="NAME",
            help="Another label that means glass; all others are then background.",
        ),
        click.option(
            "--background",
            "background_labels",
            multiple=True,
            metavar="NAME",
            help="A label that does not mean glass.",
        ),
        click.option("--all-labels", is_flag=True, help="Take every label as glass."),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


@click.group("annotate", cls=options.OrderedGroup, invoke_without_command=True)
@click.pass_context
def annotate_frames(context: click.Context) -> None:
    """Label frames in labelme, and turn annotations into masks.

    Without a subcommand, it runs 'annotate open'.

    \b
    Example:
      mjuglass annotate
    """
    if context.invoked_subcommand is None:
        with label_frames.make_context("open", [], parent=context) as subcontext:
            label_frames.invoke(subcontext)


@annotate_frames.command("open")
@_frames_argument
@click.option(
    "--count", type=click.IntRange(min=1), default=100, show_default=True, help="Frames to open."
)
@_add_label_options
@options.json_option
@click.pass_obj
def label_frames(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Open the next unlabeled frames, or the named ones, in labelme.

    \b
    Example:
      mjuglass annotate open --count 50
    """
    _print_annotation_result(workspace.label_frames(**arguments), as_json)


@annotate_frames.command("import")
@_paths_argument
@_add_label_options
@options.glass_value_option
@click.option(
    "--replace", is_flag=True, help="Use these annotations even where a newer mask exists."
)
@click.option("--accept-empty", is_flag=True, help="An empty annotation means no glass.")
@click.option(
    "--orientation",
    type=click.Choice(["displayed", "stored"], case_sensitive=False),
    help="How images with an EXIF rotation were annotated, if their size does not tell.",
)
@options.json_option
@click.pass_obj
def import_annotations(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Import annotations in any format as masks of the frames they name.

    \b
    Example:
      mjuglass annotate import returned.zip --label window
    """
    _print_annotation_result(workspace.import_annotations(**arguments), as_json)


def _print_annotation_result(result: annotate.AnnotationResult, as_json: bool) -> None:
    outcomes = {outcome.value: count for outcome, count in result.outcome_counts.items()}
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
    lines = [f"{counts or 'No mask was set'}."]
    agreements = []
    for agreement in result.agreements:
        lines.append(
            f"{' and '.join(agreement.annotators)} agree with an IoU of {agreement.iou:.1f}% on "
            f"{format_count(agreement.frame_count, 'shared frame')}, and least on "
            f"{agreement.worst_frame_id}."
        )
        agreements.append(
            {
                "labellers": agreement.annotators,
                "frames": agreement.frame_count,
                "iou": agreement.iou,
                "worst_frame": agreement.worst_frame_id,
            }
        )
    document = {"outcomes": outcomes, "empty": result.empty_count, "agreement": agreements}
    print_result(as_json, document, lines, result.diagnostics)


@annotate_frames.command("convert")
@_paths_argument
@click.option(
    "--to",
    "output_format",
    required=True,
    type=click.Choice(["png", "labelme", "coco", "yolo"], case_sensitive=False),
    help="The output format.",
)
@options.output_directory_option
@_add_label_options
@options.glass_value_option
@options.make_size_option("For YOLO labels whose images are absent.")
@options.overwrite_option
@options.json_option
def convert_annotations(output_directory: Path, as_json: bool, **arguments: Any) -> None:
    """Convert annotations between formats. Needs no workspace.

    \b
    Example:
      mjuglass annotate convert labeled/ --to png -o masks
    """
    report = Workspace.convert_annotations(output_directory=output_directory, **arguments)
    line = f"Converted {format_count(report.used_file_count, 'annotation')} into {output_directory}"
    print_result(as_json, {"converted": report.used_file_count}, [line], report)


@annotate_frames.command("pack")
@_frames_argument
@click.option("--for", "annotators", required=True, metavar="A,B", help="The annotators' names.")
@click.option(
    "--count",
    type=click.IntRange(min=1),
    default=500,
    show_default=True,
    help="About how many frames each annotator gets.",
)
@click.option(
    "-o",
    "--output",
    "output_directory",
    type=options.PATH,
    metavar="DIR",
    help="Default: labels/packs.",
)
@options.json_option
@click.pass_obj
def write_annotator_archives(
    workspace: Workspace, annotators: str, as_json: bool, **arguments: Any
) -> None:
    """Write a zip file of frames for each annotator, with a small overlap.

    \b
    Example:
      mjuglass annotate pack --for A,B
    """
    names = [name.strip() for name in annotators.split(",") if name.strip()]
    archives = workspace.write_annotator_archives(names, **arguments)
    frame_counts = {str(archive.path): archive.frame_count for archive in archives}
    lines = [f"{path}: {format_count(count, 'frame')}" for path, count in frame_counts.items()]
    print_result(as_json, {"packs": frame_counts}, lines)


@annotate_frames.command("suggest")
@click.argument("run", required=False, type=options.PATH)
@click.option("--include-test", is_flag=True, help="Draft test frames too, which biases scores.")
@options.json_option
@click.pass_obj
def suggest_masks(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Draft masks for unlabeled frames with RUN (the newest).

    \b
    Example:
      mjuglass annotate suggest runs/deeplabv3plus-wff-quick-0
    """
    result = workspace.suggest_masks(**arguments)
    line = (
        f"{format_count(len(result.uncertainties), 'model-labelled draft')} from "
        f"{result.run_name}. 'mjuglass annotate' opens the least certain first."
    )
    print_result(as_json, {"run": result.run_name, "uncertainty": result.uncertainties}, [line])


@annotate_frames.command("undo")
@options.json_option
@click.pass_obj
def undo_annotations(workspace: Workspace, as_json: bool) -> None:
    """Revert the last annotation import, session or set of drafts.

    \b
    Example:
      mjuglass annotate undo
    """
    result = workspace.undo_annotations()
    line = (
        f"Undid '{result.action}' of {_format_time(result.timestamp)}, which reverted "
        f"{format_count(result.frame_count, 'frame')}."
    )
    document = {"action": result.action, "time": result.timestamp, "frames": result.frame_count}
    print_result(as_json, document, [line])


@annotate_frames.command("history")
@click.argument("frame", metavar="ID")
@options.json_option
@click.pass_obj
def list_mask_history(workspace: Workspace, frame: str, as_json: bool) -> None:
    """List a frame's masks and their origins.

    \b
    Example:
      mjuglass annotate history 0002-1f6f0c2d9a
    """
    entries = workspace.list_mask_history(frame)
    versions = [
        {
            "time": entry.timestamp,
            "origin": entry.origin,
            "labeller": entry.annotator,
            "glass_pixels": entry.glass_pixels,
            "is_current": entry.is_current,
        }
        for entry in entries
    ]
    lines = list(map(_format_history_entry, entries)) or ["The frame has never had a mask."]
    print_result(as_json, {"versions": versions}, lines)


def _format_history_entry(entry: dataset.MaskHistoryEntry) -> str:
    origin = f"{entry.origin} by {entry.annotator}" if entry.annotator else entry.origin
    pixels = format_count(entry.glass_pixels, "glass pixel")
    line = f"{_format_time(entry.timestamp)}  {origin}, {pixels}"
    return f"{line} (in use)" if entry.is_current else line


def _format_time(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))
