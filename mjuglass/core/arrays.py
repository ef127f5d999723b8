"""The array conventions that every package shares.

`rgb` is uint8 H×W×3 in RGB order. `depth` is uint16 H×W in millimeters, where 0 is invalid. `mask`
is uint8 H×W with the values `BACKGROUND`, `GLASS` and `IGNORE`.
"""

from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
ArrayT = TypeVar("ArrayT")

BACKGROUND = 0
GLASS = 1
IGNORE = 255
GLASS_THRESHOLD = 0.5
MAX_EDGE_PIXELS = 8192
"""The limit on the width and height of a camera's stream and of a dataset's frames."""


class Size(NamedTuple):
    """The size of an image in pixels."""

    width: int
    height: int

    @classmethod
    def from_image(cls, image: Array) -> "Size":
        """Return the size of an H×W or H×W×C array."""
        return cls(image.shape[1], image.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        """The NumPy shape: height, then width."""
        return self.height, self.width

    def has_same_aspect(self, other: "Size") -> bool:
        """Return whether one size is a scaled copy of the other, up to rounding."""
        mismatch = abs(self.width * other.height - self.height * other.width)
        return mismatch <= max(*self, *other)

    def __str__(self) -> str:
        return f"{self.width}×{self.height}"


DEFAULT_SIZE = Size(640, 480)


def threshold_probability(probability: Array) -> Array:
    """Return a boolean mask that is true where `probability` exceeds `GLASS_THRESHOLD`."""
    return probability > GLASS_THRESHOLD


def resize_color(rgb: Array, size: Size) -> Array:
    """Resize an image by area interpolation. An image of that size is returned without a copy."""
    if Size.from_image(rgb) == size:
        return rgb
    import cv2

    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def resize_nearest(array: Array, size: Size) -> Array:
    """Resize depth or a mask by nearest-neighbor sampling at pixel centers.

    Interpolation would create false depth at edges, and fill the invalid regions that reveal glass.
    """
    if Size.from_image(array) == size:
        return array
    rows, columns = (
        (2 * np.arange(new_length) + 1) * old_length // (2 * new_length)
        for old_length, new_length in zip(array.shape, size.shape, strict=True)
    )
    return array.take(rows, axis=0).take(columns, axis=1)


def find_invalid_depth(depth: ArrayT) -> ArrayT:
    """Return a boolean mask of the invalid pixels of a NumPy array or a torch tensor."""
    return cast(ArrayT, depth == 0)
