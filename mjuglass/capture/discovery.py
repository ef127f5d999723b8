"""Selecting and naming the cameras of a capture."""

import threading
from functools import partial
from pathlib import Path

from mjuglass.capture.child_process import call_in_child_process
from mjuglass.capture.sources.base import Source
from mjuglass.core import InvalidInputError, NextStep, format_count, logger
from mjuglass.geometry import Mount, Rig

DEFAULT_CAMERA_COUNT = 2
_DISCOVERY_TIMEOUT_SECONDS = 60


def discover_cameras(
    source: Source, camera_count: int, stop_event: threading.Event | None = None
) -> list[Mount]:
    """Return the available cameras. A hardware driver is queried in a child process.

    Raises:
        CameraError: If the driver fails, or finds fewer than `camera_count` cameras.
        CancelledError: If `stop_event` is set while the driver is queried.
    """
    if not source.is_hardware:
        return source.discover_cameras(camera_count)
    return call_in_child_process(
        partial(source.discover_cameras, camera_count),
        source.get_environment(),
        _DISCOVERY_TIMEOUT_SECONDS,
        stop_event,
    )


def load_rig(
    source: Source, camera_count: int | None, explicit_path: Path | None, default_path: Path
) -> Rig | None:
    """Load the rig file that applies to a capture, or return None if there is none.

    Args:
        source: The source of the capture.
        camera_count: The number of cameras to select from the rig, or None for all.
        explicit_path: A rig file that the user specified.
        default_path: The workspace's rig file. It applies only to hardware, and may be absent.

    Raises:
        InvalidInputError: If the file is invalid, or has fewer than `camera_count` cameras.
    """
    if explicit_path is not None:
        path = explicit_path
    elif source.is_hardware and default_path.exists():
        path = default_path
    else:
        return None
    rig = Rig.load(path)
    return rig.select_first(camera_count, path) if camera_count else rig


def resolve_rig(
    source: Source,
    camera_count: int | None,
    explicit_path: Path | None,
    default_path: Path,
    stop_event: threading.Event | None = None,
) -> Rig:
    """Load the rig like `load_rig`, or else discover the cameras and name them in order of serial.

    Discovered hardware is saved to `default_path`, so that later captures use the same names.

    Raises:
        CameraError: If discovery fails.
        CancelledError: If `stop_event` is set during discovery.
        InvalidInputError: If the rig file is invalid, or it or the source has too few cameras.
    """
    if rig := load_rig(source, camera_count, explicit_path, default_path):
        return rig
    camera_count = camera_count or DEFAULT_CAMERA_COUNT
    rig = Rig.from_mounts(discover_cameras(source, camera_count, stop_event))
    if source.is_hardware:
        # All cameras are saved, so that a higher camera count later renames none.
        rig.write_template(default_path)
        logger.info("Named the cameras in order of serial, and saved the rig to %s.", default_path)
    if len(rig.cameras) < camera_count:
        raise InvalidInputError(
            f"This source has {format_count(len(rig.cameras), 'camera')}, not {camera_count}.",
            next_step=NextStep.REDUCE_CAMERA_COUNT,
        )
    return rig.select_first(camera_count, default_path)
