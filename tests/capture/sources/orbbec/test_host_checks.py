import itertools

import pytest

from mjuglass.capture.check_result import CheckLevel
from mjuglass.capture.sources.orbbec.host_checks import check_sdk, check_usb, list_usb_devices
from tests.capture.helpers import requires_linux

pytestmark = requires_linux


def write_system_root(root, buses=(1, 2), speed_mbps=5000, usbfs_mb=128, has_nodes=True):
    """Write the sysfs and device files of one Gemini Pro for each entry of `buses`."""
    devices = itertools.product(buses, ("0614", "0511"))
    for device_number, (bus, product_id) in enumerate(devices, 1):
        directory = root / f"sys/bus/usb/devices/{bus}-{device_number}"
        directory.mkdir(parents=True)
        attributes = {
            "idVendor": "2bc5",
            "idProduct": product_id,
            "busnum": bus,
            "devnum": device_number,
            "speed": speed_mbps,
        }
        for name, value in attributes.items():
            (directory / name).write_text(f"{value}\n")
        if has_nodes:
            node_path = root / f"dev/bus/usb/{bus:03d}/{device_number:03d}"
            node_path.parent.mkdir(parents=True, exist_ok=True)
            node_path.touch()
    parameter_path = root / "sys/module/usbcore/parameters/usbfs_memory_mb"
    parameter_path.parent.mkdir(parents=True)
    parameter_path.write_text(f"{usbfs_mb}\n")


def list_failed_usb_checks(root):
    results = check_usb(root, list_usb_devices(root), camera_count=2, fps=30)
    return [result for result in results if result.level is not CheckLevel.OK]


@pytest.mark.parametrize("speed_mbps", [5000, 480])
def test_check_usb_accepts_one_bus_per_camera(tmp_path, speed_mbps):
    write_system_root(tmp_path, speed_mbps=speed_mbps)
    assert list_failed_usb_checks(tmp_path) == []


@pytest.mark.parametrize(
    ("system", "expected_fix"),
    [
        ({"speed_mbps": 480, "buses": [1, 1]}, "USB 3"),
        ({"usbfs_mb": 16}, "usbfs_memory_mb=128"),
        ({"has_nodes": False}, "udevadm"),
        ({"buses": [1]}, "Reconnect"),
    ],
)
def test_check_usb_gives_fix_for_problem(tmp_path, system, expected_fix):
    write_system_root(tmp_path, **system)
    (result,) = list_failed_usb_checks(tmp_path)
    assert expected_fix in result.fix.reason


def test_check_sdk_rejects_v2_for_gemini_pro(double, tmp_path):
    double.set_scenario(version="2.9.3")
    write_system_root(tmp_path, buses=[1])
    result = check_sdk(list_usb_devices(tmp_path))
    assert result.level is CheckLevel.PROBLEM
    assert "pyorbbecsdk-community" in result.fix.reason
