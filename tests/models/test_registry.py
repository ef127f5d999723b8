"""The contract that every built-in network fulfills."""

import pytest
import torch

from mjuglass.core.errors import InvalidInputError
from mjuglass.models import MODEL_NAMES, Architecture, create
from mjuglass.training.recipes import load_recipe

# Neither dimension is a multiple of any stride.
HEIGHT = 75
WIDTH = 101


@pytest.fixture(scope="module", params=MODEL_NAMES)
def model_name(request):
    return request.param


@pytest.fixture(scope="module")
def inputs():
    torch.manual_seed(0)
    return torch.rand(2, 3, HEIGHT, WIDTH), 3 * torch.rand(2, 1, HEIGHT, WIDTH)


@pytest.fixture(scope="module")
def network(model_name, inputs):
    """A network in evaluation mode, after one forward and backward pass in training mode."""
    torch.manual_seed(0)
    architecture = load_recipe("smoke").resolve_config(model_name)
    network = create(model_name, pretrained=False, architecture=architecture)
    logits = network(*inputs)
    if model_name != "holes":
        logits.square().mean().backward()
    return network.eval()


def test_network_returns_logits_at_input_size(network, inputs):
    assert network(*inputs).shape == (2, 2, HEIGHT, WIDTH)


def test_network_has_no_unused_parameters(network):
    unused_names = [
        name
        for name, parameter in network.named_parameters()
        if parameter.requires_grad and parameter.grad is None
    ]
    assert unused_names == []


def test_network_ignores_depth_only_if_rgb_variant(network, model_name, inputs):
    rgb, depth = inputs
    ignores_depth = torch.equal(network(rgb, depth), network(rgb, depth * (depth > 1)))
    assert ignores_depth == model_name.endswith("-rgb")


def test_network_clips_depth_at_ten_meters(network, inputs):
    rgb, depth = inputs
    assert torch.equal(network(rgb, depth + 10), network(rgb, depth + 20))


def test_network_output_is_independent_of_batch(network, inputs):
    rgb, depth = inputs
    expected = network(rgb[:1], depth[:1])
    torch.testing.assert_close(network(rgb, depth)[:1], expected, atol=1e-4, rtol=0)


def test_network_declares_stream_parameters_as_backbone(network):
    expected = {parameter for name, parameter in network.named_parameters() if "_stream." in name}
    assert set(network.get_backbone_parameters()) == expected


def test_network_declares_frozen_encoder_with_all_frozen_parameters(network):
    encoder = network.get_frozen_encoder() or torch.nn.Identity()
    expected = {parameter for parameter in network.parameters() if not parameter.requires_grad}
    assert set(encoder.parameters()) == expected


def test_network_declares_fusion_modules_at_blocks_1_and_4(network, model_name):
    has_fusion = model_name.endswith(("-concat", "-add", "-wff"))
    assert list(network.get_fusion_modules()) == ([1, 4] if has_fusion else [])


def test_create_suggests_closest_name():
    with pytest.raises(InvalidInputError, match="Did you mean 'pspnet-wff'"):
        create("pspnet-wf")


@pytest.mark.parametrize(
    ("model", "backbone", "message"),
    [
        ("lite", "resnet5O", "timm has no backbone"),
        ("large", "test_resnet", "is not a vision transformer"),
    ],
)
def test_create_rejects_unsuitable_backbone(model, backbone, message):
    with pytest.raises(InvalidInputError, match=message):
        create(model, pretrained=False, architecture=Architecture(backbone=backbone))
