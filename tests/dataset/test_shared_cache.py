import pickle

from mjuglass.dataset import shared_cache
from tests.helpers import HEIGHT, WIDTH, assert_sample_equal, make_frame

BYTES_PER_PIXEL = 3 + 2 + 1  # Color, depth and mask.
FRAME_BYTES = WIDTH * HEIGHT * BYTES_PER_PIXEL


def test_cache_capacity_is_half_of_available_memory(populated_workspace, monkeypatch):
    monkeypatch.setattr(shared_cache, "get_available_memory", lambda: 21 * FRAME_BYTES)
    data = pickle.loads(pickle.dumps(populated_workspace.load_dataset(cache=True)))
    assert data._cache.capacity == 10
    for _epoch in range(2):
        for index in range(40):
            assert_sample_equal(data[index], *make_frame(index))


def test_cache_returns_copies(populated_workspace):
    data = populated_workspace.load_dataset(cache=True)
    data[0]["rgb"][:] = 0  # A cache miss.
    data[0]["rgb"][:] = 0  # A cache hit.
    assert_sample_equal(data[0], *make_frame(0))
