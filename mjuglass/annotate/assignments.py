"""Selecting frames for an annotator, and producing their files."""

import secrets
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from mjuglass.core import hash_pixels, map_in_threads, render_depth_guide, track_progress
from mjuglass.dataset import (
    ACCEPT_DRAFT_FLAG,
    ASSIGNMENT_KEY,
    DRAFT_KEY,
    NO_GLASS_FLAG,
    WITHHELD,
    AssignedFrame,
    Assignment,
    Snapshot,
    Transaction,
    add_rank_prefix,
    create_frame_lookup,
    read_frame,
)
from mjuglass.formats import encode_jpeg, encode_png
from mjuglass.formats.annotations import labelme
from mjuglass.splits import select_diverse_frames

FRAMES_DIRECTORY_NAME = "frames"
DEPTH_DIRECTORY_NAME = "depth"
_POLYGON_TOLERANCE_PIXELS = 1.0
_Shapes = list[dict[str, Any]]


def select_frames_to_label(
    transaction: Transaction, snapshot: Snapshot, frames: Sequence[str], count: int
) -> list[int]:
    """Return the indices of the named `frames`, or else of the next `count` that need a mask.

    Queued frames come first, then drafts by decreasing uncertainty, and then frames that cover all
    sequences and differ from each other. Withheld frames, and then those that another annotator
    already has, come last.
    """
    records = snapshot.records
    if frames:
        index_by_id = {record.id: index for index, record in enumerate(records)}
        return [
            index_by_id[record.id] for record in create_frame_lookup(snapshot).find_frames(frames)
        ]
    assigned_ids = {
        frame_id
        for assignment in transaction.list_assignments()
        if assignment.annotator
        for frame_id in assignment.frames
    }

    def get_priority(index: int) -> tuple[bool, bool, bool, float]:
        record = records[index]
        certainty = 1.0
        if snapshot.has_draft(index):
            draft = transaction.get_mask_version(transaction.get_state(record.id).draft_number)
            certainty = -(draft.details.uncertainty or 0) if draft else certainty
        is_queued = snapshot.is_queued(index)
        return record.id in assigned_ids, not is_queued, record.split == WITHHELD, certainty

    priorities = {
        index: get_priority(index)
        for index, record in enumerate(records)
        if not record.is_labeled or snapshot.is_queued(index)
    }
    covered_indices = [
        index
        for index, record in enumerate(records)
        if record.is_labeled or record.id in assigned_ids
    ]
    selected: list[int] = []
    for _, tier in groupby(sorted(priorities, key=priorities.__getitem__), priorities.get):
        indices = list(tier)
        if len(selected) + len(indices) > count:
            covered_indices += selected
            remaining_count = count - len(selected)
            return selected + select_diverse_frames(
                snapshot, indices, covered_indices, remaining_count
            )
        selected += indices
    return selected


def create_assignment(
    transaction: Transaction,
    snapshot: Snapshot,
    indices: Sequence[int],
    annotator: str | None = None,
    archive_path: str | None = None,
) -> tuple[Assignment, Iterator[tuple[str, bytes]]]:
    """Record an assignment, and return it with the relative path and content of each file."""
    frames = {}
    shapes_by_index = {}
    test_draft_ids = transaction.list_test_draft_ids()
    for index in indices:
        state = transaction.get_state(snapshot.records[index].id)
        # Starting from a draft would make a test frame's target resemble that model.
        hides_draft = state.split == "test" and state.frame_id not in test_draft_ids
        draft_number = None if state.mask_number or hides_draft else state.draft_number
        shapes = shapes_by_index[index] = _load_shapes(
            transaction, state.mask_number or draft_number
        )
        digest = (
            None if shapes is None else hash_pixels(labelme.rasterize_shapes(shapes, snapshot.size))
        )
        frames[state.frame_id] = AssignedFrame(state.mask_number, draft_number, digest)
    assignment = Assignment(secrets.token_hex(4), annotator, archive_path, frames)
    transaction.add_assignment(assignment)
    has_drafts = any(frame.draft_number for frame in frames.values())

    def encode_files(job: tuple[int, int]) -> dict[str, bytes]:
        rank, index = job
        record, shapes = snapshot.records[index], shapes_by_index[index]
        stem = add_rank_prefix(record.id, rank) if has_drafts else record.id
        rgb, depth, _ = read_frame(snapshot, index)
        files = {f"{FRAMES_DIRECTORY_NAME}/{stem}.png": encode_png(rgb)}
        if record.has_depth:
            files[f"{DEPTH_DIRECTORY_NAME}/{stem}.jpg"] = encode_jpeg(
                render_depth_guide(rgb, depth)
            )
        # In an archive every frame needs a file, to carry the flags and the assignment's id.
        if shapes is not None or annotator:
            extras: dict[str, Any] = {
                "flags": _make_flags(frames[record.id], shapes),
                ASSIGNMENT_KEY: assignment.id,
            }
            if frames[record.id].draft_number:
                extras[DRAFT_KEY] = frames[record.id].shapes_digest
            document = labelme.encode_document(shapes or [], snapshot.size, f"{stem}.png", extras)
            files[f"{FRAMES_DIRECTORY_NAME}/{stem}.json"] = document
        return files

    results = map_in_threads(encode_files, enumerate(indices, 1))
    results = track_progress(results, "Writing frames", len(indices))
    return assignment, (item for files in results for item in files.items())


def _make_flags(frame: AssignedFrame, shapes: _Shapes | None) -> dict[str, bool]:
    flags = {NO_GLASS_FLAG: frame.mask_number is not None and not shapes}
    if frame.draft_number:
        flags[ACCEPT_DRAFT_FLAG] = False
    return flags


def _load_shapes(transaction: Transaction, mask_number: int | None) -> _Shapes | None:
    """Return the shapes that a mask was drawn with, or else polygons that approximate it."""
    if (version := transaction.get_mask_version(mask_number)) is None:
        return None
    if version.details.shapes is not None:
        return version.details.shapes
    return labelme.vectorize_mask(transaction.read_mask(version.number), _POLYGON_TOLERANCE_PIXELS)
