"""Supervision of cameras that lag, fail or swap their streams, simulated by the SDK double."""

import os
import signal
import socket
import time
from typing import NamedTuple

import numpy as np
import psutil
import pytest

from mjuglass.capture.pipeline import capture_recording
from mjuglass.core.errors import CameraError
from mjuglass.core.units import NANOSECONDS_PER_SECOND
from tests.capture.helpers import (
    FPS,
    TIMEOUT_SECONDS,
    OrbbecDouble,
    capture_until,
    install_double,
    is_verified,
    render_double_frames,
    requires_linux,
    wait_until,
)
from tests.recording.reference_reader import read_growing_topic, read_workspace_topics

pytestmark = requires_linux


def get_max_gap_seconds(topics, camera_name):
    times_ns = [header["time"] for header in topics[f"/{camera_name}/frame"]]
    return np.diff(times_ns).max() / NANOSECONDS_PER_SECOND


def has_verified_event(double, camera_name, stream_epoch):
    return any(
        (event["event"], event["camera"], event["stint"]) == ("verified", camera_name, stream_epoch)
        for event in read_growing_topic(double.paths.root, "/events")
    )


def has_frame_after(double, camera_name, time_ns):
    headers = read_growing_topic(double.paths.root, f"/{camera_name}/frame")
    return any(header["time"] > time_ns for header in headers)


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_daemon_waits_for_lagging_camera_at_end(double):
    double.set_scenario(camera_b={"seconds_per_frame": 0.25})
    for camera in capture_recording(double.paths, fps=FPS, duration_seconds=1).cameras:
        assert camera.frame_count == pytest.approx(FPS, abs=1)


def test_daemon_does_not_wait_for_disconnected_camera_at_end(double):
    double.set_scenario(camera_b={"fault": "segfault", "disconnects_on_fault": True})
    first, second = capture_recording(double.paths, fps=FPS, duration_seconds=4).cameras
    assert first.frame_count == pytest.approx(4 * FPS, abs=1)
    assert second.restart_count == 0


@pytest.fixture(scope="module", params=["segfault", "deadlock", "depth stall", "disconnection"])
def recovered_topics(request, tmp_path_factory):
    """The recording of a command in which cam2 failed and reconnected, and that SIGTERM ended."""
    fault = request.param
    with (
        install_double(tmp_path_factory.mktemp("fault"), camera_b={"fault": fault}) as double,
        double.cli.start_process("capture", "--fps", FPS) as process,
    ):
        try:
            if fault == "disconnection":
                wait_until(lambda: has_frame_after(double, "cam2", 0))
                double.set_scenario(camera_b={"is_disconnected": True})
                assert any("Retrying" in line for line in process.stdout)
                time.sleep(2)  # Allows for a retry that fails. No assertion depends on it.
                double.set_scenario()
            assert any("cam2 reconnected after a gap" in line for line in process.stdout)
            wait_until(lambda: has_verified_event(double, "cam2", stream_epoch=2))
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    return read_workspace_topics(double.paths.root)


def test_camera_fault_does_not_interrupt_other_camera(recovered_topics):
    assert get_max_gap_seconds(recovered_topics, "cam1") < 0.1


def test_camera_fault_records_events(recovered_topics):
    events = [event["event"] for event in recovered_topics["/events"] if event["camera"] == "cam2"]
    assert events[-4:] == ["lost", "returned", "verified", "stopped"]


def test_camera_fault_records_gap(recovered_topics):
    event = next(event for event in recovered_topics["/events"] if event["event"] == "returned")
    gap_seconds = (event["gap_end"] - event["gap_start"]) / NANOSECONDS_PER_SECOND
    assert gap_seconds == pytest.approx(get_max_gap_seconds(recovered_topics, "cam2"), abs=1e-3)


def test_camera_fault_keeps_sequence_contiguous(recovered_topics):
    sequences = [header["sequence"] for header in recovered_topics["/cam2/frame"]]
    assert sequences == list(range(len(sequences)))


@pytest.fixture(scope="module")
def swapped_capture(tmp_path_factory):
    """The double and the final status of a capture whose streams were swapped at the start."""

    def has_recovered(status):
        return all(camera.restart_count and is_verified(camera) for camera in status.cameras)

    with install_double(tmp_path_factory.mktemp("swap"), swap_count=1) as double:
        return double, capture_until(double.paths, has_recovered)


def test_swap_restarts_both_cameras_once(swapped_capture):
    _, status = swapped_capture
    assert [camera.restart_count for camera in status.cameras] == [1, 1]
    assert all(map(is_verified, status.cameras))


def test_swap_excludes_frames_from_import(swapped_capture):
    double, _ = swapped_capture
    assert "different cameras" in double.cli("import", "--all-frames")
    dataset = double.cli.load_dataset(camera="cam1")
    expected_rgb = render_double_frames()[0].rgb.astype(int)
    assert len(dataset) > 0
    assert all(np.abs(sample["rgb"] - expected_rgb).mean() < 3 for sample in dataset)


def test_repeated_swaps_end_capture_without_usable_frames(double):
    double.set_scenario(swap_count=9)
    with pytest.raises(CameraError, match="3 consecutive times"):
        capture_recording(double.paths, fps=FPS, duration_seconds=TIMEOUT_SECONDS)
    assert double.cli.run_json("import", "--all-frames")["added"] == 0


class SignaledCapture(NamedTuple):
    double: OrbbecDouble
    signal_number: int
    notifications: list[bytes]
    workers: list[psutil.Process]
    deadlock_time_ns: int
    return_code: int


@pytest.fixture(scope="module", params=["SIGINT", "SIGKILL"])
def signaled_capture(request, tmp_path_factory):
    """A command that got a signal while cam2 was deadlocked, and cam1 could not be stopped."""
    signal_number = signal.Signals[request.param]
    scenario = {"camera_a": {"deadlocks_on_stop": True}, "camera_b": {"fault": "deadlock"}}
    socket_name = f"mjuglass-test-{time.time_ns()}"
    with (
        install_double(tmp_path_factory.mktemp("signal"), **scenario) as double,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket,
    ):
        notify_socket.bind(f"\0{socket_name}")
        notify_socket.settimeout(TIMEOUT_SECONDS)
        environment = os.environ | {"NOTIFY_SOCKET": f"@{socket_name}"}
        with double.cli.start_process("capture", "--fps", FPS, env=environment) as process:
            try:
                notifications = [notify_socket.recv(99), notify_socket.recv(99)]
                wait_until((double.directory / "fault-B.0").exists)
                workers = psutil.Process(process.pid).children(recursive=True)
                deadlock_time_ns = time.time_ns()
                wait_until(lambda: has_frame_after(double, "cam1", deadlock_time_ns))
            finally:
                process.send_signal(signal_number)
            return_code = process.wait(30)
    return SignaledCapture(
        double, signal_number, notifications, workers, deadlock_time_ns, return_code
    )


def test_daemon_notifies_systemd(signaled_capture):
    assert signaled_capture.notifications == [b"READY=1", b"WATCHDOG=1"]


def test_signal_sets_return_code(signaled_capture):
    expected = 0 if signaled_capture.signal_number == signal.SIGINT else -signal.SIGKILL
    assert signaled_capture.return_code == expected


def test_signal_ends_deadlocked_workers(signaled_capture):
    assert len(signaled_capture.workers) == 2
    wait_until(lambda: not any(map(is_alive, signaled_capture.workers)), timeout_seconds=5)


def test_signal_keeps_frames_recorded_during_deadlock(signaled_capture):
    cli = signaled_capture.double.cli
    cli("import", "--all-frames")
    deadlock_timestamp = signaled_capture.deadlock_time_ns / NANOSECONDS_PER_SECOND
    assert cli.load_dataset().frames["timestamp"].max() > deadlock_timestamp
