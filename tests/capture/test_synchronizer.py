from typing import NamedTuple

import numpy as np
import pytest

from mjuglass.capture.synchronizer import StreamSynchronizer
from mjuglass.core.units import NANOSECONDS_PER_SECOND

FPS = 30
PERIOD_NS = NANOSECONDS_PER_SECOND // FPS


class Synchronization(NamedTuple):
    is_lossy: bool
    frame_count: int
    matched_times_ns: np.ndarray
    unmatched_count: int


@pytest.fixture(scope="module", params=range(20))
def synchronization(request):
    """The result for two streams of 300 frames with random phase, jitter, latency and loss."""
    rng = np.random.default_rng(request.param)
    is_lossy = request.param % 2 == 1
    loss_probability = 0.1 if is_lossy else 0
    phases = (0, rng.uniform(-2, 2))
    latencies_ns = (0, rng.uniform(0, 3) * PERIOD_NS)
    frames = [
        (stream, int((index + phases[stream] + rng.uniform(-0.04, 0.04)) * PERIOD_NS))
        for index in range(300)
        for stream in (0, 1)
        if rng.random() >= loss_probability
    ]
    frames.sort(key=lambda frame: frame[1] + latencies_ns[frame[0]])
    synchronizer = StreamSynchronizer(FPS)
    matches = [synchronizer.add_item(stream, time_ns, time_ns) for stream, time_ns in frames]
    matched_times_ns = np.array([match for match in matches if match is not None])
    unmatched_count = sum(synchronizer.unmatched_counts)
    return Synchronization(is_lossy, len(frames), matched_times_ns, unmatched_count)


def test_synchronizer_matches_within_tolerance(synchronization):
    assert np.abs(np.diff(synchronization.matched_times_ns, axis=1)).max() <= 0.6 * PERIOD_NS


def test_synchronizer_uses_frames_once_in_order(synchronization):
    assert (np.diff(synchronization.matched_times_ns, axis=0) > 0).all()


def test_synchronizer_matches_most_frames(synchronization):
    assert len(synchronization.matched_times_ns) >= (220 if synchronization.is_lossy else 296)


def test_synchronizer_counts_unmatched_frames(synchronization):
    processed_count = synchronization.matched_times_ns.size + synchronization.unmatched_count
    assert 0 <= synchronization.frame_count - processed_count <= 5
