"""The interfaces that every source of frames implements."""

from collections import Counter
from collections.abc import Collection, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from mjuglass.capture.check_result import CheckResult
from mjuglass.capture.clock import Clock
from mjuglass.core import Array, NotFoundError
from mjuglass.geometry import Calibration, Intrinsics, Mount

DEFAULT_CAMERA_FPS = 30.0


class Stream(IntEnum):
    """A stream of a camera. The value is its index in an `RgbdFrame`."""

    COLOR = 0
    DEPTH = 1


class ColorFrame(NamedTuple):
    """A frame of the color stream.

    Attributes:
        time_ns: The log time of its arrival.
        encoded: The image, which is recorded without re-encoding.
        image_format: "jpeg" or "png".
        mask: The H×W uint8 glass mask, as 0 or 1. Only a simulator has one.
    """

    time_ns: int
    encoded: bytes
    image_format: str
    mask: Array | None = None


class DepthFrame(NamedTuple):
    """A frame of the depth stream.

    Attributes:
        time_ns: The log time of its arrival.
        raw_depth: H×W uint16, unaligned, in the calibration's `depth_unit_mm`; 0 is invalid.
    """

    time_ns: int
    raw_depth: Array


class RgbdFrame(NamedTuple):
    """A color frame and the depth frame that matches it in time."""

    color: ColorFrame
    depth: DepthFrame


class CameraInfo(NamedTuple):
    """The description of an open camera.

    Attributes:
        model: The name of the product.
        calibration: Its calibration at the sizes of its streams.
        fps: The rate at which it delivers frames.
        details: JSON values such as the firmware version, which are stored in the recording.
        simulated: Whether its frames are rendered.
        port: The port that no other process may probe while the camera is open.
    """

    model: str
    calibration: Calibration
    fps: float
    details: dict[str, Any]
    simulated: bool = False
    port: str | None = None


class HostReport(NamedTuple):
    """A source's checks of the computer.

    Attributes:
        results: The checks of the driver and the connections.
        is_driver_usable: Whether a self-test of the cameras can run.
    """

    results: Sequence[CheckResult] = ()
    is_driver_usable: bool = True


class Camera(Protocol):
    """An open camera. It exists only in that camera's process.

    Attributes:
        info: Its description.
        drop_counts: The number of dropped frames, by the causes in `drop_causes`. The caller adds
            to it, and clears it after each report.
    """

    info: CameraInfo
    drop_counts: Counter[str]

    def start_streaming(self, clock: Clock, start_time_ns: int) -> None:
        """Timestamp frames with `clock`, and discard those before the log time `start_time_ns`."""

    def poll_frames(self, timeout_seconds: float) -> list[ColorFrame | DepthFrame] | None:
        """Return the frames that have arrived, or None once the source has ended.

        The list is empty if the timeout expires first.
        """

    def close(self) -> None:
        """Release the camera."""


@runtime_checkable
class Source(Protocol):
    """A kind of camera.

    It is pickled to each camera's process. Only `discover_cameras` and `open_camera` may load a
    driver, because for hardware they run in a child process.
    """

    @property
    def name(self) -> str:
        """The name that recordings store as the source of their frames."""

    @property
    def is_live(self) -> bool:
        """Whether frames are dropped when the disk is slow. Other sources wait for it."""

    @property
    def is_hardware(self) -> bool:
        """Whether the cameras are devices, which have serials and can stall or swap streams."""

    @property
    def backdating_seconds(self) -> float:
        """How early the log time starts, so that no frame has a timestamp in the future."""

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables that a process needs to load the driver."""

    def check_host(self, camera_count: int, fps: float) -> HostReport:
        """Check that this computer can run `camera_count` cameras at `fps`."""

    def discover_cameras(self, camera_count: int) -> list[Mount]:
        """Return the available cameras. A source without a limit returns `camera_count`."""

    def open_camera(self, mount: Mount, fps: float | None, busy_ports: Collection[str]) -> Camera:
        """Open a camera.

        Args:
            mount: Its entry in the rig.
            fps: The requested rate, or None for the default. The caller decimates a higher rate.
            busy_ports: The ports of other open cameras, which must not be probed.
        """


class DriverlessSource:
    """The base class of sources that need no hardware."""

    is_hardware = False

    @property
    def backdating_seconds(self) -> float:
        """0, for a source that runs in real time."""
        return 0.0

    def get_environment(self) -> dict[str, str]:
        """Return no variables."""
        return {}

    def check_host(self, camera_count: int, fps: float) -> HostReport:
        """Return no checks."""
        return HostReport()


def create_identity_calibration(intrinsics: Intrinsics, depth_unit_mm: float = 1.0) -> Calibration:
    """Return the calibration of a camera whose depth is already aligned with its color."""
    return Calibration(
        depth=intrinsics,
        color=intrinsics,
        rotation=((1, 0, 0), (0, 1, 0), (0, 0, 1)),
        translation_mm=(0, 0, 0),
        depth_unit_mm=depth_unit_mm,
    )


def parse_path_argument(argument: str) -> Path:
    """Return the absolute path that the argument of a source names, with "~" expanded.

    Raises:
        NotFoundError: If it does not exist.
    """
    path = Path(argument).expanduser().absolute()
    if not path.exists():
        raise NotFoundError("no such file or directory.", argument)
    return path
