import time

from mjuglass.capture.sources.simulated import SimulatedSource
from tests.helpers import SIZE


def test_planned_recording_ends_in_past(workspace):
    workspace.capture_recording(source=SimulatedSource(1, sequence_plan=(3, 2)), camera_count=1)
    end_time = time.time()
    assert workspace.import_paths(size=SIZE, all_frames=True).added_count == 6
    assert workspace.load_dataset().frames["timestamp"].max() < end_time


def test_live_source_is_not_backdated():
    assert SimulatedSource(1).backdating_seconds == 0
