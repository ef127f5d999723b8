"""The capture and doctor commands."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mjuglass.cli import options
from mjuglass.cli.next_steps import COMMAND_WORDING
from mjuglass.cli.output import format_message, print_result
from mjuglass.cli.process import handle_stop_signals
from mjuglass.core import logger
from mjuglass.workspace import Workspace

if TYPE_CHECKING:
    from mjuglass.capture import CameraStatus, CaptureStatus, CheckResult

# The limit of a rig. It is repeated here, because importing the rig would slow down --help.
_MAX_CAMERA_COUNT = 8
_FIRST_LOG_LINE_SECONDS = 1
_LOG_INTERVAL_SECONDS = 5

_camera_count_option = click.option(
    "--cameras",
    "camera_count",
    type=click.IntRange(1, _MAX_CAMERA_COUNT),
    metavar="N",
    help="Default: the rig's, or 2.",
)
_fps_option = click.option(
    "--fps", type=options.POSITIVE, help="Frames per second [30; sim: 10; replay: all]."
)


@click.command("capture")
@_camera_count_option
@click.option(
    "--source",
    default="orbbec",
    show_default=True,
    metavar="orbbec[:BAG]|sim[:SEED]|replay:PATH",
    help="Cameras, simulated rooms, or a TUM RGB-D sequence.",
)
@options.rig_option
@click.option(
    "--duration",
    "duration_seconds",
    type=options.POSITIVE,
    metavar="S",
    help="Default: until Ctrl-C.",
)
@_fps_option
@click.option("--no-raw", is_flag=True, help="Omit the raw depth, which realignment needs.")
@options.json_option
@click.pass_obj
def capture_recording(
    workspace: Workspace,
    camera_count: int | None,
    source: str,
    rig: Path | None,
    duration_seconds: float | None,
    fps: float | None,
    no_raw: bool,
    as_json: bool,
) -> None:
    """Record color and depth into recordings/.

    \b
    Example:
      mjuglass capture --cameras 2 --source sim --duration 20
    """
    stop_event = threading.Event()
    with handle_stop_signals(lambda *_: stop_event.set()), _open_status_display() as show_status:
        status = workspace.capture_recording(
            source=source,
            camera_count=camera_count,
            rig=rig,
            duration_seconds=duration_seconds,
            fps=fps,
            keep_raw=not no_raw,
            stop_event=stop_event,
            on_status=show_status,
        )
    if status is None:
        logger.warning("Stopped before any frame was recorded.")
        return
    lines = [f"Recorded {status.directory}", *status.format_lines()]
    print_result(as_json, _serialize_capture_status(status), lines)


@click.command("doctor")
@_camera_count_option
@options.rig_option
@_fps_option
@click.option("--source", default="orbbec", help="'sim' shows a self-test without cameras.")
@options.json_option
@click.pass_obj
def check_cameras(
    workspace: Workspace,
    camera_count: int | None,
    rig: Path | None,
    fps: float | None,
    source: str,
    as_json: bool,
) -> None:
    """Check the SDK, USB and disk, then test the cameras.

    \b
    Example:
      mjuglass doctor --cameras 2
    """
    report = workspace.check_cameras(source=source, camera_count=camera_count, rig=rig, fps=fps)
    files = list(map(str, report.files))
    document = {"findings": list(map(_serialize_check_result, report.results)), "files": files}
    lines = [line for result in report.results for line in result.format_lines(COMMAND_WORDING)]
    print_result(as_json, document, [*lines, f"Saved {', '.join(files)}"])
    if report.has_problems:
        raise SystemExit(1)


@contextmanager
def _open_status_display() -> Iterator[Callable[["CaptureStatus"], None]]:
    """Yield a function that shows a status: in place on a terminal, and otherwise in the log."""
    if not sys.stderr.isatty():
        yield _create_status_logger()
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(console=Console(stderr=True), transient=True, auto_refresh=False) as live:
        yield lambda status: live.update(Text("\n".join(status.format_lines())), refresh=True)


def _create_status_logger() -> Callable[["CaptureStatus"], None]:
    next_log_time = time.monotonic()

    def log_status(status: "CaptureStatus") -> None:
        nonlocal next_log_time
        if time.monotonic() >= next_log_time and status.elapsed_seconds >= _FIRST_LOG_LINE_SECONDS:
            next_log_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            logger.info("%s", " | ".join(status.format_lines()))

    return log_status


def _serialize_capture_status(status: "CaptureStatus") -> dict[str, Any]:
    return {
        "simulated": status.simulated,
        "seconds": status.elapsed_seconds,
        "bytes_written": status.bytes_written,
        "disk_seconds_left": status.remaining_disk_seconds,
        "cameras": list(map(_serialize_camera_status, status.cameras)),
        "folder": str(status.directory),
    }


def _serialize_camera_status(status: "CameraStatus") -> dict[str, Any]:
    return {
        "name": status.name,
        "state": status.state.value,
        "fps": status.fps,
        "pairs": status.frame_count,
        "valid_depth_percent": status.valid_depth_percent,
        "color_depth_skew_ms": status.color_depth_skew_ms,
        "camera_skew_ms": status.camera_skew_ms,
        "drops": dict(status.drop_counts),
        "restarts": status.restart_count,
        "streams": None if status.swap_result is None else status.swap_result.value,
    }


def _serialize_check_result(result: "CheckResult") -> dict[str, Any]:
    return {
        "check": result.name,
        "level": result.level.value,
        "seen": result.observation,
        "fix": None if result.fix is None else format_message(result.fix),
    }
