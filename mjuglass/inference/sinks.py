"""The outputs of prediction: masks, and optionally overlays, videos and obstacles."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from mjuglass.core import (
    NANOSECONDS_PER_SECOND,
    Array,
    ConflictError,
    NextStep,
    NotFoundError,
    ResourceError,
    Size,
    overlay_mask,
    resize_color,
    sanitize_name,
    stage_output,
    write_output,
)
from mjuglass.formats import encode_jpeg, encode_mask_png, mark_prediction_png
from mjuglass.geometry import Calibration, Rig
from mjuglass.inference.sources import InputFrame, InputStream
from mjuglass.obstacles import ObstacleFinder

_VIDEO_FPS = 30
_MAX_FRAME_DURATION_SECONDS = 0.5
_MAX_ROS_SECONDS = 2**31 - 1


class Sink(Protocol):
    """Writes one kind of output."""

    def write_frame(self, frame: InputFrame, binary_mask: Array) -> None:
        """Write the output for one frame and its predicted mask."""


class ImageSink:
    """Writes `<name>.png`, and optionally `overlays/<name>.jpg`."""

    def __init__(self, directory: Path, write_overlays: bool, overwrite: bool) -> None:
        self._directory = directory
        self._write_overlays = write_overlays
        self._overwrite = overwrite

    def write_frame(self, frame: InputFrame, binary_mask: Array) -> None:
        """See `Sink`."""
        mask_png = mark_prediction_png(encode_mask_png(binary_mask.view(np.uint8)))
        write_output(self._directory / f"{frame.name}.png", mask_png, self._overwrite)
        if self._write_overlays:
            path = self._directory / "overlays" / f"{frame.name}.jpg"
            write_output(path, encode_jpeg(_render_overlay(frame, binary_mask)), self._overwrite)


class VideoSink:
    """Writes an MP4 of overlays per camera, timed by the frames' timestamps.

    The files appear when `resources` is closed without an error.
    """

    def __init__(self, directory: Path, overwrite: bool, resources: ExitStack) -> None:
        self._directory = directory
        self._overwrite = overwrite
        self._resources = resources
        self._writers: dict[str, tuple[cv2.VideoWriter, Size]] = {}
        self._last_timestamps: dict[str, float] = {}

    def write_frame(self, frame: InputFrame, binary_mask: Array) -> None:
        """See `Sink`."""
        name = sanitize_name(frame.metadata.camera or "") or "video"
        if name not in self._writers:
            size = Size.from_image(frame.rgb)
            self._writers[name] = self._open_writer(self._directory / f"{name}.mp4", size), size
        writer, size = self._writers[name]
        duration_seconds = _MAX_FRAME_DURATION_SECONDS
        if (timestamp := frame.metadata.timestamp) is not None:
            last_timestamp = self._last_timestamps.get(name, timestamp - 1 / _VIDEO_FPS)
            duration_seconds = min(abs(timestamp - last_timestamp), duration_seconds)
            self._last_timestamps[name] = timestamp
        bgr = cv2.cvtColor(
            resize_color(_render_overlay(frame, binary_mask), size), cv2.COLOR_RGB2BGR
        )
        for _ in range(max(round(duration_seconds * _VIDEO_FPS), 1)):
            writer.write(bgr)

    def _open_writer(self, path: Path, size: Size) -> cv2.VideoWriter:
        partial_path = _stage_new_file(path, self._overwrite, self._resources)
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(partial_path.absolute()), codec, _VIDEO_FPS, size)
        self._resources.callback(writer.release)
        if not writer.isOpened():
            raise ResourceError("this build of OpenCV cannot write the video.", path)
        return writer


class ObstacleSink:
    """Writes filled depth and a laser scan per frame to an MCAP file, like `VideoSink`."""

    def __init__(
        self,
        path: Path,
        stream: InputStream,
        rig: Rig | None,
        overwrite: bool,
        resources: ExitStack,
    ) -> None:
        from mjuglass.obstacles import ObstacleWriter

        self._recorded_mounts = stream.mounts
        self._rig_mounts = rig.cameras if rig else {}
        self._finders: dict[object, ObstacleFinder] = {}
        self._frame_count = 0
        self._glass_pixels = 0
        self._unknown_pixels = 0
        partial_path = _stage_new_file(path, overwrite, resources)
        topics = sorted(set(map(self._get_topic_name, stream.cameras)))
        self._writer = resources.enter_context(closing(ObstacleWriter(partial_path, topics)))

    @property
    def unknown_glass_percent(self) -> float:
        """The predicted glass pixels whose distance is unknown."""
        return 100 * self._unknown_pixels / max(self._glass_pixels, 1)

    def write_frame(self, frame: InputFrame, binary_mask: Array) -> None:
        """See `Sink`."""
        metadata = frame.metadata
        key = metadata.recording, metadata.camera, frame.calibration, frame.rgb.shape
        if key not in self._finders:
            self._finders[key] = self._create_finder(frame)
        finder = self._finders[key]
        depth = np.zeros(binary_mask.shape, np.uint16) if frame.depth is None else frame.depth
        obstacles = finder(depth, binary_mask)
        self._frame_count += 1
        seconds = metadata.timestamp or 0
        if not 0 < seconds < _MAX_ROS_SECONDS:
            seconds = self._frame_count
        time_ns = round(seconds * NANOSECONDS_PER_SECOND)
        topic = self._get_topic_name(metadata.camera)
        self._writer.write_frame(topic, time_ns, finder.intrinsics, binary_mask, obstacles)
        self._glass_pixels += int(np.count_nonzero(binary_mask))
        self._unknown_pixels += int(np.count_nonzero(obstacles.unknown))

    def _get_topic_name(self, camera: str | None) -> str:
        return re.sub(r"\W", "_", camera or next(iter(self._rig_mounts), "camera"), flags=re.ASCII)

    def _create_finder(self, frame: InputFrame) -> ObstacleFinder:
        camera = frame.metadata.camera or ""
        if not camera and len(self._rig_mounts) == 1:
            (camera,) = self._rig_mounts
        # The mount at the time of recording takes precedence over the current one.
        recorded_mount = self._recorded_mounts.get((frame.metadata.recording or "", camera))
        mounts = list(filter(None, [recorded_mount, self._rig_mounts.get(camera)]))
        poses = [
            (mount.height_mm, mount.pitch_degrees)
            for mount in mounts
            if mount.height_mm and mount.pitch_degrees is not None
        ]
        calibration = next((mount.calibration for mount in mounts if mount.calibration), None)
        if frame.calibration:
            calibration = Calibration.model_validate_json(frame.calibration)
        if not poses or not calibration:
            missing = "calibration" if poses else "height_mm and pitch_degrees"
            reason = f"obstacles need the {missing} of {camera or 'a rig with one camera'}."
            raise NotFoundError(reason, frame.name, NextStep.GIVE_RIG)
        return ObstacleFinder(calibration.resize_color(Size.from_image(frame.rgb)).color, *poses[0])


def _stage_new_file(path: Path, overwrite: bool, resources: ExitStack) -> Path:
    if path.exists() and not overwrite:
        raise ConflictError("already exists.", path, NextStep.OVERWRITE)
    return resources.enter_context(stage_output(path, durable=False, keep_suffix=True))


def _render_overlay(frame: InputFrame, binary_mask: Array) -> Array:
    image = overlay_mask(frame.rgb, binary_mask)
    if frame.metadata.simulated:
        cv2.putText(image, "SIMULATED", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    return image
