"""A test double of pyorbbecsdk that simulates Gemini Pro cameras and their known faults.

Every public name here exists in the stubs of the real wheels, as a test checks.

ORBBEC_DOUBLE_DIRECTORY names a directory with the scenes, marker files that all processes share,
and scenario.json, which a test may replace at any time. The scenario's keys are:

    cameras: The settings of each camera, by serial.
    workspace: The workspace that is recorded into.
    version: The SDK's version.
    has_no_usb: Creating a context crashes.
    swap_count: The number of starts at which each camera delivers the other's color.

A camera's settings are:

    scene: The index of its scene.
    is_v2_model: SDK v2 detects it.
    is_disconnected, denies_access, has_no_depth, deadlocks_on_stop: Permanent faults.
    has_old_pybind: Its frame data has a stride of 0, as under NumPy 2.
    has_interference: Half of its depth is invalid while another camera streams.
    busy_count: The number of attempts to open it that fail.
    calibration_scale: Scales its stored calibration. 0 or NaN makes that invalid.
    seconds_per_frame: The minimum time that a poll takes.
    fault: "segfault", "deadlock", "depth stall" or "overflow", which happens once.
    disconnects_on_fault: It is not enumerated after that fault.
    truncated_colors, truncated_depths, missing_colors: The scripted frames with each fault.

Scripted frames are counted from the creation of the recording's file, so a slow start moves none.
"""

import ctypes
import enum
import json
import os
import signal
import time
from pathlib import Path

import numpy as np

_DIRECTORY = Path(os.environ.get("ORBBEC_DOUBLE_DIRECTORY", "."))
_FAULT_FRAME = 10
_LAST_SCRIPTED_FRAME = 30
_OVERFLOW_FRAME_COUNT = 5
_TRUNCATED_JPEG_BYTES = 2000
_COLOR_DEPTH_SKEW_SECONDS = 0.004


def _read_scenario():
    return json.loads((_DIRECTORY / "scenario.json").read_bytes())


def _try_trigger(name, max_count):
    """Return True for the first `max_count` calls with `name`, counted across processes."""
    for index in range(max_count):
        if not (marker := _DIRECTORY / f"{name}.{index}").exists():
            marker.touch()
            return True
    return False


def _is_v1():
    return get_version().startswith("1")


def _enter_deadlock():
    ctypes.PyDLL(None).sleep(1000)  # Holds the GIL, as the real SDK does.


OBFormat = enum.Enum("OBFormat", "Y11 Y12 Y16 MJPG RGB")
OBSensorType = enum.Enum("OBSensorType", "DEPTH_SENSOR COLOR_SENSOR")
OBAlignMode = enum.Enum("OBAlignMode", "DISABLE")
OBLogLevel = enum.Enum("OBLogLevel", "NONE ERROR")
OBPermissionType = enum.Enum("OBPermissionType", "PERMISSION_READ_WRITE")
OBPropertyID = enum.Enum("OBPropertyID", "OB_PROP_DEPTH_MIRROR_BOOL OB_PROP_COLOR_MIRROR_BOOL")


class OBError(Exception):
    pass


def get_version():
    return _read_scenario().get("version", "1.10.16")


class Context:
    def __init__(self, path=None):
        if _read_scenario().get("has_no_usb"):
            os.kill(os.getpid(), signal.SIGSEGV)
        assert _is_v1() or "<EnumerateNetDevice>false" in Path(path).read_text()

    @staticmethod
    def set_logger_to_file(level, directory):
        print("The SDK writes to standard output.")

    @staticmethod
    def set_logger_to_console(level):
        pass

    def query_devices(self):
        return DeviceList()


def _is_enumerated(serial, camera):
    has_faulted = (_DIRECTORY / f"fault-{serial}.0").exists()
    if camera.get("is_disconnected") or (has_faulted and camera.get("disconnects_on_fault")):
        return False
    return _is_v1() or camera.get("is_v2_model")


class DeviceList:
    def __init__(self):
        cameras = _read_scenario()["cameras"]
        self._serials = [
            serial for serial, camera in cameras.items() if _is_enumerated(serial, camera)
        ]

    def get_count(self):
        return len(self._serials)

    def get_device_uid_by_index(self, index):
        return f"port-{self._serials[index]}"

    def get_device_by_index(self, index):
        serial = self._serials[index]
        camera = _read_scenario()["cameras"][serial]
        if camera.get("denies_access"):
            raise OBError("Access denied (insufficient permissions)")
        if _try_trigger(f"busy-{serial}", camera.get("busy_count", 0)):
            raise OBError("Resource busy")
        if _is_streaming(serial):
            (_DIRECTORY / "probed-while-streaming").touch()
            raise OBError("Resource busy")
        return Device(serial)


def _is_streaming(serial):
    marker = _DIRECTORY / f"pid-{serial}"
    return marker.exists() and Path(f"/proc/{marker.read_text() or 'none'}").exists()


class DeviceInfo:
    def __init__(self, serial):
        self._serial = serial

    def get_serial_number(self):
        return self._serial

    def get_name(self):
        return "SV1301S_U3"

    def get_uid(self):
        return f"port-{self._serial}"

    def get_firmware_version(self):
        return "RD3013"

    def get_connection_type(self):
        return "USB3.0"


class Device:
    def __init__(self, serial):
        self._serial = serial
        self._mirrored = {OBPropertyID.OB_PROP_DEPTH_MIRROR_BOOL: True}

    def _read_settings(self):
        return _read_scenario()["cameras"][self._serial]

    def get_device_info(self):
        return DeviceInfo(self._serial)

    def is_property_supported(self, key, permission):
        return True

    def set_bool_property(self, key, value):
        self._mirrored[key] = value

    def get_bool_property(self, key):
        return self._mirrored[key]

    def get_calibration_camera_param_list(self):
        return CameraParamList(self._read_settings().get("calibration_scale", 1))


class CameraParamList:
    def __init__(self, scale):
        self._scale = float(scale)

    def get_count(self):
        return 1

    def get_camera_param(self, index):
        return OBCameraParam(self._scale)


class OBCameraIntrinsic:
    def __init__(self, width, height, pinhole):
        self.width, self.height = width, height
        self.fx, self.fy, self.cx, self.cy = pinhole


class OBCameraDistortion:
    def __init__(self, k1=0, k2=0, p1=0, p2=0):
        self.k1, self.k2, self.p1, self.p2 = k1, k2, p1, p2
        self.k3 = self.k4 = self.k5 = self.k6 = 0


class OBD2CTransform:
    def __init__(self, scale):
        self.rot, self.transform = np.eye(3) * scale, np.array([-10.0, 0, 0])


class OBCameraParam:
    """Stored for 640×400 depth, as in the real camera. A scale of 0 or NaN makes it invalid."""

    def __init__(self, scale):
        self.depth_intrinsic = OBCameraIntrinsic(
            640, 400, np.array([477.4, 477.4, 316.4, 198.3]) * scale
        )
        self.rgb_intrinsic = OBCameraIntrinsic(
            640, 480, np.array([433.8, 435.5, 329.1, 243.7]) * scale
        )
        self.depth_distortion = OBCameraDistortion()
        self.rgb_distortion = OBCameraDistortion(0.063, -0.104, 0.0001, -0.0015)
        self.transform = OBD2CTransform(scale)


class StreamProfile:
    def __init__(self, width, height, pixel_format, fps):
        self._width = width
        self._height = height
        self._format = pixel_format
        self._fps = fps

    def get_format(self):
        return self._format

    def as_video_stream_profile(self):
        return VideoStreamProfile(self._width, self._height, self._format, self._fps)


class VideoStreamProfile(StreamProfile):
    def get_width(self):
        return self._width

    def get_height(self):
        return self._height

    def get_fps(self):
        return self._fps


_RATES = (5, 10, 15, 30, 60)
_PROFILES = {
    OBSensorType.DEPTH_SENSOR: (
        (OBFormat.Y12, OBFormat.Y11),
        {(320, 200): _RATES, (640, 400): _RATES, (1280, 800): (15, 30)},
    ),
    OBSensorType.COLOR_SENSOR: (
        (OBFormat.RGB, OBFormat.MJPG),
        {(1920, 1080): (30,), (1280, 720): (30,), (640, 480): _RATES},
    ),
}


class StreamProfileList:
    def __init__(self, sensor):
        formats, rates_by_size = _PROFILES[sensor]
        self._profiles = [
            StreamProfile(*size, pixel_format, fps)
            for pixel_format in formats
            for size, rates in rates_by_size.items()
            for fps in rates
        ]

    def get_count(self):
        return len(self._profiles)

    def get_stream_profile_by_index(self, index):
        return self._profiles[index]


class Config:
    def __init__(self):
        self._profiles = []

    def enable_stream(self, profile):
        self._profiles.append(profile)

    def set_align_mode(self, mode):
        pass


class VideoFrame:
    def __init__(self, data, profile, index, arrival_time):
        self._data = data
        self._profile = profile
        self._index = index
        self._arrival_time = arrival_time

    def get_data(self):
        return self._data

    def get_width(self):
        return self._profile.get_width()

    def get_height(self):
        return self._profile.get_height()

    def get_index(self):
        return self._index

    def get_system_timestamp_us(self):
        return int(self._arrival_time * 1e6)

    def get_timestamp_us(self):
        """Return the device time, which has a different origin for every stream."""
        return id(self._profile) + self._index * 33_333


class DepthFrame(VideoFrame):
    def get_depth_scale(self):
        return 1.0


class FrameSet:
    def __init__(self, depth, color):
        self._depth, self._color = depth, color

    def get_depth_frame(self):
        return self._depth

    def get_color_frame(self):
        return self._color


class Pipeline:
    def __init__(self, device):
        self._device = device

    def get_stream_profile_list(self, sensor):
        return StreamProfileList(sensor)

    def enable_frame_sync(self):
        if _is_v1():
            raise OBError("Current device does not support frame sync!")

    def get_camera_param(self):
        return OBCameraParam(0)

    def start(self, config):
        serial = self._device._serial
        camera = self._device._read_settings()
        self._depth_profile, self._color_profile = config._profiles
        assert self._color_profile.get_format() is OBFormat.MJPG
        is_swapped = _try_trigger(f"swap-{serial}", _read_scenario().get("swap_count", 0))
        color_scene = 1 - camera["scene"] if is_swapped else camera["scene"]
        self._jpeg = np.fromfile(_DIRECTORY / f"scene{color_scene}.jpg", np.uint8)
        stride = 1280 // self._depth_profile.get_width()
        depth = np.load(_DIRECTORY / f"scene{camera['scene']}.npy")[::stride, ::stride]
        self._depth = depth[:, ::-1] if any(self._device._mirrored.values()) else depth
        self._start_time = time.time()
        self._frame_index = 0
        self._script_start_time = None
        self._scripted_frame = 0
        self._fault = None
        (_DIRECTORY / f"pid-{serial}").write_text(str(os.getpid()))

    def stop(self):
        if self._device._read_settings().get("deadlocks_on_stop"):
            _enter_deadlock()

    def wait_for_frames(self, timeout_ms):
        camera = self._device._read_settings()
        self._advance_script()
        if camera.get("is_disconnected"):
            raise OBError("Device is disconnected")
        if self._fault == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        if self._fault == "deadlock":
            _enter_deadlock()
        if self._fault == "overflow":
            self._frame_index += _OVERFLOW_FRAME_COUNT
            self._fault = None
        self._frame_index += 1
        arrival_time = self._get_arrival_time()
        time.sleep(max(arrival_time - time.time(), camera.get("seconds_per_frame", 0)))
        return FrameSet(
            self._create_depth_frame(camera, arrival_time),
            self._create_color_frame(camera, arrival_time - _COLOR_DEPTH_SKEW_SECONDS),
        )

    def _get_arrival_time(self):
        return self._start_time + self._frame_index / self._depth_profile.get_fps()

    def _advance_script(self):
        serial = self._device._serial
        workspace = Path(_read_scenario()["workspace"])
        if self._script_start_time is None and any(workspace.glob("recordings/*/*.mcap")):
            self._script_start_time = time.time()
        if self._script_start_time and self._get_arrival_time() > self._script_start_time:
            self._scripted_frame += 1
        fault = self._device._read_settings().get("fault")
        if fault and self._scripted_frame == _FAULT_FRAME and _try_trigger(f"fault-{serial}", 1):
            self._fault = fault
        if self._scripted_frame > _LAST_SCRIPTED_FRAME:
            (_DIRECTORY / f"script-finished-{serial}").touch()

    def _create_depth_frame(self, camera, arrival_time):
        if camera.get("has_no_depth") or self._fault == "depth stall":
            return None
        depth = self._depth.copy()
        other_serials = set(_read_scenario()["cameras"]) - {self._device._serial}
        if camera.get("has_interference") and any(map(_is_streaming, other_serials)):
            depth[: len(depth) // 2] = 0
        data = depth.reshape(-1).view(np.uint8)
        if camera.get("has_old_pybind"):
            data = np.broadcast_to(data[:1], data.shape)
        if self._scripted_frame in camera.get("truncated_depths", ()):
            data = data[: -depth.itemsize]
        return DepthFrame(data, self._depth_profile, self._frame_index, arrival_time)

    def _create_color_frame(self, camera, arrival_time):
        if self._scripted_frame in camera.get("missing_colors", ()):
            return None
        jpeg = self._jpeg
        if self._scripted_frame in camera.get("truncated_colors", ()):
            jpeg = jpeg[:_TRUNCATED_JPEG_BYTES]
        return VideoFrame(jpeg, self._color_profile, self._frame_index, arrival_time)
