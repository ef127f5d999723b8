"""The `lite` models: a mobile backbone for each input, summed in a narrow feature pyramid."""

from typing import Any

from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation

from mjuglass.models.backbones import FIRST_BLOCK_STRIDE, UNDILATED_STRIDE, create_pyramid_backbone
from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.layers import (
    ENCODED_DEPTH_CHANNELS,
    ImageNetNormalization,
    encode_depth,
    pad_to_multiple,
    resize_features,
    upsample_logits,
)
from mjuglass.models.specs import ModelSpec

_MIN_CHANNELS = 4


class LiteNetwork(SegmentationNetwork):
    """A feature pyramid over four blocks, whose coarsest level is gated by global context.

    Args:
        rgb_stream: The color backbone.
        depth_branch: The backbone for encoded depth, which returns features of the same shapes.
        channels: The channel count of the two middle levels of the pyramid.
    """

    def __init__(self, rgb_stream: Any, depth_branch: nn.Module | None, channels: int) -> None:
        super().__init__()
        block_channels = rgb_stream.feature_info.channels()
        level_channels = [max(channels // 2, _MIN_CHANNELS), channels, channels, 2 * channels]
        # Each level's decoder block outputs the channel count of the next finer level.
        decoded_channels = [level_channels[0], *level_channels[:-1]]
        # Stored state-dict keys: `colors` normalizes the input, `scene` computes the global
        # context gate, and `steps` are the decoder blocks.
        self.colors = ImageNetNormalization()
        self.rgb_stream = rgb_stream
        self.laterals = _create_lateral_convs(block_channels, level_channels)
        self.scene = nn.Conv2d(block_channels[-1], level_channels[-1], 1)
        self.steps = nn.ModuleList(map(_create_separable_conv, level_channels, decoded_channels))
        self.depth_branch = depth_branch
        if depth_branch is not None:
            self.depth_laterals = _create_lateral_convs(block_channels, level_channels)
        self.classifier = nn.Conv2d(level_channels[0], 2, 1)

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Return B×2×H×W logits."""
        rgb_features = self.rgb_stream(pad_to_multiple(self.colors(rgb), UNDILATED_STRIDE))
        levels = [
            lateral(features) for lateral, features in zip(self.laterals, rgb_features, strict=True)
        ]
        if self.depth_branch is not None:
            depth_input = pad_to_multiple(encode_depth(depth), UNDILATED_STRIDE)
            levels = [
                level + lateral(features)
                for level, lateral, features in zip(
                    levels, self.depth_laterals, self.depth_branch(depth_input), strict=True
                )
            ]
        context_gate = self.scene(rgb_features[-1].mean(dim=(2, 3), keepdim=True)).sigmoid()
        decoded = self.steps[-1](levels[-1] * context_gate)
        for index in reversed(range(len(levels) - 1)):
            decoded = self.steps[index](levels[index] + resize_features(decoded, levels[index]))
        return upsample_logits(self.classifier(decoded), FIRST_BLOCK_STRIDE, rgb)

    def get_backbone_parameters(self) -> list[nn.Parameter]:
        """Return the parameters of the color backbone.

        The depth backbone trains at the full learning rate, because it was pretrained on color.
        """
        return list(self.rgb_stream.parameters())


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> LiteNetwork:
    """Build `lite`, with a depth backbone if `spec` uses depth."""
    rgb_stream = create_pyramid_backbone(architecture.backbone, pretrained)
    depth_branch = None
    if spec.uses_depth:
        depth_branch = create_pyramid_backbone(
            architecture.backbone, pretrained, ENCODED_DEPTH_CHANNELS
        )
    return LiteNetwork(rgb_stream, depth_branch, architecture.decoder_channels)


def _create_lateral_convs(block_channels: list[int], level_channels: list[int]) -> nn.ModuleList:
    return nn.ModuleList(
        Conv2dNormActivation(in_channels, out_channels, 1)
        for in_channels, out_channels in zip(block_channels, level_channels, strict=True)
    )


def _create_separable_conv(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(in_channels, in_channels, 3, padding=1, groups=in_channels, bias=False),
        Conv2dNormActivation(in_channels, out_channels, 1),
    )
