"""Input encodings and resizing operations that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MAX_DEPTH_METERS = 10.0
ENCODED_DEPTH_CHANNELS = 2
"""The channel count of the result of `encode_depth`."""

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_MIN_VALID_DEPTH_FRACTION = 0.005


class ImageNetNormalization(nn.Module):
    """Standardizes color with the statistics that pretrained backbones expect."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(_IMAGENET_STD).view(1, 3, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        """Return the standardized copy of B×3×H×W color from 0 to 1."""
        return (rgb - self.mean) / self.std


def normalize_depth(depth: Tensor) -> Tensor:
    """Clip depth in meters at `MAX_DEPTH_METERS`, and scale it to the range from 0 to 1."""
    return depth.clamp(0, MAX_DEPTH_METERS) / MAX_DEPTH_METERS


def encode_depth(depth: Tensor) -> Tensor:
    """Return B×2×H×W: the square root of the normalized depth, and a mask of invalid depth.

    Both channels are zero for a frame with almost no valid depth. Such a frame comes from a failed
    stream, so its invalid pixels do not indicate glass.

    Args:
        depth: B×1×H×W depth in meters; 0 is invalid.
    """
    is_valid = (depth > 0).to(depth.dtype)
    valid_fraction = is_valid.mean(dim=(2, 3), keepdim=True)
    has_depth = (valid_fraction > _MIN_VALID_DEPTH_FRACTION).to(depth.dtype)
    encoded = torch.cat([normalize_depth(depth).sqrt(), 1 - is_valid], dim=1) * has_depth
    return encoded.contiguous(memory_format=torch.channels_last)


def get_spatial_shape(tensor: Tensor) -> tuple[int, int]:
    """Return the height and width of a B×C×H×W tensor as integers, which ONNX exports as static."""
    height, width = tensor.shape[2:]
    return int(height), int(width)


def pad_to_multiple(image: Tensor, multiple: int) -> Tensor:
    """Pad the right and bottom of a B×C×H×W tensor with zeros, up to a `multiple` of pixels."""
    height, width = get_spatial_shape(image)
    if height % multiple == width % multiple == 0:
        return image
    return functional.pad(image, (0, -width % multiple, 0, -height % multiple))


def resize_features(features: Tensor, reference: Tensor) -> Tensor:
    """Resize B×C×h×w features bilinearly to the height and width of `reference`."""
    return functional.interpolate(features, get_spatial_shape(reference), mode="bilinear")


def upsample_logits(logits: Tensor, stride: int, image: Tensor) -> Tensor:
    """Return float32 logits for each pixel of `image`.

    Args:
        logits: B×2×h×w logits of the padded image.
        stride: The size of one element of `logits` in pixels.
        image: The B×C×H×W input before padding.
    """
    height, width = get_spatial_shape(image)
    padded_logits = functional.interpolate(
        logits.float().contiguous(), scale_factor=stride, mode="bilinear"
    )
    return padded_logits[..., :height, :width]
