"""The pixel counts from which every score is computed, by kernels on bit-packed masks."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from mjuglass.core import GLASS, IGNORE, Array

BAND_PIXELS = 5
"""The width of the band inside a mask's boundary on which bIoU is measured."""
COUNT_NAMES = ("tp", "fp", "fn", "tn", "band_intersection", "band_union")

_EROSION_OFFSETS_PIXELS = (1, 3, 1)
"""Each pass keeps a pixel if its neighbors at this offset are set. The sum is `BAND_PIXELS`."""
_BITS_PER_WORD = 64


def count_pixels(target: Array, prediction: Array) -> Array:
    """Return one frame's pixel counts as int64, in the order of `COUNT_NAMES`.

    Ignored pixels are treated like the outside of the image: they are not counted, and a
    prediction there cannot move a boundary.

    Args:
        target: An H×W mask of `BACKGROUND`, `GLASS` and `IGNORE`.
        prediction: An H×W array that is true at glass.

    Raises:
        ValueError: If the shapes differ.
    """
    if target.shape != prediction.shape:
        raise ValueError(f"target has shape {target.shape}, but prediction {prediction.shape}")
    binary_mask = np.ascontiguousarray(prediction, bool).view(np.uint8)
    return _count_packed_pixels(np.ascontiguousarray(target, np.uint8), binary_mask)


@intrinsic
def _compare_bytes(_typing_context: Any, array: Any, offset: Any, value: Any) -> tuple[Any, Any]:
    """Return a word with one bit for each of the 64 bytes at `offset` that equals `value`.

    It is an intrinsic because LLVM compiles no loop to the vector compare-and-mask instruction.
    """

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array_argument, offset_argument, value_argument = arguments
        byte_vector = ir.VectorType(ir.IntType(8), _BITS_PER_WORD)
        index_vector = ir.VectorType(ir.IntType(32), _BITS_PER_WORD)
        data = context.make_array(array)(context, builder, array_argument).data
        pointer = builder.bitcast(builder.gep(data, [offset_argument]), byte_vector.as_pointer())
        first_lane = builder.insert_element(byte_vector(None), value_argument, ir.IntType(32)(0))
        all_lanes = builder.shuffle_vector(first_lane, first_lane, index_vector(None))
        is_equal = builder.icmp_unsigned("==", builder.load(pointer, align=1), all_lanes)
        return builder.bitcast(is_equal, ir.IntType(_BITS_PER_WORD))

    return numba.uint64(array, numba.intp, numba.uint8), generate_code


@numba.njit(cache=True, nogil=True)
def _pack_bits(array: Array, value: int, is_equal: bool) -> Array:
    """Pack `(array == value) == is_equal` into uint64 words.

    A border of zeros represents the outside of the image: `BAND_PIXELS` rows above and below, and
    one word after each row.
    """
    height, width = array.shape
    full_word_count, tail_length = divmod(width, _BITS_PER_WORD)
    word_count = full_word_count + (tail_length > 0) + 1
    words = np.zeros((height + 2 * BAND_PIXELS, word_count), np.uint64)
    inversion = np.uint64(0) if is_equal else ~np.uint64(0)
    for y in range(height):
        row = words[BAND_PIXELS + y]
        for index in range(full_word_count):
            row[index] = (
                _compare_bytes(array, y * width + _BITS_PER_WORD * index, value) ^ inversion
            )
        for x in range(tail_length):
            bit = (array[y, _BITS_PER_WORD * full_word_count + x] == value) == is_equal
            row[full_word_count] |= np.uint64(bit) << np.uint64(x)
    return words


@numba.njit(cache=True, nogil=True)
def _extract_band(words: Array) -> Array:
    """Return a packed mask minus its erosion by a square of radius `BAND_PIXELS`, flattened.

    The loops index views from 0, so that they vectorize.
    """
    flat_words = words.ravel()
    stride = words.shape[1]
    eroded = flat_words.copy()
    row_eroded = np.zeros_like(flat_words)
    for offset in _EROSION_OFFSETS_PIXELS:
        shift, carry_shift = np.uint64(offset), np.uint64(_BITS_PER_WORD - offset)
        left, center, right = eroded[:-2], eroded[1:-1], eroded[2:]
        output = row_eroded[1:-1]
        for index in range(len(output)):
            word = center[index]
            output[index] = (
                word
                & (word >> shift | right[index] << carry_shift)
                & (word << shift | left[index] >> carry_shift)
            )
        row_offset = offset * stride
        center, below = row_eroded[row_offset:], row_eroded[2 * row_offset :]
        output = eroded[row_offset:-row_offset]
        for index in range(len(output)):
            output[index] = row_eroded[index] & center[index] & below[index]
    for index in range(len(flat_words)):
        eroded[index] = flat_words[index] & ~eroded[index]
    return eroded


@numba.njit(cache=True, nogil=True)
def _count_set_bits(words: Array) -> int:
    total = np.uint64(0)
    for word in words.ravel():
        # LLVM compiles this standard sequence to the population count instruction.
        word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
        pair_mask = np.uint64(0x3333333333333333)
        word = (word & pair_mask) + (word >> np.uint64(2) & pair_mask)
        word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
        total += word * np.uint64(0x0101010101010101) >> np.uint64(56)
    return int(total)


@numba.njit(cache=True, nogil=True)
def _count_packed_pixels(target_mask: Array, binary_mask: Array) -> Array:
    target = _pack_bits(target_mask, GLASS, True)
    scored = _pack_bits(target_mask, IGNORE, False)
    prediction = _pack_bits(binary_mask, 0, False) & scored
    target_band, prediction_band = _extract_band(target), _extract_band(prediction)
    counts = np.empty(len(COUNT_NAMES), np.int64)
    counts[0] = _count_set_bits(target & prediction)
    counts[1] = _count_set_bits(prediction) - counts[0]
    counts[2] = _count_set_bits(target) - counts[0]
    counts[3] = _count_set_bits(scored) - counts[0] - counts[1] - counts[2]
    counts[4] = _count_set_bits(target_band & prediction_band)
    counts[5] = _count_set_bits(target_band | prediction_band)
    return counts
