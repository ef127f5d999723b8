import pytest
import torch

from mjuglass.training.cpu.depthwise_backward import DepthwiseConv2d, accelerate_depthwise_layers

CHANNELS = 6


@pytest.mark.parametrize(
    ("kernel_size", "stride", "dilation"), [(5, 1, 1), (3, 2, 1), (3, 1, 6), (5, 2, 2)]
)
def test_depthwise_conv_matches_torch_gradients(kernel_size, stride, dilation):
    torch.manual_seed(kernel_size + stride)
    padding = dilation * (kernel_size // 2)
    layer = torch.nn.Conv2d(
        CHANNELS, CHANNELS, kernel_size, stride, padding, dilation, groups=CHANNELS, bias=False
    )
    features = torch.randn(2, CHANNELS, 11, 14, requires_grad=True)
    expected = torch.autograd.grad(layer(features).square().sum(), [features, layer.weight])
    accelerate_depthwise_layers(layer)
    assert isinstance(layer, DepthwiseConv2d)
    actual = torch.autograd.grad(layer(features).square().sum(), [features, layer.weight])
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "changes", [{"kernel_size": 3}, {"groups": 2}, {"bias": True}, {"padding": "same"}], ids=str
)
def test_accelerate_depthwise_layers_skips_other_convolutions(changes):
    options = {"kernel_size": 5, "groups": CHANNELS, "bias": False} | changes
    layer = torch.nn.Conv2d(CHANNELS, CHANNELS, **options)
    accelerate_depthwise_layers(layer)
    assert type(layer) is torch.nn.Conv2d
