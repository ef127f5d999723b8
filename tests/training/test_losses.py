import pytest
import torch

from mjuglass.core.arrays import BACKGROUND, GLASS, IGNORE
from mjuglass.training.losses import compute_segmentation_loss


def test_segmentation_loss_without_dice_is_cross_entropy():
    torch.manual_seed(0)
    logits = torch.randn(2, 2, 5, 5)
    mask = torch.tensor([BACKGROUND, GLASS, IGNORE])[torch.randint(3, (2, 5, 5))]
    expected = torch.nn.functional.cross_entropy(logits, mask, ignore_index=IGNORE)
    torch.testing.assert_close(compute_segmentation_loss(logits, mask, dice_weight=0), expected)


def test_segmentation_loss_is_zero_if_all_pixels_are_ignored():
    mask = torch.full((2, 5, 5), IGNORE)
    loss = compute_segmentation_loss(torch.randn(2, 2, 5, 5), mask, dice_weight=1)
    assert loss.item() == pytest.approx(0)
