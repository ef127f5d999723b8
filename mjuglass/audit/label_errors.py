"""A check for suspected label errors, by models that were not trained on the frame.

A count of wrong pixels would mostly find the model's own errors. But even a model that is unsure of
a pane rates it above its surroundings, so a boundary with no step across it is probably misplaced.
"""

import importlib.util
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mjuglass.audit.context import AuditContext
from mjuglass.audit.findings import Finding
from mjuglass.core import BACKGROUND, GLASS, Array, MjuglassError, NextStep, logger
from mjuglass.dataset import GlassDataset
from mjuglass.inference import Predictor
from mjuglass.runs import PARENT_FRAMES, match_run_frames

MIN_LABEL_ERROR_SCORE = 0.5
_MIN_VALIDATION_IOU = 15
_ANALYSIS_WIDTH_CELLS = 160
_BOUNDARY_KERNEL = np.ones((9, 9), np.uint8)
_SIGNIFICANT_AREA_FRACTION = 0.05
_SMALL_COMPONENT_FRACTION = 0.003
_MIN_REPORTED_FRACTION = 0.001
_EXPECTED_STEP_LOGIT = 1.0
_DECISIVE_MARGIN_LOGIT = 2.5
_IMPLAUSIBLE_GLASS_LOGIT = -7.0


class LabelError(NamedTuple):
    """How strongly a prediction contradicts a mask.

    Attributes:
        score: Both kinds of evidence combined, 0 to 1.
        unmarked_fraction: The fraction of the frame that is confidently glass but not marked.
        misplacement: 0 to 1. High if the prediction has no edge at the mask's boundary.
    """

    score: float
    unmarked_fraction: float
    misplacement: float


def check_label_errors(context: AuditContext) -> Iterator[Finding]:
    """Score each mask with the best run that was not trained on its frame. Needs torch."""
    if not importlib.util.find_spec("torch"):
        return
    data = GlassDataset(context.snapshot, labelled=True)
    pending_indices = list(range(len(data)))
    for run in sorted(context.runs, key=lambda run: -run.validation_iou):
        if run.validation_iou < _MIN_VALIDATION_IOU or not pending_indices:
            return
        is_trained = match_run_frames(run, data.records, ("train", PARENT_FRAMES))
        if not (indices := [index for index in pending_indices if not is_trained[index]]):
            continue
        try:
            predictor = Predictor.load(run.directory)
        except MjuglassError as error:
            logger.warning(error.message)
            continue
        if predictor.spec.requires_depth:
            indices = [index for index in indices if data.records[index].has_depth]
        pending_indices = sorted(set(pending_indices) - set(indices))
        context.checked_mask_counts[run.name] = len(indices)
        yield from _check_masks(predictor, run.name, data, indices)


def _check_masks(
    predictor: Predictor, run_name: str, data: GlassDataset, indices: list[int]
) -> Iterator[Finding]:
    from mjuglass.evaluation import iterate_predictions

    for sample, probability in iterate_predictions(predictor.inference_backend, data, indices):
        error = score_label_error(sample["mask"], probability)
        if error.score >= MIN_LABEL_ERROR_SCORE:
            evidence = f"{run_name}, which was not trained on it, {_describe_error(error)}."
            yield Finding(
                "disputed-mask", (sample["id"],), error.score, evidence, NextStep.RELABEL_FRAME
            )


def _describe_error(error: LabelError) -> str:
    unmarked = f"predicts unmarked glass in {error.unmarked_fraction:.1%} of the frame"
    if error.misplacement < error.score / 2:
        return unmarked
    misplaced = "predicts no pane at the mask's boundary"
    return (
        f"{misplaced}, and {unmarked}"
        if error.unmarked_fraction > _MIN_REPORTED_FRACTION
        else misplaced
    )


def score_label_error(mask: Array, probability: Array) -> LabelError:
    """Compare a mask with a model's probability of glass."""
    stride = max(mask.shape[1] // _ANALYSIS_WIDTH_CELLS, 1)
    mask = np.ascontiguousarray(mask[::stride, ::stride])
    probability = np.ascontiguousarray(probability[::stride, ::stride])
    logits = np.log((probability + 1e-5) / (1 - probability + 1e-5))
    is_glass, is_background = mask == GLASS, mask == BACKGROUND
    # A background pixel counts from a logit of 1, and fully from 3.
    unmarked_fraction = float((logits[is_background] - 1).clip(0, 2).sum()) / 2 / mask.size
    agreed_fraction = float(probability[is_glass].sum()) / mask.size
    omission = unmarked_fraction / (
        unmarked_fraction + agreed_fraction + _SIGNIFICANT_AREA_FRACTION
    )
    misplacement = _score_misplacement(is_glass, is_background, logits)
    return LabelError(1 - (1 - omission) * (1 - misplacement), unmarked_fraction, misplacement)


def _score_misplacement(is_glass: Array, is_background: Array, logits: Array) -> float:
    inner_band = is_glass & cv2.dilate(is_background.view(np.uint8), _BOUNDARY_KERNEL).view(bool)
    outer_band = is_background & cv2.dilate(is_glass.view(np.uint8), _BOUNDARY_KERNEL).view(bool)
    if not inner_band.any():
        return 0.0
    glass_count = np.count_nonzero(is_glass)
    glass_logit = float(logits[is_glass].mean())
    step_logit = float(logits[inner_band].mean() - logits[outer_band].mean())
    # The median logit of the most probable pixels, as many as the mask has.
    best_logit = float(np.partition(logits.ravel(), -glass_count // 2)[-glass_count // 2])
    margin = max(best_logit - glass_logit, _IMPLAUSIBLE_GLASS_LOGIT - glass_logit, 0)
    confidence = min(margin / _DECISIVE_MARGIN_LOGIT, 1)
    size_weight = glass_count / (glass_count + _SMALL_COMPONENT_FRACTION * is_glass.size)
    return float(size_weight * confidence / (1 + math.exp(2 * (step_logit - _EXPECTED_STEP_LOGIT))))
