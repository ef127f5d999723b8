import pytest
import torch

from mjuglass.models.device import select_device
from mjuglass.models.random_state import use_random_seed

pytestmark = pytest.mark.parametrize("device", sorted({"cpu", select_device().type}))


def test_use_random_seed_matches_manual_seed(device):
    with use_random_seed(5):
        actual = torch.rand(3, device=device)
    torch.manual_seed(5)
    assert torch.equal(actual, torch.rand(3, device=device))


def test_use_random_seed_restores_generator_after_error(device):
    torch.manual_seed(0)
    expected = torch.rand(3, device=device)
    torch.manual_seed(0)
    with pytest.raises(KeyboardInterrupt), use_random_seed(5):
        raise KeyboardInterrupt
    assert torch.equal(torch.rand(3, device=device), expected)
