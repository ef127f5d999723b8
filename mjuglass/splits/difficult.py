"""Ranking test frames for the difficult split."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from mjuglass.core import Array, Message, NextStep
from mjuglass.dataset import (
    DifficultFrame,
    GlassDataset,
    Store,
    compute_fingerprint,
    get_difficult_ids,
)
from mjuglass.metrics import compute_pooled_scores

STALE_DIFFICULT_WARNING = Message(
    "The test split has changed since the difficult frames were mined.",
    next_step=NextStep.MINE_DIFFICULT,
)
_PAPER_DIFFICULT_COUNT = 400
_PAPER_TEST_COUNT = 1470


def compute_default_count(test_frame_count: int) -> int:
    """Return the paper's 400, or the same fraction of a smaller test split."""
    count = round(test_frame_count * _PAPER_DIFFICULT_COUNT / _PAPER_TEST_COUNT)
    return max(1, min(_PAPER_DIFFICULT_COUNT, count))


def rank_difficult_frames(
    frame_ids: Sequence[str], pixel_counts_by_run: Mapping[str, Array], count: int
) -> tuple[DifficultFrame, ...]:
    """Return the `count` frames with the lowest mean mIoU over the runs, breaking ties by id."""
    frames = []
    for index, frame_id in enumerate(frame_ids):
        run_mious = {
            run_name: compute_pooled_scores(pixel_counts[index]).miou
            for run_name, pixel_counts in pixel_counts_by_run.items()
        }
        # A frame whose pixels are all ignored has no errors.
        mean_miou = fmean(100.0 if miou is None else miou for miou in run_mious.values())
        frames.append(DifficultFrame(frame_id, mean_miou, run_mious))
    return tuple(sorted(frames, key=lambda frame: (frame.miou, frame.id))[:count])


def is_difficult_split_stale(store: Store) -> bool:
    """Return whether test frames or their masks have changed since the split was mined."""
    fingerprint = store.difficult.test_fingerprint
    if not fingerprint or not get_difficult_ids(store):
        return False
    records = GlassDataset(store, "test", labelled=True).records
    depth_records = (record for record in records if record.has_depth)
    # A benchmark with models that need depth mines only the frames that have it.
    return fingerprint not in map(compute_fingerprint, (records, depth_records))
