"""Running a network with torch."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mjuglass.core import Array, Size, resize_color, resize_nearest
from mjuglass.models import (
    SegmentationNetwork,
    enable_autocast,
    make_input_tensors,
    move_to_device,
    select_device,
)

# On a CPU, half precision does not speed up a smaller network, so it runs in float32.
_MAX_FLOAT32_PARAMETER_COUNT = 20_000_000


class TorchBackend:
    """The `Backend` for a torch network.

    Attributes:
        network: The network, which is moved to `device` in place.
        device: The current GPU if there is one, and otherwise the CPU.
    """

    def __init__(self, network: SegmentationNetwork, input_size: Size) -> None:
        self.network = network
        self.input_size = input_size
        self.device = select_device()
        self.name = f"torch on {self.device.type.upper()}"
        move_to_device(network, self.device)
        parameter_count = sum(parameter.numel() for parameter in network.parameters())
        self._uses_autocast = (
            self.device.type != "cpu" or parameter_count > _MAX_FLOAT32_PARAMETER_COUNT
        )

    @torch.inference_mode()
    def __call__(self, rgb: Sequence[Array], depth: Sequence[Array]) -> Array:
        """Return float32 B×H×W probabilities of glass, with the network in evaluation mode."""
        inputs = make_input_tensors(
            np.stack([resize_color(image, self.input_size) for image in rgb]),
            np.stack([resize_nearest(image, self.input_size) for image in depth]),
            self.device,
        )
        with enable_autocast(self.device) if self._uses_autocast else nullcontext():
            logits = self.network.eval()(*inputs)
        return compute_probability(logits, Size.from_image(rgb[0])).cpu().numpy()


def compute_probability(logits: Tensor, size: Size) -> Tensor:
    """Convert B×2×h×w logits to float32 B×H×W probabilities of glass, resized to `size`."""
    margin = logits[:, 1:].float() - logits[:, :1].float()
    return functional.interpolate(margin, size.shape, mode="bilinear")[:, 0].sigmoid()
