"""Fingerprints: images too coarse to recognize, by which a run identifies its training frames."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mjuglass.core import Array, Size, resize_color
from mjuglass.splits.frame_features import MIRROR_SIGNS, blur_images, compute_descriptors
from mjuglass.splits.nearest_neighbors import KdForest

_FINGERPRINT_SIZE = Size(16, 12)
_CELL_PIXELS = 4
_MAX_SHIFT_PIXELS = 6
_CANDIDATE_COUNT = 2
_MIN_DESCRIPTOR_CORRELATION = 0.6
_MIN_CORRELATION = 0.9
_MIN_STD_GRAY_LEVELS = 3.0
_CONTRAST_FLOOR_GRAY_LEVELS = 1.0


def compute_fingerprints(thumbnails: Array) -> Array:
    """Return one row of 16×12 gray levels for each of N×H×W thumbnails."""
    images = [resize_color(thumbnail, _FINGERPRINT_SIZE) for thumbnail in thumbnails]
    length = _FINGERPRINT_SIZE.width * _FINGERPRINT_SIZE.height
    return np.array(images, np.uint8).reshape(len(thumbnails), length)


def match_fingerprints(thumbnails: Array, fingerprints: Array) -> list[int]:
    """Return the indices of the thumbnails that show the view of one of `fingerprints`.

    A match may be resized, recompressed, mirrored, exposed differently or slightly shifted.
    """
    if not len(thumbnails) or not len(fingerprints):
        return []
    references = fingerprints.reshape(-1, *_FINGERPRINT_SIZE.shape)
    queries = compute_fingerprints(thumbnails).reshape(-1, *_FINGERPRINT_SIZE.shape)
    descriptors = compute_descriptors(queries)
    has_contrast = queries.std(axis=(1, 2)) > _MIN_STD_GRAY_LEVELS
    forest = KdForest(compute_descriptors(references))
    matches = set()
    for images, signs in ((thumbnails, 1), (thumbnails[..., ::-1], MIRROR_SIGNS)):
        neighbors, distances = forest.find_nearest(descriptors * signs, _CANDIDATE_COUNT)
        is_close = 1 - distances / 2 >= _MIN_DESCRIPTOR_CORRELATION
        for index in np.flatnonzero(is_close.any(axis=1) & has_contrast).tolist():
            candidates = _normalize_detail(references[neighbors[index, is_close[index]]])
            correlations = _normalize_detail(_shift_fingerprints(images[index])) @ candidates.T
            if correlations.max() >= _MIN_CORRELATION:
                matches.add(index)
    return sorted(matches)


def _shift_fingerprints(thumbnail: Array) -> Array:
    """Return the fingerprint of `thumbnail` under each shift by whole pixels."""
    padded = np.pad(thumbnail.astype(np.float32), _MAX_SHIFT_PIXELS, "reflect")
    cell_means = cv2.blur(padded, (_CELL_PIXELS, _CELL_PIXELS), anchor=(0, 0))
    windows = sliding_window_view(cell_means, thumbnail.shape)[..., ::_CELL_PIXELS, ::_CELL_PIXELS]
    return windows.reshape(-1, *_FINGERPRINT_SIZE.shape)


def _normalize_detail(images: Array) -> Array:
    """Return unit vectors of local contrast, so that a similar layout alone does not match."""
    images = images.astype(np.float32)
    band = images - blur_images(images, sigma=1.0)
    detail = band / (blur_images(np.abs(band), sigma=1.5) + _CONTRAST_FLOOR_GRAY_LEVELS)
    vectors = detail[:, 1:-1, 1:-1].reshape(len(images), -1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-3)
