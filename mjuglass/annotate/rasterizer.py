"""Rasterizing an annotation as a mask of its frame, with its file's provenance metadata."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from mjuglass.annotate.labelme_fields import get_text, has_flag, is_file_draft
from mjuglass.annotate.orientation import Orientation, get_canvas_size, select_rotation
from mjuglass.annotate.provenance import ExportManifests
from mjuglass.core import (
    InvalidInputError,
    Message,
    Size,
    locate_errors,
)
from mjuglass.dataset import (
    ACCEPT_DRAFT_FLAG,
    ASSIGNMENT_KEY,
    BASE_MASK_KEY,
    NO_GLASS_FLAG,
    Assignment,
    ImportedMask,
    MaskDetails,
    Snapshot,
    create_frame_lookup,
    encode_mask,
    get_default_orientation,
    read_orientations,
)
from mjuglass.formats import NORMAL_ORIENTATION, Annotation, LabelMap, apply_orientation
from mjuglass.formats.annotations import labelme


@dataclass(frozen=True)
class AnnotationOptions:
    """How to import annotations.

    Attributes:
        label_map: Which labels mean glass.
        glass_values: Which values of mask images mean glass, if they cannot be inferred.
        replace: Let an annotation replace a newer mask.
        accept_empty: Take an empty annotation to mean that its frame has no glass.
        orientation: Which pixels of an image with an EXIF tag were annotated, if that is unclear.
        is_local: Whether the files are in the workspace's labels directory.
    """

    label_map: LabelMap = field(default_factory=LabelMap)
    glass_values: Collection[int] = ()
    replace: bool = False
    accept_empty: bool = False
    orientation: Orientation | None = None
    is_local: bool = False

    def __post_init__(self) -> None:
        if self.orientation not in (None, *get_args(Orientation)):
            raise InvalidInputError(
                f"orientation must be 'displayed' or 'stored', not {self.orientation!r}."
            )


class RasterizedAnnotation(NamedTuple):
    """An annotation that is ready for the merge policy."""

    location: str
    frame_id: str
    imported: ImportedMask
    details: MaskDetails
    warnings: list[Message]


class FrameRasterizer:
    """Rasterizes annotations for the frames of `snapshot`, including removed ones. Thread-safe."""

    def __init__(
        self, snapshot: Snapshot, manifests: ExportManifests, options: AnnotationOptions
    ) -> None:
        self._size = snapshot.size
        self._lookup = create_frame_lookup(snapshot, include_removed=True)
        self._assignments = snapshot.list_assignments()
        self._orientations = read_orientations(snapshot)
        self._manifests = manifests
        self._options = options

    def rasterize_annotation(self, annotation: Annotation) -> RasterizedAnnotation:
        """Find the annotation's frame, and rasterize it at the dataset's size.

        Raises:
            NotFoundError: If it names no frame.
            InvalidInputError: If its frame or rotation is ambiguous, or it contradicts itself.
        """
        size, label_map = self._size, self._options.label_map
        with locate_errors(annotation.location):
            path = annotation.source_path or annotation.location
            record = self._lookup.find_frame(*annotation.names, path=path)
        source_size = Size(record.source_width, record.source_height)
        exif_orientation = self._orientations.get(record.id, get_default_orientation(source_size))
        rotation = select_rotation(
            annotation, record, size, exif_orientation, self._options.orientation
        )
        canvas_size = get_canvas_size(annotation, size, rotation)
        mask, warnings = label_map.rasterize_annotation(annotation, canvas_size)
        encoded = encode_mask(apply_orientation(mask, rotation), size)
        if has_flag(annotation, NO_GLASS_FLAG) and encoded.glass_pixels:
            raise InvalidInputError(
                f"has both glass and the {NO_GLASS_FLAG} flag. Remove one.", annotation.location
            )
        stored_id = get_text(annotation, ASSIGNMENT_KEY)
        assignment = self._find_assignment(annotation, record.id, stored_id)
        imported = ImportedMask(
            mask=encoded,
            origin=annotation.format,
            is_empty=label_map.is_empty(annotation, mask),
            confirms_no_glass=has_flag(annotation, NO_GLASS_FLAG),
            accepts_draft=has_flag(annotation, ACCEPT_DRAFT_FLAG),
            is_model_output=annotation.is_prediction,
            assignment_id=assignment.id if assignment else stored_id,
            assigned_frame=assignment.frames[record.id] if assignment else None,
            base_digest=get_text(annotation, BASE_MASK_KEY),
        )
        if not assignment and is_file_draft(annotation, mask):
            imported = replace(imported, is_file_draft=True)
        if imported.base_digest == encoded.digest:  # An exported mask, which is empty on purpose.
            imported = replace(imported, confirms_no_glass=not encoded.glass_pixels)
        imported = self._manifests.add_provenance(imported, record.id, annotation.location)
        has_frame_coordinates = annotation.size in (None, size) and rotation == NORMAL_ORIENTATION
        details = MaskDetails(
            labelme.extract_shapes(annotation, label_map) if has_frame_coordinates else None,
            confirms_no_glass=None if encoded.glass_pixels else True,
        )
        return RasterizedAnnotation(annotation.location, record.id, imported, details, warnings)

    def _find_assignment(
        self, annotation: Annotation, frame_id: str, stored_id: str | None
    ) -> Assignment | None:
        """Match by the id in the file, or else in its path, or else take the frame's latest."""
        if annotation.format != labelme.FORMAT or BASE_MASK_KEY in annotation.extras:
            return None
        is_local = self._options.is_local
        candidates = [item for item in self._assignments if frame_id in item.frames]
        matches = (
            [item for item in candidates if item.id == stored_id]
            or [item for item in candidates if item.id in annotation.location]
            or [item for item in candidates if (item.annotator is None) == is_local]
        )
        return matches[-1] if matches else None
