"""Checks for frames that should have left the dataset."""

from collections.abc import Iterator
from pathlib import Path

from mjuglass.audit.context import AuditContext
from mjuglass.audit.findings import Finding
from mjuglass.core import NextStep, format_count
from mjuglass.dataset import PurgedIntervals


def check_purged_intervals(context: AuditContext) -> Iterator[Finding]:
    """Yield the frames that were imported into an interval after it had been purged."""
    snapshot = context.snapshot
    if not (purged_ids := snapshot.list_purged_ids()):
        return
    intervals = PurgedIntervals(snapshot)
    lifetimes = context.lifetimes
    first_purge = min(lifetimes[frame_id][1] for frame_id in purged_ids)
    frame_ids = tuple(
        record.id
        for record in context.records
        if lifetimes[record.id][0] > first_purge and intervals.contains_frame(record)
    )
    if frame_ids:
        evidence = (
            f"An import refilled a purged interval with {format_count(len(frame_ids), 'frame')}."
        )
        yield Finding("purged-interval", frame_ids, 1, evidence, NextStep.PURGE_FRAMES)


def check_swapped_frames(context: AuditContext) -> Iterator[Finding]:
    """Yield recorded frames whose color came from another camera, according to their recording."""
    recorded_ids = {record.id for record in context.records if record.recording}
    if not recorded_ids:
        return
    from mjuglass.importers import list_swapped_frame_ids

    locations = context.snapshot.read_locations()
    paths = {path for frame_id in recorded_ids for path in locations.get(frame_id, ())}
    directories = {Path(path).parent for path in paths if path.lower().endswith(".mcap")}
    for directory in sorted(directories):
        swapped_ids = list_swapped_frame_ids(sorted(directory.glob("[!.]*.mcap")))
        if frame_ids := tuple(sorted(swapped_ids & recorded_ids)):
            evidence = f"{directory.name}: color and depth came from different cameras."
            yield Finding("swapped-streams", frame_ids, 1, evidence, NextStep.REMOVE_FRAMES)
