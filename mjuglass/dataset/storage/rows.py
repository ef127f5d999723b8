"""Typed rows of the catalog, and the queries that snapshots and transactions share."""

import json
import sqlite3
from enum import Enum
from typing import Any, NamedTuple

from mjuglass.core import DEFAULT_SIZE, Size
from mjuglass.dataset.assignments import Assignment, parse_assignment
from mjuglass.dataset.records import DRAFT_ORIGIN
from mjuglass.dataset.storage.encoding import EncodedMask

STATISTICS_COLUMNS = (
    "brightness",
    "glare",
    "clutter",
    "sharpness",
    "depth_share",
    "median_depth_mm",
)
"""The column of the `looks` table for each field of `ImageStatistics`, in order."""

UNDO_MARKER_PREFIX = "undone:"
"""Followed by a revision's number, it marks that revision as undone."""


class Action(str, Enum):
    """What a revision did. The values are stored."""

    IMPORT_FRAMES = "import"
    OPEN_ANNOTATOR = "annotate"
    PACK_ASSIGNMENTS = "annotate pack"
    IMPORT_ANNOTATIONS = "annotate import"
    SUGGEST_MASKS = "annotate suggest"
    UNDO_ANNOTATIONS = "annotate undo"
    BUILD_SPLITS = "build-split"
    REMOVE = "remove"
    RESTORE = "restore"
    REVIEW = "view"


class Revision(NamedTuple):
    """One committed transaction. The default represents none. `timestamp` is in Unix seconds."""

    number: int = 0
    timestamp: float = 0.0
    action: str = ""
    size: Size = DEFAULT_SIZE
    split_kind: str | None = None


class FrameState(NamedTuple):
    """The mutable attributes of a frame, as of one revision.

    Attributes:
        frame_id: The frame's id.
        pixels_number: Its color and depth, as a `StoredPixels.number`.
        mask_number: Its mask, as a `MaskVersion.number`.
        draft_number: Its draft, likewise.
        split: Its split.
        group: The group with which it was assigned to the split.
        is_removed: Whether it is removed.
        queued_mask_number: The mask that was queued for relabeling, or 0 if it had none. The
            frame leaves the queue when its mask changes.
    """

    frame_id: str
    pixels_number: int
    mask_number: int | None = None
    draft_number: int | None = None
    split: str | None = None
    group: str | None = None
    is_removed: bool = False
    queued_mask_number: int | None = None

    @property
    def mask_numbers(self) -> tuple[int | None, int | None]:
        """The numbers of the mask and the draft."""
        return self.mask_number, self.draft_number

    @property
    def is_queued(self) -> bool:
        """Whether the frame is queued for relabeling."""
        return self.queued_mask_number == (self.mask_number or 0)


class MaskDetails(NamedTuple):
    """Optional information that is stored with a mask.

    Attributes:
        shapes: The labelme shapes that it was rasterized from.
        uncertainty: For a draft, the model's mean uncertainty, 0 to 1.
        run_name: For a draft, the run that predicted it.
        confirms_no_glass: For an annotation without glass, True if a person decided on that.
    """

    shapes: list[dict[str, Any]] | None = None
    uncertainty: float | None = None
    run_name: str | None = None
    confirms_no_glass: bool | None = None


class MaskVersion(NamedTuple):
    """One mask or draft in a frame's history."""

    number: int
    revision: int
    origin: str
    mask: EncodedMask
    assignment_id: str | None
    details: MaskDetails


def parse_state(frame_id: str, row: sqlite3.Row) -> FrameState:
    """Convert a row of the `states` table."""
    return FrameState(
        frame_id,
        pixels_number=row["pixels"],
        mask_number=row["mask"],
        draft_number=row["draft"],
        split=row["split"],
        group=row["time_group"],
        is_removed=bool(row["removed"]),
        queued_mask_number=row["queued"],
    )


def serialize_state(state: FrameState) -> dict[str, Any]:
    """Return the columns of the `states` table that `state` determines."""
    return {
        "pixels": state.pixels_number,
        "mask": state.mask_number,
        "draft": state.draft_number,
        "split": state.split,
        "time_group": state.group,
        "removed": int(state.is_removed),
        "queued": state.queued_mask_number,
    }


def serialize_mask_details(details: MaskDetails) -> str | None:
    """Return the `notes` column of the `masks` table."""
    document = {
        "shapes": details.shapes,
        "uncertainty": details.uncertainty,
        "run": details.run_name,
        "no_glass": details.confirms_no_glass,
    }
    document = {key: value for key, value in document.items() if value is not None}
    return json.dumps(document) if document else None


def parse_mask_version(row: sqlite3.Row) -> MaskVersion:
    """Convert a row of the `masks` table."""
    details = json.loads(row["notes"]) if row["notes"] else {}
    return MaskVersion(
        number=row["number"],
        revision=row["revision"],
        origin=row["origin"],
        mask=EncodedMask(
            row["chunk"], row["digest"], row["glass_pixels"], row["background_pixels"]
        ),
        assignment_id=row["handout"],
        details=MaskDetails(
            details.get("shapes"),
            details.get("uncertainty"),
            details.get("run"),
            details.get("no_glass"),
        ),
    )


def _parse_revision(row: sqlite3.Row) -> Revision:
    size = Size(row["width"], row["height"])
    return Revision(row["number"], row["time"], row["action"], size, row["split_kind"])


def select_latest_revision(connection: sqlite3.Connection) -> Revision:
    """Return the last committed revision."""
    row = connection.execute("SELECT * FROM revisions ORDER BY number DESC LIMIT 1").fetchone()
    return _parse_revision(row) if row else Revision()


def select_revisions(connection: sqlite3.Connection, max_revision: int) -> list[Revision]:
    """Return the committed revisions, oldest first."""
    query = "SELECT * FROM revisions WHERE number <= ? ORDER BY number"
    return list(map(_parse_revision, connection.execute(query, [max_revision])))


def select_mask_rows(
    connection: sqlite3.Connection, frame_id: str, max_revision: int
) -> list[sqlite3.Row]:
    """Return a frame's rows of the `masks` table, oldest first."""
    query = """
        SELECT * FROM masks
        WHERE frame = (SELECT number FROM frames WHERE id = ?) AND revision <= ? ORDER BY number
    """
    return connection.execute(query, [frame_id, max_revision]).fetchall()


def select_test_draft_ids(connection: sqlite3.Connection, max_revision: int) -> set[str]:
    """Return the frames that got a draft while they were in test, unless that was undone."""
    query = """
        SELECT id FROM masks m JOIN states s ON s.frame = m.frame AND s.revision = m.revision
        JOIN frames f ON f.number = m.frame
        WHERE m.origin = ? AND s.split = 'test' AND m.revision <= ?
            AND NOT EXISTS (SELECT 1 FROM marks WHERE mark = ? || m.revision)
    """
    return {
        row[0]
        for row in connection.execute(query, [DRAFT_ORIGIN, max_revision, UNDO_MARKER_PREFIX])
    }


def select_assignments(connection: sqlite3.Connection, max_revision: int) -> list[Assignment]:
    """Return the assignments, oldest first."""
    query = "SELECT json FROM handouts WHERE revision <= ? ORDER BY revision"
    return [parse_assignment(text) for (text,) in connection.execute(query, [max_revision])]
