"""RGB images that visualize depth, masks and prediction errors."""

from collections.abc import Sequence

import cv2
import numpy as np

from mjuglass.core.arrays import BACKGROUND, GLASS, Array

Color = tuple[int, int, int]

GLASS_COLOR = (0, 220, 255)
_TRUE_POSITIVE_COLOR = (0, 230, 110)
_FALSE_POSITIVE_COLOR = (255, 30, 30)
_FALSE_NEGATIVE_COLOR = (0, 90, 255)
_MAX_DEPTH_MM = 4000
_COLORMAP_RANGE = 235  # The last entries of the colormap are too dark to tell from invalid depth.
_CAPTION_HEIGHT_PIXELS = 26


def colorize_depth(depth: Array) -> Array:
    """Map depth in millimeters to red (near) through blue (4 m or more), and invalid to black."""
    scaled = cv2.convertScaleAbs(depth, alpha=_COLORMAP_RANGE / _MAX_DEPTH_MM)
    indices = 255 - scaled.clip(max=_COLORMAP_RANGE)
    image = cv2.cvtColor(cv2.applyColorMap(indices, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    image[depth == 0] = 0
    return image


def overlay_mask(rgb: Array, binary_mask: Array, color: Color = GLASS_COLOR) -> Array:
    """Return a copy of `rgb` that is blended equally with `color` where `binary_mask` is true."""
    blended = cv2.transform(rgb, np.column_stack([np.eye(3), color]) / 2)
    return cv2.copyTo(blended, binary_mask.view(np.uint8), rgb.copy())


def overlay_errors(rgb: Array, target: Array, prediction: Array) -> Array:
    """Overlay true positives in green, false positives in red and false negatives in blue.

    Args:
        rgb: The color image.
        target: The ground-truth mask. Ignored pixels get no overlay.
        prediction: A boolean mask.
    """
    is_glass = target == GLASS
    image = overlay_mask(rgb, is_glass & prediction, _TRUE_POSITIVE_COLOR)
    image = overlay_mask(image, is_glass & ~prediction, _FALSE_NEGATIVE_COLOR)
    return overlay_mask(image, prediction & (target == BACKGROUND), _FALSE_POSITIVE_COLOR)


def render_depth_guide(rgb: Array, depth: Array) -> Array:
    """Return colorized depth beside the color image with an overlay on invalid depth."""
    return np.hstack([colorize_depth(depth), overlay_mask(rgb, depth == 0)])


def render_captioned_grid(
    rows: Sequence[Sequence[Array]], captions: Sequence[str], title: str
) -> Array:
    """Tile images of one size below a title and a caption for each column."""
    tile_width = rows[0][0].shape[1]

    def render_text_row(texts: Sequence[str]) -> Array:
        canvas = np.full((_CAPTION_HEIGHT_PIXELS, tile_width * len(captions), 3), 255, np.uint8)
        for column, text in enumerate(texts):
            origin = (column * tile_width + 6, _CAPTION_HEIGHT_PIXELS - 8)
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(canvas, text, origin, font, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
        return canvas

    header = [render_text_row([title]), render_text_row(captions)]
    return np.vstack([*header, *(np.hstack(row) for row in rows)])
