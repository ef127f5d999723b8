"""Assignments: frames assigned to an annotator, and their mask versions at that time."""

import json
from collections.abc import Mapping
from typing import NamedTuple

# These keys and flags are stored in labelme files. labelme preserves unknown keys.
ASSIGNMENT_KEY = "mjuglass_handout"
"""The id of the assignment that a file belongs to."""
BASE_MASK_KEY = "mjuglass_mask"
"""In an export: the digest of the mask that a file was made from."""
DRAFT_KEY = "mjuglass_draft"
"""The digest of the draft that a file contained when it was assigned."""
NO_GLASS_FLAG = "no_glass"
ACCEPT_DRAFT_FLAG = "accept_draft"


class AssignedFrame(NamedTuple):
    """The mask or draft of one frame at the time of its assignment.

    Attributes:
        mask_number: The mask version that was current.
        draft_number: The draft, if there was no mask.
        shapes_digest: The digest of the rasterized shapes as they were sent, to detect edits.
    """

    mask_number: int | None
    draft_number: int | None
    shapes_digest: str | None


class Assignment(NamedTuple):
    """One batch of frames for one annotator.

    Attributes:
        id: A random identifier.
        annotator: The annotator's name, or None for the workspace's own labels directory.
        path: The archive that was written for the annotator.
        frames: The assigned frames by id.
    """

    id: str
    annotator: str | None
    path: str | None
    frames: Mapping[str, AssignedFrame]


def serialize_assignment(assignment: Assignment) -> str:
    """Return the JSON that the catalog stores."""
    frames = {
        frame_id: [frame.mask_number, frame.draft_number, frame.shapes_digest]
        for frame_id, frame in assignment.frames.items()
    }
    document = {"id": assignment.id, "labeller": assignment.annotator, "path": assignment.path}
    return json.dumps(document | {"frames": frames})


def parse_assignment(text: str) -> Assignment:
    """Invert `serialize_assignment`."""
    document = json.loads(text)
    frames = {
        frame_id: AssignedFrame(mask_number, draft_number, shapes_digest)
        for frame_id, (mask_number, draft_number, shapes_digest) in document["frames"].items()
    }
    return Assignment(document["id"], document["labeller"], document["path"], frames)


def add_rank_prefix(frame_id: str, rank: int) -> str:
    """Return a file stem that sorts by `rank`, since labelme lists files by name."""
    return f"{rank:04d}~{frame_id}"


def strip_rank_prefix(stem: str) -> str:
    """Invert `add_rank_prefix`. Any other stem is returned unchanged."""
    rank, separator, frame_id = stem.partition("~")
    return frame_id if separator and rank.isdecimal() else stem
