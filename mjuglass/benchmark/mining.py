"""Mining the difficult split with the two RGB baselines."""

from collections.abc import Sequence
from dataclasses import replace

from mjuglass.core import WorkspacePaths, logger
from mjuglass.dataset import (
    Action,
    DifficultSplit,
    Snapshot,
    UsableFrames,
    get_difficult_ids,
    open_transaction,
)
from mjuglass.evaluation import load_statistics
from mjuglass.metrics import get_pixel_counts
from mjuglass.runs import Run, require_separate_splits, run_on_rank_zero
from mjuglass.splits import (
    SplitOptions,
    SplitResult,
    compute_default_count,
    rank_difficult_frames,
)
from mjuglass.training import Recipe, RunFactory, prepare_splits

MINING_MODELS = ("deeplabv3plus-rgb", "pspnet-rgb")


def build_difficult_split(
    paths: WorkspacePaths, options: SplitOptions, recipe: Recipe, seed: int
) -> SplitResult:
    """Assign the splits, train `MINING_MODELS`, and mine `options.difficult_count` frames."""
    result = prepare_splits(paths, options)
    snapshot = result.snapshot
    logger.info("The splits are saved. Mining the difficult frames takes two runs.")
    test_data = UsableFrames(snapshot, "test")
    require_separate_splits(test_data)
    runs = RunFactory(paths.runs, snapshot, recipe).produce_runs(MINING_MODELS, [seed])
    difficult = mine_difficult_split(test_data, runs, options.difficult_count, recipe)
    save_difficult_split(snapshot, difficult)
    return replace(result, snapshot=snapshot.replace_difficult_split(difficult))


def needs_mining(test_data: UsableFrames, recipe: Recipe) -> bool:
    """Return whether a benchmark with `recipe` must mine the difficult split.

    A split from smoke runs never serves a real benchmark, and never replaces a real split.
    """
    snapshot = test_data.snapshot
    if not get_difficult_ids(snapshot):
        return True
    is_stale = snapshot.difficult.test_fingerprint not in (None, test_data.fingerprint)
    if recipe.is_smoke_run:
        return snapshot.difficult.is_provisional and is_stale
    return snapshot.difficult.is_provisional or is_stale


def mine_difficult_split(
    test_data: UsableFrames, runs: Sequence[Run], requested_count: int | None, recipe: Recipe
) -> DifficultSplit:
    """Return the test frames on which `runs`, trained with `recipe`, score lowest."""
    frames = rank_difficult_frames(
        [record.id for record in test_data.records],
        {run.name: get_pixel_counts(load_statistics(run, test_data)) for run in runs},
        requested_count or compute_default_count(len(test_data)),
    )
    return DifficultSplit(frames, test_data.fingerprint, requested_count, recipe.is_smoke_run)


def save_difficult_split(snapshot: Snapshot, difficult: DifficultSplit) -> None:
    """Store `difficult` in the snapshot's dataset, unless the snapshot already has it."""

    def write_split() -> None:
        with open_transaction(snapshot.path, Action.BUILD_SPLITS) as transaction:
            transaction.set_difficult_split(difficult)

    if difficult != snapshot.difficult:
        run_on_rank_zero(write_split)
