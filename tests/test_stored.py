"""Files that version 1 of each format stored must remain readable."""

import hashlib
import json
import logging
from pathlib import Path

import numpy as np
import pytest

from mjuglass import GlassDataset, Predictor, Workspace
from tests.helpers import SIZE, make_box_shape, requires_torch, write_labelme
from tests.workspace.helpers import copy_workspace

STORED_DIRECTORY = Path(__file__).parent / "stored/v1"
EXPECTED = json.loads((STORED_DIRECTORY / "expected.json").read_bytes())
RUN_NAME = "lite-tiny-0"
# expected.json has the start of each digest, and a grid of each frame's probabilities.
DIGEST_LENGTH = 16
PROBABILITY_STRIDE_PIXELS = 16


@pytest.fixture
def stored_workspace(workspace):
    return copy_workspace(Workspace(STORED_DIRECTORY), workspace)


@pytest.fixture
def annotated_workspace(stored_workspace, tmp_path):
    path = write_labelme(tmp_path / f"{min(EXPECTED['frames'])}.json", [make_box_shape(1, 1, 9, 9)])
    stored_workspace.import_annotations(path)
    return stored_workspace


@pytest.fixture(params=[".", "glass.h5"], ids=["workspace", "export"])
def dataset_path(request):
    return STORED_DIRECTORY / request.param


@pytest.fixture
def recorded_data(workspace):
    workspace.import_paths(STORED_DIRECTORY / "recordings", all_frames=True, size=SIZE)
    return workspace.load_dataset()


def hash_sample(sample):
    content = b"".join(sample[key].tobytes() for key in ("rgb", "depth", "mask"))
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def hash_samples(data):
    return {sample["id"]: hash_sample(sample) for sample in data}


def test_stored_dataset_keeps_pixels(dataset_path):
    assert hash_samples(GlassDataset(dataset_path)) == EXPECTED["frames"]


def test_stored_dataset_keeps_simulated_flag(dataset_path):
    assert GlassDataset(dataset_path).frames["simulated"].all()


def test_stored_dataset_keeps_difficult_split(dataset_path):
    assert list(GlassDataset(dataset_path, "difficult").frames["id"]) == EXPECTED["difficult"]


def test_stored_dataset_accepts_annotation(annotated_workspace):
    assert hash_samples(annotated_workspace.load_dataset()) != EXPECTED["frames"]


def test_stored_dataset_is_restored_by_undo(annotated_workspace):
    annotated_workspace.undo_annotations()
    assert hash_samples(annotated_workspace.load_dataset()) == EXPECTED["frames"]
    assert annotated_workspace.verify_dataset() == ()


def test_stored_recording_keeps_depth(recorded_data):
    depth_sums = {sample["id"]: int(sample["depth"].sum()) for sample in recorded_data}
    assert depth_sums == EXPECTED["recorded_depth_sums"]


def test_stored_recording_keeps_masks(recorded_data):
    assert recorded_data.frames["labelled"].all()


@requires_torch
def test_stored_run_keeps_score(stored_workspace):
    assert stored_workspace.evaluate_run(RUN_NAME).iou == pytest.approx(EXPECTED["iou"], abs=0.1)


@requires_torch
def test_stored_run_keeps_probabilities(stored_workspace):
    sample = stored_workspace.load_dataset()[0]
    predictor = Predictor.load(stored_workspace.paths.runs / RUN_NAME)
    probability = predictor(sample["rgb"], sample["depth"])
    actual = probability[::PROBABILITY_STRIDE_PIXELS, ::PROBABILITY_STRIDE_PIXELS]
    np.testing.assert_allclose(actual, EXPECTED["probabilities"], atol=1e-3)


@requires_torch
def test_stored_run_is_reused(stored_workspace, caplog):
    caplog.set_level(logging.INFO, "mjuglass")
    run = stored_workspace.train_model("lite", recipe=stored_workspace.directory / "tiny.yaml")
    assert run.name == RUN_NAME
    assert f"Reusing {run.directory}" in caplog.messages
