"""labelme JSON from version 3 on, and the variants that the AnyLabeling tools write."""

import base64
import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ImageDraw

from mjuglass.core import BACKGROUND, GLASS, IGNORE, Array, Size
from mjuglass.formats import images
from mjuglass.formats.annotations import fields
from mjuglass.formats.annotations.base import (
    MAX_CANVAS_EDGE_PIXELS,
    Annotation,
    AnnotationReader,
    DegenerateShapeError,
    Point,
    Rasterizer,
    parse_size,
    require_points,
)
from mjuglass.formats.annotations.fields import JsonObject, MalformedAnnotationError
from mjuglass.formats.annotations.label_map import LABEL_NAMES, LabelMap
from mjuglass.formats.annotations.protocol import CandidateFile, SearchContext
from mjuglass.formats.annotations.rasterize import create_bitmap, create_inclusive_polygon
from mjuglass.formats.annotations.vectorize import trace_polygons
from mjuglass.formats.file_tree import FileEntry
from mjuglass.formats.filename_patterns import split_image_name

FORMAT = "labelme"
SUFFIXES = {".json"}
IS_SELF_CONTAINED = True

_WRITTEN_VERSION = "5.0.1"
"""The oldest version that knows every key that is written, except for that of mask shapes."""
_STANDARD_KEYS = {"version", "shapes", "imagePath", "imageData", "imageHeight", "imageWidth"}
_COMMON_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG", ".bmp", ".webp")
_LINE_WIDTH_PIXELS = 10
_POINT_RADIUS_PIXELS = 5
_MAX_RADIUS_PIXELS = MAX_CANVAS_EDGE_PIXELS // 2


def accepts_file(file: CandidateFile, context: SearchContext) -> bool:
    """Return whether `file` is a JSON object with labelme's keys."""
    document = file.json_document
    return isinstance(document, dict) and ("shapes" in document or "imagePath" in document)


def create_readers(
    files: Sequence[CandidateFile], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield one reader for each file."""
    for file in files:
        parse = partial(_parse_document, file.json_document, file.entry)
        yield AnnotationReader(str(file.entry), FORMAT, file.entry.stem, parse)


def _parse_document(document: JsonObject, entry: FileEntry) -> Annotation:
    declared_path = str(document.get("imagePath") or "").replace("\\", "/")
    declared_stem, suffix = split_image_name(declared_path)
    image_path = _find_image(entry, declared_path, suffix)
    names = [image_path.stem if image_path else entry.stem, entry.stem, declared_stem]
    annotation = Annotation(
        str(entry),
        FORMAT,
        list(dict.fromkeys(filter(None, names))),
        _read_size(document, image_path, entry),
        is_layered=True,
        image_path=image_path,
        suffix=suffix,
        extras={key: value for key, value in document.items() if key not in _STANDARD_KEYS},
    )
    _add_shapes(annotation, fields.get_field(document, "shapes") or [])
    return annotation


def _find_image(entry: FileEntry, declared_path: str, declared_suffix: str) -> Path | None:
    """Return the image at `declared_path`, which is often stale, or else one named like `entry`."""
    if entry.archive:
        return None
    directory = Path(entry.container)
    names = [entry.stem + suffix for suffix in (declared_suffix, *_COMMON_IMAGE_SUFFIXES)]
    for name in (declared_path, *names):
        path = directory / name
        with suppress(OSError, ValueError):
            if path.suffix.lower() in images.IMAGE_SUFFIXES and path.is_file():
                return path
    return None


def _read_size(document: JsonObject, image_path: Path | None, entry: FileEntry) -> Size:
    declared_size = None
    if document.get("imageWidth") and document.get("imageHeight"):
        declared_size = parse_size(
            document["imageWidth"], document["imageHeight"], "imageWidth", "imageHeight"
        )
    actual_size = None
    if document.get("imageData"):
        data = fields.decode_base64(document["imageData"], "imageData")
        with images.open_image(data, f"{entry}: imageData") as image:
            actual_size = Size(*image.size)  # labelme does not rotate embedded images.
    elif image_path:
        actual_size = images.read_oriented_size(image_path, f"{entry}: {image_path.name}")

    if declared_size and actual_size and declared_size != actual_size:
        raise MalformedAnnotationError(
            f"imageWidth and imageHeight are {declared_size}, but the image is {actual_size}"
        )
    size = declared_size or actual_size
    if size is None:
        raise MalformedAnnotationError(
            "'imageWidth' or 'imageHeight' is missing, and the image was not found"
        )
    return parse_size(*size)


def _add_shapes(annotation: Annotation, shapes: object) -> None:
    for shape in fields.require_objects(shapes, "shapes"):
        points = annotation.parse_points(fields.get_field(shape, "points") or [], "points")
        annotation.add_shape(
            fields.get_field(shape, "label"),
            partial(_create_rasterizer, shape, points, annotation.location),
            labelme_shape=shape,
        )


def _get_shape_type(shape: JsonObject) -> str:
    return fields.require_string(shape.get("shape_type") or "polygon", "shape_type")


def _create_rasterizer(shape: JsonObject, points: list[Point], location: str) -> Rasterizer:
    shape_type = _get_shape_type(shape)
    match shape_type:
        case "polygon" | "oriented_rectangle" | "rotation" | "quadrilateral":
            return create_inclusive_polygon(points)
        case "rectangle":
            return _create_rectangle(points)
        case "circle":
            require_points(points, 2, shape_type)
            (x, y), (boundary_x, boundary_y) = points
            return _create_disk((x, y), math.sqrt((x - boundary_x) ** 2 + (y - boundary_y) ** 2))
        case "point":
            require_points(points, 1, shape_type)
            return _create_disk(points[0], _POINT_RADIUS_PIXELS)
        case "line" | "linestrip":
            require_points(points, 2, shape_type, allow_more=True)
            return _create_line(points)
        case "cuboid":
            require_points(points, 8, shape_type)
            return _create_convex_hull(points)
        case "mask":
            require_points(points, 2, shape_type)
            return _create_mask(shape, points[0], location)
        case "points":
            raise DegenerateShapeError("AI prompt points have no area")
    raise MalformedAnnotationError(f"the shape_type '{shape_type}' is unknown")


def _create_rectangle(points: list[Point]) -> Rasterizer:
    # AnyLabeling stores all four corners.
    corners = points[::2] if len(points) == 4 else points
    require_points(corners, 2, "rectangle")
    (left, right), (top, bottom) = map(sorted, zip(*corners, strict=True))
    box = left, top, right, bottom
    return lambda canvas, value: ImageDraw.Draw(canvas).rectangle(box, value, value)


def _create_disk(center: Point, radius: float) -> Rasterizer:
    if radius > _MAX_RADIUS_PIXELS:
        raise MalformedAnnotationError(
            f"a circle's radius exceeds the limit of {_MAX_RADIUS_PIXELS:,} pixels"
        )
    x, y = center
    box = x - radius, y - radius, x + radius, y + radius
    return lambda canvas, value: ImageDraw.Draw(canvas).ellipse(box, value, value)


def _create_line(points: list[Point]) -> Rasterizer:
    return lambda canvas, value: ImageDraw.Draw(canvas).line(points, value, _LINE_WIDTH_PIXELS)


def _create_convex_hull(points: list[Point]) -> Rasterizer:
    import cv2

    hull = cv2.convexHull(np.array(points, np.float32))[:, 0]
    return create_inclusive_polygon([(x, y) for x, y in hull.tolist()])


def _create_mask(shape: JsonObject, origin: Point, location: str) -> Rasterizer:
    if not shape.get("mask"):
        raise DegenerateShapeError("a mask shape has no image")
    data = fields.decode_base64(shape["mask"], "mask")
    left, top = origin
    return create_bitmap(partial(_decode_bitmap, data, location), int(left), int(top))


def _decode_bitmap(data: bytes, location: str) -> Array:
    shape_location = f"{location}: a mask shape"
    with images.open_image(data, shape_location) as image:
        images.load_pixels(image, shape_location)
        color_channels = np.atleast_3d(np.asarray(image))[..., :3]
        return np.asarray(color_channels.any(axis=2))


def rasterize_shapes(shapes: list[JsonObject], size: Size) -> Array:
    """Return the uint8 mask of labelme `shapes` that have the labels in `LABEL_NAMES`."""
    annotation = Annotation("", FORMAT, [], size, is_layered=True)
    _add_shapes(annotation, shapes)
    mask, _ = LabelMap().rasterize_annotation(annotation, size)
    return mask


def vectorize_mask(mask: Array, tolerance_pixels: float = 0) -> list[JsonObject]:
    """Convert a mask to labelme shapes: polygons, or mask shapes if it is too fragmented to edit.

    Args:
        mask: A uint8 H×W mask.
        tolerance_pixels: How far an outline may deviate to save vertices. With 0, the shapes
            rasterize to exactly `mask`.
    """
    polygons = trace_polygons(mask, tolerance_pixels)
    if polygons is not None:
        return [_encode_shape(polygon.value, polygon.points, "polygon") for polygon in polygons]
    return [
        _encode_mask_shape(value, mask == value)
        for value in (GLASS, IGNORE)
        if (mask == value).any()
    ]


def _encode_shape(value: int, points: list[list[int]], shape_type: str) -> JsonObject:
    return {
        "label": LABEL_NAMES[value],
        "points": points,
        "group_id": None,
        "shape_type": shape_type,
        "flags": {},
    }


def _encode_mask_shape(value: int, binary_mask: Array) -> JsonObject:
    height, width = binary_mask.shape
    shape = _encode_shape(value, [[0, 0], [width - 1, height - 1]], "mask")
    shape["mask"] = base64.b64encode(images.encode_png(binary_mask.view(np.uint8))).decode()
    return shape


def extract_shapes(annotation: Annotation, label_map: LabelMap) -> list[JsonObject] | None:
    """Return the original shapes of a labelme annotation, with the labels in `LABEL_NAMES`.

    Returns:
        The shapes that are not degenerate. None if the annotation has another format, or a shape
        that labelme cannot open.
    """
    if annotation.format != FORMAT:
        return None
    shapes = []
    for shape in annotation.shapes:
        original = shape.labelme_shape
        if original is None:
            continue
        shape_type = _get_shape_type(original)
        if shape_type == "cuboid" or not _has_valid_attributes(original):
            return None
        points = [[float(x), float(y)] for x, y in original["points"]]
        # Convert AnyLabeling's variants to their labelme equivalents.
        if shape_type in ("rotation", "quadrilateral"):
            shape_type = "polygon"
        elif shape_type == "line" and len(points) > 2:
            shape_type = "linestrip"
        elif shape_type == "rectangle" and len(points) == 4:
            points = points[::2]
        shapes.append(
            original
            | {
                "label": LABEL_NAMES[label_map.get_mask_value(shape.label) or BACKGROUND],
                "shape_type": shape_type,
                "points": points,
                "flags": original.get("flags") or {},
            }
        )
    return shapes


def _has_valid_attributes(shape: JsonObject) -> bool:
    """Return whether the optional fields of `shape` have the types that labelme requires."""
    flags = shape.get("flags") or {}
    return (
        isinstance(flags, dict)
        and all(isinstance(flag, bool) for flag in flags.values())
        and isinstance(shape.get("group_id"), int | None)
        and isinstance(shape.get("description"), str | None)
    )


def encode_document(
    shapes: list[JsonObject], size: Size, image_path: str, extras: JsonObject | None = None
) -> bytes:
    """Return the content of a labelme file.

    Args:
        shapes: The labelme shapes.
        size: The image size.
        image_path: The path of the image, relative to the file.
        extras: More top-level keys, such as flags. Those whose value is None are omitted.
    """
    document = {
        "version": _WRITTEN_VERSION,
        "flags": {},
        **{key: value for key, value in (extras or {}).items() if value is not None},
        "shapes": shapes,
        "imagePath": image_path,
        "imageData": None,
        "imageHeight": size.height,
        "imageWidth": size.width,
    }
    return json.dumps(document).encode()


def get_relative_image_path(directory: Path, annotation: Annotation) -> str:
    """Return the path of the annotation's image from `directory`, or its name if there is none."""
    if annotation.image_path:
        with suppress(ValueError):  # Windows has no relative path between drives.
            return Path(
                os.path.relpath(annotation.image_path.resolve(), directory.resolve())
            ).as_posix()
    return annotation.names[0] + annotation.suffix
