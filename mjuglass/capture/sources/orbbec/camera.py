"""Orbbec cameras, through pyorbbecsdk v1 (Gemini Pro) or v2 (newer models).

Frames are polled, because v1 deadlocks or aborts around Python callbacks. Arguments to the SDK are
positional, because v1 rarely names them.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mjuglass.capture import drop_causes
from mjuglass.capture.clock import NANOSECONDS_PER_MICROSECOND, Clock, WallTimeConverter
from mjuglass.capture.sources.base import (
    DEFAULT_CAMERA_FPS,
    CameraInfo,
    ColorFrame,
    DepthFrame,
    HostReport,
    Stream,
    parse_path_argument,
)
from mjuglass.capture.sources.orbbec import configuration, host_checks
from mjuglass.capture.sources.orbbec.sdk import (
    INSTALL_HINT,
    convert_sdk_errors,
    create_context,
    get_library_environment,
    get_sdk_version,
    is_v1,
    load_sdk,
)
from mjuglass.core import Array, CameraError, MjuglassError, NextStep
from mjuglass.formats import read_oriented_size
from mjuglass.geometry import Calibration, Mount

FIRST_FRAME_TIMEOUT_SECONDS = 5.0
_FIRST_FRAME_POLL_TIMEOUT_SECONDS = 0.1
# A bag has ended if it delivers nothing for this long.
_BAG_END_TIMEOUT_SECONDS = 1.0
_OPEN_RETRY_DELAYS_SECONDS = (0.1, 0.3, 0.9)
_MILLISECONDS_PER_SECOND = 1000
_DEPTH_DTYPE = np.dtype("<u2")
# Removes the noise of the SDK's float32.
_DEPTH_UNIT_DECIMALS = 6
_JPEG_END_MARKER = b"\xff\xd9"
_MAX_JPEG_TRAILER_BYTES = 512


@dataclass(frozen=True)
class OrbbecSource:
    """A `Source` of Orbbec cameras.

    Attributes:
        bag_path: An SDK v1 recording to play through the SDK, instead of a device.
    """

    bag_path: Path | None = None
    name = "orbbec"
    is_live = True

    @classmethod
    def from_argument(cls, argument: str) -> "OrbbecSource":
        """Return the source for "orbbec" or "orbbec:BAG".

        Raises:
            NotFoundError: If the bag does not exist.
        """
        return cls(parse_path_argument(argument) if argument else None)

    @property
    def is_hardware(self) -> bool:
        """Whether the source uses devices, not a bag."""
        return self.bag_path is None

    @property
    def backdating_seconds(self) -> float:
        """0, since devices and bags run in real time."""
        return 0.0

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables that a process needs to import the SDK."""
        return get_library_environment()

    def check_host(self, camera_count: int, fps: float) -> HostReport:
        """Check the SDK and USB, unless the source is a bag."""
        return host_checks.check_host(camera_count, fps) if self.is_hardware else HostReport()

    def discover_cameras(self, camera_count: int) -> list[Mount]:
        """Return all connected cameras in order of serial, or one camera for a bag.

        Raises:
            CameraError: If the SDK is missing, or fewer than `camera_count` devices open.
        """
        if self.bag_path:
            return [Mount(serial="bag")]
        sdk = load_sdk()
        enumerator = _DeviceEnumerator(sdk, create_context(sdk))
        serials = [serial for serial, _ in enumerator.open_devices(busy_ports=())]
        if len(serials) < camera_count:
            sentences = [f"Found {len(serials)} of {camera_count} Orbbec cameras."]
            sentences += enumerator.failures
            if not is_v1(version := get_sdk_version(sdk)):
                sentences.append(f"SDK {version} cannot detect a Gemini Pro. {INSTALL_HINT}")
            raise CameraError(" ".join(sentences), next_step=NextStep.RUN_DOCTOR)
        return [Mount(serial=serial) for serial in sorted(serials)]

    def open_camera(
        self, mount: Mount, fps: float | None, busy_ports: Collection[str]
    ) -> "OrbbecCamera":
        """Open the bag, or the device that has the serial of `mount`.

        Raises:
            CameraError: If the device is not connected, or cannot be configured.
        """
        sdk = load_sdk()
        with convert_sdk_errors(sdk):
            context = create_context(sdk)
            device = None
            if self.is_hardware:
                device = _DeviceEnumerator(sdk, context).find_device(mount.serial, busy_ports)
            fps = fps or DEFAULT_CAMERA_FPS
            return OrbbecCamera(sdk, context, device, self.bag_path, mount, fps)


class _DeviceEnumerator:
    """Opens devices one after another, since a Gemini Pro reports its serial only once it is open.

    Attributes:
        failures: One sentence for each device that could not be opened.
    """

    def __init__(self, sdk: Any, context: Any) -> None:
        self.failures: list[str] = []
        self._sdk_errors = (sdk.OBError, RuntimeError)
        self._context = context

    def open_devices(self, busy_ports: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield the serial and the handle of each device that is not at one of `busy_ports`."""
        device_list = self._context.query_devices()
        for index in range(device_list.get_count()):
            port = device_list.get_device_uid_by_index(index)
            if port in busy_ports:
                continue
            try:
                serial, device = self._open_device_with_retries(device_list, index)
            except self._sdk_errors as error:
                self.failures.append(f"The camera at {port} cannot be opened: {error}.")
                continue
            if device is not None:
                yield serial or port, device

    def find_device(self, expected_serial: str, busy_ports: Collection[str]) -> Any:
        """Open the device with `expected_serial`, skipping `busy_ports`.

        Raises:
            CameraError: If no such device can be opened.
        """
        other_serials = []
        for serial, device in self.open_devices(busy_ports):
            if serial.lower() == expected_serial.lower():
                return device
            other_serials.append(serial)
        sentences = ["it is not connected."]
        if other_serials:
            sentences.append(f"Available cameras: {', '.join(other_serials)}.")
        raise CameraError(" ".join([*sentences, *self.failures]))

    def _open_device_with_retries(self, device_list: Any, index: int) -> tuple[str, Any]:
        for delay_seconds in _OPEN_RETRY_DELAYS_SECONDS:
            with suppress(*self._sdk_errors):
                return _open_device(device_list, index)
            time.sleep(delay_seconds)
        return _open_device(device_list, index)


class OrbbecCamera:
    """A `Camera` for a device or a bag. Creating it starts the streams.

    Args:
        sdk: The SDK's module.
        context: The SDK's context, which must outlive the device.
        device: The open device, or None for a bag.
        bag_path: The bag, or None for a device.
        mount: The rig's entry, whose calibration replaces the device's.
        fps: The minimum frame rate.

    Raises:
        CameraError: If a stream cannot be configured or delivers no frame, or there is no valid
            calibration.
    """

    def __init__(
        self, sdk: Any, context: Any, device: Any, bag_path: Path | None, mount: Mount, fps: float
    ) -> None:
        self.drop_counts: Counter[str] = Counter()
        self._sdk = sdk
        self._context = context
        self._bag_path = bag_path
        self._last_frame_indices: dict[Stream, int] = {}
        details: dict[str, Any] = {"sdk": get_sdk_version(sdk)}
        if bag_path:
            model = "Orbbec bag"
            port = None
            self._start_bag()
        else:
            self._pipeline = sdk.Pipeline(device)
            device_info = device.get_device_info()
            model = device_info.get_name()
            port = device_info.get_uid()
            details["firmware"] = device_info.get_firmware_version()
            details["link"] = device_info.get_connection_type()
            details |= configuration.disable_mirroring(sdk, device)
            profiles = configuration.select_profiles(sdk, self._pipeline, fps)
            fps = float(profiles.depth.get_fps())
            details["depth_format"] = profiles.depth.get_format().name
            details["frame_sync"] = self._try_enable_frame_sync()
            self._start_streams(profiles)
        try:
            depth, color = self._wait_for_first_frames()
            self._first_wall_time_ns = min(_get_wall_time_ns(depth), _get_wall_time_ns(color))
            self._depth_size = configuration.get_size(depth)
            self._color_size = configuration.get_size(color)
            calibration = self._resolve_calibration(mount, device, depth)
        except BaseException:
            self.close()
            raise
        self.info = CameraInfo(model, calibration, fps, details, port=port)

    def start_streaming(self, clock: Clock, start_time_ns: int) -> None:
        """Discard frames before `start_time_ns`, and restart a bag at that timestamp."""
        self._start_time_ns = start_time_ns
        self._to_log_time: Callable[[int], int] = WallTimeConverter(clock).to_log_time
        if self._bag_path:
            # It has been playing since it was opened, with the timestamps of its recording.
            offset_ns = start_time_ns - self._first_wall_time_ns
            self._to_log_time = lambda wall_time_ns: wall_time_ns + offset_ns
            self.close()
            self._start_bag()

    def poll_frames(self, timeout_seconds: float) -> list[ColorFrame | DepthFrame] | None:
        """Return the valid frames of the next frame set, or None at the end of a bag.

        Raises:
            CameraError: If the SDK fails.
        """
        if self._bag_path:
            timeout_seconds = _BAG_END_TIMEOUT_SECONDS
        with convert_sdk_errors(self._sdk):
            depth, color = self._wait_for_frames(timeout_seconds)
            if self._bag_path and depth is None and color is None:
                return None
            frames = (self._read_depth(depth), self._read_color(color))
        return [frame for frame in frames if frame is not None]

    def close(self) -> None:
        """Stop the streams, ignoring errors of the SDK."""
        with suppress(self._sdk.OBError, RuntimeError):
            self._pipeline.stop()

    def _start_bag(self) -> None:
        self._pipeline = self._sdk.Pipeline(str(self._bag_path))
        self._pipeline.start()

    def _try_enable_frame_sync(self) -> bool:
        try:
            self._pipeline.enable_frame_sync()
        except self._sdk.OBError:  # A Gemini Pro does not support it.
            return False
        return True

    def _start_streams(self, profiles: configuration.StreamProfiles) -> None:
        config = self._sdk.Config()
        config.enable_stream(profiles.depth)
        config.enable_stream(profiles.color)
        config.set_align_mode(self._sdk.OBAlignMode.DISABLE)
        self._pipeline.start(config)

    def _wait_for_frames(self, timeout_seconds: float) -> tuple[Any, Any]:
        """Return the SDK's next depth frame and color frame. Either may be None."""
        timeout_ms = round(timeout_seconds * _MILLISECONDS_PER_SECOND)
        frame_set = self._pipeline.wait_for_frames(timeout_ms)
        if frame_set is None:
            return None, None
        return frame_set.get_depth_frame(), frame_set.get_color_frame()

    def _wait_for_first_frames(self) -> tuple[Any, Any]:
        depth = color = None
        deadline = time.monotonic() + FIRST_FRAME_TIMEOUT_SECONDS
        while depth is None or color is None:
            if time.monotonic() > deadline:
                raise CameraError(
                    f"it sent no {'depth' if depth is None else 'color'} frame within "
                    f"{FIRST_FRAME_TIMEOUT_SECONDS:g} s. The usual causes are insufficient usbfs "
                    "memory and a shared USB 2 hub.",
                    next_step=NextStep.RUN_DOCTOR,
                )
            new_depth, new_color = self._wait_for_frames(_FIRST_FRAME_POLL_TIMEOUT_SECONDS)
            depth = depth if new_depth is None else new_depth
            color = color if new_color is None else new_color
        _get_frame_data(depth)  # Rejects an incompatible binding before the recording starts.
        return depth, color

    def _resolve_calibration(self, mount: Mount, device: Any, depth: Any) -> Calibration:
        sizes = (self._depth_size, self._color_size)
        if mount.calibration:
            calibration = mount.calibration.scale_to_streams(*sizes)
        else:
            calibration = configuration.read_calibration(self._sdk, self._pipeline, device, *sizes)
        # The unit is a property of the stream, so the device's overrides that of any calibration.
        depth_unit_mm = round(float(depth.get_depth_scale()), _DEPTH_UNIT_DECIMALS) or 1.0
        return calibration.model_copy(update={"depth_unit_mm": depth_unit_mm})

    def _register_frame(self, frame: Any, stream: Stream) -> int | None:
        """Count the drops that `frame` reveals, and return its log time.

        The result is None if `frame` is None, precedes the start, or repeats the previous one.
        """
        if frame is None:
            return None
        time_ns = self._to_log_time(_get_wall_time_ns(frame))
        if time_ns < self._start_time_ns:
            return None
        index = frame.get_index()
        last_index = self._last_frame_indices.get(stream)
        self._last_frame_indices[stream] = index
        if index and index == last_index:
            self.drop_counts[drop_causes.REPEATED[stream]] += 1
            return None
        if last_index is not None and index > last_index + 1:
            self.drop_counts[drop_causes.MISSING[stream]] += index - last_index - 1
        return time_ns

    def _read_depth(self, frame: Any) -> DepthFrame | None:
        if (time_ns := self._register_frame(frame, Stream.DEPTH)) is None:
            return None
        data = _get_frame_data(frame)
        size = self._depth_size
        if data.size != _DEPTH_DTYPE.itemsize * size.width * size.height:
            self.drop_counts[drop_causes.CORRUPT[Stream.DEPTH]] += 1
            return None
        return DepthFrame(time_ns, data.view(_DEPTH_DTYPE).reshape(size.shape))

    def _read_color(self, frame: Any) -> ColorFrame | None:
        if (time_ns := self._register_frame(frame, Stream.COLOR)) is None:
            return None
        encoded = _get_frame_data(frame).tobytes()
        # Cameras pad their JPEGs, so the end marker only has to be near the last nonzero byte.
        is_complete = _JPEG_END_MARKER in encoded.rstrip(b"\0")[-_MAX_JPEG_TRAILER_BYTES:]
        with suppress(MjuglassError):
            if is_complete and read_oriented_size(encoded, "") == self._color_size:
                return ColorFrame(time_ns, encoded, "jpeg")
        self.drop_counts[drop_causes.CORRUPT[Stream.COLOR]] += 1
        return None


def _open_device(device_list: Any, index: int) -> tuple[str, Any]:
    """Return the serial, which may be empty, and the handle, which may be None."""
    device = device_list.get_device_by_index(index)
    if device is None:
        return "", None
    return device.get_device_info().get_serial_number().strip(), device


def _get_wall_time_ns(frame: Any) -> int:
    """Return the host's arrival time. Device times have a different origin for every stream."""
    return frame.get_system_timestamp_us() * NANOSECONDS_PER_MICROSECOND


def _get_frame_data(frame: Any) -> Array:
    data = np.asarray(frame.get_data())
    if data.size > 1 and data.strides != (1,):
        raise CameraError(
            f"this build of pyorbbecsdk corrupts frames under NumPy {np.__version__}. "
            "Run: pip install 'numpy<2'"
        )
    return data
