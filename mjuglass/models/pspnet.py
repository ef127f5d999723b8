"""The `pspnet` models."""

import torch
from segmentation_models_pytorch.decoders.pspnet.decoder import PSPDecoder
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation

from mjuglass.models.config import Architecture
from mjuglass.models.fusion_network import FusionNetwork, build_fusion_network
from mjuglass.models.layers import resize_features
from mjuglass.models.specs import ModelSpec

_DILATED_STRIDE = 8
_LOW_PROJECTION_CHANNELS = 48


class PSPNetHead(nn.Module):
    """Pyramid pooling on block 4, concatenated with block 1. See `HeadFactory`.

    The original reads only block 4. This head also reads block 1, so that both fusions take effect.
    """

    def __init__(self, block_channels: list[int], channels: int, output_stride: int) -> None:
        super().__init__()
        low_channels, high_channels = block_channels
        self.decoder = PSPDecoder([high_channels], out_channels=2 * channels, dropout=0.1)
        self.project_high = Conv2dNormActivation(2 * channels, channels, 1)
        self.project_low = Conv2dNormActivation(low_channels, _LOW_PROJECTION_CHANNELS, 1)
        self.join = Conv2dNormActivation(channels + _LOW_PROJECTION_CHANNELS, channels, 3)
        self.classifier = nn.Conv2d(channels, 2, 1)

    def forward(self, low_features: Tensor, high_features: Tensor) -> Tensor:
        """Return B×2×h×w logits from the features of blocks 1 and 4."""
        context = resize_features(self.project_high(self.decoder([high_features])), low_features)
        features = torch.cat([context, self.project_low(low_features)], dim=1)
        return self.classifier(self.join(features))


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> FusionNetwork:
    """Build PSPNet with the fusion that `spec` names."""
    return build_fusion_network(spec, architecture, pretrained, PSPNetHead, _DILATED_STRIDE)
