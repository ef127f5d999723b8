"""What the capture and doctor commands add to the library: options, output and exit status."""

from pathlib import Path
from unittest.mock import Mock

import pytest

from mjuglass import capture
from mjuglass.capture.check_result import CheckLevel, CheckResult
from mjuglass.capture.doctor.runner import DoctorReport
from mjuglass.capture.status import CameraState, CameraStatus, CaptureStatus, SwapResult
from mjuglass.core.messages import Message, NextStep

STATUS = CaptureStatus(
    directory=Path("recording"),
    simulated=False,
    elapsed_seconds=2.0,
    bytes_written=3_000_000,
    remaining_disk_seconds=60.0,
    cameras=(
        CameraStatus(
            name="cam1",
            state=CameraState.RECORDING,
            fps=15.0,
            frame_count=30,
            valid_depth_percent=80.0,
            color_depth_skew_ms=4.0,
            camera_skew_ms=None,
            drop_counts={"slow disk": 2},
            restart_count=1,
            swap_result=SwapResult.VERIFIED,
        ),
    ),
)
FIX = Message("Use USB 3.", next_step=NextStep.REDUCE_FRAME_RATE)
REPORT = DoctorReport(
    results=(
        CheckResult("SDK", CheckLevel.OK, "version 1"),
        CheckResult("USB", CheckLevel.PROBLEM, "too slow", FIX),
    ),
    files=(Path("doctor.txt"),),
)


@pytest.fixture
def capture_mock(monkeypatch):
    mock = Mock(return_value=STATUS)
    monkeypatch.setattr(capture, "capture_recording", mock)
    return mock


@pytest.fixture
def doctor_mock(monkeypatch):
    mock = Mock(return_value=REPORT)
    monkeypatch.setattr(capture, "check_cameras", mock)
    return mock


def test_capture_passes_options(cli, capture_mock):
    cli(
        "capture", "--source=sim", "--cameras=1", "--rig=rig", "--duration=2", "--fps=5", "--no-raw"
    )
    expected = {
        "source": "sim",
        "camera_count": 1,
        "rig": Path("rig"),
        "duration_seconds": 2,
        "fps": 5,
        "keep_raw": False,
    }
    assert {name: capture_mock.call_args.kwargs[name] for name in expected} == expected


def test_capture_prints_json(cli, capture_mock):
    assert cli.run_json("capture") == {
        "folder": "recording",
        "simulated": False,
        "seconds": 2.0,
        "bytes_written": 3_000_000,
        "disk_seconds_left": 60.0,
        "cameras": [
            {
                "name": "cam1",
                "state": "recording",
                "fps": 15.0,
                "pairs": 30,
                "valid_depth_percent": 80.0,
                "color_depth_skew_ms": 4.0,
                "camera_skew_ms": None,
                "drops": {"slow disk": 2},
                "restarts": 1,
                "streams": "own",
            }
        ],
    }


def test_capture_prints_text(cli, capture_mock):
    assert cli("capture").splitlines() == [
        "Recorded recording",
        "2 s, 3.0 MB, disk full in 60 s",
        "cam1: 15.0 fps, 30 frames, 80% valid depth, drops: 2 slow disk, 1 restart",
    ]


def test_capture_warns_if_nothing_was_recorded(cli, capture_mock):
    capture_mock.return_value = None
    assert "Stopped before any frame" in cli("capture")


def test_doctor_passes_options(cli, doctor_mock):
    cli.run_failing("doctor", "--source=sim", "--cameras=1", "--rig=rig", "--fps=5")
    expected = {"source": "sim", "camera_count": 1, "rig": Path("rig"), "fps": 5}
    assert doctor_mock.call_args.kwargs == expected


def test_doctor_prints_json(cli, doctor_mock):
    fix = "Use USB 3. Or record with --fps 15."
    assert cli.run_json("doctor", status=1) == {
        "findings": [
            {"check": "SDK", "level": "ok", "seen": "version 1", "fix": None},
            {"check": "USB", "level": "problem", "seen": "too slow", "fix": fix},
        ],
        "files": ["doctor.txt"],
    }


def test_doctor_prints_text(cli, doctor_mock):
    assert cli.run_failing("doctor").splitlines() == [
        "OK       SDK: version 1",
        "PROBLEM  USB: too slow",
        "         Fix: Use USB 3. Or record with --fps 15.",
        "Saved doctor.txt",
    ]
