"""Encoding masks in each annotation format, for both dataset exports and conversion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mjuglass.core import Array, Message, Size
from mjuglass.formats import encode_mask_png
from mjuglass.formats.annotations import coco, labelme, yolo

CocoImage = tuple[str, Size, list[dict[str, Any]]]
"""An image's file name, size and objects."""


@dataclass(frozen=True)
class MaskToEncode:
    """A mask, and what some formats store with it.

    Attributes:
        mask: The mask.
        image_name: The file name of its image.
        image_path: The image's path relative to the annotation file.
        shapes: The labelme shapes that the mask was rasterized from, if known.
        extras: Further keys of a labelme file.
    """

    mask: Array
    image_name: str
    image_path: str
    shapes: list[dict[str, Any]] | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)


class EncodedAnnotation(NamedTuple):
    """One mask in an annotation format.

    Attributes:
        content: The image's own annotation file, or None if the format has one file for all.
        coco_image: Its part of a COCO file.
        conversion_loss: For a lossy format, the result of `yolo.measure_conversion_loss`.
    """

    content: bytes | None
    coco_image: CocoImage | None = None
    conversion_loss: Array | None = None


class OutputFormat(NamedTuple):
    """An annotation format that masks can be written in.

    Attributes:
        suffix: The suffix of its per-image files.
        encode: Encodes one mask. Thread-safe.
        encode_shared_files: Returns the files that belong beside the per-image ones, by name.
        stores_shapes: Whether it uses the `shapes` and `image_path` of a `MaskToEncode`.
    """

    suffix: str
    encode: Callable[[MaskToEncode], EncodedAnnotation]
    encode_shared_files: Callable[[Sequence[EncodedAnnotation]], dict[str, bytes]] = lambda _: {}
    stores_shapes: bool = False


def _encode_png(item: MaskToEncode) -> EncodedAnnotation:
    return EncodedAnnotation(encode_mask_png(item.mask))


def _encode_labelme(item: MaskToEncode) -> EncodedAnnotation:
    shapes = labelme.vectorize_mask(item.mask) if item.shapes is None else item.shapes
    size = Size.from_image(item.mask)
    return EncodedAnnotation(
        labelme.encode_document(shapes, size, item.image_path, dict(item.extras))
    )


def _encode_coco(item: MaskToEncode) -> EncodedAnnotation:
    image = item.image_name, Size.from_image(item.mask), coco.encode_objects(item.mask)
    return EncodedAnnotation(None, coco_image=image)


def _encode_yolo(item: MaskToEncode) -> EncodedAnnotation:
    text = yolo.encode_labels(item.mask)
    loss = yolo.measure_conversion_loss(item.mask, text)
    return EncodedAnnotation(text.encode(), conversion_loss=loss)


def encode_coco_file(annotations: Sequence[EncodedAnnotation]) -> bytes:
    """Combine annotations that were encoded as COCO into one file."""
    return coco.encode_document([item.coco_image for item in annotations if item.coco_image])


def describe_conversion_loss(annotations: Sequence[EncodedAnnotation]) -> list[Message]:
    """Return a message about the total loss, or none for a lossless format."""
    losses = [item.conversion_loss for item in annotations if item.conversion_loss is not None]
    return [Message(yolo.format_conversion_loss(np.sum(losses, axis=0)))] if losses else []


OUTPUT_FORMATS = {
    "png": OutputFormat(".png", _encode_png),
    "labelme": OutputFormat(".json", _encode_labelme, stores_shapes=True),
    "coco": OutputFormat(
        "", _encode_coco, lambda items: {"annotations.json": encode_coco_file(items)}
    ),
    "yolo": OutputFormat(".txt", _encode_yolo, lambda _: {"classes.txt": b"glass\n"}),
}
