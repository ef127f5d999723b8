"""Decoding and compressing source frames in threads, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from mjuglass.core import (
    Diagnostics,
    Size,
    compute_digest,
    require_disk_space,
    sanitize_name,
    track_progress,
)
from mjuglass.dataset import EncodedMask, NewPixels, Transaction, encode_images, encode_mask
from mjuglass.dataset.storage import shards
from mjuglass.importers.base import DecodedImages, FrameSet, SourceFrame

_DISK_RESERVE_BYTES = 64 << 20
_ID_DIGEST_LENGTH = 10


class EncodedFrame(NamedTuple):
    """A frame that is ready to be merged.

    Attributes:
        source: The frame, without its decoders.
        input_digest: Identifies its input at the dataset's size.
        pixels: Its color and depth, or None if those of the same input are already stored.
        mask: Its mask, if it has one.
        orientation: The EXIF orientation of its color file, if it has one.
    """

    source: SourceFrame
    input_digest: str
    pixels: NewPixels | None
    mask: EncodedMask | None
    orientation: int | None


def iterate_batches(
    transaction: Transaction, frame_sets: Sequence[FrameSet], diagnostics: Diagnostics
) -> Iterator[list[EncodedFrame]]:
    """Encode frames in threads, and yield them in batches that each fill one shard."""

    def look_up_frame(frame: SourceFrame) -> tuple[SourceFrame, str, bool]:
        input_digest = compute_digest(frame.input_digest, str(transaction.size))
        return frame, input_digest, transaction.pixels.find_pixels(input_digest) is not None

    def require_space(byte_count: float) -> None:
        if byte_count:
            require_disk_space(transaction.directory, byte_count + _DISK_RESERVE_BYTES)

    total_count = sum(frame_set.frame_count for frame_set in frame_sets)
    jobs = map(look_up_frame, chain.from_iterable(frame_set.frames for frame_set in frame_sets))
    results = diagnostics.map_inputs(lambda job: _encode_frame(*job, transaction.size), jobs)
    batch: list[EncodedFrame] = []
    batch_bytes = 0
    for finished_count, frame in enumerate(track_progress(results, "Importing", total_count), 1):
        batch.append(frame)
        if frame.pixels:
            images = frame.pixels.images
            batch_bytes += len(images.rgb_chunk) + len(images.depth_chunk or b"")
        if batch_bytes >= shards.MAX_SHARD_BYTES or len(batch) >= shards.MAX_SHARD_FRAMES:
            require_space(batch_bytes * (1 + (total_count - finished_count) / len(batch)))
            yield batch
            batch = []
            batch_bytes = 0
    require_space(batch_bytes)
    yield batch


def _encode_frame(
    frame: SourceFrame, input_digest: str, is_stored: bool, size: Size
) -> EncodedFrame:
    pixels = None
    if not is_stored:
        rgb, depth = frame.decode_images()
        images = encode_images(rgb, depth, size)
        frame_id = frame.id or _make_frame_id(frame.metadata.name, images.rgb_digest)
        source_size = frame.source_size or Size.from_image(rgb)
        pixels = NewPixels(frame_id, input_digest, images, source_size, frame.calibration)
    mask = encode_mask(frame.decode_mask(), size) if frame.decode_mask else None
    metadata = frame.metadata._replace(
        name=_escape_surrogates(frame.metadata.name),
        source=_escape_surrogates(frame.metadata.source),
    )
    # The decoders hold the files' bytes, which a batch must not keep in memory.
    source = replace(
        frame,
        metadata=metadata,
        location=_escape_surrogates(frame.location),
        decode_images=_reject_second_decode,
        decode_mask=None,
        read_orientation=None,
    )
    orientation = frame.read_orientation() if frame.read_orientation else None
    return EncodedFrame(source, input_digest, pixels, mask, orientation)


def _reject_second_decode() -> DecodedImages:
    raise RuntimeError("The frame has already been encoded.")


def _make_frame_id(name: str, rgb_digest: str) -> str:
    digest = compute_digest(name, rgb_digest)[:_ID_DIGEST_LENGTH]
    return f"{sanitize_name(name) or 'frame'}-{digest}"


def _escape_surrogates(name: str) -> str:
    # A file name need not be valid Unicode, which SQLite requires.
    return name.encode(errors="backslashreplace").decode()
