"""A fast backward pass for depthwise convolutions on a CPU.

torch's is up to 25 times slower for those that are strided, dilated or larger than 3×3. They then
dominate a training step of a mobile backbone or of DeepLab's atrous pyramid.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from mjuglass.core import Array

_MAX_FAST_KERNEL_SIZE_PIXELS = 3
"""The largest kernel for which torch's own backward pass is fast."""


class DepthwiseConv2d(nn.Conv2d):
    """A depthwise convolution without bias, whose backward pass runs the numba kernel."""

    def forward(self, features: Tensor) -> Tensor:
        """Return the same result as `nn.Conv2d`."""
        geometry = [*self.stride, *self.padding, *self.dilation]
        return _DepthwiseFunction.apply(features, self.weight, geometry)


def accelerate_depthwise_layers(network: nn.Module) -> None:
    """Convert each layer of `network` that would be faster as a `DepthwiseConv2d`."""
    for layer in network.modules():
        # The exact type, because a subclass may compute something else.
        if type(layer) is nn.Conv2d and _is_supported(layer) and _has_slow_backward(layer):
            # Unlike a new module, this keeps the layer's hooks and every reference to it.
            layer.__class__ = DepthwiseConv2d


def _is_supported(layer: nn.Conv2d) -> bool:
    return (
        1 < layer.groups == layer.in_channels == layer.out_channels
        and layer.bias is None
        and layer.padding_mode == "zeros"
        and not isinstance(layer.padding, str)
    )


def _has_slow_backward(layer: nn.Conv2d) -> bool:
    return (
        max(layer.stride) > 1
        or max(layer.dilation) > 1
        or max(layer.kernel_size) > _MAX_FAST_KERNEL_SIZE_PIXELS
    )


class _DepthwiseFunction(torch.autograd.Function):
    """The convolution for autograd. `geometry` is the (y, x) stride, padding and dilation."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, geometry: list[int]) -> Tensor:
        context.save_for_backward(features, weight)
        context.geometry = geometry
        stride, padding, dilation = geometry[:2], geometry[2:4], geometry[4:]
        return nn.functional.conv2d(features, weight, None, stride, padding, dilation, len(weight))

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight = context.saved_tensors
        input_gradient, weight_gradient = _compute_gradients(
            features, weight, output_gradients[0], context.geometry
        )
        return input_gradient, weight_gradient, None


def _allocate_gradients(features: Tensor, weight: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    input_gradient = torch.empty_like(features, memory_format=torch.channels_last)
    return input_gradient, weight.new_empty(weight.shape)


# A custom operator, so that `torch.compile` calls it instead of tracing it.
@torch.library.custom_op("mjuglass::depthwise_gradients", mutates_args=())
def _compute_gradients(
    features: Tensor, weight: Tensor, output_gradient: Tensor, geometry: list[int]
) -> tuple[Tensor, Tensor]:
    input_gradient, weight_gradient = _allocate_gradients(features, weight)
    kernel = _make_channels_last_array(weight[:, 0])
    kernel_gradient = np.zeros_like(kernel)
    # One frame at a time, so that the float32 copies stay in the CPU cache.
    for index in range(len(features)):
        frame_gradient = _backpropagate_frame(
            _make_channels_last_array(features[index]),
            _make_channels_last_array(output_gradient[index]),
            kernel,
            kernel_gradient,
            *geometry,
        )
        input_gradient[index] = torch.from_numpy(frame_gradient).permute(2, 0, 1)
    weight_gradient[:, 0] = torch.from_numpy(kernel_gradient).permute(2, 0, 1)
    return input_gradient, weight_gradient


_compute_gradients.register_fake(_allocate_gradients)


def _make_channels_last_array(tensor: Tensor) -> Array:
    """Convert a C×H×W tensor to a contiguous float32 H×W×C array."""
    return tensor.detach().permute(1, 2, 0).float().contiguous().numpy()


@numba.njit(cache=True, nogil=True, fastmath=True)
def _backpropagate_frame(
    features: Array,
    output_gradient: Array,
    kernel: Array,
    kernel_gradient: Array,
    stride_y: int,
    stride_x: int,
    padding_y: int,
    padding_x: int,
    dilation_y: int,
    dilation_x: int,
) -> Array:
    """Return the gradient of H×W×C `features`, and add that of `kernel` to `kernel_gradient`."""
    input_gradient = np.zeros_like(features)
    height, width, channel_count = features.shape
    for output_y in range(output_gradient.shape[0]):
        for kernel_y in range(kernel.shape[0]):
            input_y = output_y * stride_y + kernel_y * dilation_y - padding_y
            if not 0 <= input_y < height:
                continue
            for kernel_x in range(kernel.shape[1]):
                for output_x in range(output_gradient.shape[1]):
                    input_x = output_x * stride_x + kernel_x * dilation_x - padding_x
                    if 0 <= input_x < width:
                        # Unsigned, so that numba adds no test for negative indices.
                        y, x = np.uintp(input_y), np.uintp(input_x)
                        for channel in range(channel_count):
                            input_gradient[y, x, channel] += (
                                output_gradient[output_y, output_x, channel]
                                * kernel[kernel_y, kernel_x, channel]
                            )
                        for channel in range(channel_count):
                            kernel_gradient[kernel_y, kernel_x, channel] += (
                                output_gradient[output_y, output_x, channel]
                                * features[y, x, channel]
                            )
    return input_gradient
