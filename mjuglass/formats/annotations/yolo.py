"""YOLO segmentation labels: one polygon per line, in fractions of the image size."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath

import numpy as np
import yaml
from PIL import Image

from mjuglass.core import GLASS, Array, InvalidInputError, Size
from mjuglass.formats import images
from mjuglass.formats.annotations import fields
from mjuglass.formats.annotations.base import (
    MIN_POLYGON_POINTS,
    Annotation,
    AnnotationReader,
    Point,
    Rasterizer,
    require_points,
)
from mjuglass.formats.annotations.fields import MalformedAnnotationError
from mjuglass.formats.annotations.label_map import LABEL_NAMES, LabelMap
from mjuglass.formats.annotations.protocol import CLASS_FILE_NAMES, CandidateFile, SearchContext
from mjuglass.formats.annotations.rasterize import paste_bitmap
from mjuglass.formats.annotations.vectorize import pad_polygon
from mjuglass.formats.file_tree import FileEntry
from mjuglass.formats.filename_patterns import get_directory_role

FORMAT = "YOLO"
SUFFIXES = {".txt"}
IS_SELF_CONTAINED = False

_CLASS_LIST_NAMES = ("classes.txt", "obj.names")
_YAML_SUFFIXES = (".yaml", ".yml")
_CLASS_FILE_PARENT_COUNT = 3
_LABEL_LINE_PATTERN = re.compile(r"\d+(\.0*)?\s+[-+.\d]")
_BOX_VALUE_COUNT = 4
# Some tools write vertices outside the image.
_MIN_COORDINATE = -0.5
_MAX_COORDINATE = 1.5


def accepts_file(file: CandidateFile, context: SearchContext) -> bool:
    """Return whether a text file holds YOLO labels, based on its location and its content."""
    entry = file.entry
    text = file.text.strip()
    if entry.name.lower() in CLASS_FILE_NAMES:
        return False
    if file.is_explicit or "labels" in map(str.lower, (entry.root.name, *entry.directories)):
        return True
    if text:
        return bool(_LABEL_LINE_PATTERN.match(text))
    # An empty file means "no objects", unless it lies among another format's files.
    return entry.container not in context.json_containers


def create_readers(
    files: Sequence[CandidateFile], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield one reader for each label file."""
    sidecars = _SidecarIndex(context.list_with_sidecars(files))
    for file in files:
        parse = partial(_parse_label_file, file, sidecars)
        yield AnnotationReader(str(file.entry), FORMAT, file.entry.stem, parse)


class _SidecarIndex:
    """Finds the image and the class names of a label file among `entries`."""

    def __init__(self, entries: Sequence[FileEntry]) -> None:
        self._images_by_key = {
            _get_pairing_key(entry): entry
            for entry in entries
            if entry.suffix in images.IMAGE_SUFFIXES
            and get_directory_role(_get_directory(entry).name) in (None, "color")
        }
        # A directory's class lists take precedence over its YAML files.
        class_files = [
            entry for name in _CLASS_LIST_NAMES for entry in entries if entry.name.lower() == name
        ]
        class_files += [
            entry for suffix in _YAML_SUFFIXES for entry in entries if entry.suffix == suffix
        ]
        self._class_files_by_directory: dict[PurePath, list[FileEntry]] = defaultdict(list)
        for entry in class_files:
            self._class_files_by_directory[_get_directory(entry)].append(entry)
        self._class_names_by_directory: dict[PurePath, dict[int, str]] = {}

    def find_image(self, label_file: FileEntry) -> FileEntry | None:
        return self._images_by_key.get(_get_pairing_key(label_file))

    def find_class_names(self, label_file: FileEntry) -> dict[int, str]:
        """Return the names in the nearest class file that has any."""
        directory = _get_directory(label_file)
        if directory not in self._class_names_by_directory:
            candidates = (
                _read_class_names(entry)
                for ancestor in (directory, *directory.parents[:_CLASS_FILE_PARENT_COUNT])
                for entry in self._class_files_by_directory.get(ancestor, [])
            )
            self._class_names_by_directory[directory] = next(filter(None, candidates), {})
        return self._class_names_by_directory[directory]


def _get_directory(entry: FileEntry) -> PurePath:
    return PurePath(str(entry).replace("\\", "/")).parent


def _get_pairing_key(entry: FileEntry) -> tuple[str, ...]:
    """Return the key that images/train/a.jpg and labels/train/a.txt share."""
    parts = [part for part in _get_directory(entry).parts if not get_directory_role(part)]
    return (*parts, entry.stem.casefold())


def _read_class_names(entry: FileEntry) -> dict[int, str]:
    text = entry.read_text()
    if entry.suffix not in _YAML_SUFFIXES:
        return dict(enumerate(line.strip() for line in text.strip().splitlines()))
    try:
        config = yaml.load(text, yaml.BaseLoader)
    # PyYAML raises the last two for an escape sequence that is not a code point.
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise InvalidInputError("is not valid YAML.", entry) from error
    if not isinstance(config, dict) or "names" not in config:
        return {}
    if "kpt_shape" in config:
        raise InvalidInputError("describes pose labels, not segmentation.", entry)
    names = config["names"]
    items = names.items() if isinstance(names, dict) else enumerate(names)
    with fields.report_malformed_input(entry, FORMAT):
        return {fields.parse_integer(index, "names"): str(name) for index, name in items}


def _parse_label_file(file: CandidateFile, sidecars: _SidecarIndex) -> Annotation:
    class_names = sidecars.find_class_names(file.entry)
    annotation = Annotation(str(file.entry), FORMAT, [file.entry.stem], size=None)
    if image := sidecars.find_image(file.entry):
        annotation.size = images.read_oriented_size(image.read_bytes(), image)
        annotation.image_path = image.path
        annotation.suffix = image.suffix
    _add_shapes(annotation, file.text, class_names)
    return annotation


def _add_shapes(annotation: Annotation, text: str, class_names: dict[int, str]) -> None:
    for line_number, line in enumerate(text.splitlines(), 1):
        if line.strip():
            name = f"line {line_number}"
            class_index, pairs = _parse_line(line, name)
            annotation.add_shape(
                class_names.get(class_index, class_index),
                partial(_create_rasterizer, annotation.parse_points(pairs, name)),
            )


def _parse_line(line: str, name: str) -> tuple[int, list[Point]]:
    try:
        class_index, *coordinates = map(float, line.split())
    except ValueError as error:
        raise MalformedAnnotationError(f"{name} has a value that is not a number") from error
    if len(coordinates) == _BOX_VALUE_COUNT:
        raise MalformedAnnotationError(f"{name} is a detection box, which has no outline")
    if len(coordinates) % 2 or not all(
        _MIN_COORDINATE <= coordinate <= _MAX_COORDINATE for coordinate in coordinates
    ):
        raise MalformedAnnotationError(f"{name} is not pairs of coordinates from 0 to 1")
    if not math.isfinite(class_index):
        raise MalformedAnnotationError(f"{name} has the class index {class_index}")
    return int(class_index), list(zip(coordinates[::2], coordinates[1::2], strict=True))


def _create_rasterizer(relative_points: list[Point]) -> Rasterizer:
    require_points(relative_points, MIN_POLYGON_POINTS, "polygon", allow_more=True)
    return partial(_rasterize_polygon, relative_points)


def _rasterize_polygon(relative_points: list[Point], canvas: Image.Image, value: int) -> None:
    """Fill a polygon as YOLO's trainers do: with OpenCV, on truncated coordinates."""
    import cv2

    points = (np.array(relative_points) * canvas.size).astype(np.int32)
    left, top = np.maximum(points.min(axis=0), 0).tolist()
    right, bottom = np.minimum(points.max(axis=0) + 1, canvas.size).tolist()
    binary_mask = np.zeros((max(bottom - top, 1), max(right - left, 1)), np.uint8)
    cv2.fillPoly(binary_mask, [points], (1,), offset=(-left, -top))
    paste_bitmap(canvas, value, binary_mask.view(bool), left, top)


def encode_labels(mask: Array) -> str:
    """Return a label file with one polygon through pixel centers for each component of glass.

    A bridge of zero width connects each hole to its outline. Ignored pixels are lost.
    """
    import cv2

    contours, hierarchy = cv2.findContours(
        (mask == GLASS).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    polygons = {}
    holes = []
    for index, contour in enumerate(contours):
        _, _, _, parent_index = hierarchy[0, index]
        if parent_index < 0:
            polygons[index] = contour[:, 0]
        else:
            holes.append((contour[:, 0], parent_index))
    for hole, parent_index in sorted(holes, key=lambda item: item[0][:, 1].min()):
        polygons[parent_index] = _bridge_hole(polygons[parent_index], hole)

    lines = []
    for points in polygons.values():
        relative_points = (pad_polygon(points) + 0.5) / Size.from_image(mask)
        coordinates = " ".join(f"{coordinate:.6f}" for coordinate in relative_points.ravel())
        lines.append(f"0 {coordinates}\n")
    return "".join(lines)


def _bridge_hole(outline: Array, hole: Array) -> Array:
    """Insert `hole` into `outline`, at the vertex that is nearest to the hole's top vertex."""
    hole = np.roll(hole, -hole[:, 1].argmin(), axis=0)
    index = np.square(outline - hole[0]).sum(axis=1).argmin()
    return np.concatenate([outline[: index + 1], hole, hole[:1], outline[index:]])


def simulate_round_trip(mask: Array) -> Array:
    """Return `mask` as it is read back from the result of `encode_labels`."""
    return _decode_labels(encode_labels(mask), Size.from_image(mask))


def _decode_labels(text: str, size: Size) -> Array:
    annotation = Annotation("", FORMAT, [], size=None)
    with fields.report_malformed_input("The mask", FORMAT):
        _add_shapes(annotation, text, {0: LABEL_NAMES[GLASS]})
    return LabelMap().rasterize_annotation(annotation, size)[0]


def measure_conversion_loss(mask: Array, text: str) -> Array:
    """Compare `mask` with `text`, which is the result of `encode_labels` for it.

    Returns:
        The pixel counts of the intersection of glass, its union, and all changed pixels. They can
        be summed over frames.

    Raises:
        InvalidInputError: If `text` exceeds the limit on shapes or points.
    """
    decoded_mask = _decode_labels(text, Size.from_image(mask))
    original_glass, decoded_glass = mask == GLASS, decoded_mask == GLASS
    intersection_count = np.count_nonzero(original_glass & decoded_glass)
    union_count = np.count_nonzero(original_glass | decoded_glass)
    return np.array([intersection_count, union_count, np.count_nonzero(decoded_mask != mask)])


def format_conversion_loss(total_counts: Array) -> str:
    """Describe a sum of the results of `measure_conversion_loss`."""
    intersection_count, union_count, changed_count = total_counts.tolist()
    iou = 100 * intersection_count / union_count if union_count else 100
    changes = "1 pixel differs" if changed_count == 1 else f"{changed_count:,} pixels differ"
    return (
        f"YOLO is lossy: when read back, glass has an IoU of {iou:.3f}% with the masks, and "
        f"{changes}. The format cannot mark ignored pixels."
    )
