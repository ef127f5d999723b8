"""A check for depth in the wrong unit."""

from collections.abc import Iterator
from statistics import median

from mjuglass.audit.context import AuditContext, group_by_stream
from mjuglass.audit.findings import Finding
from mjuglass.core import NextStep

# Plausible median depths indoors.
_MIN_STREAM_MEDIAN_MM = 350
_MAX_STREAM_MEDIAN_MM = 4500
_MIN_FRAME_MEDIAN_MM = 100
_MAX_FRAME_MEDIAN_MM = 12_000
_MIN_VALID_DEPTH_FRACTION = 0.02


def check_depth_unit(context: AuditContext) -> Iterator[Finding]:
    """Yield streams whose median depth is implausible, and implausible frames of other streams."""
    statistics = context.statistics
    medians_by_stream = {
        name: {
            index: statistics[index].median_depth_mm
            for index in indices
            if statistics[index].valid_depth_fraction > _MIN_VALID_DEPTH_FRACTION
        }
        for name, indices in group_by_stream(context.records).items()
    }
    all_medians = [value for medians in medians_by_stream.values() for value in medians.values()]
    dataset_median_mm = median(all_medians or [0])
    for name, medians in medians_by_stream.items():
        if medians and _MIN_STREAM_MEDIAN_MM <= median(medians.values()) <= _MAX_STREAM_MEDIAN_MM:
            medians = {
                index: value
                for index, value in medians.items()
                if not _MIN_FRAME_MEDIAN_MM <= value <= _MAX_FRAME_MEDIAN_MM
            }
        if not medians:
            continue
        median_mm = median(medians.values())
        evidence = (
            f"{name}: the median depth of these frames is {median_mm:,.0f} mm. Indoors it is "
            f"usually {_MIN_STREAM_MEDIAN_MM} to {_MAX_STREAM_MEDIAN_MM:,}, and in this dataset "
            f"{dataset_median_mm:,.0f}."
        )
        frame_ids = tuple(context.records[index].id for index in medians)
        details = {"median_mm": median_mm}
        yield Finding(
            "depth-unit", frame_ids, len(frame_ids), evidence, NextStep.REIMPORT_DEPTH, details
        )
