import pytest

from tests.workspace.helpers import MINIMAL_RECIPE

SCORE_NAMES = ["iou", "miou", "biou"]


def test_table_has_row_for_each_model(two_seed_result):
    table = two_seed_result.table
    assert table["model"].tolist() == ["pspnet-rgb", "pspnet-wff"]
    for column in ("parameter_count", "latency_ms"):
        assert table[column].tolist() == [getattr(row, column) for row in two_seed_result.models]


@pytest.mark.parametrize("score_name", SCORE_NAMES)
def test_table_has_mean_and_standard_deviation(two_seed_result, two_seed_workspace, score_name):
    first_score, second_score = (
        getattr(two_seed_workspace.evaluate_run(f"pspnet-wff-smoke-{seed}"), score_name)
        for seed in (0, 1)
    )
    row = two_seed_result.table.set_index("model").loc["pspnet-wff"]
    assert row[score_name] == pytest.approx((first_score + second_score) / 2)
    assert row[f"{score_name}_std"] == pytest.approx(abs(first_score - second_score) / 2**0.5)


def test_table_has_scores_of_difficult_split(populated_workspace):
    models = ["deeplabv3plus-rgb", "pspnet-rgb"]
    result = populated_workspace.run_benchmark(models, recipe=MINIMAL_RECIPE)
    expected = populated_workspace.evaluate_run(result.models[0].run_names[0], split="difficult")
    for name in SCORE_NAMES:
        assert result.table[f"difficult_{name}"][0] == getattr(expected, name)


def test_table_has_nan_for_unmeasured_scores(populated_workspace):
    row = populated_workspace.run_benchmark("holes", recipe="smoke").table.iloc[0]
    assert row["iou"] == 100
    assert row[["difficult_iou", "iou_std"]].isna().all()


def test_repr_is_markdown_report(two_seed_result):
    (path,) = [path for path in two_seed_result.report_paths if path.suffix == ".md"]
    assert repr(two_seed_result) == path.read_text("utf-8")
