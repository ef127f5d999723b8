import pytest
import torch

from mjuglass.training.data_loader import ResizedFrames, iterate_batches
from mjuglass.training.recipes import load_recipe


@pytest.fixture
def load_images(labeled_data):
    """A function that returns the images of some steps, at 4 per step and 8 per epoch."""

    def load_images(steps, seed=0, **overrides):
        config = load_recipe({"base": "smoke", **overrides}).resolve_config("unet-rgb")
        frames = ResizedFrames(labeled_data, config.input_size)
        batches = iterate_batches(frames, config, steps, seed, torch.device("cpu"))
        return torch.cat([batch.rgb for batch in batches])

    return load_images


def test_iterate_batches_is_independent_of_start_step(load_images):
    assert torch.equal(load_images(range(5))[12:], load_images(range(3, 5)))


def test_iterate_batches_depends_on_seed(load_images):
    assert not torch.equal(load_images(range(1), seed=0), load_images(range(1), seed=1))


@pytest.mark.parametrize(("views", "expected_count"), [(None, 32), (2, 16), (1, 8)])
def test_iterate_batches_repeats_views_across_epochs(load_images, views, expected_count):
    assert len(load_images(range(8), views=views).unique(dim=0)) == expected_count


def test_iterate_batches_does_not_seed_torch(load_images):
    expected = torch.get_rng_state()
    load_images(range(2))
    assert torch.equal(torch.get_rng_state(), expected)
