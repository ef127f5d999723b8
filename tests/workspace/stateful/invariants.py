"""Assertions that compare a workspace with its reference model."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np

from tests.workspace.stateful.inputs import CLIP_STEP_PIXELS
from tests.workspace.stateful.model import SPLITS, Origin, is_related

_ACCEPTED_DRAFT_ORIGIN = "model-labelled, accepted"
_MAX_COLOR_ERROR = 8
_MIN_GAP_SECONDS = 2
_MAX_UNCUT_FRACTION = 1 / 6
"""A sequence with at most this fraction of the frames fits into a split, so it is never cut."""


def check_frames(model, dataset):
    """Check the frames, pixels, masks and splits of `dataset`, and copy new ids to `model`."""
    names = Counter(record.name for record in dataset.records)
    expected_names = Counter(frame.name for frame in model.list_frames())
    assert names == expected_names, (
        f"wrong frames: unexpected {list(names - expected_names)}, "
        f"missing {list(expected_names - names)}"
    )
    for record, sample in zip(dataset.records, dataset, strict=True):
        frame = model.frames[record.name]
        frame.id = frame.id or record.id
        assert record.id == frame.id, f"changed id: {frame.id} is now {record.id}"
        assert record.split == frame.split, (
            f"wrong split: {frame.name} is in {record.split}, expected {frame.split}"
        )
        _check_pixels(frame, record, sample)
        if frame.has_known_label:
            _check_mask(frame, record, sample)


def _check_pixels(frame, record, sample):
    files = frame.files
    color_error = np.abs(sample["rgb"].astype(int) - files.rgb).mean()
    max_error = 0 if files.encoding == "png" else _MAX_COLOR_ERROR
    assert color_error <= max_error, f"wrong color: {frame.name}"
    assert record.has_depth == (files.depth is not None), f"wrong has_depth: {frame.name}"
    if record.has_depth:
        assert np.array_equal(sample["depth"], files.depth), f"wrong depth: {frame.name}"


def _check_mask(frame, record, sample):
    details = (
        f"{frame.name} in {frame.split} has origin {record.mask_origin!r}, expected {frame.origin}"
    )
    assert record.is_labeled == frame.is_labeled, f"wrong is_labeled: {details}"
    if frame.is_labeled:
        is_accepted_draft = record.mask_origin == _ACCEPTED_DRAFT_ORIGIN
        assert is_accepted_draft == (frame.origin is Origin.ACCEPTED_DRAFT), (
            f"wrong origin: {details}"
        )
        if not is_accepted_draft:
            assert np.array_equal(sample["mask"], frame.label.pixels), f"wrong mask: {details}"


def check_summary(model, summary):
    frames = model.list_frames()
    if all(frame.has_known_label for frame in frames):
        counts = sum(summary.origin_counts.values()), summary.draft_count
        expected_counts = (
            sum(frame.is_labeled for frame in frames),
            sum(frame.has_draft for frame in frames),
        )
        assert counts == expected_counts, (
            f"wrong counts of masks and drafts: {counts}, expected {expected_counts}"
        )
    description = summary.split_kind or ""
    assert model.is_random or "random" not in description, f"wrong description: {description}"
    if any(frame.split and not frame.has_imported_split for frame in frames):
        assert description != "as imported", f"wrong description: {description}"


def check_split_assignment(model, splits_by_name):
    """Check the splits that the library has just assigned, and copy them to `model`."""
    frames = model.list_frames()
    empty_splits = model.list_empty_splits()
    old_splits = {frame: frame.split for frame in model.frames.values()}
    for frame in frames:
        old_split, frame.split = frame.split, splits_by_name[frame.name]
        assert frame.split, f"unassigned frame: {frame.name}"
        allowed_splits = [old_split, "withheld", *(empty_splits if old_split == "train" else [])]
        assert not old_split or frame.split in allowed_splits, (
            f"moved frame: {frame.name} from {old_split} to {frame.split}"
        )
    assert not model.list_empty_splits(), f"empty splits: {model.list_empty_splits()}"
    _check_separation(model)
    if not model.is_random:
        _check_groups(model, old_splits, empty_splits)
        if not any(old_splits.values()):
            _check_glass_coverage(model)


def _check_separation(model):
    """Check that no leak spans two splits, unless one would otherwise have no frame or mask."""
    frames = model.list_frames(*SPLITS)

    def is_indispensable(frame):
        list_members = model.list_usable_frames if frame.is_labeled else model.list_frames
        other_frames = [other for other in frames if other.split != frame.split]
        return all(
            any(is_related(member.files, other.files) for other in other_frames)
            for member in list_members(frame.split)
        )

    for first, second in combinations(frames, 2):
        if first.split != second.split and model.is_leak(first, second.files):
            assert is_indispensable(first) or is_indispensable(second), (
                f"leak between splits: {first.name} in {first.split}, "
                f"{second.name} in {second.split}"
            )


def _check_groups(model, old_splits, empty_splits):
    """Check that sequences are whole, or cut with a gap to fill one of `empty_splits`."""
    groups = defaultdict(list)
    for frame in model.frames.values():
        if frame.files.group:
            groups[frame.files.group].append(frame)
    for group, members in groups.items():
        frames = [frame for frame in members if not frame.is_removed]
        if not frames or not _is_recognizable(frames):
            continue
        existing_splits = {old_splits[frame] for frame in members} - {None}
        new_splits = {frame.split for frame in frames if not old_splits[frame]} - {"withheld"}
        details = f"{group} {[(frame.name, frame.split) for frame in frames]}"
        if new_splits <= existing_splits or (len(new_splits) == 1 and not existing_splits):
            continue
        assert empty_splits, f"divided group: {details}"
        if not existing_splits:
            candidates = [
                frame for frame in model.list_frames() if old_splits[frame] in (None, "train")
            ]
            assert len(frames) > _MAX_UNCUT_FRACTION * len(candidates), f"divided group: {details}"
        timed_frames = [frame for frame in frames if frame.files.timestamp]
        for first, second in combinations(timed_frames, 2):
            if first.split != second.split and "withheld" not in (first.split, second.split):
                gap_seconds = abs(first.files.timestamp - second.files.timestamp)
                assert gap_seconds >= _MIN_GAP_SECONDS, f"blocks without a gap: {details}"


def _is_recognizable(frames):
    """Return False for a clip from which frames between the remaining ones were removed."""
    offsets = sorted(frame.files.offset_pixels for frame in frames)
    return all(second - first <= CLIP_STEP_PIXELS for first, second in pairwise(offsets))


def _check_glass_coverage(model):
    """Check that each split has glass, if enough independent groups have some."""
    frames = model.list_frames()
    copied_scenes = {frame.files.scene for frame in frames if frame.files.is_copy}
    groups = {
        frame.files.group or frame.name
        for frame in frames
        if frame.has_glass and frame.files.scene not in copied_scenes
    }
    if len(groups) >= len(SPLITS):
        for split in ("val", "test"):
            # The model does not know whether an accepted draft has glass.
            assert any(
                frame.has_glass or frame.origin is Origin.ACCEPTED_DRAFT
                for frame in model.list_usable_frames(split)
            ), f"no glass in {split}: {len(groups)} groups have glass"


def check_evaluation(model, result, requires_depth):
    """Check which frames `result` scored, and which it says that it left out."""
    frames = model.list_usable_frames(result.split, requires_depth)
    names, expected_names = set(result.frames["name"]), {frame.name for frame in frames}
    assert names == expected_names, f"wrong scored frames: {sorted(names ^ expected_names)}"
    composition = result.composition
    counts = composition.excluded_no_depth_count, composition.draft_count
    expected_counts = (
        len(model.list_usable_frames(result.split)) - len(frames),
        sum(frame.has_draft for frame in model.list_frames(result.split)),
    )
    assert counts == expected_counts, (
        f"wrong counts of frames without depth and drafts: {counts}, expected {expected_counts}"
    )
    if model.is_random:
        assert "random" in result.split_kind, f"wrong description: {result.split_kind}"


def check_baseline_score(frames, result):
    """Check the IoU of `holes`, which predicts glass wherever depth is 0."""
    if all(frame.label.pixels is not None for frame in frames):
        targets = np.stack([frame.label.pixels for frame in frames]) == 1
        predictions = np.stack([frame.files.depth for frame in frames]) == 0
        expected_iou = 100 * (targets & predictions).sum() / (targets | predictions).sum()
        assert np.isclose(result.iou, expected_iou), f"wrong IoU: {result.iou}, not {expected_iou}"
