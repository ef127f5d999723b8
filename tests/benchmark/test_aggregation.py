import statistics

import pytest

from tests.helpers import START_TIMESTAMP


@pytest.fixture(scope="module")
def ious_by_model(two_seed_workspace, two_seed_result):
    """The IoU of each run, evaluated on its own."""
    return {
        result.model: [two_seed_workspace.evaluate_run(name).iou for name in result.run_names]
        for result in two_seed_result.models
    }


def test_run_benchmark_trains_consecutive_seeds(two_seed_result):
    assert two_seed_result.seeds == (0, 1)
    assert two_seed_result.models[1].run_names == ("pspnet-wff-smoke-0", "pspnet-wff-smoke-1")


def test_run_benchmark_averages_over_seeds(two_seed_result, ious_by_model):
    for result in two_seed_result.models:
        ious = ious_by_model[result.model]
        assert result.scores["all"].iou == pytest.approx(statistics.mean(ious))
        assert result.standard_deviations["all"].iou == pytest.approx(statistics.stdev(ious))


def test_run_benchmark_compares_fusion_with_rgb(two_seed_result, ious_by_model):
    (comparison,) = two_seed_result.comparisons
    assert (comparison.model, comparison.baseline) == ("pspnet-wff", "pspnet-rgb")
    rgb_iou, wff_iou = map(statistics.mean, ious_by_model.values())
    difference = comparison.differences["iou"]
    assert difference.mean == pytest.approx(wff_iou - rgb_iou)
    assert difference.low <= difference.mean <= difference.high


def test_run_benchmark_omits_published_scores_for_other_dataset(populated_workspace):
    # The frames have the names and times of MJU-Glass, but there are too few.
    assert populated_workspace.load_dataset().records[0].timestamp == START_TIMESTAMP
    result = populated_workspace.run_benchmark(
        ["holes", "pspnet-wff"], recipe={"base": "smoke", "max_steps": 2}
    )
    assert [model.published_scores for model in result.models] == [{}, {}]


def test_run_benchmark_compares_two_best_models_of_different_networks(populated_workspace):
    result = populated_workspace.run_benchmark(
        ["unet-rgb", "pspnet-wff", "holes"], recipe={"base": "smoke", "max_steps": 2}
    )
    second_best = max(result.models[:2], key=lambda model: model.iou)
    pairs = [(comparison.model, comparison.baseline) for comparison in result.comparisons]
    assert pairs == [("holes", second_best.model)]
