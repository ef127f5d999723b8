"""A long capture.

Two cameras are fed from memory through the real daemon.
"""

import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import common
from mjuglass.capture import drop_causes
from mjuglass.capture.clock import Clock
from mjuglass.capture.pipeline import capture_recording
from mjuglass.capture.sources.base import CameraInfo, ColorFrame, DepthFrame, DriverlessSource
from mjuglass.capture.status import CaptureStatus
from mjuglass.core.arrays import Size
from mjuglass.core.paths import WorkspacePaths
from mjuglass.core.units import NANOSECONDS_PER_SECOND
from mjuglass.geometry.rig import Mount

_DRIVER_QUEUE_FRAME_COUNT = 10
# Resource usage is sampled between these margins, while all processes are running.
_START_MARGIN_SECONDS = 2
_END_MARGIN_SECONDS = 0.6
_BYTES_PER_MB = 10**6


@dataclass(frozen=True)
class MemorySource(DriverlessSource):
    """A live source that repeats real frames. With `is_panning`, its color pans."""

    data_directory: Path
    depth_size: Size
    is_panning: bool = False
    name = "memory"
    is_live = True

    def discover_cameras(self, camera_count: int) -> list[Mount]:
        return [Mount(serial=str(index)) for index in range(camera_count)]

    def open_camera(self, mount: Mount, fps: float, busy_ports: Collection[str]) -> "MemoryCamera":
        return MemoryCamera(self, fps)


class MemoryCamera:
    """Like a driver, it queues a few frames for a slow reader, and then drops them."""

    def __init__(self, source: MemorySource, fps: float) -> None:
        # Imported here, so that the daemon's measured memory does not include numba.
        from benchmarks import scene

        load_colors = scene.create_panning_frames if source.is_panning else scene.load_jpeg_frames
        colors = load_colors(source.data_directory)
        depths = scene.load_depth_frames(source.data_directory, source.depth_size)
        self.info = CameraInfo("memory", scene.create_calibration(source.depth_size), fps, {})
        self.drop_counts: Counter[str] = Counter()
        self._frames = zip(itertools.cycle(colors), itertools.cycle(depths))
        self._period_ns = math.ceil(NANOSECONDS_PER_SECOND / fps)

    def start_streaming(self, clock: Clock, start_time_ns: int) -> None:
        self._clock = clock
        self._next_time_ns = start_time_ns

    def poll_frames(self, timeout_seconds: float) -> list[ColorFrame | DepthFrame]:
        max_age_ns = _DRIVER_QUEUE_FRAME_COUNT * self._period_ns
        while self._clock.get_time_ns() - self._next_time_ns > max_age_ns:
            self._next_time_ns += self._period_ns
            self.drop_counts[drop_causes.SLOW_READER] += 1
        if not self._clock.wait_until(self._next_time_ns, timeout_seconds):
            return []
        time_ns = self._next_time_ns
        self._next_time_ns += self._period_ns
        jpeg, raw_depth = next(self._frames)
        return [ColorFrame(time_ns, jpeg, "jpeg"), DepthFrame(time_ns, raw_depth.copy())]

    def close(self) -> None:
        pass


class CaptureMeasurement(NamedTuple):
    """The resource usage of a capture.

    Attributes:
        status: The final status.
        peak_memory_mb: That of the daemon, then that of each camera's process.
        cpu_seconds_per_frame: That of all processes together, once they are running.
    """

    status: CaptureStatus
    peak_memory_mb: list[int]
    cpu_seconds_per_frame: float


class _UsageSample(NamedTuple):
    frame_count: int
    cpu_seconds: float
    memory_mb: list[int]


def measure_capture(
    source: MemorySource, fps: float, duration_seconds: float, keep_raw: bool = True
) -> CaptureMeasurement:
    """Record from two cameras into a temporary workspace."""
    samples: list[_UsageSample] = []
    processes: list[psutil.Process] = []

    def sample_usage(status: CaptureStatus) -> None:
        end_seconds = duration_seconds - _END_MARGIN_SECONDS
        if not _START_MARGIN_SECONDS < status.elapsed_seconds < end_seconds:
            return
        if not processes:
            processes.extend([psutil.Process(), *psutil.Process().children()])
        cpu_times = [process.cpu_times() for process in processes]
        sample = _UsageSample(
            frame_count=sum(camera.frame_count for camera in status.cameras),
            cpu_seconds=sum(times.user + times.system for times in cpu_times),
            memory_mb=[process.memory_info().rss // _BYTES_PER_MB for process in processes],
        )
        samples.append(sample)

    with tempfile.TemporaryDirectory() as directory:
        status = capture_recording(
            WorkspacePaths(Path(directory)),
            source=source,
            fps=fps,
            duration_seconds=duration_seconds,
            keep_raw=keep_raw,
            on_status=sample_usage,
        )
    memory_by_process = zip(*(sample.memory_mb for sample in samples), strict=True)
    cpu_seconds = samples[-1].cpu_seconds - samples[0].cpu_seconds
    frame_count = samples[-1].frame_count - samples[0].frame_count
    return CaptureMeasurement(status, list(map(max, memory_by_process)), cpu_seconds / frame_count)


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    arguments = parser.parse_args()
    common.print_header("Depth", "Frames", "Drops", "Peak memory: daemon, each camera")
    for size, fps in ((Size(1280, 800), 30), (Size(640, 400), 60)):
        measurement = measure_capture(MemorySource(arguments.data, size), fps, arguments.seconds)
        cameras = measurement.status.cameras
        daemon_memory_mb, *camera_memory_mb = measurement.peak_memory_mb
        common.print_row(
            f"{size} at {fps} fps, {arguments.seconds:.0f} s",
            f"{sum(camera.frame_count for camera in cameras):,}",
            sum(sum(camera.drop_counts.values()) for camera in cameras),
            f"{daemon_memory_mb} MB, {max(camera_memory_mb)} MB",
        )


if __name__ == "__main__":
    # Imported by name, because the cameras' processes cannot unpickle classes of __main__.
    from benchmarks.soak import main

    main()
