import threading

import pytest

from mjuglass.capture.pipeline import capture_recording
from mjuglass.capture.sources.simulated import SimulatedSource
from mjuglass.core.paths import WorkspacePaths
from mjuglass.recording.writer import RecordingWriter
from tests.recording.reference_reader import read_topics


@pytest.fixture(scope="session")
def recording_path(tmp_path_factory):
    """The file of a two-second recording from two simulated cameras, with ten frames of each."""
    # 150 frames in a scene's 30 s are 5 fps. Unlike the live simulator, a plan waits for the host.
    source = SimulatedSource(5, sequence_plan=(1, 150))
    barrier = threading.Barrier(2, timeout=60)
    try_enqueue = RecordingWriter.try_enqueue

    def enqueue_in_lockstep(*arguments):
        barrier.wait()
        return try_enqueue(*arguments)

    paths = WorkspacePaths(tmp_path_factory.mktemp("simulated"))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(RecordingWriter, "try_enqueue", enqueue_in_lockstep)
        status = capture_recording(paths, source=source, fps=5, duration_seconds=2)
    (path,) = status.directory.glob("*.mcap")
    return path


@pytest.fixture(scope="session")
def recorded_topics(recording_path):
    return read_topics(recording_path)
