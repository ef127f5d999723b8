"""The predict command."""

import signal
from typing import Any

import click

from mjuglass.cli import options
from mjuglass.cli.output import print_result
from mjuglass.cli.process import handle_stop_signals
from mjuglass.core import format_count
from mjuglass.workspace import Workspace


@click.command("predict")
@click.argument("run", type=options.PATH)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.output_directory_option
@click.option("--overlays", is_flag=True, help="Also write each image with its mask overlaid.")
@click.option("--video", is_flag=True, help="Also write an MP4 of the overlays for each camera.")
@click.option("--obstacles", is_flag=True, help="Also write filled depth and a scan, for ROS 2.")
@options.rig_option
@click.option(
    "--duration", "duration_seconds", type=options.POSITIVE, metavar="S", help="For live cameras."
)
@options.depth_unit_option
@click.option("--no-depth", is_flag=True, help="Predict as if the depth stream had failed.")
@options.overwrite_option
@options.json_option
@click.pass_obj
def predict_masks(workspace: Workspace, no_depth: bool, as_json: bool, **arguments: Any) -> None:
    """Predict masks with a run or an ONNX file.

    INPUT is images, directories or recordings; or a split's name; or live, live:sim or
    live:replay:PATH.

    \b
    Example:
      mjuglass predict runs/lite-paper-0 test -o masks --overlays
    """
    with handle_stop_signals(signal.default_int_handler):
        result = workspace.predict_masks(use_depth=not no_depth, **arguments)
    document = {
        "frames": result.frame_count,
        "simulated_frames": result.simulated_count,
        "frames_without_depth": result.no_depth_count,
        "stale_frames_dropped": result.stale_count,
        "latency_ms": result.latency_ms,
        "backend": result.backend,
        "output": str(result.output_directory),
        "unknown_glass_percent": result.unknown_glass_percent,
    }
    document = {key: value for key, value in document.items() if value is not None}
    lines = [
        f"Wrote {format_count(result.frame_count, 'mask')}, at "
        f"{result.latency_ms:.0f} ms per frame."
    ]
    counts = {
        "Simulated frames": result.simulated_count,
        "Frames without depth": result.no_depth_count,
        "Frames dropped as stale": result.stale_count,
    }
    lines += [f"{heading}: {count:,}." for heading, count in counts.items() if count]
    if result.unknown_glass_percent:
        lines.append(f"{result.unknown_glass_percent:.1f}% of the glass has no known distance.")
    print_result(as_json, document, lines, result.diagnostics)
