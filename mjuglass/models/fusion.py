"""Modules that merge B×C×h×w color features and depth features into one map of the same shape."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class WFF(nn.Module):
    """Weighted Feature Fusion: each channel is a learned, input-dependent mix of the two inputs.

    Args:
        channels: The channel count of each input.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden_channels = max(channels // 2, 1)
        self.reduce = nn.Linear(channels, hidden_channels)
        self.rgb_score = nn.Linear(hidden_channels, channels)
        self.depth_score = nn.Linear(hidden_channels, channels)

    # The manual documents this name.
    def weights(self, rgb_features: Tensor, depth_features: Tensor) -> Tensor:
        """Return the 2×B×C weights of color and of depth, which sum to 1."""
        descriptor = self.reduce(rgb_features.mean(dim=(2, 3)) + depth_features.mean(dim=(2, 3)))
        scores = torch.stack([self.rgb_score(descriptor), self.depth_score(descriptor)])
        return scores.softmax(dim=0)

    def forward(self, rgb_features: Tensor, depth_features: Tensor) -> Tensor:
        """Return the weighted sum of the two inputs."""
        weights = self.weights(rgb_features, depth_features).to(rgb_features.dtype)[..., None, None]
        return weights[0] * rgb_features + weights[1] * depth_features


class ConcatFusion(nn.Module):
    """Concatenation, followed by a 1×1 convolution back to `channels`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, rgb_features: Tensor, depth_features: Tensor) -> Tensor:
        """Return the projection of the concatenated inputs."""
        return self.project(torch.cat([rgb_features, depth_features], dim=1))


class AddFusion(nn.Module):
    """Elementwise addition. It accepts `channels` only to match the other fusion modules."""

    def __init__(self, channels: int) -> None:
        super().__init__()

    def forward(self, rgb_features: Tensor, depth_features: Tensor) -> Tensor:
        """Return the sum of the two inputs."""
        return rgb_features + depth_features


FUSION_CLASSES: dict[str, Callable[[int], nn.Module]] = {
    "concat": ConcatFusion,
    "add": AddFusion,
    "wff": WFF,
}
"""The module for each `ModelSpec.fusion` that uses depth."""
