"""Faults to inject into real frames, for measuring how well the audit detects them."""

import cv2
import numpy as np

DUPLICATE_KINDS = ("recompressed", "mirrored", "rescaled", "revisited", "revisited, mirrored")
LABEL_ERROR_KINDS = ("missing pane", "shifted", "swapped")

_ROTATION_RANGE_DEGREES = (-3, 3)
_ZOOM_RANGE = (0.96, 1.06)
_TRANSLATION_FRACTION_RANGE = (-0.04, 0.04)
_EXPOSURE_GAIN_RANGE = (0.75, 1.25)
_NOISE_STANDARD_DEVIATION = 3
_DOWNSCALE_FACTOR = 0.4
_JPEG_QUALITY_RANGE = (20, 90)
_MIN_GLASS_FRACTION = 0.005
_MASK_SHIFT_RANGE_PIXELS = (30, 80)
_MASK_SHIFT_REFERENCE_WIDTH_PIXELS = 640
# Rounding both components shortens a vector by up to about this much.
_ROUNDING_MARGIN_PIXELS = 0.7


def create_near_duplicate(rgb: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Return `rgb` after JPEG compression, and the changes of `kind` in `DUPLICATE_KINDS`."""
    height, width = rgb.shape[:2]
    if "revisited" in kind:
        rgb = _simulate_revisit(rgb, rng)
    if "mirrored" in kind:
        rgb = rgb[:, ::-1]
    if kind == "rescaled":
        downscaled = cv2.resize(rgb, None, fx=_DOWNSCALE_FACTOR, fy=_DOWNSCALE_FACTOR)
        rgb = cv2.resize(downscaled, (width, height))
    quality = int(rng.integers(*_JPEG_QUALITY_RANGE))
    _, jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def _simulate_revisit(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the view from a slightly different pose, with another exposure and sensor noise."""
    height, width = rgb.shape[:2]
    angle_degrees = rng.uniform(*_ROTATION_RANGE_DEGREES)
    zoom = rng.uniform(*_ZOOM_RANGE)
    transform = cv2.getRotationMatrix2D((width / 2, height / 2), angle_degrees, zoom)
    transform[:, 2] += rng.uniform(*_TRANSLATION_FRACTION_RANGE, size=2) * (width, height)
    warped = cv2.warpAffine(rgb, transform, (width, height), borderMode=cv2.BORDER_REFLECT)
    gain = rng.uniform(*_EXPOSURE_GAIN_RANGE)
    noise = rng.normal(0, _NOISE_STANDARD_DEVIATION, warped.shape)
    return (warped * gain + noise).clip(0, 255).astype(np.uint8)


def create_label_errors(
    masks: np.ndarray, seed: int, fraction: float = 0.05
) -> dict[int, np.ndarray]:
    """Return incorrect replacements for `fraction` of `masks`, by index.

    Only masks that contain glass are replaced, so that each replacement differs from its target.
    """
    rng = np.random.default_rng(seed)
    glass_indices = np.flatnonzero(masks.mean(axis=(1, 2)) > _MIN_GLASS_FRACTION)
    selected_indices = rng.choice(glass_indices, round(fraction * len(masks)), replace=False)
    replacements = {}
    for position, index in enumerate(selected_indices):
        mask = masks[index]
        kind = LABEL_ERROR_KINDS[position % len(LABEL_ERROR_KINDS)]
        if kind == "missing pane":
            replacements[index] = _remove_largest_component(mask)
        elif kind == "shifted":
            shift = sample_shift(rng, *_MASK_SHIFT_RANGE_PIXELS)
            scaled_shift = shift * mask.shape[1] / _MASK_SHIFT_REFERENCE_WIDTH_PIXELS
            replacements[index] = translate_array(mask, scaled_shift)
        else:
            replacements[index] = masks[rng.choice(glass_indices[glass_indices != index])]
    return replacements


def _remove_largest_component(mask: np.ndarray) -> np.ndarray:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
    largest_label = 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()  # Label 0 is the background.
    return np.where(labels == largest_label, 0, mask)


def sample_shift(rng: np.random.Generator, min_pixels: float, max_pixels: float) -> np.ndarray:
    """Return an integer (dx, dy) with a random direction and length."""
    angle = rng.uniform(0, 2 * np.pi)
    length = rng.uniform(min_pixels + _ROUNDING_MARGIN_PIXELS, max_pixels)
    return np.rint(length * np.array([np.cos(angle), np.sin(angle)]))


def translate_array(array: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return `array` translated by `shift`, (dx, dy) in pixels, and padded with 0."""
    transform = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(array, transform, array.shape[::-1], flags=cv2.INTER_NEAREST)
