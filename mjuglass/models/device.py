"""Selection of the device and precision, and transfer of networks and frames to the device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from mjuglass.core import Array, ResourceError
from mjuglass.models.base import SegmentationNetwork

MAX_COLOR_VALUE = 255
MILLIMETERS_PER_METER = 1000

_MIN_TENSOR_CORE_CAPABILITY = (7, 0)
_UINT16_MASK = 0xFFFF


def select_device() -> torch.device:
    """Return the current CUDA device if there is one, and otherwise the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def select_dtype(device: torch.device) -> torch.dtype:
    """Return a half-precision type that `device` supports natively, or else float32.

    Emulated half precision is many times slower than float32.
    """
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        has_tensor_cores = torch.cuda.get_device_capability(device) >= _MIN_TENSOR_CORE_CAPABILITY
        return torch.float16 if has_tensor_cores else torch.float32
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if has_avx512 and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def enable_autocast(device: torch.device) -> torch.autocast:
    """Return a context in which operations use the precision from `select_dtype`."""
    dtype = select_dtype(device)
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)


def move_to_device(network: SegmentationNetwork, device: torch.device) -> None:
    """Move `network` to `device` in place, in the memory format that it declares."""
    network.to(device, memory_format=network.memory_format)  # type: ignore[call-overload]


def make_tensor(array: Array, device: torch.device) -> Tensor:
    """Return `array` as a tensor: a view on the CPU, and an asynchronous copy on a GPU."""
    tensor = torch.from_numpy(array)
    if device.type == "cpu":
        return tensor
    return tensor.pin_memory().to(device, non_blocking=True)


def make_input_tensors(rgb: Array, depth: Array, device: torch.device) -> tuple[Tensor, Tensor]:
    """Convert stacked frames to the inputs of a network.

    Args:
        rgb: uint8 B×H×W×3 images.
        depth: uint16 B×H×W depth in millimeters.
        device: The device of the result.

    Returns:
        B×3×H×W color from 0 to 1, and B×1×H×W depth in meters. The color stays channels-last in
        memory, which is faster for convolutions.
    """
    color = make_tensor(rgb, device).permute(0, 3, 1, 2)
    # torch has few operations on uint16, so depth is transferred as int16.
    depth_mm = make_tensor(depth.view(np.int16), device).int() & _UINT16_MASK
    return color / MAX_COLOR_VALUE, depth_mm[:, None] / MILLIMETERS_PER_METER


@contextmanager
def translate_memory_errors(task: str, advice: str) -> Iterator[None]:
    """Convert a failed allocation in the block, on any device, to a `ResourceError`.

    Args:
        task: The location of the error, such as the model's name.
        advice: A sentence that says how to use less memory.

    Raises:
        ResourceError: If the block runs out of memory.
    """  # noqa: DOC501 - other errors propagate unchanged
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch's CPU allocator raises a plain RuntimeError.
        is_memory_error = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not is_memory_error and "allocate memory" not in str(error):
            raise
        if isinstance(error, MemoryError) and str(error):
            raise ResourceError(f"not enough memory. {error} {advice}", task) from error
        raise ResourceError(f"not enough memory. {advice}", task) from error
