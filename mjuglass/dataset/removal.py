"""Removing, restoring and purging frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import ConflictError, WorkspacePaths
from mjuglass.dataset.assignments import strip_rank_prefix
from mjuglass.dataset.export_log import clean_exports, resolve_logged_path
from mjuglass.dataset.frame_filter import FrameFilter
from mjuglass.dataset.purged_intervals import store_purged_interval
from mjuglass.dataset.query import create_frame_lookup
from mjuglass.dataset.records import FrameRecord
from mjuglass.dataset.storage.rows import Action
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.storage.transaction import open_transaction


@dataclass(frozen=True)
class RemovalResult:
    """The outcome of removing or restoring frames.

    Attributes:
        frame_ids: The affected frames.
        remaining_copies: After a purge, the files outside the dataset that contain the frames.
        duplicate_ids: Frames that remain in the dataset and have identical color pixels.
    """

    frame_ids: tuple[str, ...]
    remaining_copies: tuple[str, ...] = ()
    duplicate_ids: tuple[str, ...] = ()


def remove_frames(
    paths: WorkspacePaths, frame_filter: FrameFilter, purge: bool = False, dry_run: bool = False
) -> RemovalResult:
    """Exclude frames from all splits, exports and later imports.

    Args:
        paths: The workspace.
        frame_filter: Selects among all frames, including those removed earlier.
        purge: Also erase their pixels and masks, irreversibly.
        dry_run: Only select the frames.

    Raises:
        NotFoundError: If no frame matches.
        InvalidInputError: If the filter is empty, or a name is ambiguous.
    """

    def select_frames(snapshot: Snapshot) -> list[FrameRecord]:
        return frame_filter.select_frames(create_frame_lookup(snapshot, include_removed=True))

    if dry_run:
        return RemovalResult(_get_ids(select_frames(Snapshot(paths.dataset))))
    with open_transaction(paths.dataset, Action.REMOVE) as transaction:
        snapshot = Snapshot(paths.dataset)
        selected = select_frames(snapshot)
        frame_ids = {record.id for record in selected}
        for record in selected:
            transaction.set_removed(record.id, True)
        if purge:
            transaction.purge_frames(frame_ids)
            store_purged_interval(transaction, frame_filter, selected)
    copies = _locate_copies(paths, snapshot, selected) if purge else set()
    rgb_digests = {record.rgb_digest for record in selected}
    duplicates = [
        record
        for record in snapshot.records
        if record.rgb_digest in rgb_digests and record.id not in frame_ids
    ]
    return RemovalResult(_get_ids(selected), tuple(sorted(copies)), _get_ids(duplicates))


def restore_frames(
    paths: WorkspacePaths, frame_filter: FrameFilter, dry_run: bool = False
) -> RemovalResult:
    """Return removed frames to the dataset, skipping those that were purged.

    The arguments and other errors are those of `remove_frames`.

    Raises:
        ConflictError: If all selected frames were purged.
    """

    def select_ids() -> tuple[str, ...]:
        snapshot = Snapshot(paths.dataset, removed=True)
        frame_ids = _get_ids(frame_filter.select_frames(create_frame_lookup(snapshot)))
        purged_ids = snapshot.list_purged_ids()
        if purged_ids.issuperset(frame_ids):
            raise ConflictError(f"{frame_ids[0]} was purged, so it cannot be restored.")
        return tuple(frame_id for frame_id in frame_ids if frame_id not in purged_ids)

    if dry_run:
        return RemovalResult(select_ids())
    with open_transaction(paths.dataset, Action.RESTORE) as transaction:
        frame_ids = select_ids()
        for frame_id in frame_ids:
            transaction.set_removed(frame_id, False)
    return RemovalResult(frame_ids)


def _get_ids(records: Sequence[FrameRecord]) -> tuple[str, ...]:
    return tuple(record.id for record in records)


def _locate_copies(
    paths: WorkspacePaths, snapshot: Snapshot, records: Sequence[FrameRecord]
) -> set[str]:
    frame_ids = {record.id for record in records}
    locations = snapshot.read_locations()
    logged_paths = {path for frame_id in frame_ids for path in locations.get(frame_id, ())}
    logged_paths |= clean_exports(paths, frame_ids)
    logged_paths |= {
        assignment.path
        for assignment in snapshot.list_assignments()
        if assignment.path and not assignment.frames.keys().isdisjoint(frame_ids)
    }
    copies = {copy for path in logged_paths for copy in resolve_logged_path(paths, Path(path))}
    files = [path for path in paths.labels.rglob("*") if strip_rank_prefix(path.stem) in frame_ids]
    # After the workspace has moved, its recordings are no longer at the logged paths.
    for recording_id in {record.recording for record in records if record.recording}:
        files += paths.recordings.glob(f"*{recording_id}")
    return copies | {str(path.absolute()) for path in files}
