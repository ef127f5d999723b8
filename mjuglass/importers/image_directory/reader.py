"""Reading matched image files as frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from mjuglass.core import (
    Array,
    Diagnostics,
    InvalidInputError,
    MjuglassError,
    NextStep,
    Size,
    compute_digest,
)
from mjuglass.dataset import FrameMetadata
from mjuglass.formats import FileEntry, MaskEncoding, images, infer_mask_encoding
from mjuglass.importers.base import (
    DecodedImages,
    FrameSet,
    ImporterResult,
    ImportOptions,
    SourceFrame,
)
from mjuglass.importers.image_directory.depth_units import (
    infer_depth_unit,
    require_16_bit_depth,
    require_same_dtype,
    sample_raw_depth,
)
from mjuglass.importers.image_directory.matching import FrameFiles, match_files


class _SetEncoding(NamedTuple):
    depth_unit_mm: float
    is_unit_explicit: bool
    masks: MaskEncoding


def find_image_sets(
    entries: list[FileEntry], options: ImportOptions, diagnostics: Diagnostics
) -> ImporterResult:
    """Match images into frames, and infer each set's depth unit and mask values. See `Importer`."""
    frames_by_set: dict[tuple[str, float | None], list[FrameFiles]] = defaultdict(list)
    for frame in match_files(entries, diagnostics, options.use_depth):
        if not options.use_masks:
            frame.mask = None
        frames_by_set[frame.source, frame.depth_unit_mm].append(frame)
    depth_samples = [
        sample_raw_depth([frame.depth for frame in frames if frame.depth])
        for frames in frames_by_set.values()
    ]
    if options.depth_unit_mm:
        require_same_dtype(item for samples in depth_samples for item in samples.items())
    frame_sets = []
    for frames, samples in zip(frames_by_set.values(), depth_samples, strict=True):
        mask_files = [frame.mask for frame in frames if frame.mask]
        encoding = _SetEncoding(
            depth_unit_mm=options.depth_unit_mm
            or infer_depth_unit(samples, frames[0].depth_unit_mm),
            is_unit_explicit=options.depth_unit_mm is not None,
            masks=infer_mask_encoding(mask_files, options.glass_values),
        )
        frame_set = FrameSet(
            len(frames),
            _iterate_frames(frames, encoding, diagnostics),
            color_files=[frame.color for frame in frames],
            cameras={frame.camera for frame in frames},
        )
        frame_sets.append(frame_set)
    return ImporterResult(frame_sets, [])


def _iterate_frames(
    frames: Sequence[FrameFiles], encoding: _SetEncoding, diagnostics: Diagnostics
) -> Iterator[SourceFrame]:
    for files in frames:
        try:
            yield _read_frame(files, encoding)
        except MjuglassError as error:
            diagnostics.add_failure(error)


def _read_frame(files: FrameFiles, encoding: _SetEncoding) -> SourceFrame:
    color_data = files.color.read_bytes()
    depth_data = files.depth.read_bytes() if files.depth else b""
    mask_data = files.mask.read_bytes() if files.mask else b""

    @cache
    def decode_color() -> tuple[Array, int]:
        return images.decode_color(color_data, files.color)

    def decode_images() -> DecodedImages:
        rgb, orientation = decode_color()
        if not files.depth:
            return DecodedImages(rgb, None)
        raw_depth = images.decode_depth(depth_data, files.depth)
        if not encoding.is_unit_explicit:
            require_16_bit_depth(raw_depth, files.depth)
        depth = images.convert_to_millimeters(raw_depth, encoding.depth_unit_mm, files.depth)
        candidates = [depth, images.apply_orientation(depth, orientation)]
        # Depth without an EXIF tag of its own is as the sensor saved it, so it rotates with color.
        if orientation > 1 and images.read_file_orientation(depth_data, files.depth) == 1:
            candidates.reverse()
        return DecodedImages(rgb, _select_by_aspect(candidates, rgb, files.depth))

    def decode_mask() -> Array:
        rgb, orientation = decode_color()
        mask = encoding.masks.decode(mask_data, files.mask)
        # A mask was drawn on the displayed image, so it rotates only if its shape requires that.
        return _select_by_aspect(
            [mask, images.apply_orientation(mask, orientation)], rgb, files.mask
        )

    name = files.color.stem
    unit_text = repr(float(encoding.depth_unit_mm))
    return SourceFrame(
        FrameMetadata(name, files.source, files.camera, files.timestamp),
        location=str(files.color),
        input_digest=compute_digest(name, color_data, depth_data, unit_text),
        decode_images=decode_images,
        decode_mask=decode_mask if files.mask else None,
        split=files.split,
        file_count=len(files.entries),
        file_digests=(
            compute_digest(color_data),
            compute_digest(depth_data) if files.depth else "",
            compute_digest(mask_data) if files.mask else "",
        ),
        depth_unit_mm=encoding.depth_unit_mm if files.depth else None,
        read_orientation=partial(images.read_file_orientation, color_data, files.color),
        replaces_depth=encoding.is_unit_explicit,
        replaces_mask=encoding.masks.is_explicit,
    )


def _select_by_aspect(candidates: list[Array], rgb: Array, location: object) -> Array:
    color_size = Size.from_image(rgb)
    for candidate in candidates:
        if Size.from_image(candidate).has_same_aspect(color_size):
            return candidate
    raise InvalidInputError(
        f"is {Size.from_image(candidates[0])}, but its image is {color_size}, so they are not "
        "aligned.",
        location,
        NextStep.ALIGN_DEPTH,
    )
