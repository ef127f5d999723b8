"""The `holes` baseline, which needs no training."""

import torch
from torch import Tensor

from mjuglass.core import find_invalid_depth
from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.specs import ModelSpec

_LOGIT_MARGIN = 20.0


class MissingDepthNetwork(SegmentationNetwork):
    """Classifies every pixel without valid depth as glass."""

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Return B×2×H×W logits whose probabilities are practically 0 or 1."""
        is_valid = (~find_invalid_depth(depth)).float()
        return _LOGIT_MARGIN * torch.cat([is_valid, 1 - is_valid], dim=1)


def build_network(
    spec: ModelSpec, architecture: Architecture, pretrained: bool
) -> MissingDepthNetwork:
    """Build the baseline, which has no settings."""
    return MissingDepthNetwork()
