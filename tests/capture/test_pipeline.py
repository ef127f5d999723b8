import math
import threading

import pytest

from mjuglass.capture import pipeline
from mjuglass.capture.pipeline import capture_recording, check_cameras
from mjuglass.core.errors import InvalidInputError
from mjuglass.core.messages import NextStep
from mjuglass.core.paths import WorkspacePaths
from tests.recording.reference_reader import list_recording_files, read_workspace_topics


@pytest.fixture
def paths(tmp_path):
    return WorkspacePaths(tmp_path / "workspace")


def assert_recording_is_complete(paths):
    """Assert that the reference reader finds a summary, and that the stop event has all frames."""
    topics = read_workspace_topics(paths.root)
    last_event = topics["/events"][-1]
    assert last_event["event"] == "stopped"
    assert last_event["pairs"] == len(topics["/cam1/frame"]) > 0


@pytest.mark.parametrize("function", [capture_recording, check_cameras])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("camera_count", 0),
        ("camera_count", 9),
        ("camera_count", 1.5),
        ("fps", 0),
        ("fps", math.nan),
        ("fps", "30"),
        ("source", None),
    ],
)
def test_entry_point_rejects_invalid_argument(paths, function, name, value):
    with pytest.raises(InvalidInputError, match=f"^{name} must be"):
        function(paths, **{"source": "sim", name: value})
    assert not paths.root.exists()


@pytest.mark.parametrize("duration_seconds", [0, -1, math.inf])
def test_capture_recording_rejects_invalid_duration(paths, duration_seconds):
    with pytest.raises(InvalidInputError, match="duration_seconds"):
        capture_recording(paths, source="sim", duration_seconds=duration_seconds)


def test_capture_recording_rejects_more_cameras_than_source_has(paths, tmp_path):
    (bag_path := tmp_path / "scene.bag").touch()
    with pytest.raises(InvalidInputError, match="has 1 camera, not 2") as error_info:
        capture_recording(paths, source=f"orbbec:{bag_path}")
    assert error_info.value.next_step is NextStep.REDUCE_CAMERA_COUNT


@pytest.mark.parametrize("source", ["sim", "orbbec"])
def test_capture_recording_returns_none_if_stopped_before_start(double, source):
    stop_event = threading.Event()
    stop_event.set()
    assert capture_recording(double.paths, source=source, stop_event=stop_event) is None
    assert not list_recording_files(double.paths.root)


def test_capture_recording_completes_files_despite_repeated_interrupts(paths, monkeypatch):
    wait = pipeline.wait

    def wait_and_interrupt(*arguments):
        result = wait(*arguments)
        if list_recording_files(paths.root):
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(pipeline, "wait", wait_and_interrupt)
    status = capture_recording(paths, source="sim", camera_count=1)
    assert status.directory.parent == paths.recordings
    assert_recording_is_complete(paths)


def test_capture_recording_completes_files_if_callback_raises(paths):
    def fail_after_first_frame(status):
        if status.bytes_written:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        capture_recording(paths, source="sim", camera_count=1, on_status=fail_after_first_frame)
    assert_recording_is_complete(paths)
