"""Replaying a TUM RGB-D sequence to every camera, at its original rate."""

from collections import Counter, deque
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from mjuglass.capture.clock import NANOSECONDS_PER_MICROSECOND, Clock
from mjuglass.capture.sources.base import (
    CameraInfo,
    ColorFrame,
    DepthFrame,
    DriverlessSource,
    create_identity_calibration,
    parse_path_argument,
)
from mjuglass.core import InvalidInputError, Size
from mjuglass.formats import images, list_files, tum
from mjuglass.geometry import Intrinsics, Mount

# The TUM benchmark's suggested default. Its depth is already aligned, so the values do not matter.
_INTRINSICS = Intrinsics(width=640, height=480, fx=525, fy=525, cx=319.5, cy=239.5)
_MICROSECONDS_PER_SECOND = 1_000_000
_DEFAULT_PERIOD_SECONDS = 1.0
_JPEG_MAGIC = b"\xff\xd8"
_PNG_MAGIC = b"\x89PNG"


@dataclass(frozen=True)
class ReplaySource(DriverlessSource):
    """A `Source` that replays the TUM RGB-D sequence in the directory or zip file `path`."""

    path: Path
    name = "replay"
    is_live = False

    @classmethod
    def from_argument(cls, argument: str) -> "ReplaySource":
        """Return the source for "replay:PATH".

        Raises:
            InvalidInputError: If `argument` is empty.
            NotFoundError: If the path does not exist.
        """
        if not argument:
            raise InvalidInputError("The source 'replay' needs a path, as in 'replay:PATH'.")
        return cls(parse_path_argument(argument))

    def discover_cameras(self, camera_count: int) -> list[Mount]:
        """Return `camera_count` cameras, which all deliver the same frames."""
        return [Mount(serial=f"replay-{number}") for number in range(1, camera_count + 1)]

    def open_camera(
        self, mount: Mount, fps: float | None, busy_ports: Collection[str]
    ) -> "ReplayCamera":
        """Open the sequence."""
        return ReplayCamera(self.path)


class ReplayCamera:
    """A `Camera` that reads the sequence at `path`.

    Raises:
        InvalidInputError: If `path` does not contain exactly one sequence.
    """

    def __init__(self, path: Path) -> None:
        self.drop_counts: Counter[str] = Counter()
        self._archives = ExitStack()
        sequences = tum.find_sequences(list_files(path, self._archives))
        if len(sequences) != 1:
            raise InvalidInputError(
                "must contain one TUM RGB-D sequence (rgb.txt and depth.txt), and contains "
                f"{len(sequences)}.",
                path,
            )
        self._remaining_frames = deque(sequences[0].pairs)
        color, depth = self._remaining_frames[0]
        self._first_timestamp = min(color.timestamp, depth.timestamp)
        self._size = images.read_oriented_size(color.file.read_bytes(), color.file)
        intrinsics = _INTRINSICS.scale_to(self._size, pixel_offset=0.5)
        self.info = CameraInfo(
            model="TUM RGB-D replay",
            calibration=create_identity_calibration(intrinsics, tum.DEPTH_UNIT_MM),
            fps=self._estimate_fps(),
            details={"sequence": path.name},
        )

    def start_streaming(self, clock: Clock, start_time_ns: int) -> None:
        """Map the sequence's start to that of `clock`, and skip frames before `start_time_ns`."""
        self._clock = clock
        while self._remaining_frames and self._get_next_time_ns() < start_time_ns:
            self._remaining_frames.popleft()

    def poll_frames(self, timeout_seconds: float) -> list[ColorFrame | DepthFrame] | None:
        """Return the next color and depth once they are due, or None after the last.

        Raises:
            InvalidInputError: If an image cannot be decoded, or has the wrong size or type.
        """
        if not self._remaining_frames:
            return None
        if not self._clock.wait_until(self._get_next_time_ns(), timeout_seconds):
            return []
        color, depth = self._remaining_frames.popleft()
        return [self._read_color(color), self._read_depth(depth)]

    def close(self) -> None:
        """Close the zip file, if the sequence is in one."""
        self._archives.close()

    def _estimate_fps(self) -> float:
        periods = np.diff([color.timestamp for color, _ in self._remaining_frames])
        return 1 / median(periods[periods > 0].tolist() or [_DEFAULT_PERIOD_SECONDS])

    def _get_next_time_ns(self) -> int:
        color, _ = self._remaining_frames[0]
        return self._to_log_time(color.timestamp)

    def _to_log_time(self, timestamp: float) -> int:
        offset_us = round((timestamp - self._first_timestamp) * _MICROSECONDS_PER_SECOND)
        return self._clock.start_ns + offset_us * NANOSECONDS_PER_MICROSECOND

    def _read_color(self, image: tum.TumImage) -> ColorFrame:
        time_ns = self._to_log_time(image.timestamp)
        encoded = image.file.read_bytes()
        rgb, _ = images.decode_color(encoded, image.file)
        if (size := Size.from_image(rgb)) != self._size:
            raise InvalidInputError(f"is {size}, and the sequence is {self._size}.", image.file)
        if encoded.startswith(_JPEG_MAGIC):
            return ColorFrame(time_ns, encoded, "jpeg")
        if not encoded.startswith(_PNG_MAGIC):
            encoded = images.encode_png(rgb)
        return ColorFrame(time_ns, encoded, "png")

    def _read_depth(self, image: tum.TumImage) -> DepthFrame:
        raw_depth = images.decode_depth(image.file.read_bytes(), image.file)
        if raw_depth.dtype != np.uint16 or Size.from_image(raw_depth) != self._size:
            actual = f"{raw_depth.dtype} of size {Size.from_image(raw_depth)}"
            reason = f"must be 16-bit depth of size {self._size}, not {actual}."
            raise InvalidInputError(reason, image.file)
        return DepthFrame(self._to_log_time(image.timestamp), raw_depth)
