"""Agreement between the GPU and the CPU."""

import numpy as np
import pytest
import torch

from mjuglass.inference.torch_backend import TorchBackend
from mjuglass.models import MODEL_NAMES, create
from mjuglass.training.augmentation import RANDOM_SAMPLES_PER_VIEW, Batch, augment_batch
from mjuglass.training.recipes import load_recipe
from tests.helpers import make_frame

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_torch_backend_on_gpu_matches_cpu(model_name):
    torch.manual_seed(0)
    config = load_recipe("smoke").resolve_config(model_name)
    network = create(model_name, pretrained=False, architecture=config).eval()
    rgb, depth, _ = make_frame(0, *config.input_size)
    depth[0, :9] = 60_000  # This is negative as an int16, the type in which depth is transferred.
    rgb_tensor = torch.tensor(rgb / 255).permute(2, 0, 1).float()
    depth_tensor = torch.tensor(depth / 1000)[None].float()
    with torch.no_grad():
        expected = network(rgb_tensor[None], depth_tensor[None]).softmax(dim=1)[0, 1]
    backend = TorchBackend(network, config.input_size)
    assert backend.name == "torch on CUDA"
    np.testing.assert_allclose(backend([rgb], [depth])[0], expected, atol=0.02)


def test_augment_batch_on_gpu_matches_cpu():
    torch.manual_seed(0)
    batch = Batch(torch.rand(8, 3, 48, 64), torch.rand(8, 1, 48, 64), torch.rand(8, 48, 64) > 0.5)
    config = load_recipe("paper").resolve_config("lite")
    random_samples = torch.rand(8, RANDOM_SAMPLES_PER_VIEW)
    gpu_batch = Batch(*(tensor.cuda() for tensor in batch))
    gpu_result = augment_batch(gpu_batch, config, random_samples.cuda())
    cpu_result = augment_batch(batch, config, random_samples)
    for actual, expected in zip(gpu_result, cpu_result, strict=True):
        # Nearest-neighbor sampling may select either pixel at an exact midpoint.
        assert ((actual.cpu() - expected).abs() > 1e-3).float().mean() < 1e-3
