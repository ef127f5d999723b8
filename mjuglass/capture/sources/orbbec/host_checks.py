"""Checks of the SDK and the USB connections that Orbbec cameras need."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mjuglass.capture.check_result import CheckLevel, CheckResult, evaluate_check
from mjuglass.capture.child_process import call_in_child_process
from mjuglass.capture.sources.base import HostReport
from mjuglass.capture.sources.orbbec import sdk
from mjuglass.core import Message, MjuglassError, NextStep

_VENDOR_ID = 0x2BC5
# A Gemini Pro is two USB devices.
_GEMINI_PRO_DEPTH_PRODUCT_ID = 0x0614
_GEMINI_PRO_COLOR_PRODUCT_ID = 0x0511
_SDK_TIMEOUT_SECONDS = 60

_USABLE_BANDWIDTH_FRACTION = 0.8
_BITS_PER_MEGABIT = 1e6
_COLOR_BITS_PER_FRAME = 1e6
_DEPTH_BITS_PER_PIXEL = 11
_MAX_FULL_RESOLUTION_FPS = 30
_FULL_RESOLUTION_PIXELS = 1280 * 800
_HALF_RESOLUTION_PIXELS = 640 * 400

_MIN_USBFS_MB = 128
_USBFS_PARAMETER_PATH = "sys/module/usbcore/parameters/usbfs_memory_mb"
_USBFS_FIX = Message(
    f"echo {_MIN_USBFS_MB} | sudo tee /{_USBFS_PARAMETER_PATH}; to make it persistent, add "
    f"usbcore.usbfs_memory_mb={_MIN_USBFS_MB} to the kernel's command line."
)
_UDEV_FIX = Message(
    "sudo cp capture/99-orbbec.rules /etc/udev/rules.d/ && sudo udevadm control --reload && "
    "sudo udevadm trigger; then add yourself to the group 'video' and log in again."
)
_CONNECTION_FIX = Message(
    "Reconnect each camera, directly to the computer. A container needs /dev/bus/usb."
)
_BANDWIDTH_FIX = Message(
    "Use USB 3 ports and cables without a hub, and give each camera its own controller.",
    next_step=NextStep.REDUCE_FRAME_RATE,
)


class UsbDevice(NamedTuple):
    """An Orbbec USB device.

    Attributes:
        port: Its name in sysfs, such as "1-2".
        product_id: Its USB product id.
        bus_number: The bus that it is connected to.
        speed_mbps: The speed of its link in Mbit/s.
        node_path: Its device file.
    """

    port: str
    product_id: int
    bus_number: int
    speed_mbps: float
    node_path: Path


def check_host(camera_count: int, fps: float) -> HostReport:
    """Check this computer's SDK and USB connections for `camera_count` cameras at `fps`."""
    system_root = Path("/")
    devices = list_usb_devices(system_root)
    sdk_result = check_sdk(devices)
    results = [sdk_result, *check_usb(system_root, devices, camera_count, fps)]
    return HostReport(results, is_driver_usable=sdk_result.level is not CheckLevel.PROBLEM)


def list_usb_devices(system_root: Path) -> list[UsbDevice]:
    """Return the Orbbec devices, from the "sys" and "dev" directories in `system_root`."""
    devices = []
    for directory in sorted(system_root.glob("sys/bus/usb/devices/*")):
        with suppress(OSError, ValueError):  # Interfaces are listed too, and lack these files.
            vendor_id, product_id, bus_number, device_number, speed_mbps = (
                (directory / name).read_text().strip()
                for name in ("idVendor", "idProduct", "busnum", "devnum", "speed")
            )
            if int(vendor_id, 16) != _VENDOR_ID:
                continue
            node_name = f"{int(bus_number):03d}/{int(device_number):03d}"
            device = UsbDevice(
                port=directory.name,
                product_id=int(product_id, 16),
                bus_number=int(bus_number),
                speed_mbps=float(speed_mbps),
                node_path=system_root / "dev/bus/usb" / node_name,
            )
            devices.append(device)
    return devices


def check_sdk(devices: Sequence[UsbDevice]) -> CheckResult:
    """Check that the SDK loads in a child process, and that its generation supports `devices`."""
    name = "SDK"
    try:
        environment = sdk.get_library_environment()
        version = call_in_child_process(_load_sdk_version, environment, _SDK_TIMEOUT_SECONDS)
    except MjuglassError as error:
        observation = error.reason.removesuffix(sdk.INSTALL_HINT).strip()
        return CheckResult(name, CheckLevel.PROBLEM, observation, Message(sdk.INSTALL_HINT))
    if sdk.is_v1(version):
        return CheckResult(name, CheckLevel.OK, f"version {version}, which supports the Gemini Pro")
    has_gemini_pro = any(device.product_id == _GEMINI_PRO_DEPTH_PRODUCT_ID for device in devices)
    return evaluate_check(
        name,
        bool(devices) and not has_gemini_pro,
        f"version {version}, which supports newer models and cannot detect a Gemini Pro",
        Message(f"Uninstall pyorbbecsdk2 first. {sdk.INSTALL_HINT}"),
        CheckLevel.PROBLEM if has_gemini_pro else CheckLevel.WARNING,
    )


def check_usb(
    system_root: Path, devices: Sequence[UsbDevice], camera_count: int, fps: float
) -> list[CheckResult]:
    """Check the number, permissions and bandwidth of `devices`, and the kernel's usbfs memory."""
    if sys.platform != "linux":
        return [CheckResult("USB", CheckLevel.WARNING, "its checks run on Linux only")]
    results = [_check_device_count(devices, camera_count)]
    if devices:
        results += [_check_permissions(devices), *_check_bandwidth(devices, fps)]
    else:
        name = "Permissions, USB speed and bandwidth"
        observation = "not checked without a camera"
        results.append(CheckResult(name, CheckLevel.WARNING, observation, _UDEV_FIX))
    return [*results, _check_usbfs_memory(system_root)]


def _load_sdk_version() -> str:
    return sdk.get_sdk_version(sdk.load_sdk())


def _check_device_count(devices: Sequence[UsbDevice], expected_count: int) -> CheckResult:
    color_count = sum(device.product_id == _GEMINI_PRO_COLOR_PRODUCT_ID for device in devices)
    depth_count = sum(device.product_id == _GEMINI_PRO_DEPTH_PRODUCT_ID for device in devices)
    camera_count = len(devices) - color_count
    observation = f"{camera_count} of {expected_count} Orbbec cameras"
    if color_count != depth_count:
        observation += f" ({depth_count} depth and {color_count} color devices)"
    has_passed = camera_count >= expected_count and color_count == depth_count
    return evaluate_check("USB devices", has_passed, observation, _CONNECTION_FIX)


def _check_permissions(devices: Sequence[UsbDevice]) -> CheckResult:
    denied_devices = ", ".join(
        f"{device.port} ({_VENDOR_ID:04x}:{device.product_id:04x})"
        for device in devices
        if not os.access(device.node_path, os.R_OK | os.W_OK)
    )
    observation = (
        f"no access to {denied_devices}" if denied_devices else "all devices can be opened"
    )
    return evaluate_check("Permissions", not denied_devices, observation, _UDEV_FIX)


def _check_bandwidth(devices: Sequence[UsbDevice], fps: float) -> Iterator[CheckResult]:
    devices_by_bus = defaultdict(list)
    for device in devices:
        devices_by_bus[device.bus_number].append(device)
    for bus_number, bus_devices in devices_by_bus.items():
        bits_per_frame = sum(_estimate_bits_per_frame(device, fps) for device in bus_devices)
        required_mbps = bits_per_frame * fps / _BITS_PER_MEGABIT
        speed_mbps = min(device.speed_mbps for device in bus_devices)
        ports = ", ".join(device.port for device in bus_devices)
        yield evaluate_check(
            f"USB bus {bus_number} speed and bandwidth",
            required_mbps <= speed_mbps * _USABLE_BANDWIDTH_FRACTION,
            f"{required_mbps:.0f} of {speed_mbps:.0f} Mbit/s at {fps:g} fps, for {ports}",
            _BANDWIDTH_FIX,
        )


def _estimate_bits_per_frame(device: UsbDevice, fps: float) -> float:
    if device.product_id == _GEMINI_PRO_COLOR_PRODUCT_ID:
        return _COLOR_BITS_PER_FRAME
    if fps <= _MAX_FULL_RESOLUTION_FPS:
        return _DEPTH_BITS_PER_PIXEL * _FULL_RESOLUTION_PIXELS
    return _DEPTH_BITS_PER_PIXEL * _HALF_RESOLUTION_PIXELS


def _check_usbfs_memory(system_root: Path) -> CheckResult:
    name = "usbfs memory"
    try:
        limit_mb = int((system_root / _USBFS_PARAMETER_PATH).read_text())
    except (OSError, ValueError):
        return CheckResult(name, CheckLevel.WARNING, "this system has no USB subsystem", _USBFS_FIX)
    if limit_mb == 0:
        return CheckResult(name, CheckLevel.OK, "unlimited")
    return evaluate_check(name, limit_mb >= _MIN_USBFS_MB, f"{limit_mb} MB", _USBFS_FIX)
