"""Simulated cameras on a robot that moves through a series of scenes."""

import itertools
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from mjuglass.capture import drop_causes
from mjuglass.capture.clock import Clock
from mjuglass.capture.sources.base import CameraInfo, ColorFrame, DepthFrame, DriverlessSource
from mjuglass.core import NANOSECONDS_PER_SECOND, InvalidInputError
from mjuglass.formats import encode_jpeg
from mjuglass.geometry import Mount


class _MountPose(NamedTuple):
    height_mm: float
    pitch_degrees: float


_LOW_POSE = _MountPose(height_mm=200.0, pitch_degrees=0.0)
_HIGH_POSE = _MountPose(height_mm=950.0, pitch_degrees=45.0)
_DEFAULT_FPS = 10.0
_SEED_BITS = 32
_MILLIMETERS_PER_METER = 1000
_SECONDS_PER_SCENE = 30.0
_PLANNED_SCENE_INTERVAL_SECONDS = 120.0
# Like a real camera, the simulator queues frames for a slow reader for a limited time.
_MAX_QUEUED_NS = NANOSECONDS_PER_SECOND


@dataclass(frozen=True)
class SimulatedSource(DriverlessSource):
    """A `Source` of rendered frames with exact masks.

    Attributes:
        seed: Selects the scenes.
        sequence_plan: The number of scenes, and of frames per scene. With a plan, frames are
            delivered as fast as they render, and the scenes' timestamps are minutes apart. Without
            one, the source runs in real time and never ends.
    """

    seed: int
    sequence_plan: tuple[int, int] | None = None
    name = "sim"

    @classmethod
    def from_argument(cls, argument: str) -> "SimulatedSource":
        """Return the source for "sim" or "sim:SEED".

        Raises:
            InvalidInputError: If the seed is not a non-negative integer.
        """
        if not argument:
            # With a fixed default, two recordings would put the same views into different splits.
            return cls(secrets.randbits(_SEED_BITS))
        if not argument.isdecimal():
            raise InvalidInputError(
                f"The seed of the source 'sim' must be a non-negative integer, not '{argument}'."
            )
        return cls(int(argument))

    @property
    def is_live(self) -> bool:
        """Whether the source runs in real time."""
        return self.sequence_plan is None

    @property
    def backdating_seconds(self) -> float:
        """The duration of the plan, which is rendered faster than real time."""
        scene_count, _ = self.sequence_plan or (0, 0)
        return scene_count * _PLANNED_SCENE_INTERVAL_SECONDS

    def discover_cameras(self, camera_count: int) -> list[Mount]:
        """Return `camera_count` cameras that alternate between the two poses of the paper's rig."""
        poses = itertools.islice(itertools.cycle((_LOW_POSE, _HIGH_POSE)), camera_count)
        return [
            Mount(serial=f"sim-{number}", height_mm=height_mm, pitch_degrees=pitch_degrees)
            for number, (height_mm, pitch_degrees) in enumerate(poses, 1)
        ]

    def open_camera(
        self, mount: Mount, fps: float | None, busy_ports: Collection[str]
    ) -> "SimulatedCamera":
        """Return a camera at the pose of `mount`."""
        return SimulatedCamera(self, mount, fps or _DEFAULT_FPS)


class SimulatedCamera:
    """A `Camera` that renders the scenes of `source`. An unset pose is the paper's lower one."""

    def __init__(self, source: SimulatedSource, mount: Mount, fps: float) -> None:
        # Imported here, so that the daemon's process does not load numba.
        from mjuglass.simulation import CALIBRATION, Renderer, Scene

        self.info = CameraInfo("simulated", CALIBRATION, fps, {"seed": source.seed}, simulated=True)
        self.drop_counts: Counter[str] = Counter()
        self._sequence_plan = source.sequence_plan
        self._frame_index = 0
        self._get_scene = lru_cache(maxsize=1)(partial(Scene, source.seed))
        height_m = (mount.height_mm or _LOW_POSE.height_mm) / _MILLIMETERS_PER_METER
        self._renderer = Renderer(height_m, mount.pitch_degrees or _LOW_POSE.pitch_degrees)
        self._renderer.render(self._get_scene(0), 0.0)  # Compiles before the clock starts.

    def start_streaming(self, clock: Clock, start_time_ns: int) -> None:
        """Map the first frame to the start of `clock`, and skip frames before `start_time_ns`."""
        self._clock = clock
        while self._get_next_time_ns() < start_time_ns:
            self._frame_index += 1

    def poll_frames(self, timeout_seconds: float) -> list[ColorFrame | DepthFrame] | None:
        """Render the next color and depth once they are due. Return None after a plan's last."""
        if self._sequence_plan is None:
            self._drop_expired_frames()
            if not self._clock.wait_until(self._get_next_time_ns(), timeout_seconds):
                return []
        else:
            scene_count, frames_per_scene = self._sequence_plan
            if self._frame_index >= scene_count * frames_per_scene:
                return None
        time_ns = self._get_next_time_ns()
        scene_index, scene_seconds = self._locate_next_frame()
        self._frame_index += 1
        rgb, raw_depth, mask = self._renderer.render(self._get_scene(scene_index), scene_seconds)
        return [ColorFrame(time_ns, encode_jpeg(rgb), "jpeg", mask), DepthFrame(time_ns, raw_depth)]

    def close(self) -> None:
        """Do nothing, since the camera holds no resources."""

    def _drop_expired_frames(self) -> None:
        while self._get_next_time_ns() < self._clock.get_time_ns() - _MAX_QUEUED_NS:
            self._frame_index += 1
            self.drop_counts[drop_causes.SLOW_READER] += 1

    def _locate_next_frame(self) -> tuple[int, float]:
        """Return the index of the next frame's scene, and the seconds elapsed in that scene."""
        if self._sequence_plan is None:
            scene_index, seconds = divmod(self._frame_index / self.info.fps, _SECONDS_PER_SCENE)
            return int(scene_index), seconds
        _, frames_per_scene = self._sequence_plan
        scene_index, view_index = divmod(self._frame_index, frames_per_scene)
        return scene_index, view_index * _SECONDS_PER_SCENE / frames_per_scene

    def _get_next_time_ns(self) -> int:
        scene_index, scene_seconds = self._locate_next_frame()
        is_live = self._sequence_plan is None
        interval_seconds = _SECONDS_PER_SCENE if is_live else _PLANNED_SCENE_INTERVAL_SECONDS
        seconds = scene_index * interval_seconds + scene_seconds
        return self._clock.start_ns + round(seconds * NANOSECONDS_PER_SECOND)
