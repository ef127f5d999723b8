"""Running the benchmark on a workspace."""

from collections.abc import Sequence

from mjuglass.benchmark.aggregation import ScoredRun
from mjuglass.benchmark.mining import (
    MINING_MODELS,
    mine_difficult_split,
    needs_mining,
    save_difficult_split,
)
from mjuglass.benchmark.report.writer import write_reports
from mjuglass.benchmark.results import BenchmarkResult
from mjuglass.core import MjuglassError, WorkspacePaths, logger
from mjuglass.dataset import SPLITS, Snapshot, UsableFrames
from mjuglass.evaluation import load_statistics
from mjuglass.models import (
    FUSION_NAMES,
    MISSING_DEPTH_MODEL,
    MODEL_SPECS,
    NETWORK_NAMES,
    find_depth_model,
    get_model_spec,
)
from mjuglass.runs import Run, require_separate_splits, run_on_rank_zero
from mjuglass.training import Recipe, RunFactory, prepare_splits

_PAPER_NETWORKS = ("deeplabv3plus", "pspnet")
_MODEL_SETS = {
    "paper": [f"{network}-{fusion}" for fusion in FUSION_NAMES for network in _PAPER_NETWORKS],
    "all": [*(name for name, spec in MODEL_SPECS.items() if spec.fusion), MISSING_DEPTH_MODEL],
    **{network: [f"{network}-{fusion}" for fusion in FUSION_NAMES] for network in NETWORK_NAMES},
}


def run_benchmark(
    paths: WorkspacePaths, names: Sequence[str], recipe: Recipe, seeds: Sequence[int]
) -> BenchmarkResult:
    """Train or reuse each model for each seed, score the runs, and write the reports.

    Args:
        paths: The workspace.
        names: Models, networks (for their four fusions), "paper" or "all". Empty means the paper's
            models, or only those without depth if a split has none.
        recipe: The recipe of all runs.
        seeds: The seeds.
    """
    models = [model for name in names for model in _expand_model_name(name)]
    snapshot = prepare_splits(paths).snapshot
    models = list(dict.fromkeys(models)) or _select_default_models(snapshot)
    depth_model = find_depth_model(models)
    test_data = UsableFrames(snapshot, "test", depth_model)
    require_separate_splits(test_data)
    factory = RunFactory(paths.runs, snapshot, recipe, depth_model=depth_model)
    runs = factory.produce_runs(models, seeds)
    mining_runs = [run for run in runs[: len(models)] if run.model in MINING_MODELS]
    if len(mining_runs) == len(MINING_MODELS) and needs_mining(test_data, recipe):
        snapshot = _update_difficult_split(test_data, mining_runs, recipe)
        test_data = UsableFrames(snapshot, "test", depth_model)
    scored_runs = [ScoredRun(run, load_statistics(run, test_data)) for run in runs]
    return run_on_rank_zero(lambda: write_reports(paths, test_data, scored_runs, recipe))


def _expand_model_name(name: str) -> list[str]:
    return _MODEL_SETS.get(name.lower()) or [get_model_spec(name).name]


def _select_default_models(snapshot: Snapshot) -> list[str]:
    splits = {record.split for record in snapshot.records if record.has_depth and record.is_labeled}
    if splits.issuperset(SPLITS):
        return _MODEL_SETS["paper"]
    logger.warning("A split has no depth, so only the RGB models are compared.")
    return list(MINING_MODELS)


def _update_difficult_split(
    test_data: UsableFrames, runs: Sequence[Run], recipe: Recipe
) -> Snapshot:
    snapshot = test_data.snapshot
    difficult = mine_difficult_split(test_data, runs, snapshot.difficult.requested_count, recipe)
    try:
        save_difficult_split(snapshot, difficult)
    except MjuglassError as error:
        logger.warning("The difficult split is used for this table, but not saved. %s", error)
    return snapshot.replace_difficult_split(difficult)
