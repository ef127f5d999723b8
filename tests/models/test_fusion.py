import numpy as np
import pytest
import torch

from mjuglass.models import WFF


@pytest.fixture
def wff():
    torch.manual_seed(0)
    return WFF(6)


def apply_linear(layer, inputs):
    return inputs @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()


def test_wff_halves_channels_in_hidden_layer(wff):
    assert wff.reduce.weight.shape == (3, 6)


def test_wff_matches_paper_equations(wff):
    rgb_features, depth_features = torch.randn(2, 2, 6, 3, 4)
    descriptor = apply_linear(wff.reduce, (rgb_features + depth_features).numpy().mean(axis=(2, 3)))
    rgb_score = np.exp(apply_linear(wff.rgb_score, descriptor))
    depth_score = np.exp(apply_linear(wff.depth_score, descriptor))
    rgb_weight = (rgb_score / (rgb_score + depth_score))[..., None, None]
    expected = rgb_weight * rgb_features.numpy() + (1 - rgb_weight) * depth_features.numpy()
    np.testing.assert_allclose(wff(rgb_features, depth_features).detach(), expected, atol=1e-6)
