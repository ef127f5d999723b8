"""COCO JSON: polygons, compressed and uncompressed RLE, and result lists."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from mjuglass.core import GLASS, IGNORE, Array, Size
from mjuglass.formats.annotations import fields, rle
from mjuglass.formats.annotations.base import (
    Annotation,
    AnnotationReader,
    DegenerateShapeError,
    Point,
    Rasterizer,
    parse_size,
)
from mjuglass.formats.annotations.fields import FieldTypeError, JsonObject, MalformedAnnotationError
from mjuglass.formats.annotations.label_map import LABEL_NAMES
from mjuglass.formats.annotations.protocol import CandidateFile, SearchContext
from mjuglass.formats.filename_patterns import split_image_name

FORMAT = "COCO"
SUFFIXES = {".json"}
IS_SELF_CONTAINED = True

_CATEGORY_IDS = {GLASS: 1, IGNORE: 2}
_MAX_OBJECTS_PER_CATEGORY = 255


def accepts_file(file: CandidateFile, context: SearchContext) -> bool:
    """Return whether `file` is a COCO dataset or a list of COCO results."""
    document = file.json_document
    if isinstance(document, list):
        return bool(document) and isinstance(document[0], dict) and "image_id" in document[0]
    return isinstance(document, dict) and "images" in document


def create_readers(
    files: Sequence[CandidateFile], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield one reader for each image that the files list."""
    for file in files:
        yield from _create_image_readers(file.json_document, str(file.entry))


def _create_image_readers(document: Any, location: str) -> Iterator[AnnotationReader]:
    if isinstance(document, list):
        objects_by_image = _group_by_image(fields.require_objects(document, "results"))
        images = [{"id": image_id} for image_id in objects_by_image]
        categories = []
    else:
        objects = fields.require_objects(document.get("annotations") or [], "annotations")
        objects_by_image = _group_by_image(objects)
        images = fields.require_objects(document["images"], "images")
        categories = fields.require_objects(document.get("categories") or [], "categories")
    labels_by_category = {
        str(fields.get_field(category, "id")): fields.get_field(category, "name")
        for category in categories
    }

    images_by_id = {str(fields.get_field(image, "id")): image for image in images}
    if len(images_by_id) < len(images):
        raise MalformedAnnotationError("two images have the same id")
    if unknown_ids := objects_by_image.keys() - images_by_id.keys():
        raise MalformedAnnotationError(f"the image_id {min(unknown_ids)} is not in 'images'")

    for image_id, image in images_by_id.items():
        name = str(image.get("file_name") or image_id)
        image_location = f"{location}: {name}"
        parse = partial(
            _parse_image,
            image,
            name,
            objects_by_image[image_id],
            labels_by_category,
            image_location,
            is_result_list=isinstance(document, list),
        )
        yield AnnotationReader(image_location, FORMAT, split_image_name(name)[0], parse)


def _group_by_image(objects: list[JsonObject]) -> defaultdict[str, list[JsonObject]]:
    objects_by_image = defaultdict(list)
    for coco_object in objects:
        objects_by_image[str(fields.get_field(coco_object, "image_id"))].append(coco_object)
    return objects_by_image


def _parse_image(
    image: JsonObject,
    name: str,
    objects: list[JsonObject],
    labels_by_category: dict[str, object],
    location: str,
    is_result_list: bool,
) -> Annotation:
    size = _parse_image_size(image, objects)
    stem, suffix = split_image_name(name)
    annotation = Annotation(location, FORMAT, [stem], size, source_path=str(name), suffix=suffix)
    annotation.is_prediction = is_result_list and all("score" in item for item in objects)
    for coco_object in objects:
        category_id = str(fields.get_field(coco_object, "category_id"))
        annotation.add_shape(
            labels_by_category.get(category_id, category_id),
            partial(_create_rasterizer, coco_object.get("segmentation"), annotation, size),
        )
    return annotation


def _parse_image_size(image: JsonObject, objects: list[JsonObject]) -> Size:
    """Return the size of `image`, which a result list states only in its RLE masks."""
    if "width" not in image:
        for coco_object in objects:
            if isinstance(segmentation := coco_object.get("segmentation"), dict):
                return parse_size(*_parse_mask_size(segmentation))
    return parse_size(fields.get_field(image, "width"), fields.get_field(image, "height"))


def _parse_mask_size(segmentation: JsonObject) -> Size:
    shape = fields.require_list(fields.get_field(segmentation, "size"), "size")
    if len(shape) != 2:
        raise FieldTypeError("size", "a height and a width", shape)
    height, width = (fields.parse_integer(length, "size") for length in shape)
    return Size(width, height)


def _create_rasterizer(segmentation: object, annotation: Annotation, size: Size) -> Rasterizer:
    if isinstance(segmentation, dict):
        mask_size = _parse_mask_size(segmentation)
        if mask_size != size:
            raise MalformedAnnotationError(f"a mask is {mask_size}, but its image is {size}")
        return rle.create_coco_mask(fields.get_field(segmentation, "counts"), size)
    if not segmentation:
        raise DegenerateShapeError("it is a box with no segmentation")
    polygons = fields.require_list(segmentation, "segmentation")
    if not isinstance(polygons[0], list):  # Some tools do not nest a single polygon.
        polygons = [polygons]
    return rle.create_coco_polygons([_parse_polygon(polygon, annotation) for polygon in polygons])


def _parse_polygon(polygon: object, annotation: Annotation) -> list[Point]:
    coordinates = fields.require_list(polygon, "segmentation")
    if len(coordinates) % 2:
        raise MalformedAnnotationError("a polygon has an odd number of coordinates")
    pairs = list(zip(coordinates[::2], coordinates[1::2], strict=True))
    return annotation.parse_points(pairs, "segmentation")


def encode_objects(mask: Array) -> list[JsonObject]:
    """Convert a mask to COCO objects without ids: one for each connected component.

    The objects use RLE, which is exact and keeps holes, unlike COCO's polygons. A class with too
    many components becomes one object.
    """
    import cv2
    from pycocotools import mask as coco_mask

    objects = []
    for value, category_id in _CATEGORY_IDS.items():
        # pycocotools needs column-major arrays, so the components are labeled in the transpose.
        binary_mask = np.ascontiguousarray((mask == value).T).view(np.uint8)
        label_count, labels = cv2.connectedComponents(binary_mask)
        if label_count - 1 > _MAX_OBJECTS_PER_CATEGORY:
            label_count, labels = 2, binary_mask
        for label in range(1, label_count):
            rle_mask: Any = coco_mask.encode((labels == label).view(np.uint8).T)
            objects.append(
                {
                    "category_id": category_id,
                    "segmentation": {
                        "size": rle_mask["size"],
                        "counts": rle_mask["counts"].decode(),
                    },
                    "area": int(coco_mask.area(rle_mask)),
                    "bbox": coco_mask.toBbox(rle_mask).tolist(),
                    "iscrowd": int(value == IGNORE),
                }
            )
    return objects


def encode_document(images: Sequence[tuple[str, Size, list[JsonObject]]]) -> bytes:
    """Return the content of a COCO file.

    Args:
        images: Each image's file name, its size, and the result of `encode_objects`.
    """
    image_records = []
    object_records: list[JsonObject] = []
    for image_id, (name, size, objects) in enumerate(images, 1):
        image_records.append(
            {"id": image_id, "file_name": name, "width": size.width, "height": size.height}
        )
        for coco_object in objects:
            object_id = len(object_records) + 1
            object_records.append({"id": object_id, "image_id": image_id, **coco_object})
    used_ids = {_CATEGORY_IDS[GLASS]} | {record["category_id"] for record in object_records}
    document = {
        "info": {},
        "licenses": [],
        "images": image_records,
        "annotations": object_records,
        "categories": [
            {"id": category_id, "name": LABEL_NAMES[value]}
            for value, category_id in _CATEGORY_IDS.items()
            if category_id in used_ids
        ],
    }
    return json.dumps(document).encode()
