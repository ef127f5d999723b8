"""The time and memory that training needs on this machine, and the optimizations that suit it."""

import importlib.util
import shutil
import time
from collections import Counter, deque
from collections.abc import Sequence

import torch
from torch import Tensor

from mjuglass.core import (
    Message,
    NextStep,
    format_bytes,
    format_count,
    format_duration,
    get_available_memory,
    logger,
)
from mjuglass.models import (
    SegmentationNetwork,
    create,
    enable_autocast,
    get_model_spec,
    move_to_device,
    preserve_random_state,
    select_device,
    select_dtype,
)
from mjuglass.training.cpu.depthwise_backward import accelerate_depthwise_layers
from mjuglass.training.cpu.feature_cache import FeatureCache
from mjuglass.training.losses import compute_segmentation_loss
from mjuglass.training.optimizer import create_optimizer
from mjuglass.training.recipes import Hyperparameters, Recipe

# With more pixels per batch, the activations of two dilated ResNet-50s exceed typical RAM.
_MAX_BATCH_PIXELS_WITHOUT_CHECKPOINTING = 1_500_000
# In a shorter run, compilation takes more time than it saves.
_MIN_STEPS_TO_COMPILE = 3000
_RECENT_TENSOR_COUNT = 3
_PROBE_BATCH_SHAPE = (2, 160, 192)


def should_compile(config: Hyperparameters, device: torch.device, step_count: int) -> bool:
    """Return `config.compile` if it is set, and otherwise whether compiling would save time."""
    if config.compile is not None:
        return config.compile
    return (
        device.type == "cuda"
        and step_count >= _MIN_STEPS_TO_COMPILE
        and importlib.util.find_spec("triton") is not None
        and shutil.which("gcc") is not None
        and select_dtype(device) == torch.bfloat16
    )


def optimize_for_cpu(network: SegmentationNetwork, config: Hyperparameters) -> None:
    """Enable the optimizations for training on a CPU that `network` supports."""
    accelerate_depthwise_layers(network)
    frozen_encoder = network.get_frozen_encoder()
    # Without a fixed set of views, no image repeats.
    if frozen_encoder is not None and config.views:
        network.feature_cache = FeatureCache(frozen_encoder)
    if config.batch_pixel_count > _MAX_BATCH_PIXELS_WITHOUT_CHECKPOINTING:
        network.enable_gradient_checkpointing()


def require_step_memory(network: SegmentationNetwork, config: Hyperparameters) -> None:
    """Check that the activations of one step on the CPU fit in the available memory.

    Linux kills a process that exceeds it, without an exception to report. The network is left in
    evaluation mode.

    Raises:
        MemoryError: If they do not fit.
    """
    required_bytes = _measure_activation_bytes(network, config) * config.batch_size
    available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        raise MemoryError(
            f"A step needs over {format_bytes(required_bytes)}, and "
            f"{format_bytes(available_bytes)} is free."
        )


def warn_if_slow(models: Sequence[str], recipe: Recipe, frame_count: int) -> None:
    """Log the estimated duration, if the paper's networks will train with `paper` on a CPU.

    Args:
        models: The model of each run that will be trained, repeated for several seeds.
        recipe: The recipe of all runs.
        frame_count: The size of the training split.
    """
    paper_models = [model for model in models if get_model_spec(model).fusion is not None]
    if not paper_models or recipe.base != "paper" or select_device().type != "cpu":
        return
    config = recipe.resolve_config(paper_models[0])
    seconds_per_pixel = sum(
        run_count * _measure_seconds_per_pixel(model, config)
        for model, run_count in Counter(paper_models).items()
    )
    seconds = config.count_steps(frame_count) * config.batch_pixel_count * seconds_per_pixel
    subject = paper_models[0] if len(paper_models) == 1 else format_count(len(paper_models), "run")
    logger.warning(
        Message(
            f"No GPU found. On this CPU, recipe '{recipe.name}' will take about "
            f"{format_duration(seconds)} for {subject}. Training starts now, and can be resumed.",
            next_step=NextStep.USE_QUICK_RECIPE,
        )
    )


def _measure_activation_bytes(network: SegmentationNetwork, config: Hyperparameters) -> int:
    """Return the size of the activations that autograd saves for one frame."""
    parameter_addresses = {parameter.data_ptr() for parameter in network.parameters()}
    # A layer's output is often saved twice: by that layer, and as the input of the next.
    recent_addresses: deque[int] = deque(maxlen=_RECENT_TENSOR_COUNT)
    total_bytes = 0

    def count_tensor(tensor: Tensor) -> None:
        nonlocal total_bytes
        address = tensor.data_ptr()
        has_batch_dimension = tensor.dim() > 2 and len(tensor) == 1
        is_new = address not in parameter_addresses and address not in recent_addresses
        if has_batch_dimension and is_new:
            total_bytes += tensor.nbytes
        recent_addresses.append(address)

    shape = config.input_size.shape
    # The hook returns None in place of the tensor, so the measurement retains no activations.
    with (
        torch.autograd.graph.saved_tensors_hooks(count_tensor, torch.as_tensor),
        enable_autocast(torch.device("cpu")),
    ):
        network.eval()(torch.zeros(1, 3, *shape), torch.zeros(1, 1, *shape))
    return total_bytes


@preserve_random_state()
def _measure_seconds_per_pixel(model: str, config: Hyperparameters) -> float:
    """Time a step on a small batch on the CPU, because a full-size step can take a minute."""
    device = torch.device("cpu")
    network = create(model, pretrained=False, architecture=config)
    move_to_device(network, device)
    optimize_for_cpu(network, config)
    optimizer = create_optimizer(network, config)
    frame_count, height, width = _PROBE_BATCH_SHAPE
    rgb = torch.rand(frame_count, height, width, 3).permute(0, 3, 1, 2)
    depth = torch.rand(frame_count, 1, height, width)
    mask = torch.zeros(_PROBE_BATCH_SHAPE, dtype=torch.uint8)

    def time_step() -> float:
        start_time = time.perf_counter()
        with enable_autocast(device):
            logits = network(rgb, depth)
        optimizer.zero_grad()
        compute_segmentation_loss(logits, mask, config.dice_weight, config.glass_weight).backward()
        optimizer.step()
        return time.perf_counter() - start_time

    time_step()  # The first step compiles kernels and allocates the optimizer state.
    return time_step() / mask.numel()
