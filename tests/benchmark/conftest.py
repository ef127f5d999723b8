import pytest

from mjuglass.benchmark import published_scores
from tests.workspace.helpers import create_workspace


@pytest.fixture(scope="session")
def two_seed_workspace(tmp_path_factory, mju_set):
    return create_workspace(tmp_path_factory, mju_set)


@pytest.fixture(scope="session")
def two_seed_result(two_seed_workspace):
    """A benchmark of two models with two seeds, on a dataset that passes for MJU-Glass."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(
            published_scores, "_FRAME_COUNT", len(two_seed_workspace.load_dataset())
        )
        return two_seed_workspace.run_benchmark(
            ["pspnet-rgb", "pspnet-wff"], seeds=2, recipe="smoke"
        )
