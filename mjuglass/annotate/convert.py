"""Converting annotations between formats, without a workspace."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mjuglass.annotate.labelme_fields import has_flag, is_file_draft
from mjuglass.core import (
    Diagnostics,
    DiagnosticsReport,
    InputGuard,
    InvalidInputError,
    Message,
    MjuglassError,
    NextStep,
    NotFoundError,
    Size,
    compute_digest,
    format_count,
    format_suggestion,
    hash_pixels,
    write_output,
)
from mjuglass.dataset import ACCEPT_DRAFT_FLAG, DRAFT_KEY, NO_GLASS_FLAG
from mjuglass.exporters import (
    OUTPUT_FORMATS,
    EncodedAnnotation,
    MaskToEncode,
    describe_conversion_loss,
)
from mjuglass.formats import (
    Annotation,
    AnnotationSearch,
    LabelMap,
    map_annotations,
    mark_prediction_png,
)
from mjuglass.formats.annotations import labelme

_CONTROL_CODES = range(32)
_SURROGATE_CODES = range(0xD800, 0xE000)
_FILE_NAME_ESCAPES = dict.fromkeys([*_CONTROL_CODES, *_SURROGATE_CODES, *b'<>:"/\\|?*'], "_")


@dataclass(frozen=True)
class ConversionOptions:
    """How to convert annotations.

    Attributes:
        output_format: A key of `OUTPUT_FORMATS`.
        output_directory: Where the files go.
        label_map: Which labels mean glass.
        glass_values: Which values of mask images mean glass, if they cannot be inferred.
        size: The image size for relative coordinates whose image is absent.
        overwrite: Replace output files that differ. An input is never replaced.
    """

    output_format: str
    output_directory: Path
    label_map: LabelMap = field(default_factory=LabelMap)
    glass_values: Collection[int] = ()
    size: Size | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.output_format not in OUTPUT_FORMATS:
            suggestion = format_suggestion(self.output_format, OUTPUT_FORMATS)
            raise InvalidInputError(f"There is no format '{self.output_format}'. {suggestion}")


class _ConvertedAnnotation(NamedTuple):
    source: Annotation
    encoded: EncodedAnnotation
    warnings: list[Message]
    is_empty: bool
    loses_model_origin: bool


def convert_annotations(
    input_paths: Sequence[Path], options: ConversionOptions
) -> DiagnosticsReport:
    """Write the annotations at `input_paths` in another format.

    Returns:
        A report whose `used_file_count` is the number of images that were converted.

    Raises:
        NotFoundError: If there is no annotation.
    """
    diagnostics = Diagnostics()
    label_map = options.label_map
    empty_locations = []
    unmarked_count = 0
    with ExitStack() as stack:
        search = AnnotationSearch(input_paths, stack, diagnostics, label_map, options.glass_values)
        writer = _OutputWriter(options, [entry.path for entry in search.entries if entry.path])
        for item in map_annotations(
            search.iterate_readers(),
            search.estimated_count,
            label_map,
            diagnostics,
            lambda annotation: _convert_annotation(annotation, options),
        ):
            diagnostics.warnings += item.warnings
            try:
                writer.write_annotation(item.source, item.encoded)
            except MjuglassError as error:
                diagnostics.add_failure(error)
            else:
                unmarked_count += item.loses_model_origin
                if item.is_empty:
                    empty_locations.append(item.source.location)
    if not writer.annotations and not diagnostics.failures:
        raise NotFoundError("holds no annotations.", ", ".join(map(str, input_paths)))
    writer.write_shared_files()
    diagnostics.used_file_count = len(writer.annotations)
    if unmarked_count:
        diagnostics.add_warning(
            f"Wrote {format_count(unmarked_count, 'mask')} of unchanged model output. "
            f"{options.output_format} cannot record that, so do not import them for test frames."
        )
    if empty_locations:
        reason = (
            f"Wrote {format_count(len(empty_locations), 'empty mask')}, which an image set takes "
            "as no glass and an annotation import skips."
        )
        diagnostics.add_warning(reason, next_step=NextStep.ACCEPT_EMPTY)
    for location in empty_locations:
        diagnostics.add_warning("is empty.", location)
    diagnostics.warnings[:0] = describe_conversion_loss(writer.annotations)
    return diagnostics.build_report()


def _convert_annotation(annotation: Annotation, options: ConversionOptions) -> _ConvertedAnnotation:
    if (size := annotation.size or options.size) is None:
        raise NotFoundError(
            "its image was not found, so its size is unknown.",
            annotation.location,
            NextStep.GIVE_SIZE,
        )
    mask, warnings = options.label_map.rasterize_annotation(annotation, size)
    image_path = image_name = annotation.names[0] + annotation.suffix
    shapes = None
    output_format = OUTPUT_FORMATS[options.output_format]
    if output_format.stores_shapes:
        image_path = labelme.get_relative_image_path(options.output_directory, annotation)
        shapes = labelme.extract_shapes(annotation, options.label_map)
    extras = annotation.extras
    if annotation.is_prediction:
        extras = {"flags": {ACCEPT_DRAFT_FLAG: False}, DRAFT_KEY: hash_pixels(mask)}
    encoded = output_format.encode(MaskToEncode(mask, image_name, image_path, shapes, extras))
    if annotation.is_prediction and options.output_format == "png" and encoded.content:
        encoded = encoded._replace(content=mark_prediction_png(encoded.content))
    if annotation.is_prediction:
        loses_model_origin = options.output_format in ("coco", "yolo")
    else:
        loses_model_origin = not output_format.stores_shapes and is_file_draft(annotation, mask)
    is_empty = options.label_map.is_empty(annotation, mask) and not has_flag(
        annotation, NO_GLASS_FLAG
    )
    return _ConvertedAnnotation(annotation, encoded, warnings, is_empty, loses_model_origin)


class _OutputWriter:
    def __init__(self, options: ConversionOptions, input_files: list[Path]) -> None:
        self._options = options
        self._format = OUTPUT_FORMATS[options.output_format]
        self._input_guard = InputGuard(input_files if options.overwrite else ())
        self._sources_by_stem: dict[str, tuple[str, str]] = {}
        self.annotations: list[EncodedAnnotation] = []

    def write_annotation(self, source: Annotation, encoded: EncodedAnnotation) -> None:
        stem = source.names[0].translate(_FILE_NAME_ESCAPES).lstrip(".") or "_"
        digest = compute_digest(encoded.content or repr(encoded.coco_image))
        if previous := self._sources_by_stem.get(stem.casefold()):
            previous_location, previous_digest = previous
            if previous_digest != digest:
                raise InvalidInputError(
                    f"is for an image named {stem}, as {previous_location} is. Convert them "
                    "separately.",
                    source.location,
                )
            return
        if encoded.content is not None:
            self._write_file(stem + self._format.suffix, encoded.content, source.image_path)
        self._sources_by_stem[stem.casefold()] = source.location, digest
        self.annotations.append(encoded._replace(content=None))

    def write_shared_files(self) -> None:
        if self.annotations:
            for name, content in self._format.encode_shared_files(self.annotations).items():
                self._write_file(name, content)

    def _write_file(self, name: str, content: bytes, image: Path | None = None) -> None:
        path = self._options.output_directory / name
        if path.is_file() and path.read_bytes() != content:
            self._input_guard.check_output(path)
            InputGuard([image] if image else []).check_output(path)
        write_output(path, content, self._options.overwrite)
