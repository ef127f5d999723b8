"""Frames as NumPy arrays, for any training framework."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mjuglass.core import (
    InvalidInputError,
    NextStep,
    NotFoundError,
    Size,
    StrPath,
    WorkspacePaths,
    format_count,
    format_suggestion,
    map_in_threads,
)
from mjuglass.dataset.records import DIFFICULT, FrameRecord
from mjuglass.dataset.storage.catalog import has_dataset
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.store import (
    Store,
    compute_fingerprint,
    get_difficult_ids,
    get_split_indices,
    read_frame,
)

if TYPE_CHECKING:
    import pandas as pd

Sample = dict[str, Any]
"""A frame's "id", "rgb", "depth" and "mask". `FrameArrays` has their types and units."""

_LABELED_ONLY_SPLITS = ("train", "val")


class GlassDataset:
    """A map-style dataset of samples, fixed at the revision that was current when it was opened.

    Args:
        path: A workspace, its dataset directory, or an HDF5 export.
        split: A split's name, or None for all frames. "train" and "val" omit unlabeled frames.
        camera: Keep only this camera's frames.
        labelled: Omit unlabeled frames from any split.
        transform: Maps each sample to the value that indexing returns.
        cache: Keep decoded frames in memory that DataLoader workers share.

    Attributes:
        store: The whole dataset.
        store_indices: The index in `store.records` of each sample.

    Raises:
        NotFoundError: If the dataset, split or camera does not exist.
        InvalidInputError: If `split` is not the name of a split.
    """

    def __init__(
        self,
        path: StrPath | Store = ".",
        split: str | None = None,
        *,
        camera: str | None = None,
        labelled: bool = False,
        transform: Callable[[Sample], Any] | None = None,
        cache: bool = False,
    ) -> None:
        self.store = open_store(path) if isinstance(path, str | os.PathLike) else path
        self.split = split
        self.transform = transform
        labeled_only = labelled or split in _LABELED_ONLY_SPLITS
        self.store_indices = _select_indices(self.store, split, camera, labeled_only)
        self._cache = None
        if cache:
            from mjuglass.dataset.shared_cache import SharedCache

            self._cache = SharedCache(len(self), self.size)

    @property
    def size(self) -> Size:
        """The size of all frames."""
        return self.store.size

    @cached_property
    def records(self) -> list[FrameRecord]:
        """The record of each sample."""
        return [self.store.records[index] for index in self.store_indices]

    @cached_property
    def frames(self) -> "pd.DataFrame":
        """A table with one row per sample, in the same order."""
        from mjuglass.dataset.frame_table import build_frame_table

        return build_frame_table(self.records, get_difficult_ids(self.store))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of ids, pixels, masks and splits, independent of order, location and history."""
        return compute_fingerprint(self.records)

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {record.id: index for index, record in enumerate(self.records)}

    def get_index(self, frame_id: str) -> int:
        """Return the index of the sample with `frame_id`.

        Raises:
            NotFoundError: If there is none.
        """
        if frame_id not in self._index_by_id:
            scope = f"the {self.split} split" if self.split else "the dataset"
            raise NotFoundError(f"{scope} has no frame '{frame_id}'.", self.store.path)
        return self._index_by_id[frame_id]

    def __len__(self) -> int:
        return len(self.store_indices)

    def __getitem__(self, key: int | str) -> Any:
        """Return the transformed sample at an index, or with an id."""
        index = self.get_index(key) if isinstance(key, str) else operator.index(key)
        index = range(len(self))[index]
        store_index = self.store_indices[index]
        arrays = self._cache.get(index) if self._cache else None
        if arrays is None:
            arrays = list(read_frame(self.store, store_index))
            if self._cache:
                self._cache.put(index, arrays)
        rgb, depth, mask = arrays
        sample = {
            "id": self.store.records[store_index].id,
            "rgb": rgb,
            "depth": depth,
            "mask": mask,
        }
        return self.transform(sample) if self.transform else sample

    def __getitems__(self, keys: Sequence[int | str]) -> list[Any]:
        """Return several samples. A DataLoader reads a batch through this hook."""
        return [self[key] for key in keys]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def read_batch(self, indices: Sequence[int | str]) -> Sample:
        """Decode samples in threads, and stack their arrays along a new first axis.

        Raises:
            InvalidInputError: If `transform` does not return a dict.
        """
        samples = list(map_in_threads(self.__getitem__, indices))
        if not samples:
            return {}
        if not isinstance(samples[0], dict):
            raise InvalidInputError(
                f"read_batch needs transform to return a dict, not {type(samples[0]).__name__}."
            )
        columns = {key: [sample[key] for sample in samples] for key in samples[0]}
        return {key: items if key == "id" else np.stack(items) for key, items in columns.items()}

    def __repr__(self) -> str:
        frames = format_count(len(self), "frame")
        return f"GlassDataset({str(self.store.path)!r}, split={self.split!r}): {frames}"


def open_store(path: StrPath) -> Store:
    """Open a workspace, its dataset directory, or an HDF5 export.

    Raises:
        NotFoundError: If `path` contains none of them.
    """
    path = Path(path).expanduser()
    if path.is_file():
        from mjuglass.dataset.hdf5_file import Hdf5Store

        return Hdf5Store(path)
    if not path.exists():
        raise NotFoundError("no such workspace or file.", path)
    return Snapshot(path if has_dataset(path) else WorkspacePaths(path).dataset)


def _select_indices(
    store: Store, split: str | None, camera: str | None, labeled_only: bool
) -> list[int]:
    records = store.records
    indices = get_split_indices(store, split)
    if split and not indices:
        next_step = NextStep.MINE_DIFFICULT if split == DIFFICULT else NextStep.BUILD_SPLITS
        raise NotFoundError(f"has no '{split}' split.", store.path, next_step)
    if camera is not None:
        cameras = sorted({record.camera for record in records if record.camera})
        if camera not in cameras:
            hint = format_suggestion(camera, cameras) if cameras else "No frame has a camera name."
            raise NotFoundError(f"has no camera '{camera}'. {hint}", store.path)
        indices = [index for index in indices if records[index].camera == camera]
    if labeled_only:
        indices = [index for index in indices if records[index].is_labeled]
    return indices
