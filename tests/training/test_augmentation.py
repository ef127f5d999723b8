import pytest
import torch

from mjuglass.core.arrays import BACKGROUND, GLASS, IGNORE
from mjuglass.training.augmentation import (
    RANDOM_SAMPLES_PER_VIEW,
    Batch,
    augment_batch,
    corrupt_depth,
    splice_frames,
)
from mjuglass.training.recipes import load_recipe

FRAME_COUNT = 16


def make_batch(mask):
    """Return a batch whose color equals `mask`, and whose depth equals `mask` + 1."""
    channel = mask[:, None].float()
    return Batch(channel.repeat(1, 3, 1, 1), channel + 1, mask)


@pytest.fixture(scope="module")
def augmented_batch():
    mask = torch.zeros(FRAME_COUNT, 48, 64, dtype=torch.uint8)
    mask[:, 10:30, 5:40] = GLASS
    generator = torch.Generator().manual_seed(0)
    random_samples = torch.rand(FRAME_COUNT, RANDOM_SAMPLES_PER_VIEW, generator=generator)
    config = load_recipe("paper").resolve_config("unet-rgb")
    return augment_batch(make_batch(mask), config, random_samples)


def test_augment_batch_pads_mask_with_ignore(augmented_batch):
    assert augmented_batch.mask.unique().tolist() == [BACKGROUND, GLASS, IGNORE]


def test_augment_batch_keeps_depth_aligned_with_mask(augmented_batch):
    _, depth, mask = augmented_batch
    assert torch.equal(depth[:, 0], torch.where(mask == IGNORE, 0, mask + 1.0))


def test_augment_batch_keeps_color_aligned_with_mask(augmented_batch):
    rgb, _, mask = augmented_batch
    assert ((rgb[:, 0] > 0.5) != (mask == GLASS)).float().mean() < 0.002


def test_splice_frames_replaces_same_side_of_color_depth_and_mask():
    torch.manual_seed(0)
    mask = torch.tensor([BACKGROUND, GLASS], dtype=torch.uint8)[:, None, None].repeat(1, 4, 16)
    result = splice_frames(make_batch(mask), probability=1)
    assert (result.mask[:, :, 0] != result.mask[:, :, -1]).all()
    torch.testing.assert_close(result, make_batch(result.mask))


def test_corrupt_depth_only_invalidates_constant_depth():
    torch.manual_seed(0)
    result = corrupt_depth(torch.ones(FRAME_COUNT, 1, 48, 64), probability=0.5)
    assert result.unique().tolist() == [0, 1]


def test_corrupt_depth_does_not_modify_input():
    depth = torch.ones(2, 1, 48, 64)
    corrupt_depth(depth, probability=1)
    assert depth.all()
