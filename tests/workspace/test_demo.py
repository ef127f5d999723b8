import logging

import pytest
from PIL import Image

from mjuglass import ConflictError, Workspace
from mjuglass.benchmark import render_markdown
from mjuglass.workspace import demo
from tests.workspace.helpers import copy_workspace

TILE_COUNT = 4
TILE_WIDTH_PIXELS = 320


@pytest.fixture(scope="module", autouse=True)
def short_demo():
    """Reduce the demo to 24 frames and two training steps."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(demo, "SCENE_COUNT", 6)
        monkeypatch.setattr(demo, "VIEWS_PER_SCENE", 2)
        monkeypatch.setattr(demo, "RECIPE", demo.RECIPE._replace(overrides={"max_steps": 2}))
        yield


@pytest.fixture(scope="module")
def demo_workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def demo_result(demo_workspace):
    return demo.run_demo(demo_workspace)


def test_run_demo_compares_fusions(demo_result):
    assert "| pspnet-wff" in render_markdown(demo_result.benchmark)


def test_run_demo_marks_all_frames_as_simulated(demo_workspace, demo_result):
    assert demo_workspace.load_dataset().frames["simulated"].all()
    assert "SIMULATED DATA: 24 of 24" in render_markdown(demo_result.benchmark)


def test_run_demo_writes_prediction_image(demo_workspace, demo_result):
    assert demo_result.image_path == demo_workspace.paths.reports / "demo.png"
    with Image.open(demo_result.image_path) as image:
        assert image.width == TILE_COUNT * TILE_WIDTH_PIXELS


@pytest.mark.usefixtures("demo_result")
def test_run_demo_reuses_finished_runs(demo_workspace, workspace, caplog):
    caplog.set_level(logging.INFO, "mjuglass")
    demo.run_demo(copy_workspace(demo_workspace, workspace))
    assert caplog.text.count("Reusing") == 6


def test_run_demo_rejects_workspace_with_dataset(populated_workspace):
    with pytest.raises(ConflictError, match="another directory"):
        demo.run_demo(populated_workspace)
    assert populated_workspace.read_status().summary.simulated_count == 0
