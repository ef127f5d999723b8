"""The Orbbec source, against the SDK double."""

from typing import NamedTuple

import numpy as np
import pytest

from mjuglass import Aligner
from mjuglass.capture.pipeline import capture_recording
from mjuglass.capture.sources.orbbec import camera as orbbec_camera
from mjuglass.capture.status import CaptureStatus
from mjuglass.core.errors import CameraError
from mjuglass.core.messages import NextStep
from mjuglass.geometry.rig import Rig
from mjuglass.simulation.renderer import CALIBRATION
from tests.capture.helpers import (
    FPS,
    OrbbecDouble,
    capture_until,
    install_double,
    is_verified,
    render_double_frames,
    requires_linux,
)
from tests.recording.reference_reader import list_recording_files, read_workspace_topics

pytestmark = requires_linux

V1 = "1.10.16"
V2 = "2.9.3"


class Capture(NamedTuple):
    double: OrbbecDouble
    status: CaptureStatus
    topics: dict


@pytest.fixture(scope="module", params=[V1, V2])
def sdk_version(request):
    return request.param


@pytest.fixture(scope="module")
def capture(sdk_version, tmp_path_factory):
    """At least 30 frames from each of two working cameras, which were busy at first."""

    def is_complete(status):
        return all(is_verified(camera) and camera.frame_count >= 30 for camera in status.cameras)

    camera = {"is_v2_model": True, "busy_count": 2}
    scenario = {"camera_a": camera, "camera_b": camera, "version": sdk_version}
    with install_double(tmp_path_factory.mktemp("capture"), **scenario) as double:
        status = capture_until(double.paths, is_complete)
    return Capture(double, status, read_workspace_topics(double.paths.root))


def test_capture_verifies_streams_without_drops(capture):
    assert all(map(is_verified, capture.status.cameras))
    assert [camera.drop_counts for camera in capture.status.cameras] == [{}, {}]


def test_capture_saves_rig_in_order_of_serial(capture):
    rig = Rig.load(capture.double.paths.rig_file)
    assert [mount.serial for mount in rig.cameras.values()] == ["A", "B"]


def test_capture_does_not_probe_streaming_device(capture):
    assert not (capture.double.directory / "probed-while-streaming").exists()


def test_capture_records_device_details(capture, sdk_version):
    details = capture.topics["/rig"][0]["cameras"]["cam1"]
    assert details["depth_format"] == "Y11"
    assert details["depth_mirrored"] is False
    assert details["frame_sync"] is (sdk_version == V2)


def test_capture_keeps_jpeg_bytes(capture):
    message = capture.topics["/cam2/color/image_raw/compressed"][0]
    assert bytes(message.data) == (capture.double.directory / "scene1.jpg").read_bytes()


def test_capture_records_color_depth_skew(capture):
    assert all(abs(header["skew"] - 4e6) < 1e6 for header in capture.topics["/cam1/frame"])


def test_capture_matches_frames_across_cameras(capture):
    pairs = capture.topics["/pairs"]
    assert len(pairs) >= 27
    assert len(pairs) >= min(camera.frame_count for camera in capture.status.cameras) - 2
    assert max(abs(pair["skew"]) for pair in pairs) <= 0.04e9


def test_capture_aligns_with_device_calibration(capture):
    cli = capture.double.cli
    cli("import", "--all-frames")
    expected = Aligner(CALIBRATION)(render_double_frames()[0].raw_depth)
    np.testing.assert_array_equal(cli.load_dataset(camera="cam1")[0]["depth"], expected)


def test_capture_rejects_invalid_device_calibration(double, tmp_path):
    double.set_scenario(camera_b={"calibration_scale": "nan"})
    rig_path = tmp_path / "rig.yaml"
    rig_path.write_text("cameras:\n  low: {serial: B, height_mm: 200, pitch_degrees: 0}")
    with pytest.raises(CameraError, match=r"low \(B\): its calibration is unusable"):
        capture_recording(double.paths, rig=rig_path, fps=FPS, duration_seconds=1)


def test_capture_uses_rig_calibration_scaled_to_stream(double, tmp_path):
    double.set_scenario(camera_b={"calibration_scale": "nan"})
    (tmp_path / "b.json").write_text(CALIBRATION.model_dump_json())
    rig_path = tmp_path / "rig.yaml"
    rig_path.write_text("cameras:\n  low: {serial: B, height_mm: 200, calibration: .\\b.json}")
    capture_recording(double.paths, rig=rig_path, fps=60, duration_seconds=0.5)
    details = read_workspace_topics(double.paths.root)["/rig"][0]["cameras"]["low"]
    assert details["height_mm"] == 200
    assert details["fps"] == 60
    assert details["calibration"]["depth"]["fx"] == 477.4


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"version": V2}, f"SDK {V2} cannot detect a Gemini Pro"),
        ({"has_no_usb": True}, "Segmentation fault"),
        ({"camera_b": {"denies_access": True}}, "Access denied"),
        ({"camera_a": {"has_old_pybind": True}}, "numpy<2"),
    ],
)
def test_capture_reports_cause_of_failed_start(double, scenario, cause):
    double.set_scenario(**scenario)
    with pytest.raises(CameraError, match=cause):
        capture_recording(double.paths, fps=FPS, duration_seconds=1)
    assert not list_recording_files(double.paths.root)


def test_open_camera_without_depth_suggests_usbfs(double, monkeypatch):
    double.set_scenario(camera_a={"has_no_depth": True})
    monkeypatch.setattr(orbbec_camera, "FIRST_FRAME_TIMEOUT_SECONDS", 0.2)
    source = orbbec_camera.OrbbecSource()
    with pytest.raises(CameraError, match=r"no depth.*usbfs") as error_info:
        source.open_camera(source.discover_cameras(1)[0], fps=30, busy_ports=[])
    assert error_info.value.next_step is NextStep.RUN_DOCTOR


@pytest.fixture(scope="module")
def lossy_capture(tmp_path_factory):
    """A capture in which cam1 delivers corrupt frames, and cam2 omits frames."""
    directory = tmp_path_factory.mktemp("lossy")
    scenario = {
        "camera_a": {"truncated_colors": [5, 10, 15, 20], "truncated_depths": [7, 17, 20]},
        "camera_b": {"missing_colors": [6, 14, 24], "fault": "overflow"},
    }
    with install_double(directory, **scenario) as double:
        status = capture_until(
            double.paths, lambda _: len(list(directory.glob("script-finished-*"))) == 2
        )
    return Capture(double, status, read_workspace_topics(double.paths.root))


def test_capture_counts_corrupt_frames(lossy_capture):
    assert lossy_capture.status.cameras[0].drop_counts == {
        "corrupt colour": 4,
        "corrupt depth": 3,
        "unpaired depth": 3,
        "unpaired colour": 2,
    }


def test_capture_counts_missing_frames(lossy_capture):
    assert lossy_capture.status.cameras[1].drop_counts == {
        "unpaired depth": 3,
        "depth lost before the host": 5,
        "colour lost before the host": 5 + 3,
    }


def test_capture_does_not_substitute_dropped_frames(lossy_capture):
    headers = lossy_capture.topics["/cam1/frame"] + lossy_capture.topics["/cam2/frame"]
    assert all(abs(header["skew"]) < 6e6 for header in headers)


def test_capture_does_not_record_corrupt_frames(lossy_capture):
    assert lossy_capture.double.cli.run_json("import", "--all-frames")["failed"] == []
