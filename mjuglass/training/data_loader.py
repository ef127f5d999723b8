"""Training batches. Each depends only on the seed and its step, so resuming repeats none."""

from collections.abc import Generator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from mjuglass.core import Array, Size, map_in_threads, resize_color, resize_nearest
from mjuglass.dataset import GlassDataset, SharedCache
from mjuglass.models import make_input_tensors, make_tensor
from mjuglass.runs import distributed
from mjuglass.training.augmentation import (
    FLIP_SAMPLE_INDEX,
    RANDOM_SAMPLES_PER_VIEW,
    Batch,
    augment_batch,
    corrupt_depth,
    splice_frames,
)
from mjuglass.training.recipes import Hyperparameters

# Threads read ahead, so batches of several epochs can be in progress at once.
_CACHED_EPOCH_COUNT = 4


class RandomStream(IntEnum):
    """The independent random streams that a run's seed generates. The values affect the weights."""

    FRAME_ORDER = 0
    VIEW = 1
    STEP = 2


class ResizedFrames:
    """A split at the network's input size. Frames are decoded once, as far as memory allows.

    Attributes:
        data: The frames at the dataset's size.
        size: The size to which they are resized.
    """

    def __init__(self, data: GlassDataset, size: Size) -> None:
        self.data = data
        self.size = size
        self._cache = SharedCache(len(data), size)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> list[Array]:
        """Return the `FrameArrays` of a frame at `size`, as a list."""
        arrays = self._cache.get(index)
        if arrays is None:
            sample = self.data[index]
            arrays = [
                resize_color(sample["rgb"], self.size),
                resize_nearest(sample["depth"], self.size),
                resize_nearest(sample["mask"], self.size),
            ]
            self._cache.put(index, arrays)
        return arrays


class _View(NamedTuple):
    """One augmentation of one frame."""

    frame_index: int
    view_index: int


class _BatchArrays(NamedTuple):
    """The stacked frames of a batch, with the random samples that will augment them."""

    rgb: Array
    depth: Array
    mask: Array
    random_samples: Array


class _BatchReader:
    """Reads this process's shard of any step's batch. It is thread-safe."""

    def __init__(self, frames: ResizedFrames, config: Hyperparameters, seed: int) -> None:
        self._frames = frames
        self._config = config
        self._seed = seed

    def read_batch(self, step: int) -> _BatchArrays:
        positions = range(step * self._config.batch_size, (step + 1) * self._config.batch_size)
        views = [self._select_view(position) for position in distributed.shard_items(positions)]
        rgb, depth, mask = zip(*(self._frames[view.frame_index] for view in views), strict=True)
        random_samples = np.array([self._draw_random_samples(view) for view in views], np.float32)
        return _BatchArrays(np.stack(rgb), np.stack(depth), np.stack(mask), random_samples)

    def _select_view(self, position: int) -> _View:
        """Return the view at `position` in the concatenation of all shuffled epochs."""
        epoch, offset = divmod(position, len(self._frames))
        frame_index = int(_shuffle_indices(len(self._frames), self._seed, epoch)[offset])
        if self._config.views:
            return _View(frame_index, (epoch + frame_index) % self._config.views)
        return _View(frame_index, epoch)

    def _draw_random_samples(self, view: _View) -> Array:
        generator = np.random.default_rng([self._seed, RandomStream.VIEW, *view])
        random_samples = generator.random(RANDOM_SAMPLES_PER_VIEW)
        if self._config.views:
            # Among so few views, random flips could give a frame only one orientation.
            random_samples[FLIP_SAMPLE_INDEX] = view.view_index % 2
        return random_samples


def iterate_batches(
    frames: ResizedFrames, config: Hyperparameters, steps: range, seed: int, device: torch.device
) -> Generator[Batch, None, None]:
    """Yield this process's shard of the augmented batch for each of `steps`.

    One seed gives every model the same batches, so that comparisons are paired. Splices and depth
    faults draw from torch's global CPU generator when a batch is requested, so the caller must seed
    that generator before each request.

    Args:
        frames: The training split.
        config: The batch size and the augmentations.
        steps: The zero-based indices of the steps.
        seed: The run's seed, which selects the frames and their views.
        device: The device on which batches are augmented and returned.
    """
    reader = _BatchReader(frames, config, seed)
    for arrays in map_in_threads(reader.read_batch, steps):
        rgb, depth = make_input_tensors(arrays.rgb, arrays.depth, device)
        batch = Batch(rgb, depth, make_tensor(arrays.mask, device))
        batch = augment_batch(batch, config, make_tensor(arrays.random_samples, device))
        if config.splice:
            batch = splice_frames(batch, config.splice)
        if config.depth_faults:
            batch = batch._replace(depth=corrupt_depth(batch.depth, config.depth_faults))
        yield batch


@lru_cache(maxsize=_CACHED_EPOCH_COUNT)
def _shuffle_indices(frame_count: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, RandomStream.FRAME_ORDER, epoch]).permutation(frame_count)
