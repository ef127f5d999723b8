"""Running all checks in order, and saving the report."""

import platform
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mjuglass import __version__
from mjuglass.capture.check_result import CheckLevel, CheckResult
from mjuglass.capture.discovery import DEFAULT_CAMERA_COUNT, discover_cameras
from mjuglass.capture.doctor.camera_checks import SelfTestResult, run_self_test
from mjuglass.capture.doctor.disk_checks import check_disk
from mjuglass.capture.sources.base import DEFAULT_CAMERA_FPS
from mjuglass.capture.worker import CaptureSettings
from mjuglass.core import (
    Array,
    Message,
    MjuglassError,
    NextStep,
    WorkspacePaths,
    logger,
    write_file,
)
from mjuglass.formats import encode_png
from mjuglass.geometry import Rig


@dataclass(frozen=True)
class DoctorReport:
    """The results of checking the host and the cameras.

    Attributes:
        results: The checks of the driver, USB, the disk and each camera, in that order.
        files: The saved text report, then the overlay image if the cameras delivered frames.
    """

    results: tuple[CheckResult, ...]
    files: tuple[Path, ...]

    @property
    def has_problems(self) -> bool:
        """Whether any result has the level `PROBLEM`."""
        return any(result.level is CheckLevel.PROBLEM for result in self.results)


def run_checks(
    paths: WorkspacePaths, settings: CaptureSettings, camera_count: int | None, rig: Rig | None
) -> DoctorReport:
    """Check the host, run the self-test if the driver is usable, and save the report.

    Args:
        paths: The workspace.
        settings: The source and the frame rate.
        camera_count: The number of cameras, or None for the rig's or the default.
        rig: The cameras, or None to discover them.

    Raises:
        ResourceError: If the report cannot be written.
    """
    paths.root.mkdir(parents=True, exist_ok=True)
    camera_count = camera_count or (len(rig.cameras) if rig else DEFAULT_CAMERA_COUNT)
    fps = settings.fps or DEFAULT_CAMERA_FPS
    host_report = settings.source.check_host(camera_count, fps)
    results = [*host_report.results, *check_disk(paths.root, camera_count, fps)]
    overlay = None
    if host_report.is_driver_usable:
        camera_results, overlay = _try_self_test(paths.root, settings, camera_count, rig)
        results += camera_results
    text = _format_report(results, settings.source.name, paths)
    return DoctorReport(tuple(results), _save_report(paths, text, overlay))


def _try_self_test(
    directory: Path, settings: CaptureSettings, camera_count: int, rig: Rig | None
) -> SelfTestResult:
    """Run the self-test, and return any error as a failed check."""
    logger.info("Running the self-test. Keep the robot still.")
    try:
        rig = rig or Rig.from_mounts(discover_cameras(settings.source, camera_count))
        return run_self_test(directory, rig.select_first(camera_count, "The rig"), settings)
    except MjuglassError as error:
        observation = str(Message(error.reason, error.location))
        next_step = None if error.next_step is NextStep.RUN_DOCTOR else error.next_step
        fix = Message("Resolve the problems above.", next_step=next_step)
        result = CheckResult("Self-test", CheckLevel.PROBLEM, observation, fix)
        return SelfTestResult([result], overlay=None)


def _format_report(results: Sequence[CheckResult], source_name: str, paths: WorkspacePaths) -> str:
    """Return the report. It names no host, user or directory, so that it can be published."""
    lines = [
        f"mjuglass {__version__}, Python {platform.python_version()}, NumPy {np.__version__}",
        f"{platform.platform()}; source {source_name}",
        "",
        *(line for result in results for line in result.format_lines()),
    ]
    text = "\n".join(lines) + "\n"
    for directory, placeholder in ((paths.root.absolute(), "<workspace>"), (Path.home(), "~")):
        if directory.name:  # Not the root directory.
            text = text.replace(f"{directory}/", f"{placeholder}/")
    return text


def _save_report(paths: WorkspacePaths, text: str, overlay: Array | None) -> tuple[Path, ...]:
    text_path = paths.reports / time.strftime("doctor-%Y%m%d-%H%M%S.txt")
    write_file(text_path, text)
    if overlay is None:
        return (text_path,)
    image_path = text_path.with_suffix(".png")
    write_file(image_path, encode_png(overlay))
    return text_path, image_path
