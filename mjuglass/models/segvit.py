"""The `segvit` models: SegViT's attention-to-mask head on convolutional features."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation

from mjuglass.models.config import Architecture
from mjuglass.models.fusion_network import FusionNetwork, build_fusion_network
from mjuglass.models.layers import resize_features
from mjuglass.models.specs import ModelSpec

_DILATED_STRIDE = 16
_STAGE_COUNT = 3
_MLP_RATIO = 4
_HEAD_COUNTS = (8, 4, 2)
_HEAD_CHANNEL_MULTIPLE = 4


class AttentionToMask(nn.Module):
    """One stage of the head, in which the attention map of each class token is also its mask."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._head_count = _select_head_count(channels)
        self.query = nn.Linear(channels, channels)
        self.key = nn.Linear(channels, channels)
        self.value = nn.Linear(channels, channels)
        self.output = nn.Linear(channels, channels)
        self.mlp = nn.Sequential(
            nn.Linear(channels, _MLP_RATIO * channels),
            nn.ReLU(),
            nn.Linear(_MLP_RATIO * channels, channels),
        )
        # They normalize the features, the output of the attention and the output of the MLP.
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(3))

    def forward(self, tokens: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the updated class tokens and B×2×h×w mask logits.

        Args:
            tokens: B×2×C tokens of background and glass.
            features: B×C×h×w features that the tokens attend to.
        """
        batch_size, channels, height, width = map(int, features.shape)
        head_channels = channels // self._head_count
        feature_tokens = self.norms[0](features.flatten(2).transpose(1, 2))
        query, key, value = (
            projection.reshape(batch_size, -1, self._head_count, head_channels).transpose(1, 2)
            for projection in (
                self.query(tokens),
                self.key(feature_tokens),
                self.value(feature_tokens),
            )
        )
        similarity = query @ key.transpose(2, 3) * head_channels**-0.5
        attention_output = (similarity.softmax(dim=-1) @ value).transpose(1, 2).flatten(2)
        tokens = self.norms[1](tokens + self.output(attention_output))
        tokens = self.norms[2](tokens + self.mlp(tokens))
        return tokens, similarity.mean(dim=1).reshape(batch_size, 2, height, width)


class SegViTHead(nn.Module):
    """Three cascaded stages, whose masks are summed. See `HeadFactory`.

    The first two stages read block 4, and the last reads blocks 1 and 4.
    """

    def __init__(self, block_channels: list[int], channels: int, output_stride: int) -> None:
        super().__init__()
        low_channels, high_channels = block_channels
        self.project_low = Conv2dNormActivation(low_channels, channels, 1)
        self.project_high = Conv2dNormActivation(high_channels, channels, 1)
        self.tokens = nn.Parameter(torch.randn(1, 2, channels))
        self.stages = nn.ModuleList(AttentionToMask(channels) for _ in range(_STAGE_COUNT))
        self.presence = nn.Linear(channels, 1)

    def forward(self, low_features: Tensor, high_features: Tensor) -> Tensor:
        """Return B×2×h×w logits from the features of blocks 1 and 4."""
        coarse_features = self.project_high(high_features)
        tokens = self.tokens.expand(int(coarse_features.shape[0]), -1, -1)
        tokens, first_masks = self.stages[0](tokens, coarse_features)
        tokens, second_masks = self.stages[1](tokens, coarse_features)
        fine_features = self.project_low(low_features) + resize_features(
            coarse_features, low_features
        )
        tokens, third_masks = self.stages[2](tokens, fine_features)
        masks = resize_features(first_masks + second_masks, low_features) + third_masks
        presence = self.presence(tokens)[..., None]
        # The logarithm of SegViT's score, sigmoid(mask) × sigmoid(presence of the class).
        return -functional.softplus(-masks.float()) - functional.softplus(-presence.float())


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> FusionNetwork:
    """Build SegViT with the fusion that `spec` names."""
    return build_fusion_network(spec, architecture, pretrained, SegViTHead, _DILATED_STRIDE)


def _select_head_count(channels: int) -> int:
    """Return the largest count that gives each attention head a multiple of 4 channels, or 1."""
    for head_count in _HEAD_COUNTS:
        if channels % (_HEAD_CHANNEL_MULTIPLE * head_count) == 0:
            return head_count
    return 1
