"""The interface that every network implements."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn


class SegmentationNetwork(nn.Module):
    """A glass segmentation network, which declares the training features that it supports.

    A subclass implements `forward`, and overrides only the capabilities that it has. The attribute
    names of its submodules are state-dict keys in stored runs, so they must not change.

    Attributes:
        memory_format: The layout of the convolution weights on the device.
        may_have_unused_parameters: Whether a forward pass can leave a trainable parameter without
            a gradient, which distributed training must then detect on every step.
        feature_cache: If it is set, `forward` calls it in place of the frozen encoder.
    """

    memory_format: ClassVar[torch.memory_format] = torch.channels_last
    may_have_unused_parameters: ClassVar[bool] = False
    feature_cache: Callable[[Tensor], Tensor] | None = None

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Return float32 B×2×H×W logits of background and glass.

        Args:
            rgb: B×3×H×W color from 0 to 1.
            depth: B×1×H×W depth in meters; 0 is invalid.
        """
        raise NotImplementedError

    def get_backbone_parameters(self) -> list[nn.Parameter]:
        """Return the parameters whose learning rate the recipe's `backbone_rate` scales."""
        return []

    def get_frozen_encoder(self) -> nn.Module | None:
        """Return the frozen submodule that maps `rgb` to B×C×h×w features, if there is one.

        Its output depends only on the image, so a `feature_cache` can replace it.
        """
        return None

    def get_fusion_modules(self) -> dict[int, nn.Module]:
        """Return the modules that apply `ModelSpec.fusion`, by backbone block number."""
        return {}

    def enable_gradient_checkpointing(self) -> None:
        """Recompute activations in the backward pass to save memory, if the network supports it."""
