"""Mask images as annotations."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from mjuglass.core import GLASS, IGNORE, Array, MjuglassError, Size, SkipReason
from mjuglass.formats import mask_images
from mjuglass.formats.annotations.base import Annotation, AnnotationReader, Rasterizer
from mjuglass.formats.annotations.fields import MalformedAnnotationError
from mjuglass.formats.annotations.label_map import LABEL_NAMES
from mjuglass.formats.annotations.protocol import CandidateFile, SearchContext
from mjuglass.formats.annotations.rasterize import create_bitmap
from mjuglass.formats.file_tree import FileEntry
from mjuglass.formats.filename_patterns import ParsedStem, Role, get_directory_role, parse_stem
from mjuglass.formats.images import IMAGE_SUFFIXES
from mjuglass.formats.prediction_png import is_prediction_png

FORMAT = "PNG"
SUFFIXES = IMAGE_SUFFIXES
IS_SELF_CONTAINED = False

_CLASS_FILE_NAMES = ("labelmap.txt", "class_names.txt")
_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")

# An image is a photograph if it has many values, and the most frequent ones cover little of it.
_SAMPLING_STRIDE_PIXELS = 4
_MAX_MASK_VALUE_COUNT = 32
_DOMINANT_VALUE_COUNT = 8
_MIN_DOMINANT_FRACTION = 0.8


def accepts_file(file: CandidateFile, context: SearchContext) -> bool:
    """Accept every image, because only the entire set shows which are masks."""
    return True


def create_readers(
    files: Sequence[CandidateFile], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield one reader for each image that is a mask, and skip the other images."""
    for masks in _group_masks(files, context):
        try:
            parse = _select_parser(masks, context)
        except MjuglassError as error:
            context.diagnostics.add_failure(error)
            continue
        for mask in masks:
            entry = mask.entry
            yield AnnotationReader(str(entry), FORMAT, entry.stem, partial(parse, entry))


def _group_masks(
    files: Sequence[CandidateFile], context: SearchContext
) -> list[list[CandidateFile]]:
    """Select the masks among `files`, and group them into sets that share an encoding."""
    annotated_stems = context.annotated_stems
    stems = [parse_stem(file.entry.stem) for file in files]
    mask_keys = {stem.key for stem in stems if stem.role == "mask"}
    # The other files in a directory of annotated images are images that are not annotated yet.
    image_directories = {
        (file.entry.container, file.entry.directories)
        for file in files
        if file.entry.stem.casefold() in annotated_stems
    }
    mask_sets: dict[Path, list[CandidateFile]] = defaultdict(list)
    for file, stem in zip(files, stems, strict=True):
        entry = file.entry
        role = _get_role(entry, stem)
        is_annotated = (
            entry.stem.casefold() in annotated_stems
            or stem.key in annotated_stems
            or (stem.role != "mask" and stem.key in mask_keys)
        )
        is_likely_color = role is None and (
            entry.suffix in _LOSSY_SUFFIXES
            or (entry.container, entry.directories) in image_directories
        )
        if file.is_explicit and not is_annotated and not (is_likely_color and annotated_stems):
            mask_sets[entry.root.parent].append(file)
        elif is_annotated or is_likely_color or role in ("color", "depth") or _is_photograph(entry):
            context.diagnostics.skip_file(entry, SkipReason.IMAGE_OF_ANNOTATION)
        else:
            mask_sets[entry.root].append(file)
    return list(mask_sets.values())


def _get_role(entry: FileEntry, stem: ParsedStem) -> Role | None:
    """Return the mask or depth tag of `stem`, or else the role of the innermost directory."""
    if stem.role in ("mask", "depth"):
        return stem.role
    directory_names = reversed((entry.root.stem, *entry.directories))
    return next(filter(None, map(get_directory_role, directory_names)), None)


def _is_photograph(entry: FileEntry) -> bool:
    """Return whether an image has too many values to be a mask.

    An unreadable file returns False, so that its reader reports the error.
    """
    try:
        values = mask_images.decode_mask_values(entry.read_bytes(), entry)
    except MjuglassError:
        return False
    samples = values[::_SAMPLING_STRIDE_PIXELS, ::_SAMPLING_STRIDE_PIXELS]
    _, counts = np.unique(samples, return_counts=True)
    dominant_count = np.sort(counts)[-_DOMINANT_VALUE_COUNT:].sum()
    return bool(
        len(counts) > _MAX_MASK_VALUE_COUNT
        and dominant_count < _MIN_DOMINANT_FRACTION * samples.size
    )


def _select_parser(
    masks: Sequence[CandidateFile], context: SearchContext
) -> Callable[[FileEntry], Annotation]:
    """Return a parser by class name if the user selected labels, and otherwise by mask value."""
    if context.label_map.glass_labels and not context.glass_values:
        for entry in context.list_with_sidecars(masks):
            if entry.name.lower() in _CLASS_FILE_NAMES:
                return partial(_parse_class_map, _read_class_names(entry))
    encoding = mask_images.infer_mask_encoding(
        [mask.entry for mask in masks], context.glass_values, context.label_map.all_labels
    )
    return partial(_parse_mask, encoding)


def _read_class_names(entry: FileEntry) -> dict[int, str]:
    """Return the class name of each mask value.

    labelme writes one name for each index. CVAT writes 'name:r,g,b:…', which adds a color.
    """
    names = {mask_images.VOID: LABEL_NAMES[IGNORE]}
    lines = [line for line in entry.read_text().strip().splitlines() if not line.startswith("#")]
    for index, line in enumerate(lines):
        name, _, attributes = line.strip().partition(":")
        names[index] = name
        with suppress(ValueError, MjuglassError):  # The line has no color.
            color = bytes(map(int, attributes.partition(":")[0].split(",")))
            names.setdefault(mask_images.parse_mask_value(f"#{color.hex()}"), name)
    return names


def _parse_mask(encoding: mask_images.MaskEncoding, entry: FileEntry) -> Annotation:
    data = entry.read_bytes()
    mask = encoding.decode(data, entry)
    annotation = Annotation(str(entry), FORMAT, [entry.stem], Size.from_image(mask))
    annotation.is_prediction = is_prediction_png(data)
    for value in (GLASS, IGNORE):
        annotation.add_shape(LABEL_NAMES[value], partial(_create_rasterizer, mask, value))
    return annotation


def _parse_class_map(class_names: dict[int, str], entry: FileEntry) -> Annotation:
    values = mask_images.decode_mask_values(entry.read_bytes(), entry)
    annotation = Annotation(
        str(entry), FORMAT, [entry.stem], Size.from_image(values), is_mask_image=True
    )
    for value in np.unique(values).tolist():
        if value not in class_names:
            raise MalformedAnnotationError(f"the value {value} has no name in the class file")
        annotation.add_shape(class_names[value], partial(_create_rasterizer, values, value))
    return annotation


def _create_rasterizer(values: Array, value: int) -> Rasterizer:
    return create_bitmap(lambda: values == value)
