import shutil

import numpy as np
import pandas as pd
import pytest

from mjuglass import NotFoundError, Predictor
from mjuglass.metrics import compute_scores
from tests.evaluation.helpers import (
    assert_plot_shows_errors,
    predict_shifted_mask,
    split_plot,
    write_predictions,
)
from tests.helpers import HEIGHT, WIDTH, requires_torch, save_image, write_labelme
from tests.workspace.helpers import copy_workspace, list_frame_ids

SCORE_NAMES = ["iou", "miou", "biou"]


@pytest.fixture(scope="module")
def data(split_workspace):
    return split_workspace.load_dataset("test")


@pytest.fixture(scope="module")
def holes_result(split_workspace):
    return split_workspace.evaluate_run("holes")


@pytest.fixture(scope="module")
def run_result(split_workspace, smoke_run):
    return split_workspace.evaluate_run(smoke_run)


@pytest.fixture(scope="module")
def probabilities(smoke_run, data):
    predictor = Predictor.load(smoke_run)
    return [predictor(sample["rgb"], sample["depth"]) for sample in data]


def assert_frame_scores_match(result, data, predictions, tolerance):
    expected = [
        compute_scores(sample["mask"], prediction)
        for sample, prediction in zip(data, predictions, strict=True)
    ]
    np.testing.assert_allclose(result.frames[SCORE_NAMES], expected, atol=tolerance)


@requires_torch
def test_frames_match_scores_of_predictor(run_result, data, probabilities):
    assert run_result.frames["iou"].nunique() > 1
    # Batching can change a probability by a rounding error, and so a pixel at the threshold.
    assert_frame_scores_match(run_result, data, probabilities, tolerance=0.5)


@requires_torch
def test_pooled_scores_match_scores_of_predictor(run_result, data, probabilities):
    expected = compute_scores([sample["mask"] for sample in data], probabilities)
    actual = (run_result.iou, run_result.miou, run_result.biou)
    assert actual == pytest.approx(tuple(expected), abs=0.05)


def test_frames_match_scores_of_prediction_files(split_workspace, data, tmp_path):
    result = split_workspace.evaluate_predictions(write_predictions(data, tmp_path))
    assert_frame_scores_match(result, data, map(predict_shifted_mask, data), tolerance=1e-9)


def test_frames_adds_scores_to_dataset_table(holes_result, data):
    assert list(holes_result.frames.columns[:4]) == ["id", *SCORE_NAMES]
    pd.testing.assert_frame_equal(holes_result.frames.drop(columns=SCORE_NAMES), data.frames)


def test_frames_has_nan_iou_without_glass(split_workspace, workspace, data, tmp_path):
    frame_id = data[0]["id"]
    annotation_file = write_labelme(tmp_path / f"{frame_id}.json", [], flags={"no_glass": True})
    copy_workspace(split_workspace, workspace).import_annotations(annotation_file)
    directory = write_predictions(data, tmp_path / "masks")
    save_image(directory / f"{frame_id}.png", np.zeros((HEIGHT, WIDTH), np.uint8))
    frames = workspace.evaluate_predictions(directory).frames
    assert frames["id"][frames["iou"].isna()].tolist() == [frame_id]


@requires_torch
def test_plot_frame_shows_errors_of_run(run_result, data, probabilities):
    sample = data[3]
    assert_plot_shows_errors(run_result.plot_frame(sample["id"]), sample, probabilities[3] > 0.5)


def test_plot_frame_shows_errors_of_holes(holes_result, data):
    sample = data[3]
    assert_plot_shows_errors(holes_result.plot_frame(sample["id"]), sample, sample["depth"] == 0)


@pytest.mark.parametrize(
    "encode",
    [
        np.uint8,
        lambda mask: np.where(mask, 128, 127).astype(np.uint8),
        lambda mask: np.where(mask, 65535, 200).astype(np.uint16),
    ],
    ids=["binary", "8-bit probability", "16-bit probability"],
)
def test_plot_frame_shows_errors_of_prediction_files(split_workspace, data, tmp_path, encode):
    result = split_workspace.evaluate_predictions(write_predictions(data, tmp_path, encode))
    sample = data[3]
    assert_plot_shows_errors(result.plot_frame(sample["id"]), sample, predict_shifted_mask(sample))


def test_plot_frame_reads_prediction_from_zip_file(split_workspace, data, tmp_path):
    directory = write_predictions(data, tmp_path / "masks")
    result = split_workspace.evaluate_predictions(shutil.make_archive(directory, "zip", directory))
    sample = data[3]
    assert_plot_shows_errors(result.plot_frame(sample["id"]), sample, predict_shifted_mask(sample))


def test_plot_frame_shows_invalid_depth_in_black(holes_result, data):
    sample = data[0]
    _, depth_tile, _, _ = split_plot(holes_result.plot_frame(sample["id"]), sample)
    np.testing.assert_array_equal(~depth_tile.any(axis=2), sample["depth"] == 0)


def test_plot_frame_overlays_target_mask(holes_result, data):
    sample = data[0]
    _, _, target_tile, _ = split_plot(holes_result.plot_frame(sample["id"]), sample)
    np.testing.assert_array_equal((target_tile != sample["rgb"]).any(axis=2), sample["mask"] == 1)


def test_plot_frame_rejects_frame_of_other_split(holes_result, split_workspace):
    with pytest.raises(NotFoundError):
        holes_result.plot_frame(list_frame_ids(split_workspace, "train")[0])
