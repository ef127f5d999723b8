"""Random masks, and reference formulas in NumPy and OpenCV."""

import cv2
import numpy as np


def create_random_field(rng, shape):
    """Return smooth noise in [0, 1], which gives large regions when it is thresholded."""
    field = cv2.resize(rng.random((5, 7)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return field.clip(0, 1)


def create_random_target(rng, shape, ignored_fraction):
    is_glass = create_random_field(rng, shape) < 0.6
    is_ignored = create_random_field(rng, shape) < ignored_fraction
    return np.where(is_ignored, 255, is_glass).astype(np.uint8)


def extract_band(binary_mask):
    kernel = np.ones((11, 11), np.uint8)
    eroded = cv2.erode(
        binary_mask.astype(np.uint8), kernel, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )
    return binary_mask & (eroded == 0)


def create_noisy_predictions():
    """Return a stack of targets, and 8-bit probabilities that correlate with them."""
    rng = np.random.default_rng(3)
    targets = rng.choice(np.uint8([0, 1, 255]), (5, 30, 40), p=[0.6, 0.3, 0.1])
    probabilities_uint8 = rng.integers(0, 180, targets.shape) + np.where(targets == 1, 70, 0)
    return targets, probabilities_uint8.astype(np.uint8)
