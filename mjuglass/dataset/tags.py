"""Tags for what makes a frame difficult: the paper's four causes, and sparse depth."""

from collections.abc import Sequence

import numpy as np

from mjuglass.core import BACKGROUND, GLASS, Array, resize_nearest
from mjuglass.dataset.image_statistics import THUMBNAIL_SIZE, ImageStatistics
from mjuglass.dataset.storage.snapshot import Snapshot

_MIN_BRIGHT_LEVEL = 190
_MAX_DARK_LEVEL = 60
_MAX_SATURATED_FRACTION = 0.08
_MAX_EDGE_FRACTION = 0.45
_MIN_VALID_DEPTH_FRACTION = 0.1
_MAX_TRANSPARENT_CONTRAST_GRAY_LEVELS = 20
_MIN_TRANSPARENT_DETAIL_RATIO = 0.7

# Tags are keys of audit.json and of the benchmark's JSON.
_BRIGHT_TAG = "bright light"
_DARK_TAG = "poor light"
TRANSPARENT_TAG = "high transparency"
_CLUTTER_TAG = "clutter"
_SPARSE_DEPTH_TAG = "little depth"
TAG_DESCRIPTIONS = {
    _BRIGHT_TAG: (
        f"mean gray level above {_MIN_BRIGHT_LEVEL}, or over {_MAX_SATURATED_FRACTION:.0%} of the "
        "pixels saturated"
    ),
    _DARK_TAG: f"mean gray level below {_MAX_DARK_LEVEL}",
    TRANSPARENT_TAG: (
        f"the glass is within {_MAX_TRANSPARENT_CONTRAST_GRAY_LEVELS} gray levels of the "
        f"background, with at least {_MIN_TRANSPARENT_DETAIL_RATIO:.0%} of its detail"
    ),
    _CLUTTER_TAG: f"over {_MAX_EDGE_FRACTION:.0%} of the pixels on edges",
    _SPARSE_DEPTH_TAG: f"under {_MIN_VALID_DEPTH_FRACTION:.0%} of the pixels have valid depth",
}


def compute_image_tags(statistics: ImageStatistics) -> list[str]:
    """Return the tags that need no mask, which is all but `TRANSPARENT_TAG`."""
    conditions = {
        _BRIGHT_TAG: statistics.brightness > _MIN_BRIGHT_LEVEL
        or statistics.saturated_fraction > _MAX_SATURATED_FRACTION,
        _DARK_TAG: statistics.brightness < _MAX_DARK_LEVEL,
        _CLUTTER_TAG: statistics.edge_fraction > _MAX_EDGE_FRACTION,
        _SPARSE_DEPTH_TAG: statistics.valid_depth_fraction < _MIN_VALID_DEPTH_FRACTION,
    }
    return [tag for tag, applies in conditions.items() if applies]


def compute_frame_tags(snapshot: Snapshot, indices: Sequence[int]) -> list[list[str]]:
    """Return all tags of each of the frames at `indices`."""
    statistics = snapshot.read_image_statistics()
    thumbnails = snapshot.read_thumbnails()
    tags_by_frame = []
    for index in indices:
        tags = compute_image_tags(statistics[index])
        if snapshot.records[index].glass_pixels:
            mask = resize_nearest(snapshot.read_mask(index), THUMBNAIL_SIZE)
            if _is_transparent(thumbnails[index], mask):
                tags.append(TRANSPARENT_TAG)
        tags_by_frame.append(tags)
    return tags_by_frame


def _is_transparent(thumbnail: Array, mask: Array) -> bool:
    gray = thumbnail.astype(np.float32)
    detail = np.abs(gray[1:, 1:] - gray[:-1, :-1])
    # A difference across the mask's boundary belongs to neither class.
    inside, outside = (
        (mask[1:, 1:] == value) & (mask[:-1, :-1] == value) for value in (GLASS, BACKGROUND)
    )
    if not inside.any() or not outside.any():
        return False
    contrast = abs(gray[1:, 1:][inside].mean() - gray[1:, 1:][outside].mean())
    has_detail = detail[inside].mean() >= _MIN_TRANSPARENT_DETAIL_RATIO * detail[outside].mean()
    return bool(contrast < _MAX_TRANSPARENT_CONTRAST_GRAY_LEVELS and has_detail)
