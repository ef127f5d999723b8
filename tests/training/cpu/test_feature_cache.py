import pytest
import torch

from mjuglass.training.cpu import feature_cache
from mjuglass.training.cpu.feature_cache import FeatureCache


@pytest.fixture
def images():
    torch.manual_seed(0)
    return torch.rand(2, 3, 8, 8)


def test_feature_cache_matches_encoder(images):
    encoder = torch.nn.Conv2d(3, 4, 2, stride=2)
    # The cache holds bfloat16 on a CPU that supports it.
    torch.testing.assert_close(FeatureCache(encoder)(images), encoder(images), atol=0.02, rtol=0)


@pytest.mark.parametrize(("available_bytes", "expected_call_count"), [(1 << 20, 2), (0, 4)])
def test_feature_cache_reuses_features_that_fit_in_memory(
    images, monkeypatch, available_bytes, expected_call_count
):
    monkeypatch.setattr(feature_cache, "get_available_memory", lambda: available_bytes)
    calls = []
    encoder = torch.nn.Conv2d(3, 4, 1)
    encoder.register_forward_pre_hook(lambda module, inputs: calls.append(inputs))
    cache = FeatureCache(encoder)
    assert torch.equal(cache(images), cache(images.flip(0)).flip(0))
    assert len(calls) == expected_call_count
