"""Depth-to-color alignment."""

from typing import Any

import numba
import numpy as np

from mjuglass.core import Array, InvalidInputError, Size
from mjuglass.geometry.calibration import Calibration, Intrinsics

# Footprints overlap slightly, so that slanted surfaces and lens distortion leave no gaps.
_FOOTPRINT_OVERLAP_FACTOR = 1.07
_MAX_FOOTPRINT_PIXELS = 64
_POINT_RADIUS_PIXELS = 0.5

# The distortion model is sampled along the radius of the normalized image plane (z = 1).
_MAX_SAMPLED_RADIUS = 16
_RADIUS_SAMPLE_COUNT = 8001
_CORNER_MARGIN_FACTOR = 1.1

_OUT_OF_VIEW = np.float32(-1e6)
_EMPTY_CELL = 0xFFFF
_DEPTH_LIMIT_MM = 65535.5
"""The smallest depth that does not round to a uint16."""

_KERNEL_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz"},
}


class Aligner:
    """Reprojects raw depth into the color camera's view.

    Each valid depth pixel is written to the color pixels that it covers, and the nearest one wins.
    Nothing is interpolated and no hole is filled. An instance is thread-safe.

    Args:
        calibration: The calibration at the resolutions of the depth and color streams.

    Raises:
        InvalidInputError: If one depth pixel would cover implausibly many color pixels.
    """

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        depth, color = calibration.depth, calibration.color

        # Without lens distortion, one row of rays serves every row and stays in the CPU cache.
        ray_x, ray_y = depth.compute_rays()
        ray_y_offsets = np.broadcast_to(ray_y - ray_y[:, :1], depth.size.shape)[: len(ray_x)]
        self._ray_x = np.ascontiguousarray(ray_x, np.float32)
        self._row_ray_y = np.ascontiguousarray(ray_y[:, 0], np.float32)
        self._ray_y_offsets = np.ascontiguousarray(ray_y_offsets, np.float32)

        max_radius_squared, max_magnification = _measure_valid_field(color)
        self._footprint_radii = _compute_footprint_radii(calibration, max_magnification)
        rotation = np.array(calibration.rotation) * calibration.depth_unit_mm
        self._pose = np.column_stack([rotation, calibration.translation_mm]).astype(np.float32)
        self._color_parameters = np.array(
            [color.fx, color.fy, color.cx, color.cy, max_radius_squared, *color.coefficients],
            np.float32,
        )

    def __call__(self, depth: Array) -> Array:
        """Align one depth image.

        Args:
            depth: uint16 H×W raw depth in units of `calibration.depth_unit_mm`; 0 is invalid.

        Returns:
            uint16 millimeters along the color camera's optical axis, at the size of the color
            image; 0 is invalid.

        Raises:
            InvalidInputError: If `depth` has another dtype or size.
        """
        if depth.dtype != np.uint16 or depth.ndim != 2:
            raise InvalidInputError(f"Depth must be uint16 H×W, not {depth.dtype} {depth.shape}.")
        expected_size = self.calibration.depth.size
        if Size.from_image(depth) != expected_size:
            raise InvalidInputError(
                f"Depth is {Size.from_image(depth)}, but the calibration is for {expected_size}."
            )
        # numba compiles one kernel for each array type, so every input is made read-only.
        raw_depth = np.ascontiguousarray(depth).view()
        raw_depth.flags.writeable = False
        return _align_depth(
            raw_depth,
            self._ray_x,
            self._row_ray_y,
            self._ray_y_offsets,
            self._pose,
            self._color_parameters,
            self._footprint_radii,
            *self.calibration.color.size,
        )


def _measure_valid_field(intrinsics: Intrinsics) -> tuple[float, float]:
    """Return the squared radius within which the distortion model is valid, and its maximum slope.

    Beyond its turning point, a distortion polynomial maps distant points back into the image.
    """
    k1, k2, _, _, k3, k4, k5, k6 = intrinsics.coefficients
    radii = np.linspace(0, _MAX_SAMPLED_RADIUS, _RADIUS_SAMPLE_COUNT)
    r2 = radii**2
    with np.errstate(all="ignore"):
        distorted_radii = (
            radii * (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        )
        slopes = np.diff(distorted_radii) / np.diff(radii)
    corner_radius = np.hypot(
        max(intrinsics.cx, intrinsics.width - intrinsics.cx) / intrinsics.fx,
        max(intrinsics.cy, intrinsics.height - intrinsics.cy) / intrinsics.fy,
    )
    invalid_indices = np.flatnonzero(
        ~(slopes > 0) | (distorted_radii[:-1] > _CORNER_MARGIN_FACTOR * corner_radius)
    )
    end = max(int(invalid_indices[0]), 1) if invalid_indices.size else len(slopes)
    is_in_view = distorted_radii[:end] <= corner_radius
    return float(r2[end]), float(slopes[:end][is_in_view].max())


def _compute_footprint_radii(calibration: Calibration, max_magnification: float) -> Array:
    """Return half the width and height, in color pixels, of the area that a depth pixel covers.

    Raises:
        InvalidInputError: If that area is wider or higher than `_MAX_FOOTPRINT_PIXELS`.
    """
    depth, color = calibration.depth, calibration.color
    spacing = np.array([color.fx / depth.fx, color.fy / depth.fy]) * max_magnification
    roll_sine = abs(calibration.rotation[0][1])
    footprint = (spacing + roll_sine * spacing[::-1]) * _FOOTPRINT_OVERLAP_FACTOR
    if footprint.max() > _MAX_FOOTPRINT_PIXELS:
        raise InvalidInputError(
            f"The calibration maps one depth pixel to more than {_MAX_FOOTPRINT_PIXELS} color "
            "pixels. Check fx, fy and distortion."
        )
    return np.maximum(footprint / 2, _POINT_RADIUS_PIXELS).astype(np.float32)


@numba.njit(**_KERNEL_OPTIONS)
def _align_depth(
    raw_depth: Array,
    ray_x: Array,
    row_ray_y: Array,
    ray_y_offsets: Array,
    pose: Array,
    color_parameters: Array,
    footprint_radii: Array,
    width: int,
    height: int,
) -> Array:
    """Project `raw_depth` row by row into a z-buffer, and return that as uint16 millimeters.

    Args:
        raw_depth: uint16 H×W.
        ray_x: x/z of each pixel's ray: H×W, or 1×W without lens distortion.
        row_ray_y: y/z of the first ray of each row.
        ray_y_offsets: y/z of each ray minus `row_ray_y`, with the shape of `ray_x`.
        pose: The 3×4 transform from a ray times its raw depth to color-camera millimeters.
        color_parameters: fx, fy, cx, cy, the maximum squared radius, and the 8 coefficients.
        footprint_radii: Half the width and height of a depth pixel, in color pixels.
        width: The width of the color image.
        height: The height of the color image.
    """
    # The z-buffer holds millimeters minus 1, so that an empty cell has the largest value and wraps
    # to 0 at the end. Extra cells at its end receive the points outside the image. It is uint32
    # because 16-bit stores are slower.
    column_count = raw_depth.shape[1]
    z_buffer = np.full(width * height + column_count, _EMPTY_CELL, np.uint32)
    discard_cells = np.arange(width * height, len(z_buffer)).astype(np.int32)
    u = np.empty(column_count, np.float32)
    v = np.empty(column_count, np.float32)
    z = np.empty(column_count, np.float32)
    cells = np.empty(column_count, np.uint32)
    cell_depths = np.empty(column_count, np.uint32)
    is_point_sized = (
        footprint_radii[0] == _POINT_RADIUS_PIXELS and footprint_radii[1] == _POINT_RADIUS_PIXELS
    )
    # The general model has depth distortion or the rational coefficients k4, k5 and k6.
    is_general = len(ray_x) > 1 or color_parameters[-3:].any()
    for row in range(raw_depth.shape[0]):
        # Inlined twice with a constant flag, so that the common model evaluates no unused terms.
        if is_general:
            index = row if len(ray_x) > 1 else 0
            _project_row(
                raw_depth[row],
                ray_x[index],
                row_ray_y[row],
                ray_y_offsets[index],
                pose,
                u,
                v,
                z,
                True,
            )
            _distort_points(u, v, color_parameters, True)
        else:
            _project_row(
                raw_depth[row], ray_x[0], row_ray_y[row], ray_y_offsets[0], pose, u, v, z, False
            )
            _distort_points(u, v, color_parameters, False)
        if is_point_sized:
            _locate_cells(u, v, z, width, height, discard_cells, cells, cell_depths)
            _scatter_depths(cells, cell_depths, z_buffer)
        else:
            _splat_depths(u, v, z, footprint_radii, width, height, z_buffer)
    aligned_depth = np.empty(width * height, np.uint16)
    for cell in range(len(aligned_depth)):
        aligned_depth[cell] = z_buffer[cell] + np.uint32(1)
    return aligned_depth.reshape(height, width)


@numba.njit(inline="always", **_KERNEL_OPTIONS)
def _project_row(
    raw_depths: Array,
    ray_x: Array,
    ray_y: float,
    ray_y_offsets: Array,
    pose: Array,
    u: Array,
    v: Array,
    z: Array,
    is_general: bool,
) -> None:
    """Write one row's normalized color-camera coordinates to `u` and `v`, and millimeters to `z`.

    An invalid or out-of-range point gets z = 0. Each stage is a separate branchless loop, because
    one long loop needs more registers than AVX2 has.
    """
    xx, xy, xz, tx = pose[0]
    yx, yy, yz, ty = pose[1]
    zx, zy, zz, tz = pose[2]
    row_x, row_y, row_z = xy * ray_y + xz, yy * ray_y + yz, zy * ray_y + zz
    for index in range(len(raw_depths)):
        raw_depth, source_x = np.float32(raw_depths[index]), ray_x[index]
        x, y, w = xx * source_x + row_x, yx * source_x + row_y, zx * source_x + row_z
        if is_general:
            offset = ray_y_offsets[index]
            x, y, w = x + xy * offset, y + yy * offset, w + zy * offset
        depth_mm = w * raw_depth + tz
        inverse = np.float32(1) / depth_mm
        u[index], v[index] = (x * raw_depth + tx) * inverse, (y * raw_depth + ty) * inverse
        z[index] = (
            min(raw_depth, np.float32(1)) * depth_mm
            if depth_mm < np.float32(_DEPTH_LIMIT_MM)
            else np.float32(0)
        )


@numba.njit(inline="always", **_KERNEL_OPTIONS)
def _distort_points(u: Array, v: Array, color_parameters: Array, is_general: bool) -> None:
    """Convert normalized coordinates to pixels in place, by OpenCV's distortion model."""
    fx, fy, cx, cy, max_r2, k1, k2, p1, p2, k3, k4, k5, k6 = color_parameters
    twice_p1, twice_p2 = p1 + p1, p2 + p2
    for index in range(len(u)):
        x, y = u[index], v[index]
        r2 = x * x + y * y
        gain = np.float32(1) + r2 * (k1 + r2 * (k2 + r2 * k3))
        if is_general:
            gain /= np.float32(1) + r2 * (k4 + r2 * (k5 + r2 * k6))
        gain = twice_p1 * y + (twice_p2 * x + gain)
        u[index] = (x * gain + p2 * r2) * fx + cx if r2 <= max_r2 else _OUT_OF_VIEW
        v[index] = (y * gain + p1 * r2) * fy + cy


@numba.njit(**_KERNEL_OPTIONS)
def _locate_cells(
    u: Array,
    v: Array,
    z: Array,
    width: int,
    height: int,
    discard_cells: Array,
    cells: Array,
    cell_depths: Array,
) -> None:
    """Write each point's z-buffer index to `cells`, and its z-buffer value to `cell_depths`."""
    half = np.float32(0.5)
    right, bottom = np.float32(width), np.float32(height)
    stride = np.int32(width)
    for index in range(len(u)):
        x, y = u[index] + half, v[index] + half
        is_inside = (z[index] >= half) & (x >= 0) & (x < right) & (y >= 0) & (y < bottom)
        cell = np.int32(np.int32(y) * stride + np.int32(x))
        # Each discarded point has its own cell: a shared one would serialize the stores.
        discard_cell = discard_cells[index]
        cells[index] = cell if is_inside else discard_cell
        cell_depths[index] = np.int32(z[index] - half)


@numba.njit(**_KERNEL_OPTIONS)
def _scatter_depths(cells: Array, cell_depths: Array, z_buffer: Array) -> None:
    """Keep the minimum depth in each cell of `z_buffer`."""
    # Neighbors share cells, so interleaving four quarters of the row keeps the stores independent.
    quarter_length = np.uint64(len(cells) // 4)
    for offset in range(quarter_length):
        for quarter in range(4):
            index = np.uint64(offset) + np.uint64(quarter) * quarter_length
            z_buffer[cells[index]] = min(z_buffer[cells[index]], cell_depths[index])
    for tail_index in range(4 * (len(cells) // 4), len(cells)):
        z_buffer[cells[tail_index]] = min(z_buffer[cells[tail_index]], cell_depths[tail_index])


@numba.njit(**_KERNEL_OPTIONS)
def _splat_depths(
    u: Array, v: Array, z: Array, footprint_radii: Array, width: int, height: int, z_buffer: Array
) -> None:
    """Keep the minimum depth in each cell whose center is inside a point's footprint."""
    dx, dy = footprint_radii
    for index in range(len(u)):
        if z[index] < 0.5 or u[index] == _OUT_OF_VIEW:
            continue
        cell_depth = np.uint32(z[index] - np.float32(0.5))
        left, right = int(np.floor(u[index] - dx)) + 1, int(np.floor(u[index] + dx)) + 1
        top, bottom = int(np.floor(v[index] - dy)) + 1, int(np.floor(v[index] + dy)) + 1
        for y in range(max(top, 0), min(bottom, height)):
            for x in range(max(left, 0), min(right, width)):
                cell = np.uint64(y * width + x)
                z_buffer[cell] = min(z_buffer[cell], cell_depth)
