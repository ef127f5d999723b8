"""Label Studio's JSON export. Its coordinates are percentages of the image size."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import unquote

import numpy as np
from PIL import Image

from mjuglass.core import Array, Diagnostics, Size, SkipReason
from mjuglass.formats.annotations import fields, rle
from mjuglass.formats.annotations.base import (
    MIN_POLYGON_POINTS,
    Annotation,
    AnnotationReader,
    DegenerateShapeError,
    Point,
    Rasterizer,
    parse_coordinate,
    parse_size,
    require_points,
)
from mjuglass.formats.annotations.fields import FieldTypeError, JsonObject, MalformedAnnotationError
from mjuglass.formats.annotations.protocol import CandidateFile, SearchContext
from mjuglass.formats.annotations.rasterize import create_ellipse, paste_bitmap, rotate_points
from mjuglass.formats.filename_patterns import split_image_name

FORMAT = "Label Studio"
SUFFIXES = {".json"}
IS_SELF_CONTAINED = True

_TASK_KEYS = {"annotations", "completions", "predictions"}
_GEOMETRY_KEYS = {"points", "rle", "x", "vertices", "imageDataURL"}
_UPLOAD_PREFIX_PATTERN = re.compile(r"^[0-9a-f]{8}-")
_ALPHA_THRESHOLD = 127

# The layout of a brush stroke, which is a run-length encoded RGBA image.
_CHANNEL_COUNT = 4
_VALUE_COUNT_BITS = 32
_VALUE_WIDTH_BITS = 5
_LENGTH_WIDTH_BITS = 4
_LENGTH_SELECTOR_BITS = 2


def accepts_file(file: CandidateFile, context: SearchContext) -> bool:
    """Return whether `file` is a Label Studio task or a list of tasks."""
    tasks = _list_tasks(file)
    return bool(tasks) and isinstance(tasks[0], dict) and not _TASK_KEYS.isdisjoint(tasks[0])


def create_readers(
    files: Sequence[CandidateFile], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield one reader for each task that a person annotated."""
    for file in files:
        for number, task in enumerate(fields.require_objects(_list_tasks(file), "tasks"), 1):
            name = _get_image_name(task, number)
            location = f"{file.entry}: {name}"
            submission = _select_submission(task, location, context.diagnostics)
            if submission is None:
                context.diagnostics.skip_file(location, SkipReason.UNANNOTATED_TASK)
                continue
            results = fields.get_field(submission, "result") or []
            parse = partial(_parse_results, results, name, location)
            yield AnnotationReader(location, FORMAT, split_image_name(name)[0], parse)


def _list_tasks(file: CandidateFile) -> list[object]:
    document = file.json_document
    return document if isinstance(document, list) else [document]


def _get_image_name(task: JsonObject, task_number: int) -> str:
    """Return the original file name of the task's image, or a name made from the task's id."""
    data = fields.require_object(task.get("data") or {}, "data")
    first_string = next((value for value in data.values() if isinstance(value, str)), "")
    url = fields.require_string(data.get("image") or first_string, "image")
    # Local files are served as /data/local-files/?d=PATH. Other queries are signatures.
    path = unquote(url.partition("?d=")[2] or url.partition("?")[0])
    upload_name = str(task.get("file_upload") or "")
    for candidate in (path, upload_name):
        name = re.split(r"[\\/]", candidate)[-1]
        has_image_suffix = "".join(split_image_name(candidate)) == name
        if has_image_suffix:
            is_upload = name == upload_name or "/upload/" in path
            return _UPLOAD_PREFIX_PATTERN.sub("", name) if is_upload else name
    return path.rpartition("/")[2] or f"task-{task.get('id', task_number)}"


def _select_submission(
    task: JsonObject, location: str, diagnostics: Diagnostics
) -> JsonObject | None:
    """Return the task's ground truth annotation, or else its latest.

    Predictions and canceled annotations are not a person's decision, so they are never selected.
    """
    key = "annotations" if task.get("annotations") else "completions"
    submissions = [
        submission
        for submission in fields.require_objects(task.get(key) or [], key)
        if not submission.get("was_cancelled")
    ]
    if len(submissions) > 1:
        diagnostics.add_warning(
            f"has {len(submissions)} annotations. The ground truth is used, or else the latest.",
            location,
        )
    return max(reversed(submissions), key=_get_priority, default=None)


def _get_priority(submission: JsonObject) -> tuple[bool, str]:
    return bool(submission.get("ground_truth")), str(submission.get("updated_at", ""))


def _parse_results(results: object, name: str, location: str) -> Annotation:
    size = None
    origins = []
    # A region's geometry and its label may be two results with one id.
    regions: dict[object, JsonObject] = defaultdict(dict)
    for index, result in enumerate(fields.require_objects(results, "result")):
        width, height = result.get("original_width"), result.get("original_height")
        if width and height:
            size = parse_size(width, height, "original_width", "original_height")
        origins.append(result.get("origin"))
        region_id = result.get("id", index)
        if isinstance(region_id, list | dict):
            raise FieldTypeError("id", "a string or a number", region_id)
        regions[region_id].update(fields.require_object(result.get("value") or {}, "value"))

    stem, suffix = split_image_name(name)
    names = list(dict.fromkeys([stem, _UPLOAD_PREFIX_PATTERN.sub("", stem)]))
    annotation = Annotation(location, FORMAT, names, size, suffix=suffix)
    # The origin of a predicted region that somebody edited is "prediction-changed".
    annotation.is_prediction = bool(origins) and all(origin == "prediction" for origin in origins)
    for region in regions.values():
        if region.keys() & _GEOMETRY_KEYS:
            for label in _list_labels(region) or ["(no label)"]:
                annotation.add_shape(label, partial(_create_rasterizer, region, annotation))
    return annotation


def _list_labels(region: JsonObject) -> list[object]:
    return [
        label
        for key, value in region.items()
        if key.endswith("labels")
        for label in fields.require_list(value, key)
    ]


def _create_rasterizer(region: JsonObject, annotation: Annotation) -> Rasterizer:
    if "rle" in region:
        return partial(_rasterize_brush, fields.parse_bytes(region["rle"], "rle"))
    if "points" in region:
        points = annotation.parse_points(region["points"], "points")
        require_points(points, MIN_POLYGON_POINTS, "polygon", allow_more=True)
        return partial(_rasterize_polygon, points)
    if "x" not in region:
        raise MalformedAnnotationError(
            "it has a bitmask or vector region, but only brushes, polygons, rectangles and "
            "ellipses are supported"
        )
    if "radiusX" in region:
        return partial(_rasterize_ellipse, region)
    if "height" in region:
        return partial(_rasterize_rectangle, region)
    raise DegenerateShapeError("a key point has no area")


def _rasterize_brush(data: bytes, canvas: Image.Image, value: int) -> None:
    paste_bitmap(canvas, value, decode_brush(data, Size(*canvas.size)) > _ALPHA_THRESHOLD)


def _rasterize_polygon(percent_points: list[Point], canvas: Image.Image, value: int) -> None:
    points = [
        (_scale_percent(x, canvas.width, "points"), _scale_percent(y, canvas.height, "points"))
        for x, y in percent_points
    ]
    rle.create_coco_polygons([points])(canvas, value)


def _rasterize_ellipse(region: JsonObject, canvas: Image.Image, value: int) -> None:
    center = _parse_vector(region, "x", "y", canvas)
    angle_degrees = _parse_rotation(region)
    radii = _parse_vector(region, "radiusX", "radiusY", canvas)
    if min(radii) > 0:
        create_ellipse(center, radii, angle_degrees)(canvas, value)


def _rasterize_rectangle(region: JsonObject, canvas: Image.Image, value: int) -> None:
    x, y = _parse_vector(region, "x", "y", canvas)
    width, height = _parse_vector(region, "width", "height", canvas)
    corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
    points = rotate_points(corners, (x, y), _parse_rotation(region))
    rle.create_coco_polygons([points])(canvas, value)


def _parse_rotation(region: JsonObject) -> float:
    return parse_coordinate(region.get("rotation") or 0, "rotation")


def _parse_vector(region: JsonObject, x_name: str, y_name: str, canvas: Image.Image) -> Point:
    """Convert two fields of `region` from percentages to pixels."""
    return (
        _scale_percent(fields.get_field(region, x_name), canvas.width, x_name),
        _scale_percent(fields.get_field(region, y_name), canvas.height, y_name),
    )


def _scale_percent(percent: object, length_pixels: int, name: str) -> float:
    return parse_coordinate(fields.parse_number(percent, name) * length_pixels / 100, name)


class _BitReader:
    """Reads big-endian bit fields in sequence."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._bit_offset = 0

    def read_bits(self, bit_count: int) -> int:
        start = self._bit_offset
        self._bit_offset = end = start + bit_count
        if end > 8 * len(self._data):
            raise MalformedAnnotationError("the brush stroke in 'rle' is truncated")
        window = int.from_bytes(self._data[start // 8 : (end + 7) // 8], "big")
        trailing_bit_count = -end % 8
        return (window >> trailing_bit_count) & ((1 << bit_count) - 1)


def decode_brush(data: bytes, size: Size) -> Array:
    """Return the uint8 H×W alpha channel of a brush stroke.

    Raises:
        MalformedAnnotationError: If `data` is truncated, or is for another `size`.
    """
    read_bits = _BitReader(data).read_bits
    value_count = read_bits(_VALUE_COUNT_BITS)
    value_bits = read_bits(_VALUE_WIDTH_BITS) + 1
    if value_count != _CHANNEL_COUNT * size.width * size.height:
        raise MalformedAnnotationError(f"the brush stroke in 'rle' is not of the image size {size}")
    length_bits = [read_bits(_LENGTH_WIDTH_BITS) + 1 for _ in range(1 << _LENGTH_SELECTOR_BITS)]
    alpha = np.zeros(size.width * size.height, np.uint8)
    start = 0
    while start < value_count:
        is_repeat = read_bits(1)
        end = start + read_bits(length_bits[read_bits(_LENGTH_SELECTOR_BITS)]) + 1
        if is_repeat:
            alpha[start // _CHANNEL_COUNT : end // _CHANNEL_COUNT] = read_bits(value_bits) & 0xFF
        else:
            # Alpha is the last channel, so it overwrites the pixel's other values.
            for index in range(start, min(end, value_count)):
                alpha[index // _CHANNEL_COUNT] = read_bits(value_bits) & 0xFF
        start = end
    return alpha.reshape(size.shape)
