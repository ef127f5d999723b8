"""Recognizing the earlier mask that an annotation was derived from."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mjuglass.core import GLASS, Array, MjuglassError, Size, hash_pixels, parse_json
from mjuglass.dataset import (
    ACCEPTED_DRAFT_ORIGIN,
    MANIFEST_NAME,
    AssignedFrame,
    FrameMasks,
    FrameRecord,
    ImportedMask,
    decode_mask,
    parse_record_objects,
)
from mjuglass.formats import FileEntry
from mjuglass.formats.annotations import yolo

_MAX_MANIFEST_DISTANCE = 3  # As from images/train/frame.json.
_EXPORT_MEMBERS = ("annotations", "images", "labels", "masks", "mask", "mask.zip")
_MIN_DERIVED_IOU = 0.95


class ExportManifests:
    """The manifests of the exports that `entries`, or the paths that were listed, belong to."""

    def __init__(self, entries: Sequence[FileEntry]) -> None:
        files = {str(entry): entry for entry in entries if entry.name == MANIFEST_NAME}
        for root in {entry.root for entry in entries}:
            for directory in root.parents[:_MAX_MANIFEST_DISTANCE]:
                if (path := directory / MANIFEST_NAME).is_file():
                    files[str(path)] = FileEntry(path, (), MANIFEST_NAME, str(directory))
        self._records_by_prefix: dict[str, dict[str, FrameRecord]] = {}
        for name, file in files.items():
            with suppress(MjuglassError, AttributeError):  # Then it is an ordinary annotation.
                records = parse_record_objects(
                    parse_json(file.read_text(), file).get("frames"), file
                )
                prefix = name.removesuffix(MANIFEST_NAME)
                self._records_by_prefix[prefix] = {record.id: record for record in records}

    def add_provenance(self, imported: ImportedMask, frame_id: str, location: str) -> ImportedMask:
        """Return `imported` with its frame's metadata from the export that contains `location`."""
        for prefix, records in self._records_by_prefix.items():
            parts = Path(location.removeprefix(prefix)).parts
            is_exported_file = location.startswith(prefix) and parts[0] in _EXPORT_MEMBERS
            if is_exported_file and (record := records.get(frame_id)):
                is_unedited = record.mask_digest == imported.mask.digest
                return replace(
                    imported,
                    base_digest=record.mask_digest,
                    confirms_no_glass=imported.confirms_no_glass or not record.glass_pixels,
                    is_model_output=is_unedited and record.mask_origin == ACCEPTED_DRAFT_ORIGIN,
                )
        return imported


def find_base_mask(
    imported: ImportedMask, frame: FrameMasks, assigned_frames: Iterable[AssignedFrame], size: Size
) -> ImportedMask:
    """Return `imported` with the version that its pixels were derived from, if they show one.

    Args:
        imported: An annotation that may have lost its provenance in another tool.
        frame: The frame's masks.
        assigned_frames: The frame in each assignment, whose polygons only approximate a mask.
        size: The dataset's size.
    """
    if imported.assigned_frame or not imported.mask.glass_pixels:
        return imported
    copied_numbers = {
        item.mask_number for item in assigned_frames if item.shapes_digest == imported.mask.digest
    }
    for version in reversed(frame.history):
        if version.number in copied_numbers and version.mask.digest != imported.mask.digest:
            return replace(imported, base_digest=version.mask.digest, is_copy_of_base=True)
    is_lossy = imported.origin == yolo.FORMAT
    needs_comparison = is_lossy or (imported.base_digest is None and len(frame.history) > 1)
    if not needs_comparison:
        return imported
    masks = {version.mask.digest: version.mask for version in frame.history}
    pixels = decode_mask(imported.mask, size)
    ious = {}
    for digest, encoded in masks.items():
        mask = decode_mask(encoded, size)
        ious[digest] = _compute_iou(mask == GLASS, pixels == GLASS)
        if is_lossy and hash_pixels(yolo.simulate_round_trip(mask)) == imported.mask.digest:
            return replace(imported, base_digest=digest, is_copy_of_base=True)
    nearest = max(reversed(ious), key=ious.__getitem__, default=None)
    if nearest and imported.base_digest is None and ious[nearest] >= _MIN_DERIVED_IOU:
        return replace(imported, base_digest=nearest)
    return imported


def _compute_iou(first: Array, second: Array) -> float:
    return np.count_nonzero(first & second) / max(int(np.count_nonzero(first | second)), 1)
