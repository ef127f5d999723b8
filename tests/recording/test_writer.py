import threading
from types import SimpleNamespace

import pytest

from mjuglass.capture.pipeline import capture_recording
from mjuglass.core.errors import ResourceError
from mjuglass.core.paths import WorkspacePaths
from mjuglass.formats.ros_messages import STRING
from mjuglass.recording import writer
from mjuglass.recording.chunks import McapMessage, pack_chunk
from mjuglass.recording.mcap_file import McapFile
from mjuglass.recording.reader import scan_file
from mjuglass.recording.schema import Topic
from mjuglass.simulation.renderer import CALIBRATION
from tests.capture.helpers import wait_until
from tests.helpers import make_frame, write_tum_sequence
from tests.recording.reference_reader import read_topics, read_workspace_topics


@pytest.fixture(scope="module")
def rotated_directory(tmp_path_factory):
    """A recording without raw depth, of four frames from each of two cameras, in several files."""
    directory = tmp_path_factory.mktemp("rotated")
    sequence = write_tum_sequence(
        directory / "tum", [make_frame(seed, 640, 480)[:2] for seed in range(4)]
    )
    rig_path = directory / "rig.yaml"
    rig_path.write_text("cameras: {cam1: {serial: A}, cam2: {serial: B, height_mm: 950}}")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(writer, "MAX_FILE_BYTES", 300_000)
        status = capture_recording(
            WorkspacePaths(directory), source=f"replay:{sequence}", rig=rig_path, keep_raw=False
        )
    return status.directory


def test_writer_rotates_without_losing_frames(rotated_directory, cli):
    assert len(list(rotated_directory.glob("*.mcap"))) > 2
    assert cli.run_json("import", rotated_directory, "--all-frames")["added"] == 8


def test_writer_starts_each_file_with_rig(rotated_directory):
    for path in rotated_directory.glob("*.mcap"):
        topic, data = scan_file(path).chunks[0].read_messages()[0]
        assert topic == Topic.RIG
        assert b'"height_mm": 950' in bytes(data)
        assert b'"rotation"' in bytes(data)


def test_recording_without_raw_depth_omits_topic(rotated_directory):
    assert "/cam1/depth/image_raw" not in read_topics(*rotated_directory.glob("*.mcap"))


def test_recording_without_raw_depth_cannot_be_realigned(rotated_directory, cli, tmp_path):
    calibration_path = tmp_path / "calibration.json"
    calibration_path.write_text(CALIBRATION.model_dump_json())
    output = cli.run_failing("import", rotated_directory, "--calibration", calibration_path)
    assert "raw depth" in output


def test_writer_syncs_twice_per_second_when_busy_or_idle(tmp_path, monkeypatch):
    append_seconds = 0.125
    clock = SimpleNamespace(now=0.0)
    sync_times = []

    def advance_clock(*_):
        clock.now += append_seconds

    monkeypatch.setattr(writer, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(McapFile, "append", advance_clock)
    monkeypatch.setattr(McapFile, "sync", lambda _: sync_times.append(clock.now))
    chunk = pack_chunk([McapMessage(1, 0, memoryview(b"data"))])
    recording_writer = writer.RecordingWriter(tmp_path, {1: ("/rig", STRING)}, lambda _: chunk)
    for _ in range(12):
        recording_writer.enqueue(chunk)
    # The file's header is the 13th chunk.
    wait_until(lambda: recording_writer.last_progress_time == 13 * append_seconds)
    clock.now = 2.0
    wait_until(lambda: len(sync_times) == 4)
    assert sync_times == [0.5, 1.0, 1.5, 2.0]
    recording_writer.close()


@pytest.mark.parametrize(
    ("limit_name", "limit"), [("MAX_QUEUED_BYTES", 2_000_000), ("MAX_QUEUED_SECONDS", 0.3)]
)
def test_writer_drops_complete_frames_while_disk_is_blocked(
    tmp_path, monkeypatch, limit_name, limit
):
    closing_event = threading.Event()
    append = McapFile.append
    close = writer.RecordingWriter.close

    def append_when_closing(*arguments):
        closing_event.wait()
        append(*arguments)

    def unblock_and_close(recording_writer):
        closing_event.set()
        close(recording_writer)

    monkeypatch.setattr(writer, limit_name, limit)
    monkeypatch.setattr(McapFile, "append", append_when_closing)
    monkeypatch.setattr(writer.RecordingWriter, "close", unblock_and_close)
    status = capture_recording(WorkspacePaths(tmp_path), source="sim", duration_seconds=4, fps=5)
    topics = read_workspace_topics(tmp_path)
    assert sum(camera.drop_counts.get("slow disk", 0) for camera in status.cameras) > 10
    for camera in status.cameras:
        sent_count = camera.frame_count + camera.drop_counts.get("slow disk", 0)
        assert sent_count <= 20 <= sent_count + camera.drop_counts.get("too slow", 0)
        assert len(topics[f"/{camera.name}/color/image_raw/compressed"]) == camera.frame_count
        assert len(topics[f"/{camera.name}/depth/image_raw"]) == camera.frame_count


def test_writer_stops_with_complete_files_before_disk_is_full(cli, monkeypatch):
    def get_usable_bytes(directory):
        return 1_000_000 - sum(path.stat().st_size for path in directory.glob("*.mcap"))

    monkeypatch.setattr(writer, "get_usable_bytes", get_usable_bytes)
    with pytest.raises(ResourceError, match="disk is nearly full"):
        capture_recording(WorkspacePaths(cli.root), source="sim")
    topics = read_workspace_topics(cli.root)
    frame_count = len(topics["/cam1/frame"]) + len(topics["/cam2/frame"])
    assert frame_count > 2
    assert cli.run_json("import", "--all-frames")["added"] == frame_count
