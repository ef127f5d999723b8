"""Calibrations for tests."""

import numpy as np

from mjuglass import Calibration

IDENTITY = np.eye(3).tolist()


def create_intrinsics(width, height, focal_length, distortion=()):
    """Return the fields of `Intrinsics`, with a principal point that is slightly off center."""
    return {
        "width": width,
        "height": height,
        "fx": focal_length,
        "fy": focal_length,
        "cx": width / 2 - 0.3,
        "cy": height / 2 + 0.2,
        "distortion": distortion,
    }


def create_calibration(depth, color, rotation=IDENTITY, translation_mm=(0, 0, 0), **fields):
    return Calibration(
        depth=depth, color=color, rotation=rotation, translation_mm=translation_mm, **fields
    )
