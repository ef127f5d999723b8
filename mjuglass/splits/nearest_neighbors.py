"""Approximate nearest neighbors in O(n log n), by a randomized k-d forest."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from mjuglass.core import Array

_FLANN_KDTREE_ALGORITHM = 1
_TREE_COUNT = 4
_MAX_LEAF_CHECKS = 128


class KdForest:
    """A deterministic index of the rows of an N×D array."""

    def __init__(self, vectors: Array) -> None:
        self._vector_count = len(vectors)
        # OpenCV's random state is thread-local, so seeding it in a new thread has no side effect.
        with ThreadPoolExecutor(1) as thread:
            self._index = thread.submit(_build_index, vectors).result()

    def find_nearest(self, queries: Array, count: int) -> tuple[Array, Array]:
        """Return the indices and squared distances of up to `count` neighbors of each query."""
        indices, squared_distances = self._index.knnSearch(
            queries.astype(np.float32),
            min(count, self._vector_count),
            params={"checks": _MAX_LEAF_CHECKS},
        )
        return indices, squared_distances


def _build_index(vectors: Array) -> Any:
    cv2.setRNGSeed(0)
    parameters: dict[str, Any] = {"algorithm": _FLANN_KDTREE_ALGORITHM, "trees": _TREE_COUNT}
    return cv2.flann.Index(vectors.astype(np.float32), parameters)
