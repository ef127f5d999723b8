"""The `deeplabv3plus` models."""

from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3PlusDecoder
from torch import Tensor, nn

from mjuglass.models.backbones import FIRST_BLOCK_STRIDE
from mjuglass.models.config import Architecture
from mjuglass.models.fusion_network import FusionNetwork, build_fusion_network
from mjuglass.models.specs import ModelSpec

_DILATED_STRIDE = 16
_ATROUS_RATES = (6, 12, 18)
"""The original rates at `_DILATED_STRIDE`. At other strides, they are scaled to the same pixels."""


class DeepLabV3PlusHead(nn.Module):
    """Atrous spatial pyramid pooling on block 4, refined with block 1. See `HeadFactory`."""

    def __init__(self, block_channels: list[int], channels: int, output_stride: int) -> None:
        super().__init__()
        low_channels, high_channels = block_channels
        self.decoder = DeepLabV3PlusDecoder(
            # The decoder reads only the third and the last feature level.
            encoder_channels=[0, 0, low_channels, high_channels],
            encoder_depth=5,
            out_channels=channels,
            atrous_rates=[rate * _DILATED_STRIDE // output_stride for rate in _ATROUS_RATES],
            output_stride=_DILATED_STRIDE,
            aspp_separable=True,
            aspp_dropout=0.1,
        )
        self.decoder.up = nn.Upsample(
            scale_factor=output_stride // FIRST_BLOCK_STRIDE, mode="bilinear"
        )
        self.classifier = nn.Conv2d(channels, 2, 1)

    def forward(self, low_features: Tensor, high_features: Tensor) -> Tensor:
        """Return B×2×h×w logits from the features of blocks 1 and 4."""
        return self.classifier(self.decoder([None, None, low_features, high_features]))


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> FusionNetwork:
    """Build DeepLabv3+ with the fusion that `spec` names."""
    return build_fusion_network(spec, architecture, pretrained, DeepLabV3PlusHead, _DILATED_STRIDE)
