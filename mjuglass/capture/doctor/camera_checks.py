"""The self-test: checks of the cameras on short recordings that are deleted afterward."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mjuglass.capture.check_result import CheckLevel, CheckResult, evaluate_check
from mjuglass.capture.daemon import Daemon
from mjuglass.capture.status import CameraStatus, CaptureStatus, SwapResult
from mjuglass.capture.supervisor import SupervisedCamera
from mjuglass.capture.swap_detector import SWAP_FIX, SwapDetector
from mjuglass.capture.worker import CaptureSettings
from mjuglass.core import DEFAULT_SIZE, Array, Message, resize_color, visualization
from mjuglass.formats import decode_color
from mjuglass.geometry import Rig, detect_depth_edges

_ALL_CAMERAS_SECONDS = 3.0
_SINGLE_CAMERA_SECONDS = 0.7
_MIN_RATE_FRACTION = 0.9
_MAX_SHIFT_PIXELS = 5
_MAX_INTERFERENCE_PERCENT = 5
_OVERLAY_EDGE_THRESHOLD = 0.25
_OVERLAY_EDGE_COLOR = (255, 0, 255)
_VIEW_FIX = Message(
    "Aim each camera at different, well-lit objects with clear edges, 0.5–2 m away."
)


class SelfTestResult(NamedTuple):
    """The output of the self-test.

    Attributes:
        results: The checks of each camera.
        overlay: An RGB image of each camera's color, depth and edges. None if there is no sample.
    """

    results: list[CheckResult]
    overlay: Array | None


def run_self_test(directory: Path, rig: Rig, settings: CaptureSettings) -> SelfTestResult:
    """Record from all cameras together, then from each alone, and check what they delivered.

    Args:
        directory: Holds the temporary recordings.
        rig: The cameras.
        settings: The source and the frame rate. The duration is ignored.

    Raises:
        CameraError: If a camera cannot start, or no frame arrives.
        ResourceError: If the disk is nearly full or cannot be written.
    """
    daemon, status = _capture_temporary_recording(directory, rig, settings, _ALL_CAMERAS_SECONDS)
    results = []
    for camera, camera_status in zip(daemon.cameras, status.cameras, strict=True):
        assert camera.info
        expected_fps = min(settings.fps or math.inf, camera.info.fps)
        detector = daemon.swap_detectors.get(camera.name) or SwapDetector(camera.name, {})
        results += [
            _describe_device(camera),
            _check_rate(camera_status, expected_fps),
            _describe_skew(camera_status),
            _check_streams(detector),
        ]
        if detector.evaluate_streams() is SwapResult.VERIFIED:
            results.append(_check_alignment(detector))
        if len(rig.cameras) > 1:
            single_rig = Rig(cameras={camera.name: camera.job.mount})
            _, single_status = _capture_temporary_recording(
                directory, single_rig, settings, _SINGLE_CAMERA_SECONDS
            )
            results.append(_check_interference(camera_status, single_status.cameras[0]))
    return SelfTestResult(results, _render_overlay(daemon.cameras, status.simulated))


def _capture_temporary_recording(
    directory: Path, rig: Rig, settings: CaptureSettings, duration_seconds: float
) -> tuple[Daemon, CaptureStatus]:
    settings = replace(settings, duration_seconds=duration_seconds)
    with tempfile.TemporaryDirectory(prefix=".self-test-", dir=directory) as temporary_directory:
        daemon = Daemon(Path(temporary_directory), rig, settings, is_self_test=True)
        status = daemon.run()
    assert status
    return daemon, status


def _describe_device(camera: SupervisedCamera) -> CheckResult:
    assert camera.info
    details = ", ".join(f"{key} {value}" for key, value in camera.info.details.items())
    observation = f"{camera.info.model} {camera.job.mount.serial}, {details}"
    return CheckResult(camera.name, CheckLevel.OK, observation)


def _check_rate(status: CameraStatus, expected_fps: float) -> CheckResult:
    return evaluate_check(
        f"{status.name} rate",
        status.fps >= _MIN_RATE_FRACTION * expected_fps and not status.restart_count,
        f"expected {expected_fps:g} fps; {status.format_line()}",
        Message("See the USB checks. Dim light can also halve the color frame rate."),
    )


def _describe_skew(status: CameraStatus) -> CheckResult:
    observation = f"depth {status.color_depth_skew_ms:+.1f} ms from color"
    if status.camera_skew_ms is not None:
        observation += f", {status.camera_skew_ms:+.1f} ms from the first camera"
    return CheckResult(f"{status.name} skew", CheckLevel.OK, observation)


def _check_streams(detector: SwapDetector) -> CheckResult:
    name = f"{detector.camera_name} streams"
    scores = ", ".join(
        f"{score:.2f} with {camera_name}"
        for camera_name, score in detector.compute_scores().items()
    )
    observation = f"depth edges correlate {scores}" if scores else "no correlation was measured"
    result = detector.evaluate_streams()
    if result is SwapResult.UNKNOWN:
        observation += ", too weakly to detect a swap"
        return CheckResult(name, CheckLevel.WARNING, observation, _VIEW_FIX)
    if result is SwapResult.SWAPPED:
        return CheckResult(name, CheckLevel.PROBLEM, f"{observation}: swapped", Message(SWAP_FIX))
    return CheckResult(name, CheckLevel.OK, observation)


def _check_alignment(detector: SwapDetector) -> CheckResult:
    name = f"{detector.camera_name} alignment"
    shift = detector.estimate_shift()
    if shift is None:
        return CheckResult(name, CheckLevel.WARNING, "too few edges to measure", _VIEW_FIX)
    dx = shift[0] * DEFAULT_SIZE.width
    dy = shift[1] * DEFAULT_SIZE.height
    return evaluate_check(
        name,
        math.hypot(dx, dy) <= _MAX_SHIFT_PIXELS,
        f"depth edges are offset from color edges by dx={dx:+.0f}, dy={dy:+.0f} pixels",
        Message(
            "Keep the robot still and retry. If the offset remains, add a calibration to the rig "
            "file."
        ),
    )


def _check_interference(combined_status: CameraStatus, single_status: CameraStatus) -> CheckResult:
    combined_percent = combined_status.valid_depth_percent
    single_percent = single_status.valid_depth_percent
    return evaluate_check(
        f"{combined_status.name} interference",
        single_percent - combined_percent <= _MAX_INTERFERENCE_PERCENT,
        f"{combined_percent:.0f}% valid depth with all projectors on, {single_percent:.0f}% alone",
        Message("If the scene was static, aim the cameras so that their views overlap less."),
        CheckLevel.WARNING,
    )


def _render_overlay(cameras: Sequence[SupervisedCamera], simulated: bool) -> Array | None:
    samples = {camera.name: camera.sample for camera in cameras if camera.sample}
    if not samples:
        return None
    rows = []
    for name, sample in samples.items():
        rgb, _ = decode_color(sample.encoded_color, name)
        rgb = resize_color(rgb, DEFAULT_SIZE)
        edges = resize_color(detect_depth_edges(sample.aligned_depth), DEFAULT_SIZE)
        edge_mask = edges > _OVERLAY_EDGE_THRESHOLD
        overlay = visualization.overlay_mask(rgb, edge_mask, _OVERLAY_EDGE_COLOR)
        rows.append([rgb, visualization.colorize_depth(sample.aligned_depth), overlay])
    title = f"From the top: {', '.join(samples)}"
    if simulated:
        title += " (simulated)"
    captions = ["color", "aligned depth (black: invalid)", "depth edges on color"]
    return visualization.render_captioned_grid(rows, captions, title)
