"""Ray-casting kernels, which process one image row at a time.

A ray has length 1 along the optical axis, so the distance to a hit is its depth. Lengths are in
meters. The kernels share these arguments:

    rays: 2×H×W float32, the x/z and y/z of each pixel.
    origin: The sensor's position in the scene, as 3 float32.
    axes: 3×3 float32, with the sensor's right, down and forward directions as columns.
    boxes: N×6 float32, the minimum and maximum corner of each box relative to `origin`.
    materials: N int32, the material of each box.
    pixel_bounds: N×4 int64, the start and end column and row in which each box can appear.
    noise_seed: Selects the sensor noise.

Constants are float32, so that numba does not promote the arithmetic to float64. Array indices are
cast to unsigned types, which omits numba's check for negative indices.
"""

import numba
import numpy as np
from numpy import float32

from mjuglass.core import Array
from mjuglass.simulation.scene import GLASS_PANE, INFRARED_ABSORBER

# Each ray has two hits: the nearest box that is not glass, and the nearest pane.
_SOLID_LAYER = 0
_GLASS_LAYER = 1
_NO_HIT_M = float32(1e9)
_MIN_DIRECTION = float32(1e-9)
# Makes all coordinates positive, and keeps cell boundaries off round coordinates.
_GRID_OFFSET_M = float32(16.013)

_MIN_DEPTH_M = 0.25
_MAX_DEPTH_M = 3.0
_MILLIMETERS_PER_METER = float32(1000)
# Disparity is this divided by depth, as an integer: steps of 3 mm at 1 m, and 21 mm at 2.5 m.
_DISPARITY_AT_1_M = float32(300)
_NOISE_BLOCK_SHIFT = 3
_DROPOUT_BLOCK_SHIFT = 4
_BASE_DROPOUT_PROBABILITY = float32(0.004)
_SHADOW_WIDTH_PIXELS = 6
_SHADOW_DEPTH_RATIO = float32(0.85)
_PATCH_COLUMNS_PER_METER = float32(7)
_PATCH_ROWS_PER_METER = float32(5)
_PATCH_SHEAR = float32(0.4)
# Cumulative probabilities that a patch of glass gives no depth, or the depth behind it.
_PATCH_INVALID_THRESHOLD = 0.6
_PATCH_TRANSPARENT_THRESHOLD = 0.93

_FACE_TOLERANCE_M = 1e-4
_X_FACE_BRIGHTNESS = float32(0.8)
_Y_FACE_BRIGHTNESS = float32(0.65)
_Z_FACE_BRIGHTNESS = float32(1)
_MIN_TILE_BRIGHTNESS = float32(0.85)
_TILE_CONTRAST = float32(0.15)
_ATTENUATION_PER_METER = float32(0.06)
_GLARE_BANDS_PER_METER = float32(1.3)
_GLARE_BAND_SLOPE = float32(0.6)
_MIN_GLARE = float32(0.1)
_GLARE_CONTRAST = float32(0.3)
_COLOR_NOISE_AMPLITUDE = float32(4)
_MAX_COLOR_VALUE = float32(255)

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)


@_kernel
def _hash_cell(x: int, y: int, z: int) -> float32:
    """Return a deterministic pseudorandom number in [0, 1) for a grid cell."""
    # A spatial hash, then one xorshift-multiply round. The top 24 bits fit a float32 exactly.
    bits = np.uint32(x * 73856093 ^ y * 19349663 ^ z * 83492791)
    bits = np.uint32(np.uint32(bits ^ bits >> np.uint32(15)) * np.uint32(0x2C1B3C6D))
    return float32(np.int32(bits >> np.uint32(8))) * float32(2.0**-24)


@_kernel
def _get_cell_index(coordinate_m: float32, cells_per_meter: float32) -> np.int32:
    return np.int32((coordinate_m + _GRID_OFFSET_M) * cells_per_meter)


@_kernel
def _trace_row(
    row: int,
    rays: Array,
    axes: Array,
    boxes: Array,
    materials: Array,
    pixel_bounds: Array,
    directions: Array,
    distances: Array,
    hit_boxes: Array,
) -> None:
    """Intersect the rays of one row with all boxes, by the slab method.

    The last three arguments are outputs. `directions` is 6×W: the x, y and z of each ray in the
    scene, then their reciprocals. `distances` and `hit_boxes` are 2×W, with one row per layer.
    """
    x, y = rays[0, row], rays[1, row]
    for axis in range(3):
        right, down, forward = axes[axis]
        components = directions[axis]
        reciprocals = directions[axis + 3]
        for column in range(len(x)):
            component = right * x[column] + down * y[column] + forward
            components[column] = component
            divisor = component if abs(component) > _MIN_DIRECTION else _MIN_DIRECTION
            reciprocals[column] = float32(1) / divisor
    distances[:] = _NO_HIT_M
    for box in range(len(boxes)):
        start_column, end_column, start_row, end_row = pixel_bounds[box]
        if not start_row <= row < end_row or start_column >= end_column:
            continue
        layer = _GLASS_LAYER if materials[box] == GLASS_PANE else _SOLID_LAYER
        nearest_distances = distances[layer, start_column:end_column]
        nearest_boxes = hit_boxes[layer, start_column:end_column]
        reciprocal_x = directions[3, start_column:end_column]
        reciprocal_y = directions[4, start_column:end_column]
        reciprocal_z = directions[5, start_column:end_column]
        x0, y0, z0, x1, y1, z1 = boxes[box]
        for index in range(len(nearest_distances)):
            tx0, tx1 = x0 * reciprocal_x[index], x1 * reciprocal_x[index]
            ty0, ty1 = y0 * reciprocal_y[index], y1 * reciprocal_y[index]
            tz0, tz1 = z0 * reciprocal_z[index], z1 * reciprocal_z[index]
            t_entry = max(min(tx0, tx1), min(ty0, ty1), min(tz0, tz1))
            t_exit = min(max(tx0, tx1), max(ty0, ty1), max(tz0, tz1))
            t = t_exit if box == 0 else t_entry  # The room is seen from inside.
            # Without branches, so that the loop is vectorized.
            is_nearer = (t_entry <= t_exit) & (t > 0) & (t < nearest_distances[index])
            nearest_boxes[index] = np.int32(box) if is_nearer else nearest_boxes[index]
            nearest_distances[index] = t if is_nearer else nearest_distances[index]


@_kernel
def render_depth(
    rays: Array,
    origin: Array,
    axes: Array,
    boxes: Array,
    materials: Array,
    pixel_bounds: Array,
    noise_seed: int,
) -> Array:
    """Return the H×W uint16 depth of a structured-light sensor, in millimeters; 0 is invalid."""
    _, height, width = rays.shape
    depth = np.empty((height, width), np.uint16)
    directions = np.empty((6, width), float32)
    distances = np.empty((2, width), float32)
    hit_boxes = np.zeros((2, width), np.int32)
    sensed_distances = np.empty(width, float32)
    solid_distances = distances[_SOLID_LAYER]
    glass_distances = distances[_GLASS_LAYER]
    for row in range(height):
        _trace_row(
            row, rays, axes, boxes, materials, pixel_bounds, directions, distances, hit_boxes
        )
        for column in range(width):
            solid_z = solid_distances[column]
            glass_z = glass_distances[column]
            material = materials[np.uint32(hit_boxes[_SOLID_LAYER, column])]
            z = _NO_HIT_M if material == INFRARED_ABSORBER else solid_z
            if glass_z < solid_z:
                # Glass responds in patches that are fixed to the pane, at coordinates u and v.
                horizontal_direction = directions[0, column] + directions[1, column]
                u = origin[0] + origin[1] + glass_z * horizontal_direction
                v = origin[2] + glass_z * directions[2, column]
                patch_value = _hash_cell(
                    _get_cell_index(u + _PATCH_SHEAR * v, _PATCH_COLUMNS_PER_METER),
                    _get_cell_index(v, _PATCH_ROWS_PER_METER),
                    hit_boxes[_GLASS_LAYER, column],
                )
                if patch_value < _PATCH_INVALID_THRESHOLD:
                    z = _NO_HIT_M
                elif patch_value >= _PATCH_TRANSPARENT_THRESHOLD:
                    z = glass_z
            # A nearer object just to the right occludes the projector.
            occluder_z = solid_distances[min(column + _SHADOW_WIDTH_PIXELS, width - 1)]
            if occluder_z < _SHADOW_DEPTH_RATIO * solid_z:
                z = _NO_HIT_M
            sensed_distances[column] = z
        _quantize_row(row, sensed_distances, noise_seed, depth[row])
    return depth


@_kernel
def _quantize_row(row: int, distances: Array, noise_seed: int, depth: Array) -> None:
    """Fill `depth` with `distances` in millimeters, after disparity noise and random dropouts."""
    block_row = row >> _NOISE_BLOCK_SHIFT
    for column in range(len(distances)):
        z = distances[column]
        dither = _hash_cell(column >> _NOISE_BLOCK_SHIFT, block_row, noise_seed)
        disparity = np.floor(_DISPARITY_AT_1_M / z + dither)
        dropout_value = _hash_cell(
            (column + row) >> _DROPOUT_BLOCK_SHIFT, block_row, noise_seed + 1
        )
        is_dropout = dropout_value < _BASE_DROPOUT_PROBABILITY * (1 + z * z)
        is_valid = (z >= _MIN_DEPTH_M) & (z <= _MAX_DEPTH_M) & ~is_dropout
        depth_mm = _MILLIMETERS_PER_METER * _DISPARITY_AT_1_M / disparity
        depth[column] = np.int32(depth_mm + float32(0.5)) if is_valid else 0


@_kernel
def render_color(
    rays: Array,
    origin: Array,
    axes: Array,
    boxes: Array,
    materials: Array,
    pixel_bounds: Array,
    textures: Array,
    light_intensity: float,
    noise_seed: int,
) -> tuple[Array, Array]:
    """Return the H×W×3 uint8 RGB image, and its H×W uint8 glass mask.

    `textures` and `light_intensity` are the attributes of a `Scene`.
    """
    _, height, width = rays.shape
    rgb = np.empty((height, width, 3), np.uint8)
    mask = np.empty((height, width), np.uint8)
    directions = np.empty((6, width), float32)
    distances = np.empty((2, width), float32)
    hit_boxes = np.zeros((2, width), np.int32)
    for row in range(height):
        _trace_row(
            row, rays, axes, boxes, materials, pixel_bounds, directions, distances, hit_boxes
        )
        for column in range(width):
            dx, dy, dz = directions[0, column], directions[1, column], directions[2, column]
            box = np.uint32(hit_boxes[_SOLID_LAYER, column])
            t = distances[_SOLID_LAYER, column]
            x, y, z = t * dx, t * dy, t * dz
            is_x_face = min(abs(x - boxes[box, 0]), abs(x - boxes[box, 3])) < _FACE_TOLERANCE_M
            is_y_face = min(abs(y - boxes[box, 1]), abs(y - boxes[box, 4])) < _FACE_TOLERANCE_M
            tiles_per_meter = textures[box, 3]
            tile_value = _hash_cell(
                0 if is_x_face else _get_cell_index(x + origin[0], tiles_per_meter),
                0 if is_y_face else _get_cell_index(y + origin[1], tiles_per_meter),
                _get_cell_index(z + origin[2], tiles_per_meter) if is_x_face or is_y_face else 0,
            )
            if is_x_face:
                face_brightness = _X_FACE_BRIGHTNESS
            elif is_y_face:
                face_brightness = _Y_FACE_BRIGHTNESS
            else:
                face_brightness = _Z_FACE_BRIGHTNESS
            tile_brightness = _MIN_TILE_BRIGHTNESS + _TILE_CONTRAST * tile_value
            shade = face_brightness * tile_brightness / (float32(1) + _ATTENUATION_PER_METER * t)

            pane = np.uint32(hit_boxes[_GLASS_LAYER, column])
            glass_t = distances[_GLASS_LAYER, column]
            is_glass = glass_t < t
            glare = float32(0)
            if is_glass:
                # Soft diagonal bands imitate reflections.
                band_direction = dx + dy + _GLARE_BAND_SLOPE * dz
                phase = _GLARE_BANDS_PER_METER * (glass_t * band_direction + origin[0] + origin[1])
                glare = _MIN_GLARE + _GLARE_CONTRAST * abs(phase - np.floor(phase) - float32(0.5))
            mask[row, column] = is_glass

            noise = _COLOR_NOISE_AMPLITUDE * _hash_cell(column, row, noise_seed)
            for channel in range(3):
                transmitted = textures[box, channel] * shade * (float32(1) - glare)
                radiance = transmitted + textures[pane, channel] * glare
                value = _MAX_COLOR_VALUE * float32(light_intensity) * radiance + noise
                rgb[row, column, channel] = np.int32(min(value, _MAX_COLOR_VALUE))
    return rgb, mask
