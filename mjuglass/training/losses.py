"""Training losses."""

from torch import Tensor
from torch.nn import functional

from mjuglass.core import GLASS, IGNORE

_DICE_SMOOTHING_PIXELS = 1


def compute_segmentation_loss(
    logits: Tensor, mask: Tensor, dice_weight: float, glass_weight: float = 1
) -> Tensor:
    """Return the mean softmax cross-entropy plus the weighted Dice loss of glass.

    Args:
        logits: B×2×H×W logits of background and glass.
        mask: The B×H×W target. Pixels with the value `IGNORE` contribute to neither term.
        dice_weight: The weight of the Dice loss, which is pooled over the batch.
        glass_weight: The weight of glass pixels in the cross-entropy; background has weight 1.
    """
    is_scored = (mask != IGNORE).float()
    is_glass = (mask == GLASS).float()
    # With two classes, softmax cross-entropy is binary cross-entropy on the logits' difference.
    background_logit, glass_logit = logits.unbind(dim=1)
    margin = glass_logit - background_logit
    weights = is_scored if glass_weight == 1 else is_scored + (glass_weight - 1) * is_glass
    loss = functional.binary_cross_entropy_with_logits(margin, is_glass, weights, reduction="sum")
    loss = loss / is_scored.sum().clamp(min=1)
    if dice_weight:
        probability = margin.sigmoid() * is_scored
        numerator = 2 * (probability * is_glass).sum() + _DICE_SMOOTHING_PIXELS
        denominator = probability.sum() + is_glass.sum() + _DICE_SMOOTHING_PIXELS
        loss = loss + dice_weight * (1 - numerator / denominator)
    return loss
