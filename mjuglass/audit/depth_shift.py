"""A check for depth that is shifted relative to color."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mjuglass.audit.context import AuditContext, group_by_stream
from mjuglass.audit.findings import Finding
from mjuglass.core import Array, NextStep, map_in_threads, track_progress
from mjuglass.dataset import FrameRecord, Store, read_frame
from mjuglass.geometry import EDGE_MAP_SIZE, correlate_edges, detect_color_edges, detect_depth_edges
from mjuglass.splits import SEQUENCE_GAP_SECONDS

_MAX_BLOCK_FRAMES = 100
_MIN_BLOCK_FRAMES = 3
_SCREENING_SAMPLE_COUNT = 5
_FULL_SAMPLE_COUNT = 24
_SEARCH_RADIUS_CELLS = 40
_PEAK_UPSAMPLING = 8
_MIN_CORRELATION = 0.075
_TILE_CELLS = 40
_OBJECT_TILE_COUNT = 3
_MAX_OBJECT_FRACTION = 0.9
_MIN_MOTION_CORRELATION = 0.4
_MIN_SHIFT_FRACTION = 5.5 / 640
_MAX_SAME_SHIFT_PIXELS = 3
_MAX_CONSECUTIVE_SECONDS = 0.07
_LAG_FRACTIONS = np.arange(1, 21) * 0.05
_MIN_LAG_GAIN = 1.06
_EQUIVALENT_LAG_RATIO = 0.975

_Shift = tuple[float, float]
"""dx to the right and dy down."""


class _ShiftedRange(NamedTuple):
    stream: str
    indices: list[int]
    shifts: list[_Shift]


def check_depth_shift(context: AuditContext) -> Iterator[Finding]:
    """Yield a finding for each range of a stream whose depth edges are offset from its color edges.

    Long streams are measured in blocks, because a camera can be displaced during a recording.
    """
    store, records = context.snapshot, context.records
    blocks = [
        (stream, block)
        for stream, indices in group_by_stream(records).items()
        for block in _split_into_blocks(
            records, [index for index in indices if records[index].has_depth]
        )
    ]
    shifts = map_in_threads(lambda block: _find_significant_shift(store, block[1]), blocks)
    shifts = track_progress(shifts, "Checking depth", len(blocks))
    ranges: list[_ShiftedRange] = []
    for shift, (stream, indices) in zip(shifts, blocks, strict=True):
        if shift is None:
            continue
        continues_range = (
            ranges
            and ranges[-1].stream == stream
            and math.dist(ranges[-1].shifts[0], shift) <= _MAX_SAME_SHIFT_PIXELS
        )
        if not continues_range:
            ranges.append(_ShiftedRange(stream, [], []))
        ranges[-1].indices.extend(indices)
        ranges[-1].shifts.append(shift)
    for shifted_range in ranges:
        yield _make_finding(shifted_range, records)


def _make_finding(shifted_range: _ShiftedRange, records: Sequence[FrameRecord]) -> Finding:
    dx, dy = np.mean(shifted_range.shifts, axis=0).tolist()
    evidence = (
        f"{shifted_range.stream}: depth edges lie {abs(dx):.0f} pixels "
        f"{'right' if dx > 0 else 'left'} "
        f"of color edges and {abs(dy):.0f} {'below' if dy > 0 else 'above'} them."
    )
    first = records[shifted_range.indices[0]]
    return Finding(
        kind="depth-shift",
        frame_ids=tuple(records[index].id for index in shifted_range.indices),
        weight=len(shifted_range.indices),
        evidence=evidence,
        next_step=NextStep.RECALIBRATE_CAMERA if first.recording else NextStep.REALIGN_DEPTH,
        details={"shift_px": [round(dx, 1), round(dy, 1)]},
        camera=first.camera,
    )


def _split_into_blocks(records: Sequence[FrameRecord], indices: list[int]) -> list[list[int]]:
    sequences: list[list[int]] = [[]]
    for previous_index, index in zip([*indices[:1], *indices], indices, strict=False):
        pause_seconds = (records[index].timestamp or 0) - (records[previous_index].timestamp or 0)
        if (
            pause_seconds > SEQUENCE_GAP_SECONDS
            and len(sequences[-1]) >= 2 * _SCREENING_SAMPLE_COUNT
        ):
            sequences.append([])
        sequences[-1].append(index)
    return [
        block.tolist()
        for sequence in sequences
        if len(sequence) >= _MIN_BLOCK_FRAMES
        for block in np.array_split(sequence, math.ceil(len(sequence) / _MAX_BLOCK_FRAMES))
    ]


def _find_significant_shift(store: Store, indices: list[int]) -> _Shift | None:
    # A small sample clears most blocks, but in video it cannot distinguish lag from shift.
    sample_counts = [_SCREENING_SAMPLE_COUNT, _FULL_SAMPLE_COUNT]
    if _are_consecutive(store, indices[0], indices[1]):
        sample_counts = [_FULL_SAMPLE_COUNT]
    for sample_count in sample_counts:
        shift = _measure_shift(store, indices, sample_count)
        if shift and math.hypot(*shift) < _MIN_SHIFT_FRACTION * store.size.width:
            return None
    return shift


def _measure_shift(store: Store, indices: Sequence[int], sample_count: int) -> _Shift | None:
    """Return the offset of depth from color in pixels, or None if their edges do not correlate."""
    edge_maps = []
    correlations = []
    motions = []
    for position in np.unique(np.linspace(0, len(indices) - 1, sample_count).round().astype(int)):
        rgb, depth, _ = read_frame(store, indices[position])
        color_edges = detect_color_edges(rgb)
        edge_maps.append((color_edges, detect_depth_edges(depth)))
        correlations.append(correlate_edges(*edge_maps[-1], _SEARCH_RADIUS_CELLS))
        neighbor_index = indices[position - 1 if position else 1]
        motions.append(_measure_motion(store, indices[position], neighbor_index, color_edges))
    correlation = np.mean(correlations, axis=0)
    if np.any(motions):
        # Depth is exposed slightly before or after color, which shifts it while the camera turns.
        lagged = [
            _compensate_lag(correlations, np.multiply(motions, lag)) for lag in _LAG_FRACTIONS
        ]
        if (best := np.max(lagged)) > _MIN_LAG_GAIN * correlation.max():
            # At constant speed several lags fit equally well, and the median is the safest.
            equivalent = [item for item in lagged if item.max() > _EQUIVALENT_LAG_RATIO * best]
            correlation = equivalent[len(equivalent) // 2]
    if correlation.max() < _MIN_CORRELATION:
        return None
    if not np.any(motions) and _depends_on_one_object(edge_maps, cv2.minMaxLoc(correlation)[3]):
        return None
    dx, dy = _locate_peak(correlation)
    return (
        -dx * store.size.width / EDGE_MAP_SIZE.width,
        -dy * store.size.height / EDGE_MAP_SIZE.height,
    )


def _depends_on_one_object(edge_maps: Sequence[tuple[Array, Array]], peak: Sequence[int]) -> bool:
    """Return whether a few tiles of each frame give nearly all of the correlation at `peak`.

    The holes in one transparent object can fit another part of it, whereas a shift is global.
    """
    x, y = peak
    radius = _SEARCH_RADIUS_CELLS
    object_sum = total_sum = 0.0
    for color_edges, depth_edges in edge_maps:
        template = depth_edges[radius:-radius, radius:-radius]
        height, width = template.shape
        window = color_edges[y : y + height, x : x + width]
        products = (
            window * template / max(float(np.linalg.norm(window) * np.linalg.norm(template)), 1e-9)
        )
        tiles = products.reshape(height // _TILE_CELLS, _TILE_CELLS, -1, _TILE_CELLS).sum((1, 3))
        object_sum += np.sort(tiles, axis=None)[-_OBJECT_TILE_COUNT:].sum()
        total_sum += tiles.sum()
    return bool(object_sum > _MAX_OBJECT_FRACTION * total_sum)


def _are_consecutive(store: Store, first_index: int, second_index: int) -> bool:
    first, second = store.records[first_index].timestamp, store.records[second_index].timestamp
    return (
        first is not None and second is not None and abs(first - second) <= _MAX_CONSECUTIVE_SECONDS
    )


def _measure_motion(store: Store, index: int, neighbor_index: int, color_edges: Array) -> _Shift:
    if not _are_consecutive(store, index, neighbor_index):
        return 0, 0
    neighbor_edges = detect_color_edges(read_frame(store, neighbor_index).rgb)
    correlation = correlate_edges(color_edges, neighbor_edges, _SEARCH_RADIUS_CELLS)
    return _locate_peak(correlation) if correlation.max() > _MIN_MOTION_CORRELATION else (0, 0)


def _compensate_lag(correlations: list[Array], offsets: Array) -> Array:
    """Return the mean correlation if each frame may be translated by plus or minus its offset."""

    def translate_map(correlation: Array, offset: Array) -> Array:
        return cv2.warpAffine(correlation, np.column_stack([np.eye(2), offset]), correlation.shape)

    compensated = [
        np.maximum(translate_map(correlation, offset), translate_map(correlation, -offset))
        for correlation, offset in zip(correlations, offsets, strict=True)
    ]
    return np.mean(compensated, axis=0)


def _locate_peak(correlation: Array) -> _Shift:
    """Return the offset of the maximum from the center, in fractional cells."""
    scale = _PEAK_UPSAMPLING
    upsampled = cv2.resize(correlation, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    x, y = cv2.minMaxLoc(upsampled)[3]
    center = _SEARCH_RADIUS_CELLS + 0.5
    return (x + 0.5) / scale - center, (y + 0.5) / scale - center
