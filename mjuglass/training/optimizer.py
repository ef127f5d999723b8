"""The optimizer and its learning-rate schedule."""

import torch

from mjuglass.models import SegmentationNetwork
from mjuglass.training.recipes import Hyperparameters

_WARMUP_FRACTION = 0.05
_DECAY_POWER = 0.9
_RATE_FACTOR_KEY = "learning_rate_factor"


def create_optimizer(
    network: SegmentationNetwork, config: Hyperparameters
) -> torch.optim.Optimizer:
    """Return AdamW with one group for the backbone parameters, followed by one for the rest.

    Checkpoints identify parameters by their index in these groups, so the order must not change.
    """
    backbone = set(network.get_backbone_parameters())
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {
            "params": [parameter for parameter in trainable if parameter in backbone],
            _RATE_FACTOR_KEY: config.backbone_rate,
        },
        {
            "params": [parameter for parameter in trainable if parameter not in backbone],
            _RATE_FACTOR_KEY: 1.0,
        },
    ]
    return torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)


def compute_learning_rate(base_rate: float, step: int, step_count: int) -> float:
    """Return the rate at the zero-based `step`: a linear warmup, then polynomial decay."""
    warmup_factor = (step + 1) / (_WARMUP_FRACTION * step_count)
    decay_factor = (1 - step / step_count) ** _DECAY_POWER
    return base_rate * min(warmup_factor, decay_factor)


def set_learning_rate(optimizer: torch.optim.Optimizer, learning_rate: float) -> None:
    """Set the rate of each group of an optimizer from `create_optimizer`, scaled by its factor."""
    for group in optimizer.param_groups:
        group["lr"] = learning_rate * group[_RATE_FACTOR_KEY]
