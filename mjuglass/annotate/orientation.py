"""Deciding whether an annotation was drawn on an image's stored pixels or on the displayed ones."""

from typing import Literal

from mjuglass.core import InvalidInputError, NextStep, Size
from mjuglass.dataset import FrameRecord
from mjuglass.formats import NORMAL_ORIENTATION, Annotation
from mjuglass.formats.annotations import coco, png, yolo

Orientation = Literal["displayed", "stored"]

_FIRST_TRANSPOSING_ORIENTATION = 5
# The tools behind the other formats apply the EXIF tag. These two may come from any program.
_FORMATS_WITHOUT_CONVENTION = (png.FORMAT, coco.FORMAT)


def get_canvas_size(annotation: Annotation, frame_size: Size, rotation: int) -> Size:
    """Return the size to rasterize an annotation at, before `rotation` is applied."""
    size = annotation.size or frame_size
    # A YOLO file states no size, and that of its image is as displayed.
    is_transposed = annotation.format == yolo.FORMAT and rotation >= _FIRST_TRANSPOSING_ORIENTATION
    return Size(size.height, size.width) if is_transposed else size


def select_rotation(
    annotation: Annotation,
    record: FrameRecord,
    frame_size: Size,
    exif_orientation: int | None,
    drawn_on: Orientation | None,
) -> int:
    """Return the EXIF orientation to apply to the annotation's mask, so that it fits the frame.

    Args:
        annotation: The annotation.
        record: Its frame.
        frame_size: The dataset's size.
        exif_orientation: The tag of the frame's source image, or None if it is unknown.
        drawn_on: Which pixels it was drawn on, if its size is ambiguous.

    Raises:
        InvalidInputError: If its size fits neither the frame nor the source, or fits both ways.
    """
    size = annotation.size or frame_size
    source_size = Size(record.source_width, record.source_height)
    is_transposed = exif_orientation is None or exif_orientation >= _FIRST_TRANSPOSING_ORIENTATION
    stored_size = Size(*source_size[::-1]) if is_transposed else source_size
    fits_source, fits_frame = size.has_same_aspect(source_size), size.has_same_aspect(frame_size)
    fits_stored = exif_orientation != NORMAL_ORIENTATION and size.has_same_aspect(stored_size)
    # Every image that mjuglass writes is oriented: a frame, named by its id, or a prediction.
    is_of_frame = any(record.id in name for name in annotation.names) or (
        annotation.is_prediction and annotation.format == png.FORMAT
    )
    if annotation.size is None or annotation.format == yolo.FORMAT:
        # Relative coordinates fit both ways, and YOLO's trainers apply the tag.
        if drawn_on == "stored" and exif_orientation and not is_of_frame:
            return exif_orientation
        fits_stored = drawn_on == "stored" and exif_orientation is None
    if fits_stored and not is_of_frame and drawn_on != "displayed":
        is_stored = not fits_source and (size != frame_size or size == stored_size)
        if exif_orientation and (is_stored or drawn_on == "stored"):
            return exif_orientation
        if not fits_source or drawn_on or annotation.format in _FORMATS_WITHOUT_CONVENTION:
            tag = exif_orientation or "unknown (importing the image again reads it)"
            raise InvalidInputError(
                f"the EXIF orientation of frame {record.id} is {tag}, and an annotation of {size} "
                "fits the image both as stored and as displayed.",
                annotation.location,
                NextStep.SET_ORIENTATION,
            )
    if not (fits_source or fits_frame):
        reason = f"is drawn at {size}, but frame {record.id} is {frame_size}"
        if source_size != frame_size:
            reason += f", from a source of {source_size}"
        raise InvalidInputError(f"{reason}.", annotation.location)
    return NORMAL_ORIENTATION
