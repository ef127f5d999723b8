"""The features by which frames are compared, computed once from their thumbnails."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from mjuglass.core import Array, map_in_threads

_FRAMES_PER_BLOCK = 128
_DCT_SHAPE = (6, 7)
_FREQUENCY_WEIGHT_EXPONENT = 0.6
MIRROR_SIGNS = (-1) ** np.indices(_DCT_SHAPE)[1].ravel()
"""Mirroring an image negates the odd horizontal frequencies of its descriptor."""


class Relation(Enum):
    """Why two frames belong together. The value is a verb phrase for messages."""

    SAME_VIEW = "shows the view of"
    AUGMENTED_COPY = "has the same source image as"
    SEQUENCE = "is in one sequence with"


class NearDuplicate(NamedTuple):
    """The frame at `frame_index` belongs with the frame at `original_index`."""

    frame_index: int
    original_index: int
    similarity: float
    is_mirrored: bool = False
    relation: Relation = Relation.SAME_VIEW


class FrameFeatures:
    """The features of N frames, each of which is computed on first use.

    Args:
        read_thumbnails: Returns the gray thumbnails, N×H×W.
    """

    def __init__(self, read_thumbnails: Callable[[], Array]) -> None:
        self._read_thumbnails = read_thumbnails

    @cached_property
    def thumbnails(self) -> Array:
        """The result of `read_thumbnails`."""
        return self._read_thumbnails()

    @cached_property
    def descriptors(self) -> Array:
        """The result of `compute_descriptors`, N×D."""
        return self._map_blocks(compute_descriptors)

    @cached_property
    def half_size_details(self) -> Array:
        """The result of `extract_detail`, at half its size."""
        return self._map_blocks(_extract_half_size_detail)

    def _map_blocks(self, function: Callable[[Array], Array]) -> Array:
        thumbnails = self.thumbnails
        first_result = function(thumbnails[:1])
        results = np.empty((len(thumbnails), *first_result.shape[1:]), first_result.dtype)
        blocks = [
            slice(block[0], block[-1] + 1) for block in split_into_blocks(range(len(results)))
        ]
        block_results = map_in_threads(lambda block: function(thumbnails[block]), blocks)
        for block, block_result in zip(blocks, block_results, strict=True):
            results[block] = block_result
        return results


def split_into_blocks(indices: Sequence[int]) -> list[Sequence[int]]:
    """Return consecutive parts of `indices` whose images fit in the CPU cache."""
    starts = range(0, len(indices), _FRAMES_PER_BLOCK)
    return [indices[start : start + _FRAMES_PER_BLOCK] for start in starts]


def _extract_half_size_detail(images: Array) -> Array:
    detail = extract_detail(images)
    row_sums = detail[:, ::2] + detail[:, 1::2]
    return row_sums[..., ::2] + row_sums[..., 1::2]


def compute_descriptors(images: Array) -> Array:
    """Return unit vectors of the lowest DCT frequencies, weighted so that none dominates."""
    vertical_basis, horizontal_basis = (
        cv2.dct(np.eye(length, dtype=np.float32), flags=cv2.DCT_ROWS)[:, :count].copy()
        for length, count in zip(images.shape[1:], _DCT_SHAPE, strict=True)
    )
    spectra = vertical_basis.T @ np.sqrt(images, dtype=np.float32) @ horizontal_basis
    weights = np.hypot(*np.indices(_DCT_SHAPE)) ** _FREQUENCY_WEIGHT_EXPONENT
    vectors = (spectra * weights).reshape(len(images), -1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-3)


def extract_detail(images: Array) -> Array:
    """Band-pass and divide by local contrast, so that one strong edge cannot cause a match."""
    inner = images[..., 1:-1, 1:-1].astype(np.float32)
    band = blur_images(inner, sigma=0.7) - blur_images(inner, sigma=2.0)
    return band / (blur_images(np.abs(band), sigma=2.5) + 0.5)


def blur_images(images: Array, sigma: float) -> Array:
    """Apply a Gaussian blur as matrix products, so that a block of images takes one call."""
    vertical, horizontal = (_build_blur_matrix(length, sigma) for length in images.shape[-2:])
    return vertical.T @ images @ horizontal


@cache
def _build_blur_matrix(length: int, sigma: float) -> Array:
    return cv2.GaussianBlur(np.eye(length, dtype=np.float32), (0, 1), sigma)
