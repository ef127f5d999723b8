"""Checking that no test frame influenced a run, even in another workspace."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

import numpy as np

from mjuglass.core import Array, DataLeakageError, NextStep, format_count
from mjuglass.dataset import (
    RANDOM_METHOD,
    FrameRecord,
    Snapshot,
    UsableFrames,
    parse_split_description,
)
from mjuglass.runs.record import PARENT_FRAMES
from mjuglass.runs.run import Run
from mjuglass.splits import (
    FrameFeatures,
    LeakCheckState,
    LeakFinder,
    compute_fingerprints,
    group_dataset,
    group_frames,
    match_fingerprints,
    read_leak_check_state,
)


def match_run_frames(
    run: Run,
    records: Sequence[FrameRecord],
    splits: Collection[str] = ("train", "val", PARENT_FRAMES),
) -> list[bool]:
    """Return whether each record has the id or the color of a frame in the run's `splits`."""
    content_keys = run.record.identity.content_keys
    digests = _get_rgb_digests(key for split in splits for key in content_keys.get(split, ()))
    frame_ids = {frame_id for frame_id, _ in digests}
    rgb_digests = {digest for _, digest in digests}
    return [record.id in frame_ids or record.rgb_digest in rgb_digests for record in records]


def find_leaked_frames(run: Run, data: UsableFrames) -> list[str]:
    """Return the frames of `data` that the run or a parent saw, or a near-duplicate of them."""
    snapshot = data.snapshot
    is_leaked = match_run_frames(run, data.records)
    indices = {index for index, leaks in zip(data.store_indices, is_leaked, strict=True) if leaks}
    rgb_digests = {digest for _, digest in _get_rgb_digests(run.content_keys)}
    indices |= _find_near_duplicates(data, rgb_digests)
    if rgb_digests - {record.rgb_digest for record in snapshot.records}:
        indices |= _match_absent_frames(run, data, rgb_digests)
    return [snapshot.records[index].id for index in sorted(indices)]


def require_no_leakage(run: Run, data: UsableFrames) -> None:
    """Check that no frame of `data` influenced the run's weights.

    Raises:
        DataLeakageError: If one did.
    """
    if leaked_ids := find_leaked_frames(run, data):
        raise DataLeakageError(
            f"was trained on {format_count(len(leaked_ids), 'frame')} of the {data.split} split, "
            f"or on near-duplicates (first: {leaked_ids[0]}), so its score would be inflated.",
            run.directory,
            leaked_ids,
        )


def require_separate_splits(data: UsableFrames) -> None:
    """Check that a run that is trained on the current splits could be scored on `data`.

    Raises:
        DataLeakageError: If train or val has a near-duplicate of one of its frames.
    """
    records = data.snapshot.records
    rgb_digests = {
        record.rgb_digest
        for record in records
        if record.is_labeled and record.split in ("train", "val")
    }
    if leaked_ids := [
        records[index].id for index in sorted(_find_near_duplicates(data, rgb_digests))
    ]:
        raise DataLeakageError(
            f"train or val has near-duplicates of {format_count(len(leaked_ids), 'test frame')} "
            f"(first: {leaked_ids[0]}), and would be empty without them. Add frames of other "
            "scenes.",
            data.snapshot.path,
            leaked_ids,
            NextStep.RESET_SPLITS,
        )


def _get_rgb_digests(content_keys: Iterable[str]) -> list[tuple[str, str]]:
    """Return the id and the color digest in each key."""
    return [(parts[0], parts[1]) for parts in (key.split(":", 2) for key in content_keys)]


def _find_near_duplicates(data: UsableFrames, rgb_digests: set[str]) -> set[int]:
    """Return the frames of `data` that are related to another frame with one of `rgb_digests`."""
    snapshot = data.snapshot
    records = snapshot.records
    is_leak_free = read_leak_check_state(snapshot) is LeakCheckState.LEAK_FREE
    checked_splits = ("train", "val") if is_leak_free else ()
    rgb_digests = rgb_digests - {
        record.rgb_digest for record in records if record.split in checked_splits
    }
    reference_indices = [
        index for index, record in enumerate(records) if record.rgb_digest in rgb_digests
    ]
    if not reference_indices:
        return set()
    methods = parse_split_description(snapshot.split_kind, records)
    features = FrameFeatures(snapshot.read_thumbnails)
    finder = LeakFinder(records, features, methods, group_dataset(snapshot, features))
    return {
        match.frame_index for match in finder.find_matches(data.store_indices, reference_indices)
    }


def _match_absent_frames(run: Run, data: UsableFrames, rgb_digests: set[str]) -> set[int]:
    """Compare `data` with the training frames that were removed, or are of another workspace."""
    snapshot = data.snapshot
    thumbnails = snapshot.read_thumbnails()
    queries = thumbnails[data.store_indices]
    removed = Snapshot(snapshot.path, removed=True)
    removed_indices = [
        index for index, record in enumerate(removed.records) if record.rgb_digest in rgb_digests
    ]
    removed_thumbnails = removed.read_thumbnails()[removed_indices]
    records = data.records + [removed.records[index] for index in removed_indices]
    features = FrameFeatures(partial(np.concatenate, [queries, removed_thumbnails]))
    methods = parse_split_description(snapshot.split_kind, records)
    finder = LeakFinder(records, features, methods, group_frames(records))
    matches = finder.find_matches(range(len(data)), range(len(data), len(records)))
    positions = {match.frame_index for match in matches}

    # A purged frame has no thumbnail, so only its fingerprint matches. A random split needs none.
    own_digests = {record.rgb_digest for record in (*snapshot.records, *removed.records)}
    if snapshot.split_kind == RANDOM_METHOD and rgb_digests <= own_digests:
        return {data.store_indices[position] for position in positions}
    present = thumbnails[[record.rgb_digest in rgb_digests for record in snapshot.records]]
    fingerprints = _exclude_fingerprints(run.read_fingerprints(), present, removed_thumbnails)
    positions.update(match_fingerprints(queries, fingerprints))
    return {data.store_indices[position] for position in positions}


def _exclude_fingerprints(fingerprints: Array, *thumbnail_sets: Array) -> Array:
    excluded = {row.tobytes() for images in thumbnail_sets for row in compute_fingerprints(images)}
    return fingerprints[[row.tobytes() not in excluded for row in fingerprints]]
