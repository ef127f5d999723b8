"""The state and statistics of a capture."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, unique
from pathlib import Path

from mjuglass.core import format_bytes, format_count, format_duration


@unique
class CameraState(Enum):
    """The state of a camera's process. The values appear in JSON, so they must not change."""

    DOWN = "down"
    LOADING = "loading"
    WAITING = "waiting to open"
    OPENING = "opening"
    OPEN = "open"
    RECORDING = "recording"
    FINISHED = "finished"


@unique
class SwapResult(Enum):
    """Whether a camera's color and depth streams belong together.

    The values appear in JSON, so they must not change.
    """

    VERIFIED = "own"
    SWAPPED = "swapped"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class CameraStatus:
    """The statistics of one camera.

    Attributes:
        name: The camera's name in the rig.
        state: The state of its process.
        fps: The rate of written frames over the last two seconds.
        frame_count: The number of RGB-D frames written.
        valid_depth_percent: The pixels of the latest frame that have valid aligned depth.
        color_depth_skew_ms: The arrival time of the latest depth minus that of its color.
        camera_skew_ms: The time of the latest matched frame minus that of the first camera's. None
            for the first camera, and before any match.
        drop_counts: The number of dropped frames, by cause.
        restart_count: The number of times that the camera was started again.
        swap_result: The result of the swap check, or None if the camera is not being checked.
    """

    name: str
    state: CameraState
    fps: float
    frame_count: int
    valid_depth_percent: float
    color_depth_skew_ms: float
    camera_skew_ms: float | None
    drop_counts: Mapping[str, int]
    restart_count: int
    swap_result: SwapResult | None

    def format_line(self) -> str:
        """Return a summary in one line."""
        has_rate = self.state in (CameraState.RECORDING, CameraState.FINISHED)
        drops = ", ".join(f"{count} {cause}" for cause, count in self.drop_counts.items())
        parts = [
            f"{self.fps:.1f} fps" if has_rate else self.state.value,
            format_count(self.frame_count, "frame"),
            f"{self.valid_depth_percent:.0f}% valid depth",
            f"drops: {drops or 'none'}",
        ]
        if self.restart_count:
            parts.append(format_count(self.restart_count, "restart"))
        if self.swap_result is SwapResult.UNKNOWN:
            parts.append("streams not yet verified")
        return f"{self.name}: {', '.join(parts)}"


@dataclass(frozen=True)
class CaptureStatus:
    """The statistics of a capture that is running or has ended.

    Attributes:
        directory: The directory of the recording. It exists once a frame has been written.
        simulated: Whether the simulator renders the frames.
        elapsed_seconds: The time since the cameras started.
        bytes_written: The size of the recording.
        remaining_disk_seconds: The time until the disk is full at the mean data rate, or None if
            nothing has been written.
        cameras: The statistics of each camera, in the order of the rig.
    """

    directory: Path
    simulated: bool
    elapsed_seconds: float
    bytes_written: int
    remaining_disk_seconds: float | None
    cameras: tuple[CameraStatus, ...]

    def format_lines(self) -> list[str]:
        """Return a line of totals, then one line per camera."""
        totals = f"{format_duration(self.elapsed_seconds)}, {format_bytes(self.bytes_written)}"
        if self.remaining_disk_seconds is not None:
            totals += f", disk full in {format_duration(self.remaining_disk_seconds)}"
        if self.simulated:
            totals += " (SIMULATED)"
        return [totals, *(camera.format_line() for camera in self.cameras)]
