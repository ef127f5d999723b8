"""Checks for empty and inverted masks, which need no model."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from mjuglass.audit.context import AuditContext, group_by_stream
from mjuglass.audit.findings import Finding
from mjuglass.core import NextStep
from mjuglass.dataset import SIMULATOR_ORIGIN, FrameRecord
from mjuglass.formats import ANNOTATION_FORMATS

_MAX_RARE_EMPTY_FRACTION = 0.1
_MAX_NEIGHBOR_SECONDS = 2.0
_MIN_CLASS_FRACTION = 0.05
_MOSTLY_GLASS_FRACTION = 0.6
_ALL_GLASS_FRACTION = 0.98
_OUTLIER_GLASS_RATIO = 3
_MIN_VALID_DEPTH_GAP = 0.3


def check_empty_masks(context: AuditContext) -> Iterator[Finding]:
    """Yield masks without glass that other evidence contradicts, since many are correct."""
    records = [record for record in context.records if record.is_labeled]
    empty_fraction = fmean([not record.glass_pixels for record in records] or [0])
    for indices in group_by_stream(records).values():
        for position, index in enumerate(indices):
            record = records[index]
            if record.glass_pixels:
                continue
            is_between_glass = 0 < position < len(indices) - 1 and all(
                _is_neighbor_with_glass(records[indices[position + offset]], record)
                for offset in (-1, 1)
            )
            if not record.background_pixels:
                weight = 3
                evidence = "Every pixel is marked as ignored."
            elif _is_unconfirmed(context, record):
                weight = 2
                evidence = f"Its {record.mask_origin} annotation was empty, and maybe untouched."
            elif is_between_glass:
                weight = 2
                evidence = "It marks no glass, although the frames before and after it do."
            elif (
                empty_fraction <= _MAX_RARE_EMPTY_FRACTION
                and record.mask_origin != SIMULATOR_ORIGIN
            ):
                weight = 1
                evidence = f"It marks no glass, unlike {1 - empty_fraction:.0%} of the masks."
            else:
                continue
            yield Finding("empty-mask", (record.id,), weight, evidence, NextStep.RELABEL_FRAME)


def _is_unconfirmed(context: AuditContext, record: FrameRecord) -> bool:
    """Return whether an empty mask came from an annotation that nobody confirmed."""
    if record.mask_origin not in {module.FORMAT for module in ANNOTATION_FORMATS}:
        return False
    versions = context.snapshot.list_mask_versions(record.id)
    is_from_export = versions[0].revision == context.lifetimes[record.id][0] and len(versions) == 1
    return not is_from_export and not any(
        version.details.confirms_no_glass or version.details.shapes or version.assignment_id
        for version in versions
        if version.mask.digest == record.mask_digest
    )


def _is_neighbor_with_glass(neighbor: FrameRecord, record: FrameRecord) -> bool:
    if neighbor.timestamp is None or record.timestamp is None:
        return False
    is_near = abs(neighbor.timestamp - record.timestamp) <= _MAX_NEIGHBOR_SECONDS
    return is_near and neighbor.glass_fraction > _MIN_CLASS_FRACTION


def check_inverted_masks(context: AuditContext) -> Iterator[Finding]:
    """Yield masks with far more glass than usual, or with invalid depth on the wrong side."""
    records = [record for record in context.records if record.is_labeled]
    if not records:
        return
    usual_fraction = np.percentile([record.glass_fraction for record in records], 75)
    gaps = list(map(_compute_valid_depth_gap, records))
    usual_gap = np.median([gap for gap in gaps if gap is not None] or [0])
    outlier_fraction = max(_MOSTLY_GLASS_FRACTION, _OUTLIER_GLASS_RATIO * usual_fraction)
    for record, gap in zip(records, gaps, strict=True):
        fraction = record.glass_fraction
        is_gap_reversed = gap is not None and min(usual_gap, -gap) > _MIN_VALID_DEPTH_GAP
        if fraction > min(_ALL_GLASS_FRACTION, outlier_fraction):
            evidence = (
                f"It marks {fraction:.0%} as glass; most masks mark under {usual_fraction:.0%}."
            )
        elif is_gap_reversed and fraction > usual_fraction:
            evidence = "Depth is invalid outside its glass; in other frames it is invalid inside."
        else:
            continue
        yield Finding("inverted-mask", (record.id,), fraction, evidence, NextStep.RELABEL_FRAME)


def _compute_valid_depth_gap(record: FrameRecord) -> float | None:
    """Return the fraction of valid depth in the background minus that in glass."""
    has_both_classes = _MIN_CLASS_FRACTION < record.glass_fraction < 1 - _MIN_CLASS_FRACTION
    if not record.has_depth or not has_both_classes:
        return None
    background_fraction = record.valid_depth_background_pixels / record.background_pixels
    return background_fraction - record.valid_depth_glass_pixels / record.glass_pixels
