"""The `large` models: a frozen self-supervised vision transformer, with depth and edge branches."""

from itertools import pairwise
from typing import Any

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation

from mjuglass.models.backbones import create_vision_transformer
from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.layers import (
    ENCODED_DEPTH_CHANNELS,
    ImageNetNormalization,
    encode_depth,
    get_spatial_shape,
    pad_to_multiple,
    resize_features,
    upsample_logits,
)
from mjuglass.models.specs import ModelSpec

_MAX_FINE_CHANNELS = 32
_FINE_LEVEL_INDEX = 1
_FINE_STRIDE = 4
"""The stride of a `Stem`'s level at `_FINE_LEVEL_INDEX`."""


class FrozenEncoder(nn.Module):
    """A vision transformer whose parameters are not trained.

    Attributes:
        out_channels: The channel count of the features.
    """

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.colors = ImageNetNormalization()  # The name is a stored state-dict key.
        self.transformer = transformer
        self.out_channels = 2 * transformer.embed_dim
        self.requires_grad_(False)
        for block in transformer.blocks:
            block.attn.fused_attn = False  # On a CPU, torch's fused kernel is twice as slow.

    def forward(self, rgb: Tensor) -> Tensor:
        """Return B×C×h×w patch tokens, from the block at 3/4 of the depth and from the last."""
        patch_embedding = self.transformer.patch_embed
        if get_spatial_shape(rgb) != patch_embedding.img_size:
            rgb = functional.interpolate(rgb, patch_embedding.img_size, mode="bilinear")
        block_count = len(self.transformer.blocks)
        block_tokens = self.transformer.forward_intermediates(
            self.colors(rgb),
            indices=[block_count * 3 // 4 - 1, block_count - 1],
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        tokens = torch.cat(block_tokens, dim=2)
        return tokens.reshape(-1, *patch_embedding.grid_size, self.out_channels).permute(0, 3, 1, 2)


class Stem(nn.Module):
    """Convolutions of stride 2, which are trained from scratch.

    Args:
        channels: The channel count of the input, followed by that of each level.
    """

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            Conv2dNormActivation(in_channels, out_channels, 3, stride=2)
            for in_channels, out_channels in pairwise(channels)
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        """Return the features of every level."""
        features = [image]
        for level in self.levels:
            features.append(level(features[-1]))
        return features[1:]


class LargeNetwork(SegmentationNetwork):
    """A coarse classifier on frozen features, with a fine branch that corrects its edges.

    Args:
        encoder: The source of the coarse features.
        channels: The channel count of the coarse branch.
        uses_depth: Whether depth features are added to both branches.
    """

    def __init__(self, encoder: FrozenEncoder, channels: int, uses_depth: bool) -> None:
        super().__init__()
        fine_channels = min(_MAX_FINE_CHANNELS, channels)
        # Stored state-dict keys: `frozen` is the encoder, `colors` normalizes the input, `nearby`
        # adds local context, and `sharpen` computes the edge correction.
        self.frozen = encoder
        self.colors = ImageNetNormalization()
        self.project = nn.Sequential(
            nn.BatchNorm2d(encoder.out_channels),
            nn.Dropout2d(0.2),
            Conv2dNormActivation(encoder.out_channels, channels, 1),
        )
        self.color_branch = Stem([3, fine_channels // 2, fine_channels])
        depth_channels = [fine_channels // 2, fine_channels, 2 * fine_channels, channels]
        self.depth_branch = Stem([ENCODED_DEPTH_CHANNELS, *depth_channels]) if uses_depth else None
        self.nearby = Conv2dNormActivation(channels, channels, 3)
        self.context = _create_context_block(channels)
        self.reduce = Conv2dNormActivation(channels, fine_channels, 1)
        self.coarse_classifier = nn.Conv2d(channels, 2, 1)
        self.sharpen = nn.Sequential(
            Conv2dNormActivation(fine_channels, fine_channels, 3),
            Conv2dNormActivation(fine_channels, fine_channels, 3),
            nn.Conv2d(fine_channels, 2, 1),
        )

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Return B×2×H×W logits."""
        encoder = self.frozen if self.feature_cache is None else self.feature_cache
        coarse = self.project(encoder(rgb))
        fine = self.color_branch(pad_to_multiple(self.colors(rgb), _FINE_STRIDE))[_FINE_LEVEL_INDEX]
        if self.depth_branch is not None:
            depth_features = self.depth_branch(pad_to_multiple(encode_depth(depth), _FINE_STRIDE))
            coarse = coarse + resize_features(depth_features[-1], coarse)
            fine = fine + depth_features[_FINE_LEVEL_INDEX]
        coarse = coarse + self.nearby(coarse)
        tokens = self.context(coarse.flatten(2).transpose(1, 2))
        coarse = tokens.transpose(1, 2).reshape(coarse.shape)
        # The fine branch only aligns the edges of the coarse logits with those of the image.
        correction = self.sharpen(fine + resize_features(self.reduce(coarse), fine))
        logits = resize_features(self.coarse_classifier(coarse), fine) + correction
        return upsample_logits(logits, _FINE_STRIDE, rgb)

    def get_frozen_encoder(self) -> nn.Module:
        """Return the vision transformer."""
        return self.frozen


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> LargeNetwork:
    """Build `large`, with a depth branch if `spec` uses depth."""
    transformer = create_vision_transformer(
        architecture.backbone, pretrained, architecture.input_size
    )
    return LargeNetwork(FrozenEncoder(transformer), architecture.decoder_channels, spec.uses_depth)


def _create_context_block(channels: int) -> nn.Module:
    head_count = 2 if channels % 2 == 0 else 1
    block: Any = Block(channels, num_heads=head_count, mlp_ratio=2, drop_path=0.1)
    block.attn.fused_attn = False  # ONNX opset 13 has no fused attention operator.
    return block
