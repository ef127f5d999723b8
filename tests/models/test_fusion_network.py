import pytest
import torch

from mjuglass.models import WFF, create
from mjuglass.training.recipes import load_recipe

OUTPUT_STRIDES = {"deeplabv3plus-wff": 16, "pspnet-wff": 8}
# From torchvision's documentation.
RESNET50_PARAMETER_COUNT = 25_557_032
RESNET50_CLASSIFIER_PARAMETER_COUNT = 2_049_000


@pytest.fixture(scope="module", params=OUTPUT_STRIDES)
def model_name(request):
    return request.param


@pytest.fixture(scope="module")
def default_network(model_name):
    return create(model_name, pretrained=False).eval()


def test_default_network_fuses_blocks_1_and_4(default_network, model_name):
    shapes = []
    for fusion in default_network.fusions:
        fusion.register_forward_hook(lambda module, inputs, output: shapes.append(output.shape[1:]))
    with torch.no_grad():
        default_network(torch.rand(1, 3, 64, 96), torch.rand(1, 1, 64, 96))
    stride = OUTPUT_STRIDES[model_name]
    assert shapes == [(256, 16, 24), (2048, 64 // stride, 96 // stride)]


def test_default_network_has_resnet50_backbone(default_network):
    actual = sum(parameter.numel() for parameter in default_network.rgb_stream.parameters())
    assert actual == RESNET50_PARAMETER_COUNT - RESNET50_CLASSIFIER_PARAMETER_COUNT


def test_get_fusion_modules_omits_summed_skip_connections():
    network = create("unet-wff", False, load_recipe("smoke").resolve_config("unet-wff"))
    fusion_types = {block: type(fusion) for block, fusion in network.get_fusion_modules().items()}
    assert fusion_types == {1: WFF, 4: WFF}
