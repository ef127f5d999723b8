"""Drafts: a model's masks, which are not ground truth until a person accepts them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from mjuglass.core import (
    Array,
    InvalidInputError,
    NextStep,
    NotFoundError,
    WorkspacePaths,
    format_count,
    logger,
    map_in_threads,
    threshold_probability,
    track_progress,
)
from mjuglass.dataset import (
    DRAFT_ORIGIN,
    Action,
    EncodedMask,
    MaskDetails,
    Snapshot,
    encode_mask,
    open_transaction,
    read_frame,
    require_frames,
)
from mjuglass.formats.annotations import labelme
from mjuglass.inference import Predictor
from mjuglass.models import require_depth
from mjuglass.runs import find_latest_run
from mjuglass.splits import assign_splits

_POLYGON_TOLERANCE_FRACTION = 0.006
_MIN_COMPONENT_FRACTION = 0.002


@dataclass(frozen=True)
class DraftResult:
    """The drafts of one model.

    Attributes:
        run_name: The run or ONNX file that predicted them.
        uncertainties: The mean of 1 - |2p - 1| by frame id, highest first.
    """

    run_name: str
    uncertainties: Mapping[str, float] = field(repr=False)


class _Draft(NamedTuple):
    frame_id: str
    uncertainty: float
    mask: EncodedMask
    shapes: list[dict[str, Any]]


def suggest_masks(paths: WorkspacePaths, run_path: Path | None, include_test: bool) -> DraftResult:
    """Store a draft for each unlabeled frame, predicted by `run_path` or else the newest run.

    Raises:
        NotFoundError: If there is no run, or no frame to draft.
    """
    if run_path is None and (run := find_latest_run(paths.runs)):
        model_path = run.directory
    elif run_path is None:
        raise NotFoundError("holds no run.", paths.runs, NextStep.TRAIN_MODEL)
    else:
        model_path = paths.find_run(run_path)
    predictor = Predictor.load(model_path)
    try:
        # Otherwise a new frame could get a draft now, and be assigned to test later.
        snapshot = assign_splits(paths.dataset).snapshot
    except (InvalidInputError, NotFoundError) as error:
        snapshot = Snapshot(paths.dataset)
        require_frames(snapshot)
        logger.warning("Drafting without complete splits: %s", error.reason)
    drafts = _predict_drafts(predictor, snapshot, _select_frames(snapshot, predictor, include_test))
    with open_transaction(paths.dataset, Action.SUGGEST_MASKS) as transaction:
        for draft in drafts:
            state = transaction.get_state(draft.frame_id)
            is_allowed = include_test or state.split != "test"
            if state.mask_number is None and not state.is_removed and is_allowed:
                details = MaskDetails(draft.shapes, draft.uncertainty, model_path.name)
                number = transaction.add_mask_version(
                    draft.frame_id, draft.mask, DRAFT_ORIGIN, details=details
                )
                transaction.set_mask(draft.frame_id, None, draft_number=number)
    return DraftResult(model_path.name, {draft.frame_id: draft.uncertainty for draft in drafts})


def _select_frames(snapshot: Snapshot, predictor: Predictor, include_test: bool) -> list[int]:
    indices = [
        index
        for index, record in enumerate(snapshot.records)
        if not record.is_labeled and (include_test or record.split != "test")
    ]
    if not indices:
        raise NotFoundError("No frame outside the test split lacks a mask.")
    if not predictor.spec.requires_depth:
        return indices
    depth_indices = [index for index in indices if snapshot.records[index].has_depth]
    require_depth(predictor.spec, bool(depth_indices), "the set of unlabeled frames", snapshot.path)
    if skipped_count := len(indices) - len(depth_indices):
        frames = format_count(skipped_count, "frame")
        logger.warning("Skipped %s without depth, which %s needs.", frames, predictor.model_name)
    return depth_indices


def _predict_drafts(predictor: Predictor, snapshot: Snapshot, indices: list[int]) -> list[_Draft]:
    drafts = []
    frames = map_in_threads(lambda index: read_frame(snapshot, index), indices)
    for frame, index in zip(track_progress(frames, "Drafting", len(indices)), indices, strict=True):
        probability = predictor(frame.rgb, frame.depth)
        shapes = _vectorize_prediction(threshold_probability(probability))
        mask = encode_mask(labelme.rasterize_shapes(shapes, snapshot.size), snapshot.size)
        uncertainty = float(np.mean(1 - np.abs(2 * probability - 1)))
        drafts.append(_Draft(snapshot.records[index].id, uncertainty, mask, shapes))
    return sorted(drafts, key=lambda draft: (-draft.uncertainty, draft.frame_id))


def _vectorize_prediction(binary_mask: Array) -> list[dict[str, Any]]:
    """Return coarse polygons, without small components and holes, which are tedious to delete."""
    for value in (True, False):
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(
            (binary_mask == value).view(np.uint8)
        )
        is_small = statistics[:, cv2.CC_STAT_AREA] < _MIN_COMPONENT_FRACTION * binary_mask.size
        is_small[0] = False
        binary_mask = binary_mask ^ is_small[labels]
    tolerance_pixels = _POLYGON_TOLERANCE_FRACTION * max(binary_mask.shape)
    return labelme.vectorize_mask(binary_mask.view(np.uint8), tolerance_pixels)
