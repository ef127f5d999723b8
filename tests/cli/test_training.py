import json
from pathlib import Path

import pytest

from tests.evaluation.helpers import compute_pooled_iou, predict_shifted_mask, write_predictions
from tests.helpers import requires_torch
from tests.workspace.helpers import (
    MINIMAL_RECIPE,
    SPLIT_COUNTS,
    copy_workspace,
    create_workspace,
    write_recipe,
)


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory, mju_set):
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.build_splits()
    return workspace


@pytest.fixture
def split_cli(source_workspace, workspace, cli):
    copy_workspace(source_workspace, workspace)
    return cli


@pytest.fixture
def recipe_option(tmp_path):
    return "--recipe", write_recipe(tmp_path, json.dumps(MINIMAL_RECIPE))


def test_train_applies_recipe_and_seed(split_cli, workspace, recipe_option):
    document = split_cli.run_json("train", "unet-rgb", *recipe_option, "--seed", 7)
    assert document == {"run": str(workspace.paths.runs / "unet-rgb-tuned-7")}


@requires_torch
def test_train_prints_run_directory_last(split_cli):
    with split_cli.start_process("train", "lite", "--recipe", "smoke") as process:
        output, _ = process.communicate()
    assert output.strip().endswith("lite-smoke-0")


def test_train_reports_reused_run(split_cli, recipe_option):
    split_cli("train", "unet-rgb", *recipe_option)
    assert "Reusing" in split_cli("train", "unet-rgb", *recipe_option)


def test_train_applies_init(split_cli, recipe_option):
    parent_directory = split_cli.run_json("train", "unet-rgb", *recipe_option)["run"]
    document = split_cli.run_json("train", "unet-rgb", *recipe_option, "--init", parent_directory)
    assert json.loads(Path(document["run"], "run.json").read_bytes())["init"] is not None


def test_train_names_invalid_recipe_file(cli, tmp_path):
    output = cli.run_failing("train", "unet-rgb", "--recipe", write_recipe(tmp_path, "max_step: 3"))
    assert "tuned.yaml" in output
    assert "Did you mean 'max_steps'" in output


@requires_torch
def test_evaluate_serializes_scores_of_run(split_cli, workspace):
    run = workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE)
    document = split_cli.run_json("evaluate", run.name)
    expected = workspace.evaluate_run(run)
    for name in ("iou", "miou", "biou"):
        assert document[name] == getattr(expected, name)


@requires_torch
def test_evaluate_fails_for_training_frames_in_new_test_split(split_cli, workspace):
    run = workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE)
    split_cli("remove", "--split", "test")
    split_cli("build-split", "--reset")
    assert "was trained on" in split_cli.run_failing("evaluate", run.name)


def test_evaluate_applies_split(split_cli):
    document = split_cli.run_json("evaluate", "holes", "--split", "val")
    assert document["split"] == "val"
    assert document["frames"] == SPLIT_COUNTS["val"]


def test_evaluate_prints_counts_and_scores(split_cli):
    lines = split_cli("evaluate", "holes").splitlines()
    assert lines[0].startswith("test: 12 frames. Split: by time group")
    assert lines[1] == "Masks by origin: import 12. Drafts, not scored: 0."
    assert lines[2] == "Pooled: IoU 100.00, mIoU 100.00, bIoU 100.00"


def test_evaluate_scores_predictions(split_cli, tmp_path):
    data = split_cli.load_dataset("test")
    directory = write_predictions(data, tmp_path / "masks")
    document = split_cli.run_json("evaluate", "--predictions", directory)
    assert document["iou"] == pytest.approx(compute_pooled_iou(data, predict_shifted_mask))


@pytest.mark.parametrize("arguments", [[], ["holes", "--predictions", "masks"]])
def test_evaluate_requires_either_run_or_predictions(cli, arguments):
    assert "either a RUN or --predictions" in cli.run_failing("evaluate", *arguments)


def test_benchmark_applies_models_and_seeds(split_cli, recipe_option):
    document = split_cli.run_json(
        "benchmark", "--models", "pspnet-rgb,pspnet-wff", "--seeds", 2, "--seed", 3, *recipe_option
    )
    assert [row["runs"] for row in document["rows"]] == [
        ["pspnet-rgb-tuned-3", "pspnet-rgb-tuned-4"],
        ["pspnet-wff-tuned-3", "pspnet-wff-tuned-4"],
    ]


@requires_torch
def test_benchmark_serializes_result(split_cli, workspace, recipe_option):
    models = ["deeplabv3plus-rgb", "pspnet-rgb", "pspnet-wff"]
    result = workspace.run_benchmark(models, seeds=2, recipe=recipe_option[1])
    document = split_cli.run_json(
        "benchmark", "--models", ",".join(models), "--seeds", 2, *recipe_option
    )
    for row, expected in zip(document["rows"], result.models, strict=True):
        assert row["all"]["iou"] == expected.scores["all"].iou
        assert row["difficult"]["iou"] == expected.scores["difficult"].iou
        assert row["spread"]["all"]["iou"] == expected.standard_deviations["all"].iou
        assert row["published"] == {}
    assert document["comparisons"][0]["iou"] == result.comparisons[0].differences["iou"]._asdict()
    assert document["mined_by"] == ["deeplabv3plus-rgb-tuned-0", "pspnet-rgb-tuned-0"]
    assert document["difficult_frames"] == 3
    assert document["difficult_is_stale"] is False


def test_benchmark_prints_table_and_report_paths(split_cli, workspace):
    output = split_cli("benchmark", "--models", "holes", "--recipe", "smoke")
    (markdown_file,) = workspace.paths.reports.glob("*.md")
    assert markdown_file.read_text("utf-8") in output
    assert str(markdown_file) in output


def test_benchmark_suggests_mining_without_difficult_split(split_cli):
    output = split_cli("benchmark", "--models", "holes", "--recipe", "smoke")
    assert "mjuglass build-split --difficult N" in output


def test_build_split_mines_with_recipe_and_seed(split_cli, workspace, recipe_option):
    document = split_cli.run_json("build-split", "--difficult", 4, *recipe_option, "--seed", 2)
    assert document["splits"]["difficult"] == 4
    assert set(workspace.list_runs()["name"]) == {"deeplabv3plus-rgb-tuned-2", "pspnet-rgb-tuned-2"}
