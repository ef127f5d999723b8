"""The images that the page shows of a frame."""

import threading
from functools import lru_cache
from pathlib import Path

from mjuglass.core import (
    GLASS,
    IGNORE,
    Array,
    NotFoundError,
    Size,
    colorize_depth,
    overlay_errors,
    overlay_mask,
    resize_color,
    resize_nearest,
    threshold_probability,
)
from mjuglass.dataset import Snapshot, read_frame
from mjuglass.formats import encode_jpeg
from mjuglass.inference import Predictor

RAW_DEPTH_KIND = "raw-depth"
_TILE_WIDTH_PIXELS = 213
_DRAFT_COLOR = (255, 170, 0)
_IGNORE_COLOR = (255, 0, 255)
_CACHE_SIZE = 8

_read_cached_frame = lru_cache(_CACHE_SIZE)(read_frame)
_load_cached_predictor = lru_cache(_CACHE_SIZE)(Predictor.load)
_prediction_lock = threading.Lock()


def render_image(kind: str, snapshot: Snapshot, index: int) -> bytes:
    """Return a "tile", "color", "depth" or "mask" JPEG, or little-endian `RAW_DEPTH_KIND`."""
    if kind == "tile":
        height = max(_TILE_WIDTH_PIXELS * snapshot.size.height // snapshot.size.width, 1)
        tile = resize_color(read_frame(snapshot, index).rgb, Size(_TILE_WIDTH_PIXELS, height))
        return encode_jpeg(_overlay_annotation(tile, snapshot, index))
    rgb, depth, _ = _read_cached_frame(snapshot, index)
    if kind == RAW_DEPTH_KIND:
        return depth.astype("<u2").tobytes()
    if kind == "depth":
        return encode_jpeg(colorize_depth(depth))
    return encode_jpeg(_overlay_annotation(rgb, snapshot, index) if kind == "mask" else rgb)


def _overlay_annotation(rgb: Array, snapshot: Snapshot, index: int) -> Array:
    size = Size.from_image(rgb)
    if snapshot.records[index].is_labeled:
        mask = resize_nearest(snapshot.read_mask(index), size)
        return overlay_mask(overlay_mask(rgb, mask == GLASS), mask == IGNORE, _IGNORE_COLOR)
    return overlay_mask(
        rgb, resize_nearest(snapshot.read_draft(index), size) == GLASS, _DRAFT_COLOR
    )


def render_prediction(run_directory: Path, snapshot: Snapshot, index: int) -> bytes:
    """Return a JPEG of a run's errors on a frame, or of its prediction if the frame is unlabeled.

    Raises:
        NotFoundError: If torch is not installed.
        InvalidInputError: If the run's model requires depth, and the frame has none.
    """
    rgb, depth, mask = _read_cached_frame(snapshot, index)
    input_depth = depth if snapshot.records[index].has_depth else None
    with _prediction_lock:
        try:
            predictor = _load_cached_predictor(run_directory)
            prediction = threshold_probability(predictor(rgb, input_depth))
        except ModuleNotFoundError as error:
            raise NotFoundError(f"Showing a run's errors needs {error.name}.") from error
    if snapshot.records[index].is_labeled:
        return encode_jpeg(overlay_errors(rgb, mask, prediction))
    return encode_jpeg(overlay_mask(rgb, prediction))
