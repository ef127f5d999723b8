"""Real frames and a plausible Gemini Pro calibration, for the capture benchmarks."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.common import load_module
from mjuglass.core.arrays import DEFAULT_SIZE, Size
from mjuglass.geometry.calibration import Calibration
from mjuglass.simulation.renderer import CALIBRATION

FULL_DEPTH_SIZE = Size(1280, 800)
HALF_DEPTH_SIZE = Size(640, 400)
_ROTATION_VECTOR_RADIANS = (0.002, 0.005, -0.003)
_TRANSLATION_MM = (-10, 0.1, -0.5)
_STATIC_IMAGE_COUNT = 4
_PANORAMA_IMAGE_COUNT = 8
# A turn of about 27° per second at 30 fps.
_PAN_PIXELS_PER_FRAME = 8
# Reorders OpenCV's k1 k2 p1 p2 k3 k4 k5 k6 to Orbbec's k1 k2 k3 k4 k5 k6 p1 p2.
_SDK_COEFFICIENT_ORDER = [0, 1, 4, 5, 6, 7, 2, 3]


def create_calibration(depth_size: Size) -> Calibration:
    """Return the simulator's calibration at `depth_size`, with a small rotation between sensors."""
    rotation, _ = cv2.Rodrigues(np.array(_ROTATION_VECTOR_RADIANS))
    extrinsics = {"rotation": rotation.tolist(), "translation_mm": _TRANSLATION_MM}
    calibration = Calibration(**CALIBRATION.model_dump() | extrinsics)
    return calibration.scale_to_streams(depth_size, calibration.color.size)


def load_depth_frames(data_directory: Path, size: Size) -> list[np.ndarray]:
    """Return real raw depth, subsampled to `size`."""
    stride = FULL_DEPTH_SIZE.width // size.width
    paths = sorted((data_directory / "depth-1280x800").glob("*.png"))
    frames = (cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths)
    return [frame[::stride, ::stride].copy() for frame in frames]


def load_jpeg_frames(data_directory: Path) -> list[bytes]:
    """Return a few real JPEG files."""
    return [path.read_bytes() for path in _list_images(data_directory)[:_STATIC_IMAGE_COUNT]]


def create_panning_frames(data_directory: Path) -> list[bytes]:
    """Return a loop of JPEG frames that pans across real images, as a turning camera would."""
    paths = _list_images(data_directory)[:_PANORAMA_IMAGE_COUNT]
    images = [cv2.imread(str(path)) for path in paths]
    panorama = np.hstack([*images, images[0]])
    width = DEFAULT_SIZE.width
    return [
        cv2.imencode(".jpg", panorama[:, x : x + width])[1].tobytes()
        for x in range(0, _PANORAMA_IMAGE_COUNT * width, _PAN_PIXELS_PER_FRAME)
    ]


def create_sdk_aligner(oracle_path: Path, calibration: Calibration) -> Any:
    """Return Orbbec's aligner, from a module that calls the C library of pyorbbecsdk2."""
    depth_intrinsics, color_intrinsics = (
        (sensor.fx, sensor.fy, sensor.cx, sensor.cy, sensor.width, sensor.height)
        for sensor in (calibration.depth, calibration.color)
    )
    return load_module(oracle_path).SdkAligner(
        depth_intrinsics,
        color_intrinsics,
        calibration.rotation,
        calibration.translation_mm,
        tuple(calibration.color.coefficients[_SDK_COEFFICIENT_ORDER]),
        TargetDistortion=1,
    )


def _list_images(data_directory: Path) -> list[Path]:
    return sorted((data_directory / "nyu-glass/test/image").iterdir())
