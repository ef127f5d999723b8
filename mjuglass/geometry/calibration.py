"""The calibration of an RGB-D camera: two sets of intrinsics and the transform between them.

The field names are keys of calibration files, rig files and recordings, so they must not change.
"""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator, model_validator

from mjuglass.core import MAX_EDGE_PIXELS, Array, ConfigModel, InvalidInputError, Size

_COEFFICIENT_COUNT = 8
_MAX_EDGE_PER_FOCAL_LENGTH = 20
_ORTHONORMALITY_TOLERANCE = 0.02
_MAX_BASELINE_MM = 2000
# A translation whose length is in this range is plausible in meters, and not in millimeters.
_MIN_TYPICAL_BASELINE_M = 0.004
_MAX_TYPICAL_BASELINE_M = 0.4

EdgeLength = Annotated[int, Field(gt=0, le=MAX_EDGE_PIXELS)]
Vector = tuple[float, float, float]


class Intrinsics(ConfigModel):
    """A pinhole camera model with pixel centers at integer coordinates.

    Attributes:
        width: The image width in pixels.
        height: The image height in pixels.
        fx: The horizontal focal length in pixels.
        fy: The vertical focal length in pixels.
        cx: The column of the principal point.
        cy: The row of the principal point.
        distortion: 0, 4, 5 or 8 coefficients in OpenCV's order: k1 k2 p1 p2 k3 k4 k5 k6.
    """

    width: EdgeLength
    height: EdgeLength
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    @field_validator("distortion")
    @classmethod
    def _check_distortion(cls, coefficients: tuple[float, ...]) -> tuple[float, ...]:
        if len(coefficients) not in (0, 4, 5, 8):
            raise ValueError(
                "must have 4, 5 or 8 coefficients, in the order k1 k2 p1 p2 k3 k4 k5 k6, not "
                f"{len(coefficients)}."
            )
        return coefficients

    @model_validator(mode="after")
    def _check_plausibility(self) -> "Intrinsics":
        if not (0 <= self.cx <= self.width and 0 <= self.cy <= self.height):
            raise ValueError(
                f"the principal point cx={self.cx:g}, cy={self.cy:g} is outside {self.size}."
            )
        if (
            self.fx < self.width / _MAX_EDGE_PER_FOCAL_LENGTH
            or self.fy < self.height / _MAX_EDGE_PER_FOCAL_LENGTH
        ):
            raise ValueError(f"fx={self.fx:g} and fy={self.fy:g} are too small to be in pixels.")
        return self

    @property
    def size(self) -> Size:
        """The image size."""
        return Size(self.width, self.height)

    @property
    def coefficients(self) -> Array:
        """`distortion`, padded with zeros to all 8 coefficients."""
        padding = _COEFFICIENT_COUNT - len(self.distortion)
        return np.pad(np.array(self.distortion, np.float64), (0, padding))

    def scale_to(self, size: Size, pixel_offset: float = 0.0) -> "Intrinsics":
        """Return the intrinsics of the same camera at another resolution.

        Args:
            size: The new image size.
            pixel_offset: 0 scales about the first pixel's center, as Orbbec's drivers do. 0.5
                scales about its corner, as resizing an image does.
        """
        scale_x, scale_y = size.width / self.width, size.height / self.height
        return self.model_copy(
            update={
                "width": size.width,
                "height": size.height,
                "fx": self.fx * scale_x,
                "fy": self.fy * scale_y,
                "cx": (self.cx + pixel_offset) * scale_x - pixel_offset,
                "cy": (self.cy + pixel_offset) * scale_y - pixel_offset,
            }
        )

    def compute_rays(self) -> tuple[Array, Array]:
        """Return x/z and y/z of the ray through each pixel, in shapes that broadcast to H×W."""
        x = ((np.arange(self.width) - self.cx) / self.fx)[None, :]
        y = ((np.arange(self.height) - self.cy) / self.fy)[:, None]
        if not any(self.distortion):
            return x, y
        import cv2

        distorted_points = np.stack(np.broadcast_arrays(x, y), axis=-1).astype(np.float32)
        rays = cv2.undistortPoints(distorted_points.reshape(-1, 1, 2), np.eye(3), self.coefficients)
        return rays[:, 0, 0].reshape(self.size.shape), rays[:, 0, 1].reshape(self.size.shape)


class Calibration(ConfigModel):
    """The calibration of an RGB-D camera.

    A point p in the depth camera's frame is `rotation · p + translation_mm` in the color camera's.

    Attributes:
        depth: The intrinsics of the depth camera.
        color: The intrinsics of the color camera.
        rotation: The rows of a 3×3 rotation matrix.
        translation_mm: The translation in millimeters.
        depth_unit_mm: Millimeters per raw depth value.
    """

    depth: Intrinsics
    color: Intrinsics
    rotation: tuple[Vector, Vector, Vector]
    translation_mm: Vector
    depth_unit_mm: float = Field(default=1.0, gt=0)

    @field_validator("rotation")
    @classmethod
    def _check_rotation(cls, rows: tuple[Vector, ...]) -> tuple[Vector, ...]:
        matrix = np.array(rows)
        orthonormality_error = np.abs(matrix @ matrix.T - np.eye(3)).max()
        if orthonormality_error > _ORTHONORMALITY_TOLERANCE or np.linalg.det(matrix) < 0:
            raise ValueError("is not a rotation matrix.")
        return rows

    @field_validator("translation_mm")
    @classmethod
    def _check_translation(cls, translation: Vector) -> Vector:
        length = float(np.linalg.norm(translation))
        if _MIN_TYPICAL_BASELINE_M < length < _MAX_TYPICAL_BASELINE_M:
            raise ValueError(f"has length {length:g}, which suggests meters, not millimeters.")
        if length > _MAX_BASELINE_MM:
            raise ValueError(f"has length {length:g}, above the limit of {_MAX_BASELINE_MM} mm.")
        return translation

    def scale_to_streams(self, depth_size: Size, color_size: Size) -> "Calibration":
        """Return the calibration of the same sensors at other stream resolutions.

        Raises:
            InvalidInputError: If a size has another aspect ratio than its intrinsics.
        """
        scaled_intrinsics = {}
        for stream, intrinsics, size in (
            ("depth", self.depth, depth_size),
            ("color", self.color, color_size),
        ):
            if not intrinsics.size.has_same_aspect(size):
                raise InvalidInputError(
                    f"the calibration is for {intrinsics.size} {stream}, which does not scale to "
                    f"{size}."
                )
            scaled_intrinsics[stream] = intrinsics.scale_to(size)
        return self.model_copy(update=scaled_intrinsics)

    def resize_color(self, size: Size) -> "Calibration":
        """Return the calibration for color images that were resized to `size`."""
        if size == self.color.size:
            return self
        return self.model_copy(update={"color": self.color.scale_to(size, pixel_offset=0.5)})
