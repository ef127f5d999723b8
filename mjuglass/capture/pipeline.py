"""The entry points of the package: recording from cameras, and checking them."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from numbers import Integral
from pathlib import Path

from mjuglass.capture.daemon import Daemon
from mjuglass.capture.discovery import load_rig, resolve_rig
from mjuglass.capture.doctor.runner import DoctorReport, run_checks
from mjuglass.capture.sources.base import Source
from mjuglass.capture.sources.factory import parse_source
from mjuglass.capture.status import CaptureStatus
from mjuglass.capture.worker import CaptureSettings
from mjuglass.core import InvalidInputError, WorkspacePaths, check_positive_number
from mjuglass.geometry import MAX_CAMERA_COUNT

_POLL_INTERVAL_SECONDS = 0.1


def capture_recording(
    paths: WorkspacePaths,
    *,
    source: str | Source = "orbbec",
    camera_count: int | None = None,
    rig: Path | None = None,
    duration_seconds: float | None = None,
    fps: float | None = None,
    keep_raw: bool = True,
    stop_event: threading.Event | None = None,
    on_status: Callable[[CaptureStatus], None] | None = None,
) -> CaptureStatus | None:
    """Record color and depth into a new directory below `paths.recordings`.

    The recording ends with the source or the duration, when `stop_event` is set, or on a
    `KeyboardInterrupt`. In each case its files are complete, and the function returns normally.

    Args:
        paths: The workspace.
        source: "orbbec", "orbbec:BAG", "sim", "sim:SEED", "replay:PATH", or a `Source`.
        camera_count: The number of cameras. By default, all of the rig's, or 2 without a rig.
        rig: A rig file. By default, hardware uses `paths.rig_file`, and creates it if it is absent.
        duration_seconds: The length of the recording. By default, there is no limit.
        fps: The frame rate. By default, 30 for cameras, 10 for "sim", and a replay's own rate.
        keep_raw: Whether to store raw depth, which realignment needs.
        stop_event: Ends the recording when it is set, from any thread or a signal handler.
        on_status: Called on the calling thread about twice per second. An exception from it ends
            the recording, and is then propagated.

    Returns:
        The final status, or None if the capture was stopped before it recorded a frame.

    Raises:
        CameraError: If a camera cannot start, streams are swapped repeatedly, or no frame arrives.
        InvalidInputError: If an argument, the rig file or a replayed file is invalid.
        NotFoundError: If the path in `source` does not exist.
        ResourceError: If the disk is nearly full or cannot be written.
    """
    camera_count = _validate_camera_count(camera_count)
    settings = CaptureSettings(
        source=_resolve_source(source),
        fps=_validate_positive_number(fps, "fps"),
        duration_seconds=_validate_positive_number(duration_seconds, "duration_seconds"),
        keep_raw=bool(keep_raw),
    )
    try:
        selected_rig = resolve_rig(settings.source, camera_count, rig, paths.rig_file, stop_event)
    except (CancelledError, KeyboardInterrupt):
        return None
    daemon = Daemon(paths.recordings, selected_rig, settings, stop_event=stop_event)
    status = _run_until_interrupted(daemon, on_status)
    return status if status is not None and status.bytes_written else None


def check_cameras(
    paths: WorkspacePaths,
    *,
    source: str = "orbbec",
    camera_count: int | None = None,
    rig: Path | None = None,
    fps: float | None = None,
) -> DoctorReport:
    """Check the driver, USB and disk, test the cameras, and save a report in `paths.reports`.

    A failed check is a result in the report, not an exception.

    Args:
        paths: The workspace.
        source: As for `capture_recording`. "sim" runs the self-test without cameras.
        camera_count: The number of cameras. By default, all of the rig's, or 2 without a rig.
        rig: A rig file. By default, hardware uses `paths.rig_file` if it exists.
        fps: The frame rate to check for. By default, the source's.

    Raises:
        InvalidInputError: If an argument or the rig file is invalid.
        NotFoundError: If the path in `source` does not exist.
        ResourceError: If the report cannot be written.
    """
    camera_count = _validate_camera_count(camera_count)
    settings = CaptureSettings(_resolve_source(source), _validate_positive_number(fps, "fps"))
    selected_rig = load_rig(settings.source, camera_count, rig, paths.rig_file)
    return run_checks(paths, settings, camera_count, selected_rig)


def _run_until_interrupted(
    daemon: Daemon, on_status: Callable[[CaptureStatus], None] | None
) -> CaptureStatus | None:
    """Run `daemon`, and treat a `KeyboardInterrupt` as a request to stop.

    The daemon runs in a background thread, so that no interrupt can abort it halfway through a
    write or its shutdown, and so that a slow `on_status` cannot delay it.
    """
    latest_status: deque[CaptureStatus] = deque(maxlen=1)
    with ThreadPoolExecutor(max_workers=1, thread_name_prefix="capture daemon") as executor:
        try:
            future = executor.submit(daemon.run, latest_status.append)
            with suppress(KeyboardInterrupt):
                while not wait([future], _POLL_INTERVAL_SECONDS).done:
                    if on_status and latest_status:
                        on_status(latest_status.pop())
        finally:
            daemon.request_stop()
        while not future.done():
            with suppress(KeyboardInterrupt):
                wait([future], _POLL_INTERVAL_SECONDS)
    return future.result()


def _resolve_source(source: object) -> Source:
    if isinstance(source, str):
        return parse_source(source)
    if not isinstance(source, Source):
        raise InvalidInputError(f"source must be a string such as 'sim', not {source!r}.")
    return source


def _validate_camera_count(camera_count: object) -> int | None:
    if camera_count is None:
        return None
    if isinstance(camera_count, Integral) and 1 <= int(camera_count) <= MAX_CAMERA_COUNT:
        return int(camera_count)
    raise InvalidInputError(
        f"camera_count must be an integer from 1 to {MAX_CAMERA_COUNT}, not {camera_count!r}."
    )


def _validate_positive_number(value: float | None, name: str) -> float | None:
    check_positive_number(name, value)
    return None if value is None else float(value)  # A NumPy number cannot be stored as JSON.
