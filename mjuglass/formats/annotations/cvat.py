"""CVAT XML, for images and for video."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

from mjuglass.formats.annotations import fields, rle
from mjuglass.formats.annotations.base import (
    Annotation,
    AnnotationReader,
    DegenerateShapeError,
    Rasterizer,
    parse_coordinate,
    parse_size,
)
from mjuglass.formats.annotations.fields import MalformedAnnotationError
from mjuglass.formats.annotations.protocol import CandidateFile, SearchContext
from mjuglass.formats.annotations.rasterize import create_bitmap, create_ellipse, rotate_points
from mjuglass.formats.filename_patterns import split_image_name

FORMAT = "CVAT"
SUFFIXES = {".xml"}
IS_SELF_CONTAINED = True


class _LabeledElement(NamedTuple):
    label: str
    element: Element


class _ImageRecord(NamedTuple):
    """An image or a video frame, with its size and shapes not yet parsed."""

    name: str
    width: str | None
    height: str | None
    shapes: list[_LabeledElement]


def accepts_file(file: CandidateFile, context: SearchContext) -> bool:
    """Return whether `file` has CVAT's root element."""
    return file.xml_root.tag == "annotations"


def create_readers(
    files: Sequence[CandidateFile], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield one reader for each image, and for each video frame that has a shape."""
    for file in files:
        for image in (*_iterate_images(file.xml_root), *_iterate_video_frames(file.xml_root)):
            location = f"{file.entry}: {image.name}"
            stem, _ = split_image_name(image.name)
            yield AnnotationReader(location, FORMAT, stem, partial(_parse_image, image, location))


def _iterate_images(root: Element) -> Iterator[_ImageRecord]:
    for image in root.findall("image"):
        shapes = [
            _LabeledElement(fields.get_field(element.attrib, "label"), element)
            for element in image
            if element.tag != "tag"
        ]
        name = fields.get_field(image.attrib, "name")
        yield _ImageRecord(name, image.get("width"), image.get("height"), shapes)


def _iterate_video_frames(root: Element) -> Iterator[_ImageRecord]:
    shapes_by_frame = defaultdict(list)
    for track in root.findall("track"):
        for element in track:
            if element.get("outside") != "1":
                index = fields.parse_integer(fields.get_field(element.attrib, "frame"), "frame")
                label = fields.get_field(track.attrib, "label")
                shapes_by_frame[index].append(_LabeledElement(label, element))
    width = root.findtext(".//original_size/width")
    height = root.findtext(".//original_size/height")
    for index in sorted(shapes_by_frame):
        yield _ImageRecord(f"frame_{index:06d}", width, height, shapes_by_frame[index])


def _parse_image(image: _ImageRecord, location: str) -> Annotation:
    if image.width is None or image.height is None:
        raise MalformedAnnotationError("the image's 'width' or 'height' is missing")
    stem, suffix = split_image_name(image.name)
    size = parse_size(image.width, image.height)
    annotation = Annotation(
        location, FORMAT, [stem], size, is_layered=True, source_path=image.name, suffix=suffix
    )
    # CVAT changes the source of an automatic shape when somebody edits it.
    annotation.is_prediction = {shape.element.get("source") for shape in image.shapes} == {"auto"}
    for label, element in sorted(image.shapes, key=_parse_z_order):
        annotation.add_shape(label, partial(_create_rasterizer, element, annotation))
    return annotation


def _parse_z_order(shape: _LabeledElement) -> int:
    return fields.parse_integer(shape.element.get("z_order", 0), "z_order")


def _parse_coordinates(element: Element, *names: str) -> list[float]:
    return [parse_coordinate(fields.get_field(element.attrib, name), name) for name in names]


def _create_rasterizer(element: Element, annotation: Annotation) -> Rasterizer:
    angle_degrees = parse_coordinate(element.get("rotation", 0), "rotation")
    match element.tag:
        case "polygon":
            text = fields.get_field(element.attrib, "points")
            pairs = [pair.split(",") for pair in text.split(";") if pair.strip()]
            return rle.create_coco_polygons([annotation.parse_points(pairs, "points")])
        case "box":
            left, top, right, bottom = _parse_coordinates(element, "xtl", "ytl", "xbr", "ybr")
            corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
            center = (left + right) / 2, (top + bottom) / 2
            return rle.create_coco_polygons([rotate_points(corners, center, angle_degrees)])
        case "ellipse":
            x, y, radius_x, radius_y = _parse_coordinates(element, "cx", "cy", "rx", "ry")
            return create_ellipse((x, y), (radius_x, radius_y), angle_degrees)
        case "mask":
            return _create_mask(element)
    raise DegenerateShapeError(f"a {element.tag} shape has no area")


def _create_mask(element: Element) -> Rasterizer:
    width, height, left, top = _parse_coordinates(element, "width", "height", "left", "top")
    size = parse_size(width, height)
    texts = fields.get_field(element.attrib, "rle").split(",")
    rle_counts = rle.parse_counts(
        [fields.parse_integer(text, "rle") for text in texts], size, "rle"
    )
    return create_bitmap(
        lambda: rle.expand_counts(rle_counts).reshape(size.shape), int(left), int(top)
    )
