"""The `unet` models."""

from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoderBlock
from torch import Tensor, nn

from mjuglass.models.backbones import ALL_BLOCKS, UNDILATED_STRIDE
from mjuglass.models.config import Architecture
from mjuglass.models.fusion_network import FusionNetwork, build_fusion_network
from mjuglass.models.layers import get_spatial_shape
from mjuglass.models.specs import ModelSpec

_MIN_CHANNELS = 8


class UNetHead(nn.Module):
    """Upsamples block 4, with a skip connection from each earlier block. See `HeadFactory`."""

    def __init__(self, block_channels: list[int], channels: int, output_stride: int) -> None:
        super().__init__()
        high_channels, *skip_channels = reversed(block_channels)
        out_channels = [
            channels,
            max(channels // 2, _MIN_CHANNELS),
            max(channels // 4, _MIN_CHANNELS),
        ]
        in_channels = [high_channels, *out_channels[:-1]]
        # The decoder blocks. The name is a stored state-dict key.
        self.steps = nn.ModuleList(map(UnetDecoderBlock, in_channels, skip_channels, out_channels))
        self.classifier = nn.Conv2d(out_channels[-1], 2, 1)

    def forward(self, *block_features: Tensor) -> Tensor:
        """Return B×2×h×w logits from the features of blocks 1 to 4."""
        features, *skip_connections = reversed(block_features)
        for decoder_block, skip_features in zip(self.steps, skip_connections, strict=True):
            features = decoder_block(features, *get_spatial_shape(skip_features), skip_features)
        return self.classifier(features)


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> FusionNetwork:
    """Build UNet with the fusion that `spec` names."""
    return build_fusion_network(
        spec, architecture, pretrained, UNetHead, UNDILATED_STRIDE, ALL_BLOCKS
    )
