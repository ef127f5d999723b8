"""The format-independent form of an annotation: labeled shapes that can be rasterized."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from mjuglass.core import Size, format_count
from mjuglass.formats.annotations.fields import (
    FieldTypeError,
    JsonObject,
    MalformedAnnotationError,
    parse_number,
    report_malformed_input,
    require_list,
)
from mjuglass.formats.filename_patterns import DEFAULT_IMAGE_SUFFIX
from mjuglass.formats.images import MAX_PIXEL_COUNT

MAX_CANVAS_EDGE_PIXELS = 32_768
MAX_COORDINATE_PIXELS = 4 * MAX_CANVAS_EDGE_PIXELS
MAX_SHAPES_PER_IMAGE = 20_000
MAX_POINTS_PER_IMAGE = 200_000
MIN_POLYGON_POINTS = 3

Point = tuple[float, float]
Rasterizer = Callable[[Image.Image, int], object]
"""Fills one shape on an 8-bit canvas with a mask value."""


class DegenerateShapeError(Exception):
    """A shape has no area. It is skipped with a warning, and the other shapes are rasterized."""


class Shape(NamedTuple):
    """One labeled shape.

    Attributes:
        label: The label as the file spells it.
        rasterize: Draws the shape. None if the shape is degenerate.
        skip_reason: Why the shape is degenerate.
        labelme_shape: The original JSON object, if the file is labelme's.
    """

    label: str
    rasterize: Rasterizer | None
    skip_reason: str = ""
    labelme_shape: JsonObject | None = None


@dataclass
class Annotation:
    """The shapes of one image.

    Attributes:
        location: The file, followed by the image's name if the file describes several images.
        format: The name of the file's format.
        names: The candidates for the image's stem, the most likely first.
        size: The image size. None if the coordinates are relative and the image was not found.
        shapes: The shapes in drawing order.
        is_layered: Whether a later shape of another class hides glass, as in the format's own tool.
        image_path: The path of the image, if it was found on disk.
        source_path: The image's path as a file that describes several images gives it.
        suffix: The suffix of the image's file name.
        extras: labelme's flags and unknown keys.
        is_mask_image: Whether its shapes are the values of an image, and so cover every pixel.
        is_prediction: Whether the file is a model's unchanged output.
    """

    location: str
    format: str
    names: list[str]
    size: Size | None
    shapes: list[Shape] = field(default_factory=list)
    is_layered: bool = False
    image_path: Path | None = None
    source_path: str | None = None
    suffix: str = DEFAULT_IMAGE_SUFFIX
    extras: JsonObject = field(default_factory=dict)
    is_mask_image: bool = False
    is_prediction: bool = False
    _point_count: int = field(default=0, init=False, repr=False)

    def add_shape(
        self,
        label: object,
        create_rasterizer: Callable[[], Rasterizer],
        labelme_shape: JsonObject | None = None,
    ) -> None:
        """Append a shape, which is degenerate if `create_rasterizer` raises `DegenerateShapeError`.

        Raises:
            MalformedAnnotationError: If the image has too many shapes.
        """
        if len(self.shapes) >= MAX_SHAPES_PER_IMAGE:
            raise MalformedAnnotationError(
                f"an image has more than the limit of {MAX_SHAPES_PER_IMAGE:,} shapes"
            )
        try:
            shape = Shape(str(label), create_rasterizer(), labelme_shape=labelme_shape)
        except DegenerateShapeError as error:
            shape = Shape(str(label), None, skip_reason=str(error))
        self.shapes.append(shape)

    def parse_points(self, value: object, name: str) -> list[Point]:
        """Parse the field `name`, a list of x, y pairs, and count it toward the image's limit.

        Raises:
            FieldTypeError: If `value` is not such a list.
            MalformedAnnotationError: If a coordinate or the number of points exceeds its limit.
        """
        pairs = require_list(value, name)
        self._point_count += len(pairs)
        if self._point_count > MAX_POINTS_PER_IMAGE:
            raise MalformedAnnotationError(
                f"an image has more than the limit of {MAX_POINTS_PER_IMAGE:,} points"
            )
        limit = MAX_COORDINATE_PIXELS
        # Valid points are the usual case, and are checked all at once.
        with suppress(TypeError, ValueError, OverflowError):
            if set(map(type, pairs)) <= {list, tuple}:
                points = [(float(x), float(y)) for x, y in pairs]
                if all(abs(x) <= limit and abs(y) <= limit for x, y in points):
                    return points
        for index, pair in enumerate(pairs):
            if not isinstance(pair, (list, tuple)) or len(pair) != 2:
                raise FieldTypeError(f"{name}[{index}]", "a pair of coordinates", pair)
        return [(parse_coordinate(x, name), parse_coordinate(y, name)) for x, y in pairs]


class AnnotationReader(NamedTuple):
    """The deferred parsing of one image's annotation, which can run in any thread.

    Attributes:
        location: The `location` of the annotation.
        format: The name of the file's format.
        image_stem: The stem of the annotated image.
        parse: Builds the annotation.
    """

    location: str
    format: str
    image_stem: str
    parse: Callable[[], Annotation]

    def read_annotation(self) -> Annotation:
        """Parse the annotation.

        Raises:
            InvalidInputError: If it is malformed.
        """
        with report_malformed_input(self.location, self.format):
            return self.parse()


def parse_coordinate(value: object, name: str) -> float:
    """Parse the field `name` as a coordinate.

    Raises:
        MalformedAnnotationError: If it is not a number within `MAX_COORDINATE_PIXELS` of 0.
    """
    coordinate = parse_number(value, name)
    if abs(coordinate) > MAX_COORDINATE_PIXELS:
        raise MalformedAnnotationError(
            f"the value {coordinate:g} in '{name}' exceeds the limit of ±{MAX_COORDINATE_PIXELS:,}"
        )
    return coordinate


def parse_size(
    width: object, height: object, width_name: str = "width", height_name: str = "height"
) -> Size:
    """Parse the fields `width_name` and `height_name` as the size of a canvas.

    Raises:
        MalformedAnnotationError: If one is not a number, or the size is empty or exceeds a limit.
    """
    size = Size(int(parse_number(width, width_name)), int(parse_number(height, height_name)))
    if (
        min(size) < 1
        or max(size) > MAX_CANVAS_EDGE_PIXELS
        or size.width * size.height > MAX_PIXEL_COUNT
    ):
        raise MalformedAnnotationError(
            f"the size {size} is empty, or exceeds the limit of {MAX_CANVAS_EDGE_PIXELS:,} pixels "
            f"per edge or {MAX_PIXEL_COUNT // 10**6} million pixels"
        )
    return size


def require_points(
    points: Sequence[Point], count: int, shape_type: str, allow_more: bool = False
) -> None:
    """Check that a shape has `count` points, or at least as many if `allow_more` is true.

    Raises:
        DegenerateShapeError: If it does not.
    """
    if len(points) < count or (len(points) > count and not allow_more):
        raise DegenerateShapeError(f"a {shape_type} has {format_count(len(points), 'point')}")
