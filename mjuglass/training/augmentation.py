"""Augmentation of a batch on its device."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mjuglass.core import IGNORE
from mjuglass.training.recipes import Hyperparameters

RANDOM_SAMPLES_PER_VIEW = 7
"""The uniform samples that define a view: zoom, flip, two offsets and three color factors."""
FLIP_SAMPLE_INDEX = 1

# The ranges of the splice position and of the depth shift, as fractions of the width.
_MIN_SPLICE_FRACTION = 0.25
_SPLICE_FRACTION_RANGE = 0.5
_MAX_DEPTH_SHIFT_FRACTION = 0.02
# Depth is invalidated where smooth noise on this grid is below a random threshold.
_NOISE_GRID_SHAPE = (9, 12)
_MIN_NOISE_THRESHOLD = 0.15
_NOISE_THRESHOLD_RANGE = 0.25


class Batch(NamedTuple):
    """The inputs and the target of one step.

    Attributes:
        rgb: B×3×H×W color from 0 to 1.
        depth: B×1×H×W depth in meters; 0 is invalid.
        mask: uint8 B×H×W with the values `BACKGROUND`, `GLASS` and `IGNORE`.
    """

    rgb: Tensor
    depth: Tensor
    mask: Tensor


def augment_batch(batch: Batch, config: Hyperparameters, random_samples: Tensor) -> Batch:
    """Flip, scale and crop color, depth and mask with one transform, then jitter the color.

    Pixels outside the source image get black, invalid depth and `IGNORE`.

    Args:
        batch: The source frames.
        config: The ranges of the transforms.
        random_samples: B×`RANDOM_SAMPLES_PER_VIEW` samples from [0, 1). A frame's result depends
            only on its own row.
    """
    zoom_sample, flip_sample, x_sample, y_sample, *color_samples = random_samples.T
    # The zoom is log-uniform. The crop's size is relative to the image, so it is the reciprocal.
    crop_size = 1 / (config.min_scale * (config.max_scale / config.min_scale) ** zoom_sample)
    max_offset = (1 - crop_size).abs()
    flip_sign = torch.where((flip_sample >= 0.5) & config.flip, -1, 1)
    grid = _make_sampling_grid(
        batch.rgb,
        x_scale=flip_sign * crop_size,
        y_scale=crop_size,
        x_offset=(2 * x_sample - 1) * max_offset,
        y_offset=(2 * y_sample - 1) * max_offset,
    )

    rgb = functional.grid_sample(batch.rgb, grid, "bilinear", align_corners=False)
    if config.color_jitter:
        factors = (1 + config.color_jitter * (2 * sample - 1) for sample in color_samples)
        rgb = _jitter_color(rgb, *factors)
    # The mask is offset so that the zero padding outside the image becomes IGNORE.
    depth_and_mask = torch.cat([batch.depth, batch.mask[:, None].float() - IGNORE], dim=1)
    depth_and_mask = functional.grid_sample(depth_and_mask, grid, "nearest", align_corners=False)
    return Batch(
        rgb.contiguous(memory_format=torch.channels_last),
        depth_and_mask[:, :1],
        (depth_and_mask[:, 1] + IGNORE).byte(),
    )


def splice_frames(batch: Batch, probability: float) -> Batch:
    """Replace the left or right side of some frames with that of the previous frame in the batch.

    The network then cannot infer glass from the identity of the scene. It draws from torch's global
    CPU generator.

    Args:
        batch: The source frames.
        probability: The per-frame probability of a splice.
    """
    frame_count, _, width = batch.mask.shape
    device = batch.mask.device
    selection_sample, position_sample, side_sample = torch.rand(3, frame_count, 1, 1).to(device)
    splice_column = (_MIN_SPLICE_FRACTION + position_sample * _SPLICE_FRACTION_RANGE) * width
    is_left = torch.arange(width, device=device) < splice_column
    is_replaced = (selection_sample < probability) & (is_left == (side_sample < 0.5))
    rgb = torch.where(is_replaced[:, None], batch.rgb.roll(1, dims=0), batch.rgb)
    depth = torch.where(is_replaced[:, None], batch.depth.roll(1, dims=0), batch.depth)
    mask = torch.where(is_replaced, batch.mask.roll(1, dims=0), batch.mask)
    return Batch(rgb.contiguous(memory_format=torch.channels_last), depth, mask)


def corrupt_depth(depth: Tensor, probability: float) -> Tensor:
    """Return a copy of `depth` with simulated sensor faults.

    It draws from torch's global CPU generator.

    Args:
        depth: B×1×H×W depth in meters; 0 is invalid.
        probability: Per-frame probability of each fault: translation, invalid regions, dropout.
    """
    faults_by_frame = (torch.rand(3, len(depth)) < probability).T.tolist()
    depth = depth.clone()
    for index, (is_shifted, has_invalid_regions, is_dropped) in enumerate(faults_by_frame):
        if is_dropped:
            depth[index] = 0
            continue
        if is_shifted:
            depth[index] = _shift_depth(depth[index])
        if has_invalid_regions:
            depth[index] = _invalidate_regions(depth[index])
    return depth


def _make_sampling_grid(
    image: Tensor, x_scale: Tensor, y_scale: Tensor, x_offset: Tensor, y_offset: Tensor
) -> Tensor:
    """Return what `affine_grid` does for a scale and an offset, at a fraction of its cost."""
    height, width = image.shape[2:]
    x, y = (
        (torch.arange(length, device=image.device) * 2 + 1) / length - 1
        for length in (width, height)
    )
    x = x_scale[:, None, None] * x + x_offset[:, None, None]
    y = y_scale[:, None, None] * y[:, None] + y_offset[:, None, None]
    return torch.stack(torch.broadcast_tensors(x, y), dim=3)


def _jitter_color(rgb: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor) -> Tensor:
    """Apply the three factors of each frame as one affine map, in one pass over `rgb`."""
    brightness, contrast, saturation = (
        factor[:, None, None, None] for factor in (brightness, contrast, saturation)
    )
    gray = rgb.mean(dim=1, keepdim=True)
    mean_gray = gray.mean(dim=(2, 3), keepdim=True)
    offset = brightness * (contrast * (1 - saturation) * gray + (1 - contrast) * mean_gray)
    return torch.addcmul(offset, rgb, brightness * contrast * saturation).clamp_(0, 1)


def _shift_depth(depth: Tensor) -> Tensor:
    """Translate 1×H×W depth by a random offset, as a misaligned sensor does."""
    max_shift_pixels = _MAX_DEPTH_SHIFT_FRACTION * depth.shape[2]
    dx, dy = (max_shift_pixels * (2 * torch.rand(2) - 1)).round().int().tolist()
    return functional.pad(depth, (dx, -dx, dy, -dy))


def _invalidate_regions(depth: Tensor) -> Tensor:
    """Set random smooth regions of 1×H×W depth to 0."""
    coarse_noise = torch.rand(1, 1, *_NOISE_GRID_SHAPE).to(depth.device)
    noise = functional.interpolate(coarse_noise, depth.shape[1:], mode="bilinear")[0]
    threshold = _MIN_NOISE_THRESHOLD + _NOISE_THRESHOLD_RANGE * torch.rand(()).item()
    return depth * (noise > threshold)
