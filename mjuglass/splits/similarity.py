"""Measuring how well the detail of two frames correlates once they are aligned."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import cv2
import numba
import numpy as np

from mjuglass.core import Array, map_in_threads
from mjuglass.splits.frame_features import FrameFeatures, extract_detail, split_into_blocks

MAX_DUPLICATE_SHIFT_FRACTION = 1 / 8
_MAX_SEQUENCE_SHIFT_FRACTION = 1 / 4
_MIN_SEQUENCE_CORRELATION = 0.6
_MAX_COMPARED_COPIES = 4
_SAMPLING_INTERVAL_FRAMES = 7
_MIN_CORRELATION_TO_REFINE = 0.35
_MAX_CORRELATION_TO_REFINE = 0.95
_MIN_DETAIL_STD = 0.1
_MIN_OVERLAP_FRACTION = 0.5
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 3e-3)


def find_continuations(
    features: FrameFeatures, streams: Sequence[Sequence[int]], copies: Mapping[int, Sequence[int]]
) -> Iterator[Sequence[int]]:
    """Partition each stream of frame indices wherever a frame does not continue the view before it.

    Each frame is compared with the next two, for a blurred frame or two alternating cameras.
    `copies` has a frame's augmented copies, any of which may be the one that matches.
    """
    details = features.half_size_details

    def match_pairs(first: Array, second: Array) -> Array:
        fraction = _MAX_SEQUENCE_SHIFT_FRACTION
        return (
            correlate_pairs(details, first, details, second, fraction) >= _MIN_SEQUENCE_CORRELATION
        )

    def is_similar(first: Array, second: Array) -> Array:
        blocks = map(list, split_into_blocks(range(len(first))))
        matches = map_in_threads(lambda block: match_pairs(first[block], second[block]), blocks)
        return np.concatenate([np.zeros(0, bool), *matches])

    indices = np.concatenate(streams)
    stream_numbers = np.repeat(np.arange(len(streams)), list(map(len, streams)))
    is_linked = np.zeros(len(indices), bool)  # Whether each frame is linked to the next.
    starts = np.flatnonzero(stream_numbers[:-1] == stream_numbers[1:])
    is_linked[starts] = is_similar(indices[starts], indices[starts + 1])
    for start in starts[~is_linked[starts]].tolist() if copies else ():
        first, second = (copies.get(index, [index]) for index in indices[start : start + 2])
        if len(first) + len(second) > 2:
            pairs = np.array(
                list(product(first[:_MAX_COMPARED_COPIES], second[:_MAX_COMPARED_COPIES]))
            )
            is_linked[start] = match_pairs(*pairs.T.copy()).any()
    # Most streams without links are photos, so offset 2 is only sampled until a pair matches.
    pending = np.flatnonzero(stream_numbers[:-2] == stream_numbers[2:])
    pending = pending[~(is_linked[pending] & is_linked[pending + 1])]
    is_due = pending % _SAMPLING_INTERVAL_FRAMES == 0
    while True:
        is_near_link = np.convolve(is_linked, np.ones(4))[2:] > 0
        is_due |= is_near_link[pending]
        if not is_due.any():
            break
        starts, pending, is_due = pending[is_due], pending[~is_due], is_due[~is_due]
        starts = starts[is_similar(indices[starts], indices[starts + 2])]
        is_linked[starts] = is_linked[starts + 1] = True
    ordered_indices = indices.tolist()
    start = 0
    for end in np.flatnonzero(~is_linked).tolist():
        yield ordered_indices[start : end + 1]
        start = end + 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def _find_best_shift(
    first: Array, second: Array, max_shift_fraction: float
) -> tuple[float, int, int]:
    """Return the highest correlation of the center of `first` with `second`, and its dx and dy."""
    height, width = first.shape
    max_dy = round(max_shift_fraction * height)
    max_dx = round(max_shift_fraction * width)
    # With zero weights beside the center, each shift is one long product that vectorizes.
    center_weights = np.zeros((height - 2 * max_dy, width), np.float32)
    center_weights[:, : width - 2 * max_dx] = 1
    weights = center_weights.ravel()[: -2 * max_dx]
    count = weights.sum()
    center = first.ravel()[max_dy * width + max_dx :][: len(weights)] * weights
    center = (center - center.sum() / count) * weights
    energy = (center * center).sum()
    best = (-1.0, 0, 0)
    for y in range(2 * max_dy + 1):
        for x in range(2 * max_dx + 1):
            window = second.ravel()[y * width + x :]
            product = total = squares = np.float32(0)
            for i in range(len(weights)):
                value = window[i] * weights[i]
                product += value * center[i]
                total += value
                squares += value * value
            correlation = product / np.sqrt(max(energy * (squares - total * total / count), 1e-9))
            if correlation > best[0]:
                best = float(correlation), x - max_dx, y - max_dy
    return best


@numba.njit(cache=True, nogil=True)
def correlate_pairs(
    first_images: Array,
    first_indices: Array,
    second_images: Array,
    second_indices: Array,
    max_shift_fraction: float,
) -> Array:
    """Return each pair's highest correlation under shifts up to that fraction of its size."""
    correlations = np.empty(len(first_indices))
    for i in range(len(correlations)):
        first, second = first_images[first_indices[i]], second_images[second_indices[i]]
        correlations[i] = _find_best_shift(first, second, max_shift_fraction)[0]
    return correlations


def measure_similarity(first_thumbnail: Array, second_thumbnail: Array) -> float:
    """Return the correlation of two thumbnails' detail after affine alignment."""
    first, second = extract_detail(first_thumbnail), extract_detail(second_thumbnail)
    if min(first.std(), second.std()) < _MIN_DETAIL_STD:
        return 0.0  # Two blank images are no evidence of the same view.
    correlation, dx, dy = _find_best_shift(first, second, MAX_DUPLICATE_SHIFT_FRACTION)
    if not _MIN_CORRELATION_TO_REFINE <= correlation < _MAX_CORRELATION_TO_REFINE:
        return correlation
    warp = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    try:
        _, warp = cv2.findTransformECC(  # type: ignore[call-overload]
            first, second, warp, cv2.MOTION_AFFINE, _ECC_CRITERIA, None, 1
        )
    except cv2.error:  # The alignment did not converge.
        return correlation
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(second, warp, first.shape[::-1], flags=flags, borderValue=np.nan)
    overlap = np.zeros(warped.shape, bool)
    overlap[2:-2, 2:-2] = np.isfinite(warped[2:-2, 2:-2])
    if overlap.mean() < _MIN_OVERLAP_FRACTION:
        return correlation
    return max(correlation, float(np.corrcoef(first[overlap], warped[overlap])[0, 1]))
