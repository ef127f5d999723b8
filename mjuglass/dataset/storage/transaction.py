"""Changing a dataset. All changes of one transaction become visible at once, or not at all."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mjuglass.core import (
    BACKGROUND,
    GLASS,
    Array,
    ConflictError,
    CorruptDataError,
    NextStep,
    NotFoundError,
    Size,
)
from mjuglass.dataset.assignments import Assignment, serialize_assignment
from mjuglass.dataset.records import DifficultSplit, FrameMetadata
from mjuglass.dataset.serialization import serialize_difficult_split
from mjuglass.dataset.storage import catalog, rows
from mjuglass.dataset.storage.codecs import MASK_CODEC
from mjuglass.dataset.storage.encoding import EncodedMask
from mjuglass.dataset.storage.lock import hold_write_lock
from mjuglass.dataset.storage.pixel_store import PixelStore, StoredPixels
from mjuglass.dataset.storage.properties import format_property_marker, select_property
from mjuglass.dataset.storage.rows import Action, FrameState, MaskDetails, MaskVersion, Revision

# With max(), SQLite takes the other columns from the row that holds the maximum.
_CURRENT_STATES = "(SELECT *, max(revision) FROM states GROUP BY frame)"


@contextmanager
def open_transaction(
    directory: Path, action: Action, create: bool = False, size: Size | None = None
) -> Iterator["Transaction"]:
    """Lock a dataset, and yield a transaction that becomes one revision if the block succeeds.

    Args:
        directory: The dataset's directory.
        action: The revision's action.
        create: Create the dataset if it does not exist.
        size: The frame size of a new dataset. An existing one must have this size.

    Raises:
        NotFoundError: If the dataset does not exist and `create` is false.
        ConflictError: If another process holds the lock, or the dataset has another size.
        ResourceError: If the catalog cannot be written.
        CorruptDataError: If it cannot be parsed.
    """
    if create:
        directory.mkdir(parents=True, exist_ok=True)
    else:
        catalog.require_dataset(directory)
    with hold_write_lock(directory, action.value), catalog.translate_sqlite_errors(directory):
        if not catalog.has_dataset(directory):
            catalog.create_catalog(directory)
        with catalog.open_catalog(directory) as connection:
            transaction = Transaction(directory, connection, size)
            yield transaction
            transaction._commit_revision(action)


class Transaction:
    """The typed write interface of a dataset. Its queries include its own changes.

    Attributes:
        directory: The dataset's directory.
        revision: The number that the new revision will have.
        size: The size of the dataset's frames.
        split_kind: The description of the splits that the new revision will have.
        pixels: Stores color and depth.

    Raises:
        ConflictError: If the dataset has another size than `size`.
    """

    def __init__(self, directory: Path, connection: sqlite3.Connection, size: Size | None) -> None:
        self.directory = directory
        self._connection = connection
        # EXTRA also syncs the directory after deleting the journal, so commits survive power loss.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA secure_delete = ON")
        latest = rows.select_latest_revision(connection)
        if size and latest.number and size != latest.size:
            reason = f"has frame size {latest.size}, but size {size} was requested."
            raise ConflictError(reason, directory)
        self.revision = latest.number + 1
        self.size = size or latest.size
        self.split_kind = latest.split_kind
        self.pixels = PixelStore(connection, directory, self.size, self.revision)
        self._has_changes = False
        self._property_count = 0
        self._roll_back_unfinished_revision()

    def find_state(self, frame_id: str) -> FrameState | None:
        """Return a frame's state, or None if the dataset has never had the frame."""
        row = self._select_state_row(frame_id)
        return rows.parse_state(frame_id, row) if row else None

    def get_state(self, frame_id: str) -> FrameState:
        """Return the state of a frame that exists, whether removed or not.

        Raises:
            NotFoundError: If the dataset has never had the frame.
        """
        return rows.parse_state(frame_id, self._get_state_row(frame_id))

    def list_states(self) -> list[FrameState]:
        """Return the states of all frames, including the removed ones."""
        query = f"SELECT id, s.* FROM {_CURRENT_STATES} s JOIN frames ON frames.number = s.frame"
        return [rows.parse_state(row["id"], row) for row in self._connection.execute(query)]

    def list_state_changes(self, revision: int) -> list[tuple[FrameState, FrameState]]:
        """Return the state before and after `revision`, for each existing frame that it changed."""
        query = (
            "SELECT id, s.* FROM states s JOIN frames f ON f.number = s.frame WHERE s.revision = ?"
        )
        changes = []
        for row in self._connection.execute(query, [revision]).fetchall():
            if previous_row := self._select_state_row(row["id"], max_revision=revision - 1):
                before = rows.parse_state(row["id"], previous_row)
                changes.append((before, rows.parse_state(row["id"], row)))
        return changes

    def list_revisions(self) -> list[Revision]:
        """Return the committed revisions, oldest first."""
        return rows.select_revisions(self._connection, self.revision)

    def list_removed_rgb_digests(self) -> set[str]:
        """Return the digest of each color image that a removed frame has had."""
        query = f"""
            SELECT rgb_digest FROM states JOIN pixels ON pixels.number = states.pixels
            WHERE states.frame IN (SELECT frame FROM {_CURRENT_STATES} WHERE removed)
        """
        return {digest for (digest,) in self._connection.execute(query)}

    def list_test_draft_ids(self) -> set[str]:
        """Return the frames that got a draft while they were in the test split."""
        return rows.select_test_draft_ids(self._connection, self.revision)

    def list_past_pixels(self, frame_id: str) -> list[StoredPixels]:
        """Return each version of color and depth that a frame has had."""
        query = "SELECT DISTINCT pixels FROM states WHERE frame = ?"
        numbers = self._connection.execute(query, [self._get_frame_number(frame_id)]).fetchall()
        return [self.pixels.get_pixels(number) for (number,) in numbers]

    def is_purged(self, frame_id: str) -> bool:
        """Return whether the frame's pixels have been erased."""
        return self.pixels.get_pixels(self.get_state(frame_id).pixels_number).is_purged

    def add_frame(self, frame_id: str, metadata: FrameMetadata, pixels_number: int) -> None:
        """Add a frame without a mask or a split."""
        frame_number = self._insert_versioned_row(
            "frames",
            id=frame_id,
            name=metadata.name,
            source=metadata.source,
            camera=metadata.camera,
            timestamp=metadata.timestamp,
            recording=metadata.recording,
            sequence=metadata.sequence,
            simulated=int(metadata.simulated),
        )
        self._insert_state(frame_number, FrameState(frame_id, pixels_number), (0, 0))

    def set_pixels(self, frame_id: str, pixels_number: int) -> None:
        """Replace a frame's color and depth."""
        self._update_state(frame_id, pixels_number=pixels_number)

    def set_mask(
        self, frame_id: str, mask_number: int | None, draft_number: int | None = None
    ) -> None:
        """Select the versions that are a frame's mask and its draft."""
        self._update_state(frame_id, mask_number=mask_number, draft_number=draft_number)

    def set_split(self, frame_id: str, split: str | None, group: str | None) -> None:
        """Assign a frame to a split."""
        self._update_state(frame_id, split=split, group=group)

    def set_removed(self, frame_id: str, is_removed: bool) -> None:
        """Remove or restore a frame."""
        self._update_state(frame_id, is_removed=is_removed)

    def set_queued(self, frame_id: str, is_queued: bool) -> None:
        """Add a frame to the relabeling queue until its mask changes, or remove it."""
        mask_number = self.get_state(frame_id).mask_number or 0
        self._update_state(frame_id, queued_mask_number=mask_number if is_queued else None)

    def purge_frames(self, frame_ids: Collection[str]) -> None:
        """Erase the pixels, masks and shapes of removed frames. Their digests are kept."""
        self.pixels.purge_frames(frame_ids)
        for frame_id in frame_ids:
            for row in rows.select_mask_rows(self._connection, frame_id, self.revision):
                catalog.update_row(self._connection, "masks", row, chunk=None, notes=None)

    def add_location(self, frame_id: str, path: str) -> None:
        """Record a file that contains the frame, so that a purge can list it."""
        frame_number = self._get_frame_number(frame_id)
        query = "SELECT 1 FROM locations WHERE frame = ? AND path = ?"
        if not self._select_row(query, frame_number, path):
            self._insert_versioned_row("locations", frame=frame_number, path=path)

    def get_mask_version(self, number: int | None) -> MaskVersion | None:
        """Return the version with `number`, or None for None."""
        row = self._select_row("SELECT * FROM masks WHERE number = ?", number)
        return rows.parse_mask_version(row) if row else None

    def list_mask_versions(self, frame_id: str) -> list[MaskVersion]:
        """Return every mask and draft that a frame has had, oldest first."""
        mask_rows = rows.select_mask_rows(self._connection, frame_id, self.revision)
        return list(map(rows.parse_mask_version, mask_rows))

    def add_mask_version(
        self,
        frame_id: str,
        mask: EncodedMask,
        origin: str,
        assignment_id: str | None = None,
        details: MaskDetails | None = None,
    ) -> int:
        """Append to a frame's history, and return the version's number for `set_mask`."""
        return self._insert_versioned_row(
            "masks",
            frame=self._get_frame_number(frame_id),
            origin=origin,
            digest=mask.digest,
            glass_pixels=mask.glass_pixels,
            background_pixels=mask.background_pixels,
            handout=assignment_id,
            notes=rows.serialize_mask_details(details or MaskDetails()),
            chunk=mask.chunk,
        )

    def read_mask(self, number: int) -> Array:
        """Decode the mask version with `number`.

        Raises:
            CorruptDataError: If it fails its checksum.
        """
        (chunk,) = self._select_row("SELECT chunk FROM masks WHERE number = ?", number)
        try:
            return MASK_CODEC.decode(chunk, self.size)
        except ValueError as error:
            reason = f"mask version {number} is corrupt."
            raise CorruptDataError(reason, self.directory, NextStep.VERIFY_DATASET) from error

    def list_assignments(self) -> list[Assignment]:
        """Return the assignments, oldest first."""
        return rows.select_assignments(self._connection, self.revision)

    def add_assignment(self, assignment: Assignment) -> None:
        """Record frames that were assigned to an annotator."""
        text = serialize_assignment(assignment)
        self._insert_versioned_row("handouts", id=assignment.id, json=text)

    def set_difficult_split(self, difficult: DifficultSplit) -> None:
        """Replace the difficult split."""
        self._insert_versioned_row("minings", json=json.dumps(serialize_difficult_split(difficult)))

    def has_marker(self, marker: str) -> bool:
        """Return whether `add_marker` has been called with `marker`."""
        return self._select_row("SELECT 1 FROM marks WHERE mark = ?", marker) is not None

    def add_marker(self, marker: str) -> None:
        """Store `marker` permanently."""
        if not self.has_marker(marker):
            self._insert_versioned_row("marks", mark=marker)

    def read_property(self, key: str) -> Any:
        """Return the last value that `set_property` stored for `key`, or None."""
        return select_property(self._connection, key, self.revision)

    def set_property(self, key: str, value: Any) -> None:
        """Store a JSON value for `key`, which must not contain a newline."""
        self._property_count += 1
        marker = format_property_marker(key, value, self.revision, self._property_count)
        self._insert_versioned_row("marks", mark=marker)

    def flush_changes(self) -> None:
        """Write the changes so far to disk, to keep the journal short. Readers do not see them."""
        self._connection.commit()

    def _select_row(self, query: str, *parameters: object) -> Any:
        return self._connection.execute(query, parameters).fetchone()

    def _get_frame_number(self, frame_id: str) -> int:
        return int(self._select_row("SELECT number FROM frames WHERE id = ?", frame_id)[0])

    def _select_state_row(self, frame_id: str, max_revision: int | None = None) -> Any:
        query = """
            SELECT * FROM states
            WHERE frame = (SELECT number FROM frames WHERE id = ?) AND revision <= ?
            ORDER BY revision DESC LIMIT 1
        """
        revision = self.revision if max_revision is None else max_revision
        return self._select_row(query, frame_id, revision)

    def _get_state_row(self, frame_id: str) -> sqlite3.Row:
        row: sqlite3.Row | None = self._select_state_row(frame_id)
        if row is None:
            raise NotFoundError(f"has no frame {frame_id}.", self.directory)
        return row

    def _update_state(self, frame_id: str, **changes: Any) -> None:
        row = self._get_state_row(frame_id)
        before = rows.parse_state(frame_id, row)
        after = before._replace(**changes)
        if after == before:
            return
        valid_depth_counts = row["depth_in_glass"], row["depth_in_background"]
        if (after.pixels_number, after.mask_number) != (before.pixels_number, before.mask_number):
            valid_depth_counts = self._count_valid_depth(after)
        self._insert_state(row["frame"], after, valid_depth_counts)

    def _count_valid_depth(self, state: FrameState) -> tuple[int, int]:
        """Return the number of glass pixels and of background pixels that have valid depth."""
        if state.mask_number is None:
            return 0, 0
        is_valid = self.pixels.read_depth(state.pixels_number) != 0
        mask = self.read_mask(state.mask_number)
        return (
            int(np.count_nonzero(is_valid & (mask == GLASS))),
            int(np.count_nonzero(is_valid & (mask == BACKGROUND))),
        )

    def _insert_state(
        self, frame_number: int, state: FrameState, valid_depth_counts: tuple[int, int]
    ) -> None:
        self._insert_versioned_row(
            "states",
            frame=frame_number,
            depth_in_glass=valid_depth_counts[0],
            depth_in_background=valid_depth_counts[1],
            **rows.serialize_state(state),
        )

    def _insert_versioned_row(self, table: str, **values: Any) -> int:
        if not self._has_changes:
            catalog.insert_row(self._connection, "unfinished", revision=self.revision)
            self._has_changes = True
        return catalog.insert_row(self._connection, table, revision=self.revision, **values)

    def _roll_back_unfinished_revision(self) -> None:
        if self._select_row("SELECT 1 FROM unfinished"):
            for table in catalog.VERSIONED_TABLES:
                statement = f"DELETE FROM {table} WHERE revision >= ?"
                self._connection.execute(statement, [self.revision])
            self._connection.execute("DELETE FROM unfinished")
        self.pixels.delete_discarded_files()

    def _commit_revision(self, action: Action) -> None:
        if self._has_changes:
            self._connection.execute("DELETE FROM unfinished")
            catalog.insert_row(
                self._connection,
                "revisions",
                number=self.revision,
                time=time.time(),
                action=action.value,
                width=self.size.width,
                height=self.size.height,
                split_kind=self.split_kind,
            )
        self._connection.commit()
        # The revision is committed. The next transaction deletes any files that remain.
        with suppress(sqlite3.Error):
            self.pixels.delete_discarded_files()
