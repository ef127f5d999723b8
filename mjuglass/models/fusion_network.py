"""The paper's network: a backbone for each input, fusion at two blocks, and one head."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from mjuglass.models.backbones import FIRST_BLOCK_STRIDE, UNDILATED_STRIDE, create_pyramid_backbone
from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.fusion import FUSION_CLASSES, AddFusion
from mjuglass.models.layers import (
    ImageNetNormalization,
    normalize_depth,
    pad_to_multiple,
    upsample_logits,
)
from mjuglass.models.specs import ModelSpec

FUSED_BLOCKS = (1, 4)
"""The backbone blocks that the paper fuses. A head's other inputs are summed in every variant."""

HeadFactory = Callable[[list[int], int, int], nn.Module]
"""Builds a head from the channel count of each block, `decoder_channels` and the output stride.

The head maps the features of those blocks to B×2×h×w logits at the stride of block 1.
"""


class FusionNetwork(SegmentationNetwork):
    """A two-stream network, or a one-stream network if it has no depth backbone.

    Args:
        rgb_stream: The color backbone.
        depth_stream: The depth backbone, which returns features of the same shapes.
        fusions: The fusion module for each block that the backbones return, by block number.
        head: The module that maps the fused features to logits.
        output_stride: The stride of the last block.
    """

    def __init__(
        self,
        rgb_stream: nn.Module,
        depth_stream: nn.Module | None,
        fusions: Mapping[int, nn.Module],
        head: nn.Module,
        output_stride: int,
    ) -> None:
        super().__init__()
        self.colors = ImageNetNormalization()  # The name is a stored state-dict key.
        self.rgb_stream = rgb_stream
        self.depth_stream = depth_stream
        self.fusions = nn.ModuleList(fusions.values())
        self.head = head
        self._blocks = tuple(fusions)
        self._output_stride = output_stride

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Return B×2×H×W logits."""
        features = self.rgb_stream(pad_to_multiple(self.colors(rgb), self._output_stride))
        if self.depth_stream is not None:
            depth_input = pad_to_multiple(normalize_depth(depth), self._output_stride)
            features = [
                fusion(rgb_features, depth_features)
                for fusion, rgb_features, depth_features in zip(
                    self.fusions, features, self.depth_stream(depth_input), strict=True
                )
            ]
        return upsample_logits(self.head(*features), FIRST_BLOCK_STRIDE, rgb)

    def get_backbone_parameters(self) -> list[nn.Parameter]:
        """Return the parameters of both backbones."""
        return [parameter for stream in self._get_streams() for parameter in stream.parameters()]

    def get_fusion_modules(self) -> dict[int, nn.Module]:
        """Return the modules at `FUSED_BLOCKS`, or none if the network has no depth backbone."""
        return {
            block: fusion
            for block, fusion in zip(self._blocks, self.fusions, strict=True)
            if block in FUSED_BLOCKS
        }

    def enable_gradient_checkpointing(self) -> None:
        """Recompute the activations of both backbones in the backward pass."""
        for stream in self._get_streams():
            stream.set_grad_checkpointing()

    def _get_streams(self) -> list[Any]:
        return [stream for stream in (self.rgb_stream, self.depth_stream) if stream is not None]


def build_fusion_network(
    spec: ModelSpec,
    architecture: Architecture,
    pretrained: bool,
    create_head: HeadFactory,
    dilated_stride: int,
    blocks: tuple[int, ...] = FUSED_BLOCKS,
) -> FusionNetwork:
    """Build the backbones and fusion modules for a head.

    Args:
        spec: The model, which selects the fusion.
        architecture: The backbone and the dimensions.
        pretrained: Whether the backbones start from their published weights.
        create_head: The head's class.
        dilated_stride: The output stride that the head's authors use. It applies if
            `architecture.dilated` is true.
        blocks: The numbers of the backbone blocks that the head reads.
    """
    output_stride = dilated_stride if architecture.dilated else UNDILATED_STRIDE

    def create_stream(in_channels: int) -> Any:
        return create_pyramid_backbone(
            architecture.backbone, pretrained, in_channels, output_stride, blocks
        )

    # The head precedes the depth backbone, so a seed initializes it equally for every fusion.
    rgb_stream = create_stream(in_channels=3)
    block_channels = rgb_stream.feature_info.channels()
    head = create_head(block_channels, architecture.decoder_channels, output_stride)
    if spec.fusion not in FUSION_CLASSES:
        return FusionNetwork(rgb_stream, None, {}, head, output_stride)
    depth_stream = create_stream(in_channels=1)
    fusion_class = FUSION_CLASSES[spec.fusion]
    fusions = {
        block: fusion_class(channels) if block in FUSED_BLOCKS else AddFusion(channels)
        for block, channels in zip(blocks, block_channels, strict=True)
    }
    return FusionNetwork(rgb_stream, depth_stream, fusions, head, output_stride)
