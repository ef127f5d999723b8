from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from mjuglass import InvalidInputError
from mjuglass.splits.planning import plan_splits
from mjuglass.splits.sequences import group_frames
from tests.dataset import helpers

SEQUENCE_INTERVAL_SECONDS = 10_000.0
CAMERA_OFFSET_SECONDS = 0.01
SEQUENCE_GAP_SECONDS = 60
MIN_GUARD_SECONDS = 2

parametrize_few_sequences = pytest.mark.parametrize(
    "lengths", [[100], [1200], [1200, 20], [1200, 10, 10], [300, 300]], ids=str
)


def make_record(frame_id, **fields):
    return helpers.make_record(frame_id, **{"name": str(frame_id), "source": "set"} | fields)


def make_sequences(lengths, interval_seconds=1.0, first_sequence_index=0):
    """Return the records of two cameras, with `lengths[i]` frames of each in sequence i."""
    records = []
    for sequence_index, length in enumerate(lengths, first_sequence_index):
        for frame_index in range(length):
            timestamp = SEQUENCE_INTERVAL_SECONDS * sequence_index + frame_index * interval_seconds
            records += [
                make_record(
                    f"{sequence_index}-{frame_index}-{camera_index}",
                    timestamp=timestamp + CAMERA_OFFSET_SECONDS * camera_index,
                )
                for camera_index in range(2)
            ]
    return records


def make_random_sequences(generator):
    return make_sequences(generator.integers(1, 30, size=40))


def assign_splits(records):
    """Return copies of `records` with the splits and groups of their plan."""
    plan = plan_splits(group_frames(records))
    return [record._replace(**plan[record.id]._asdict()) for record in records]


def count_splits(records):
    return Counter(record.split for record in records)


def compute_min_gap_seconds(records):
    """Return the shortest time between two frames in different splits."""
    timestamps_by_split = [
        np.array([record.timestamp for record in records if record.split == split])
        for split in ("train", "val", "test")
    ]
    return min(
        np.abs(first[:, None] - second).min()
        for first, second in combinations(timestamps_by_split, 2)
    )


@pytest.mark.parametrize("seed", range(20))
def test_plan_splits_reaches_fractions_with_whole_sequences(seed):
    records = assign_splits(make_random_sequences(np.random.default_rng(seed)))
    split_counts = count_splits(records)
    assert split_counts["test"] / len(records) == pytest.approx(0.3, abs=0.02)
    assert split_counts["val"] / len(records) == pytest.approx(0.07, abs=0.02)
    assert compute_min_gap_seconds(records) > SEQUENCE_GAP_SECONDS


@pytest.mark.parametrize("seed", range(20))
def test_plan_splits_ignores_record_order(seed):
    generator = np.random.default_rng(seed)
    records = make_random_sequences(generator)
    shuffled_records = [records[index] for index in generator.permutation(len(records))]
    assert plan_splits(group_frames(shuffled_records)) == plan_splits(group_frames(records))


@parametrize_few_sequences
def test_plan_splits_cuts_few_sequences_with_guard_intervals(lengths):
    records = assign_splits(make_sequences(lengths, interval_seconds=0.1))
    split_counts = count_splits(records)
    assert compute_min_gap_seconds(records) >= MIN_GUARD_SECONDS
    assert 0.15 < split_counts["test"] / (len(records) - split_counts["withheld"]) < 0.55


@parametrize_few_sequences
def test_plan_splits_is_idempotent(lengths):
    records = assign_splits(make_sequences(lengths, interval_seconds=0.1))
    assert assign_splits(records) == records


def test_plan_splits_rejects_short_sequence():
    with pytest.raises(InvalidInputError, match="too close in time"):
        assign_splits(make_sequences([25], interval_seconds=1 / 30))


@pytest.fixture
def old_records():
    return assign_splits(make_sequences([5] * 10))


@pytest.fixture
def extended_records(old_records):
    """`old_records`, 100 new frames in their sequences and 100 in new sequences, all assigned."""
    adjacent_records = [
        make_record(f"late-{record.id}", timestamp=record.timestamp + SEQUENCE_GAP_SECONDS / 2)
        for record in old_records
    ]
    separate_records = make_sequences([5] * 10, first_sequence_index=10)
    return assign_splits(old_records + adjacent_records + separate_records)


def test_plan_splits_keeps_existing_assignments(old_records, extended_records):
    assert extended_records[: len(old_records)] == old_records


def test_plan_splits_adds_new_frames_to_split_of_their_sequence(extended_records):
    assert compute_min_gap_seconds(extended_records) > SEQUENCE_GAP_SECONDS


def test_plan_splits_keeps_test_fraction_with_new_frames(extended_records):
    assert count_splits(extended_records)["test"] == 90


def test_plan_splits_takes_missing_val_split_from_train():
    train_records = [make_record(index, split="train") for index in range(100)]
    test_records = [make_record(index, split="test") for index in range(100, 120)]
    records = assign_splits(train_records + test_records)
    assert count_splits(records[:100]) == {"train": 90, "val": 10}
    assert count_splits(records[100:]) == {"test": 20}


def test_plan_splits_distributes_few_labeled_frames_over_all_splits():
    records = assign_splits([make_record(index, is_labeled=index < 10) for index in range(500)])
    assert count_splits(records[:10]) == {"train": 6, "val": 1, "test": 3}


def test_plan_splits_keeps_identical_images_in_one_split():
    records = [make_record(index, rgb_digest=str(index // 2)) for index in range(40)]
    splits = [record.split for record in assign_splits(records)]
    assert splits[::2] == splits[1::2]


def get_sequence_index(record):
    return int(record.id.partition("-")[0])


def add_glass(records, sequence_indices):
    return [
        record._replace(glass_pixels=int(get_sequence_index(record) in sequence_indices))
        for record in records
    ]


def list_splits_with_glass(records):
    return {record.split for record in records if record.glass_pixels}


def test_plan_splits_keeps_sequence_whole_if_it_has_all_labels():
    records = [
        record._replace(mask_digest="mask" if get_sequence_index(record) == 0 else None)
        for record in make_sequences([60] * 5)
    ]
    records = assign_splits(records)
    assert len({(get_sequence_index(record), record.split) for record in records}) == 5


def test_plan_splits_cuts_only_sequence_so_that_each_split_has_labels():
    records = make_sequences([600])
    records[200:] = [record._replace(mask_digest=None) for record in records[200:]]
    assert count_splits(assign_splits(records)[:200]).keys() >= {"train", "val", "test"}


@pytest.mark.parametrize("seed", range(20))
def test_plan_splits_gives_each_split_glass_from_three_sequences(seed):
    generator = np.random.default_rng(seed)
    records = make_sequences(generator.integers(4, 12, size=9))
    records = assign_splits(add_glass(records, generator.choice(9, 3, replace=False)))
    assert list_splits_with_glass(records) >= {"train", "val", "test"}


def test_plan_splits_gives_scarce_glass_to_train_and_test():
    records = assign_splits(add_glass(make_sequences([4] * 10), [3, 7]))
    assert list_splits_with_glass(records) == {"train", "test"}


def test_plan_splits_gives_new_glass_to_split_without_any(old_records):
    old_records = [
        record._replace(glass_pixels=int(record.split != "val")) for record in old_records
    ]
    new_records = add_glass(make_sequences([5], first_sequence_index=10), [10])
    assert count_splits(assign_splits(old_records + new_records)[-10:]) == {"val": 10}


def test_plan_splits_orders_blocks_so_that_each_has_glass():
    records = make_sequences([300])
    # Only the first half has glass, so the longest block must be the last.
    records = [record._replace(glass_pixels=int(record.timestamp < 160)) for record in records]
    assert list_splits_with_glass(assign_splits(records)) >= {"train", "val", "test"}


def test_plan_splits_extends_sequence_past_withheld_frame(old_records):
    last = old_records[9]
    old_records[9] = last._replace(split="withheld")
    new_record = make_record("late", timestamp=last.timestamp + 1)
    assert assign_splits([*old_records, new_record])[-1].split == last.split
