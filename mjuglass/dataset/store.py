"""The read interface that a workspace's dataset and an HDF5 export share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from mjuglass.core import (
    Array,
    CorruptDataError,
    InvalidInputError,
    NextStep,
    NotFoundError,
    Size,
    compute_digest,
    format_suggestion,
)
from mjuglass.dataset.records import DIFFICULT, SPLIT_NAMES, DifficultSplit, FrameRecord
from mjuglass.dataset.storage.codecs import DEPTH_CODEC, MASK_CODEC, RGB_CODEC

FrameChunks = tuple[bytes | None, bytes | None, bytes | None]
"""Compressed color, depth and mask. None represents an absent array."""


class FrameArrays(NamedTuple):
    """A decoded frame. Absent depth is all 0, and an absent mask is all `IGNORE`.

    Attributes:
        rgb: uint8 H×W×3.
        depth: uint16 H×W, in millimeters; 0 is invalid.
        mask: uint8 H×W of `BACKGROUND`, `GLASS` and `IGNORE`.
    """

    rgb: Array
    depth: Array
    mask: Array


class Store(Protocol):
    """An immutable view of a dataset.

    Attributes:
        path: The dataset's directory or file.
        size: The size of all frames.
        records: The frames. Everywhere else, an index refers to this list.
        split_kind: A description of how the splits were made, or None if they were not.
        difficult: The difficult split.
    """

    path: Path
    size: Size
    records: list[FrameRecord]
    split_kind: str | None
    difficult: DifficultSplit

    def read_chunks(self, index: int) -> FrameChunks:
        """Read the compressed arrays of `records[index]`."""


class StoreSubset:
    """A `Store` of some frames of another."""

    def __init__(self, store: Store, indices: Sequence[int]) -> None:
        self._store = store
        self._indices = indices
        self.path = store.path
        self.size = store.size
        self.split_kind = store.split_kind
        self.records = [store.records[index] for index in indices]
        frame_ids = {record.id for record in self.records}
        frames = tuple(frame for frame in store.difficult.frames if frame.id in frame_ids)
        self.difficult = replace(store.difficult, frames=frames)

    def read_chunks(self, index: int) -> FrameChunks:
        """Read the compressed arrays of `records[index]`."""
        return self._store.read_chunks(self._indices[index])


def get_split_indices(store: Store, split: str | None) -> list[int]:
    """Return the indices of the frames in `split`, or of all frames for None.

    The difficult split is in order of increasing score, without frames that have left `test`.

    Raises:
        InvalidInputError: If `split` is not one of `SPLIT_NAMES`.
    """
    if split is None:
        return list(range(len(store.records)))
    if split not in SPLIT_NAMES:
        suggestion = format_suggestion(split, SPLIT_NAMES)
        raise InvalidInputError(f"There is no split '{split}'. {suggestion}")
    if split == DIFFICULT:
        test_index_by_id = {
            store.records[index].id: index for index in get_split_indices(store, "test")
        }
        return [
            test_index_by_id[frame.id]
            for frame in store.difficult.frames
            if frame.id in test_index_by_id
        ]
    return [index for index, record in enumerate(store.records) if record.split == split]


def get_difficult_ids(store: Store) -> set[str]:
    """Return the ids of the frames in the difficult split."""
    return {store.records[index].id for index in get_split_indices(store, DIFFICULT)}


def require_frames(store: Store) -> None:
    """Check that `store` is not empty.

    Raises:
        NotFoundError: If it is.
    """
    if not store.records:
        raise NotFoundError("has no frames.", store.path, NextStep.IMPORT_FRAMES)


def read_frame(store: Store, index: int) -> FrameArrays:
    """Read and decode `store.records[index]`.

    Raises:
        CorruptDataError: If a chunk is missing or fails its checksum.
    """
    try:
        rgb_chunk, depth_chunk, mask_chunk = store.read_chunks(index)
        return FrameArrays(
            RGB_CODEC.decode(rgb_chunk, store.size),
            DEPTH_CODEC.decode(depth_chunk, store.size),
            MASK_CODEC.decode(mask_chunk, store.size),
        )
    except (OSError, ValueError) as error:
        raise CorruptDataError(
            f"frame {store.records[index].id} cannot be read: {error}.",
            store.path,
            NextStep.VERIFY_DATASET,
        ) from error


def compute_fingerprint(records: Iterable[FrameRecord]) -> str:
    """Return a digest of ids, pixels, masks and splits that does not depend on their order."""
    return compute_digest(*sorted(f"{record.content_key}:{record.split}" for record in records))
