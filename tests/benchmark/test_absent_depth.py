"""A workspace with RGB-D and RGB-only sources."""

import csv
import json
import shutil
from html import unescape

import pytest

from mjuglass import InvalidInputError, Workspace
from mjuglass.benchmark.mining import MINING_MODELS
from mjuglass.runs import Run
from tests.helpers import SIZE, write_image_set
from tests.workspace.helpers import MINIMAL_RECIPE, copy_workspace

DEPTH_SEEDS = {"train": range(6), "val": range(6, 8), "test": range(8, 12)}
NO_DEPTH_SEEDS = {"train": range(20, 24), "val": range(24, 25), "test": range(25, 28)}
MODELS = [*MINING_MODELS, "pspnet-wff", "holes"]


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mixed")
    workspace = Workspace(directory / "workspace")
    for split in DEPTH_SEEDS:
        write_image_set(directory / "rgbd" / split, DEPTH_SEEDS[split])
        write_image_set(directory / "photos" / split, NO_DEPTH_SEEDS[split], ["image", "mask"])
    for name in ("rgbd", "photos"):
        workspace.import_paths(directory / name, size=SIZE)
    return workspace


@pytest.fixture
def mixed_workspace(source_workspace, workspace):
    return copy_workspace(source_workspace, workspace)


@pytest.fixture(scope="module")
def benchmarked_workspace(source_workspace, tmp_path_factory):
    directory = tmp_path_factory.mktemp("benchmarked") / "workspace"
    return Workspace(shutil.copytree(source_workspace.directory, directory))


@pytest.fixture(scope="module")
def result(benchmarked_workspace):
    return benchmarked_workspace.run_benchmark(MODELS, recipe=MINIMAL_RECIPE)


def count_run_frames(run):
    return {split: len(keys) for split, keys in run.record.identity.content_keys.items()}


def read_report(result, suffix):
    path = next(path for path in result.report_paths if path.suffix == suffix)
    return path.read_text("utf-8")


@pytest.mark.parametrize(
    ("model", "expected_counts"),
    [
        ("pspnet-wff", {"train": 6, "val": 2}),
        ("pspnet-rgb", {"train": 10, "val": 3}),
        ("lite", {"train": 10, "val": 3}),
    ],
)
def test_train_model_omits_frames_without_required_depth(mixed_workspace, model, expected_counts):
    run = mixed_workspace.train_model(model, recipe=MINIMAL_RECIPE)
    assert count_run_frames(run) == expected_counts


@pytest.mark.parametrize("split", DEPTH_SEEDS)
def test_evaluate_run_omits_frames_without_required_depth(source_workspace, split):
    evaluation = source_workspace.evaluate_run("holes", split=split)
    assert (evaluation.iou, evaluation.frame_count) == (100, len(DEPTH_SEEDS[split]))
    assert evaluation.composition.excluded_no_depth_count == len(NO_DEPTH_SEEDS[split])


@pytest.mark.parametrize(("model", "frame_count"), [("pspnet-wff", 4), ("pspnet-rgb", 7)])
@pytest.mark.usefixtures("result")
def test_evaluate_run_selects_frames_by_model(benchmarked_workspace, model, frame_count):
    assert benchmarked_workspace.evaluate_run(f"{model}-custom-0").frame_count == frame_count


def test_run_benchmark_rejects_test_split_without_depth_before_training(mixed_workspace):
    mixed_workspace.remove_frames(source="rgbd", split="test")
    with pytest.raises(InvalidInputError, match="the test split has no depth"):
        mixed_workspace.run_benchmark(MODELS, recipe=MINIMAL_RECIPE)
    assert mixed_workspace.list_runs().empty


def test_run_benchmark_trains_all_models_on_same_frames(benchmarked_workspace, result):
    for model in result.models[:-1]:
        run = Run.load(benchmarked_workspace.paths.runs / model.run_names[0])
        assert count_run_frames(run) == {"train": 6, "val": 2}


def test_run_benchmark_scores_only_frames_with_depth(result):
    assert result.test_count == 4
    assert result.models[-1].iou == 100


@pytest.mark.usefixtures("result")
def test_run_benchmark_mines_only_frames_with_depth(benchmarked_workspace, caplog):
    evaluation = benchmarked_workspace.evaluate_run("pspnet-rgb-custom-0", split="difficult")
    assert (evaluation.frame_count, evaluation.no_depth_count) == (1, 0)
    assert "has changed" not in caplog.text


def test_run_benchmark_does_not_reuse_run_with_more_frames(mixed_workspace):
    run = mixed_workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE)
    models = mixed_workspace.run_benchmark(["pspnet-rgb", "holes"], recipe=MINIMAL_RECIPE).models
    assert models[0].run_names == (f"{run.name}.2",)


def test_run_benchmark_keeps_all_frames_for_rgb_models(mixed_workspace):
    assert mixed_workspace.run_benchmark("pspnet-rgb", recipe=MINIMAL_RECIPE).test_count == 7


@pytest.mark.parametrize(
    ("suffix", "table_marker"), [(".md", "## "), (".tex", "\\caption"), (".html", "Split: ")]
)
def test_run_benchmark_notes_composition_in_every_table(result, suffix, table_marker):
    text = unescape(read_report(result, suffix))
    note = (
        "Masks by origin: import 4. Drafts, not scored: 0. Left out 3 frames without depth. "
        "All models were trained without 5 frames that lack depth."
    )
    assert text.count(note) == text.count(table_marker) >= 4


def test_run_benchmark_writes_composition_to_json(result):
    document = json.loads(read_report(result, ".json"))
    keys = ("mask_origins", "drafts", "left_out_without_depth", "left_out_of_training")
    assert [document[key] for key in keys] == [{"import": 4}, 0, 3, 5]


def test_run_benchmark_writes_composition_to_every_csv_file(result):
    paths = [path for path in result.report_paths if path.suffix == ".csv"]
    assert len(paths) == 3
    for path in paths:
        row = next(csv.DictReader(path.read_text("utf-8").splitlines()))
        keys = ("mask_origins", "drafts", "left_out_without_depth")
        assert [row[key] for key in keys] == ["import 4", "0", "3"]
