import json
import logging
import subprocess
import sys

import numpy as np
import pytest
import torch

from mjuglass import InvalidInputError, Predictor
from tests.evaluation.helpers import compute_pooled_iou
from tests.helpers import HEIGHT, WIDTH
from tests.workspace.helpers import MINIMAL_RECIPE, SPLIT_COUNTS, create_workspace, list_frame_ids

CUSTOM_MODEL_SOURCE = """
import torch
from mjuglass.models import WFF

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rgb_layer = torch.nn.Conv2d(3, 2, 1)
        self.depth_layer = torch.nn.Conv2d(1, 2, 1)
        self.fusion = WFF(2)

    def forward(self, rgb, depth):
        return self.fusion(self.rgb_layer(rgb), self.depth_layer(depth))
"""
SPLITS_AND_SCORE_KEYS = [("test", "all"), ("difficult", "difficult")]


@pytest.fixture(scope="module")
def paper_workspace(tmp_path_factory, mju_set):
    return create_workspace(tmp_path_factory, mju_set)


@pytest.fixture(scope="module")
def paper_result(paper_workspace):
    """The default benchmark, in a workspace that had no splits."""
    return paper_workspace.run_benchmark(recipe="smoke")


@pytest.fixture
def isolated_trust_list(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def test_run_benchmark_defaults_to_models_of_paper(paper_result):
    assert [result.model for result in paper_result.models] == [
        f"{network}-{fusion}"
        for fusion in ("rgb", "concat", "add", "wff")
        for network in ("deeplabv3plus", "pspnet")
    ]


@pytest.mark.usefixtures("paper_result")
def test_run_benchmark_builds_missing_splits(paper_workspace):
    assert paper_workspace.read_status().summary.split_counts == SPLIT_COUNTS | {"difficult": 3}


@pytest.mark.parametrize(("split", "score_key"), SPLITS_AND_SCORE_KEYS)
def test_run_benchmark_matches_predictor(paper_workspace, paper_result, split, score_key):
    result = paper_result.models[-1]
    predictor = Predictor.load(paper_workspace.paths.runs / result.run_names[0])
    expected_iou = compute_pooled_iou(
        paper_workspace.load_dataset(split),
        lambda sample: predictor(sample["rgb"], sample["depth"]) > 0.5,
    )
    assert result.scores[score_key].iou == pytest.approx(expected_iou, abs=0.5)


@pytest.mark.parametrize(("split", "score_key"), SPLITS_AND_SCORE_KEYS)
def test_run_benchmark_matches_evaluate_run(paper_workspace, paper_result, split, score_key):
    result = paper_result.models[-1]
    expected_iou = paper_workspace.evaluate_run(result.run_names[0], split=split).iou
    assert result.scores[score_key].iou == expected_iou


def test_run_benchmark_reuses_finished_run(populated_workspace, caplog):
    run = populated_workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE)
    caplog.set_level(logging.INFO, "mjuglass")
    populated_workspace.run_benchmark(["unet-rgb", "holes"], recipe=MINIMAL_RECIPE)
    reuse_messages = [message for message in caplog.messages if "Reusing" in message]
    assert reuse_messages == [f"Reusing {run.directory}"]


@pytest.mark.usefixtures("isolated_trust_list")
def test_run_benchmark_compares_custom_model(populated_workspace, tmp_path, monkeypatch):
    (tmp_path / "benchmark_model.py").write_text(CUSTOM_MODEL_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    result = populated_workspace.run_benchmark(
        ["unet-rgb", "benchmark_model:Network"], recipe=MINIMAL_RECIPE
    )
    assert "| benchmark_model:Network | unet-rgb" in repr(result)


@pytest.mark.usefixtures("isolated_trust_list")
def test_predict_masks_rejects_run_with_untrusted_code(populated_workspace, tmp_path):
    run = populated_workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE)
    model_file = run.directory / "model.json"
    model_file.write_text(model_file.read_text().replace("unet-rgb", "untrusted_module:build"))
    with pytest.raises(InvalidInputError, match="MJUGLASS_TRUST"):
        populated_workspace.predict_masks(run, "test", output_directory=tmp_path / "masks")


def test_benchmark_under_torchrun_scores_each_frame_once(populated_workspace, monkeypatch):
    if torch.cuda.device_count() == 1:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    workspace = populated_workspace
    workspace.build_splits()
    # Two processes cannot divide an odd number of frames evenly.
    workspace.remove_frames(list_frame_ids(workspace, "test")[0])
    command = [
        *(sys.executable, "-m", "torch.distributed.run"),
        *("--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"),
        *("-m", "mjuglass", "-C", workspace.directory),
        *("benchmark", "--models", "unet-wff", "--recipe", "smoke", "--json"),
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr

    (row,) = json.loads(process.stdout)["rows"]
    run_directory = workspace.paths.runs / row["runs"][0]
    assert json.loads((run_directory / "run.json").read_bytes())["processes"] == 2
    cache_file = run_directory / "tallies.npz"
    with np.load(cache_file) as cache:
        confusion_counts = cache["tallies"][:, :4]
    assert confusion_counts.sum() == (SPLIT_COUNTS["test"] - 1) * WIDTH * HEIGHT
    cache_file.unlink()
    assert workspace.evaluate_run(run_directory).iou == pytest.approx(row["all"]["iou"], abs=0.05)
