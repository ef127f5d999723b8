"""An immutable view of a workspace's dataset."""

import copy
import json
import os
import sqlite3
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from mjuglass.core import Array, ConflictError, CorruptDataError, NextStep
from mjuglass.dataset.assignments import Assignment
from mjuglass.dataset.image_statistics import PURGED_STATISTICS, THUMBNAIL_SIZE, ImageStatistics
from mjuglass.dataset.intrinsics import fit_calibration
from mjuglass.dataset.records import DifficultSplit, FrameRecord
from mjuglass.dataset.serialization import parse_difficult_split
from mjuglass.dataset.storage import catalog, rows
from mjuglass.dataset.storage.codecs import MASK_CODEC
from mjuglass.dataset.storage.properties import select_properties, select_property
from mjuglass.dataset.storage.shards import read_slot
from mjuglass.dataset.store import FrameChunks

# The columns are the fields of FrameRecord, followed by those that locate the frame's data.
# With max(), SQLite takes the other columns from the row that holds the maximum.
_FRAMES_QUERY = """
SELECT f.id, f.name, f.source, f.camera, f.timestamp, s.time_group, s.split, f.recording,
    f.sequence, f.simulated, p.source_width, p.source_height, p.calibration, p.rgb_digest,
    p.depth_digest, m.digest, m.origin, coalesce(m.glass_pixels, 0),
    coalesce(m.background_pixels, 0), s.depth_in_glass, s.depth_in_background,
    s.pixels, s.mask, s.draft, s.queued IS coalesce(s.mask, 0)
FROM (SELECT *, max(revision) FROM states WHERE revision <= ?1 AND {condition} GROUP BY frame) s
JOIN frames f ON f.number = s.frame
JOIN pixels p ON p.number = s.pixels
LEFT JOIN masks m ON m.number = s.mask
WHERE s.removed = ?2 ORDER BY s.frame
"""
_CHUNKS_QUERY = """
SELECT *, (SELECT chunk FROM masks WHERE number = ?2) AS mask FROM pixels WHERE number = ?1
"""
_SIMULATED_INDEX = FrameRecord._fields.index("simulated")
_CALIBRATION_INDEX = FrameRecord._fields.index("calibration")


class Snapshot:
    """A `Store` of a dataset directory, fixed at the revision that is current when it is created.

    It is picklable, and safe in threads and after a fork.

    Args:
        directory: The dataset's directory.
        removed: List the removed frames instead of the others.
        frame_id: List only this frame.

    Attributes:
        revision: The number of the revision, or 0 if there is none.

    Raises:
        NotFoundError: If `directory` contains no dataset.
        CorruptDataError: If its catalog cannot be parsed.
    """

    def __init__(self, directory: Path, removed: bool = False, frame_id: str | None = None) -> None:
        self.path = directory.absolute()
        self._thread_state = threading.local()
        with catalog.open_catalog(directory) as connection:
            latest = rows.select_latest_revision(connection)
            self.revision = latest.number
            self.size = latest.size
            self.split_kind = latest.split_kind
            connection.row_factory = None
            self.difficult = self._read_difficult_split(connection)
            calibrations = {
                number: fit_calibration(text, self.size)
                for number, text in connection.execute("SELECT number, json FROM calibrations")
            }
            condition = "frame = (SELECT number FROM frames WHERE id = ?3)"
            query = _FRAMES_QUERY.format(condition=condition if frame_id else "?3 IS NULL")
            frame_rows = connection.execute(query, [self.revision, removed, frame_id]).fetchall()
        self.records: list[FrameRecord] = []
        self._pixels_numbers: list[int] = []
        self._mask_numbers: list[int | None] = []
        self._draft_numbers: list[int | None] = []
        self._queued_flags: list[int] = []
        for *values, pixels_number, mask_number, draft_number, queued_flag in frame_rows:
            values[_SIMULATED_INDEX] = bool(values[_SIMULATED_INDEX])
            values[_CALIBRATION_INDEX] = calibrations.get(values[_CALIBRATION_INDEX])
            self.records.append(FrameRecord._make(values))
            self._pixels_numbers.append(pixels_number)
            self._mask_numbers.append(mask_number)
            self._draft_numbers.append(draft_number)
            self._queued_flags.append(queued_flag)

    def _read_difficult_split(self, connection: sqlite3.Connection) -> DifficultSplit:
        query = "SELECT json FROM minings WHERE revision <= ? ORDER BY revision DESC LIMIT 1"
        row = connection.execute(query, [self.revision]).fetchone()
        try:
            return parse_difficult_split(json.loads(row[0]) if row else [])
        except (ValueError, KeyError) as error:
            raise sqlite3.DatabaseError("the difficult split is corrupt") from error

    def replace_difficult_split(self, difficult: DifficultSplit) -> "Snapshot":
        """Return a copy with another difficult split. Nothing is stored."""
        snapshot = copy.copy(self)
        snapshot.difficult = difficult
        return snapshot

    def replace_splits(self, splits: dict[str, str]) -> "Snapshot":
        """Return a copy in which `splits` overrides the split by frame id. Nothing is stored."""
        snapshot = copy.copy(self)
        snapshot.records = [
            record._replace(split=splits.get(record.id, record.split)) for record in self.records
        ]
        return snapshot

    def get_mask_number(self, index: int) -> int | None:
        """Return the `MaskVersion.number` of a frame's mask."""
        return self._mask_numbers[index]

    def has_draft(self, index: int) -> bool:
        """Return whether a frame has a draft."""
        return self._draft_numbers[index] is not None

    def list_draft_indices(self) -> list[int]:
        """Return the indices of the frames that have a draft."""
        return [index for index, number in enumerate(self._draft_numbers) if number]

    def is_queued(self, index: int) -> bool:
        """Return whether a frame is queued for relabeling."""
        return bool(self._queued_flags[index])

    def list_revisions(self) -> list[rows.Revision]:
        """Return the revisions up to this one, oldest first."""
        with catalog.open_catalog(self.path) as connection:
            return rows.select_revisions(connection, self.revision)

    def list_assignments(self) -> list[Assignment]:
        """Return the assignments, oldest first."""
        with catalog.open_catalog(self.path) as connection:
            return rows.select_assignments(connection, self.revision)

    def list_mask_versions(self, frame_id: str) -> list[rows.MaskVersion]:
        """Return every mask and draft that a frame has had, oldest first."""
        with catalog.open_catalog(self.path) as connection:
            mask_rows = rows.select_mask_rows(connection, frame_id, self.revision)
        return list(map(rows.parse_mask_version, mask_rows))

    def list_test_draft_ids(self) -> set[str]:
        """Return the frames that got a draft while they were in the test split."""
        with catalog.open_catalog(self.path) as connection:
            return rows.select_test_draft_ids(connection, self.revision)

    def list_purged_ids(self) -> set[str]:
        """Return the frames whose pixels have been erased."""
        query = "SELECT frame FROM pixels WHERE shard IS NULL"
        return {frame_id for (frame_id,) in self._select_rows(query)}

    def read_property(self, key: str) -> Any:
        """Return the last value that `Transaction.set_property` stored for `key`, or None."""
        with catalog.open_catalog(self.path) as connection:
            return select_property(connection, key, self.revision)

    def read_properties(self, prefix: str) -> dict[str, Any]:
        """Return the properties whose key starts with `prefix`, by the rest of the key."""
        with catalog.open_catalog(self.path) as connection:
            return select_properties(connection, prefix, self.revision)

    def read_locations(self) -> dict[str, list[str]]:
        """Return the files that each frame id was imported from, oldest first."""
        query = """
            SELECT id, path FROM locations l JOIN frames f ON f.number = l.frame
            WHERE l.revision <= ? ORDER BY l.revision
        """
        locations = defaultdict(list)
        for frame_id, path in self._select_rows(query, self.revision):
            locations[frame_id].append(path)
        return dict(locations)

    def read_frame_lifetimes(self) -> dict[str, tuple[int, int]]:
        """Return the revisions in which each frame id was added, and last changed or removed."""
        query = """
            SELECT id, f.revision, max(s.revision) FROM frames f JOIN states s ON s.frame = f.number
            WHERE s.revision <= ? GROUP BY f.number
        """
        return {row[0]: (row[1], row[2]) for row in self._select_rows(query, self.revision)}

    def list_ids_after_last_split(self) -> set[str]:
        """Return the ids that had a split, and were not removed, when splits were last built."""
        query = """
            SELECT id FROM frames JOIN (
                SELECT *, max(revision) FROM states WHERE revision <= (
                    SELECT max(number) FROM revisions WHERE action = ? AND number <= ?
                ) GROUP BY frame
            ) s ON s.frame = frames.number WHERE s.split IS NOT NULL AND NOT s.removed
        """
        action = rows.Action.BUILD_SPLITS.value
        return {frame_id for (frame_id,) in self._select_rows(query, action, self.revision)}

    def _select_rows(self, query: str, *parameters: object) -> list[Any]:
        with catalog.open_catalog(self.path) as connection:
            connection.row_factory = None
            return connection.execute(query, parameters).fetchall()

    def read_image_statistics(self) -> list[ImageStatistics]:
        """Return the statistics of each record, or `PURGED_STATISTICS`."""
        if not self.records:
            return []
        query = f"SELECT pixels, {', '.join(rows.STATISTICS_COLUMNS)} FROM looks"
        with catalog.open_catalog(self.path) as connection:
            connection.row_factory = None
            by_number = {row[0]: ImageStatistics(*row[1:]) for row in connection.execute(query)}
        return [by_number.get(number, PURGED_STATISTICS) for number in self._pixels_numbers]

    def read_thumbnails(self) -> Array:
        """Return the gray thumbnail of each record, as a uint8 N×H×W array."""
        indices = {number: index for index, number in enumerate(self._pixels_numbers)}
        thumbnails = np.zeros((len(indices), *THUMBNAIL_SIZE.shape), np.uint8)
        with catalog.open_catalog(self.path) as connection:
            for number, gray in connection.execute("SELECT pixels, grey FROM thumbnails"):
                if number in indices:
                    thumbnails[indices[number]].flat = np.frombuffer(gray, np.uint8)
        return thumbnails

    def read_mask(self, index: int) -> Array:
        """Decode a frame's mask without reading its images. An absent mask is all `IGNORE`.

        Raises:
            CorruptDataError: If it fails its checksum.
        """
        return self._read_mask_version(index, self._mask_numbers[index])

    def read_draft(self, index: int) -> Array:
        """Decode a frame's draft, like `read_mask`."""
        return self._read_mask_version(index, self._draft_numbers[index])

    def _read_mask_version(self, index: int, number: int | None) -> Array:
        query = "SELECT (SELECT chunk FROM masks WHERE number = ?)"
        with catalog.translate_sqlite_errors(self.path):
            ((chunk,),) = self._get_connection().execute(query, [number]).fetchall()
        try:
            return MASK_CODEC.decode(chunk, self.size)
        except ValueError as error:
            reason = f"the mask of {self.records[index].id} is corrupt."
            raise CorruptDataError(reason, self.path, NextStep.VERIFY_DATASET) from error

    def read_chunks(self, index: int) -> FrameChunks:
        """Read the compressed arrays of `records[index]`.

        Raises:
            ConflictError: If the frame has been purged since the snapshot was created.
        """
        try:
            return self._read_chunks(index)
        except FileNotFoundError:
            # A purge moved the frame to a new shard between the query and the read.
            return self._read_chunks(index)

    def _read_chunks(self, index: int) -> FrameChunks:
        numbers = self._pixels_numbers[index], self._mask_numbers[index]
        with catalog.translate_sqlite_errors(self.path):
            (row,) = self._get_connection().execute(_CHUNKS_QUERY, numbers).fetchall()
        if row["shard"] is None:
            raise ConflictError(
                f"frame {row['frame']} has been purged. Open the dataset again.", self.path
            )
        slot = read_slot(self.path / catalog.SHARD_DIRECTORY_NAME, row)
        return slot.rgb, slot.depth, row["mask"]

    def _get_connection(self) -> sqlite3.Connection:
        holder = getattr(self._thread_state, "holder", None)
        if holder is None or holder.process_id != os.getpid():
            holder = self._thread_state.holder = _ConnectionHolder(self.path)
        return holder.connection

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_thread_state": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _thread_state=threading.local())


class _ConnectionHolder:
    """Closes a connection when its thread ends. A connection must not be used after a fork."""

    def __init__(self, directory: Path) -> None:
        self.process_id = os.getpid()
        self.connection = catalog.connect_catalog(directory)

    def __del__(self) -> None:
        if hasattr(self, "connection"):
            self.connection.close()


def read_current_revision(directory: Path) -> int:
    """Return the number of the dataset's last revision, without loading its records."""
    with catalog.open_catalog(directory) as connection:
        return rows.select_latest_revision(connection).number


def read_all_records(directory: Path) -> list[FrameRecord]:
    """Return the dataset's records, followed by those of its removed frames."""
    return Snapshot(directory).records + Snapshot(directory, removed=True).records
