"""Frame statistics: one row of integers per frame, from which every score can be computed.

A row holds the pixel counts, then the histogram of the 8-bit probability over background pixels,
then that over glass pixels.
"""

import numba
import numpy as np

from mjuglass.core import GLASS, IGNORE, Array
from mjuglass.metrics.confusion import COUNT_NAMES, count_pixels

BIN_COUNT = 256
STATISTICS_COLUMN_COUNT = len(COUNT_NAMES) + 2 * BIN_COUNT

_FIRST_GLASS_BIN = BIN_COUNT // 2


def quantize_probability(probability: Array) -> Array:
    """Convert a probability in [0, 1] to uint8, the form in which papers save their predictions.

    Ties round down, so that a value of 128 or more means a probability above 0.5.
    """
    return np.ceil(probability * np.float32(255) - np.float32(0.5)).astype(np.uint8)


def compute_frame_statistics(target: Array, probability_uint8: Array) -> Array:
    """Return one frame's statistics: `STATISTICS_COLUMN_COUNT` int64 values.

    Args:
        target: A uint8 H×W mask.
        probability_uint8: The H×W prediction, as `quantize_probability` returns it.
    """
    counts = count_pixels(target, probability_uint8 >= _FIRST_GLASS_BIN)
    histograms = _compute_histograms(target.ravel(), probability_uint8.ravel())
    return np.concatenate([counts, histograms])


def get_pixel_counts(statistics: Array) -> Array:
    """Return the …×6 pixel counts in frame statistics."""
    return statistics[..., : len(COUNT_NAMES)]


def get_histograms(statistics: Array) -> Array:
    """Return the histograms in frame statistics, as frames × (background, glass) × `BIN_COUNT`."""
    return statistics[:, len(COUNT_NAMES) :].reshape(-1, 2, BIN_COUNT)


@numba.njit(cache=True, nogil=True)
def _compute_histograms(target: Array, probability_uint8: Array) -> Array:
    # Neighbors usually share a bin, so four interleaved copies keep the increments independent.
    copies = np.zeros((4, 2 * BIN_COUNT), np.int64)
    for index in range(len(target)):
        bin_index = probability_uint8[index] + BIN_COUNT * (target[index] == GLASS)
        copies[index & 3, bin_index] += target[index] != IGNORE
    return copies.sum(axis=0)
