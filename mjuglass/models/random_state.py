"""Temporary use of torch's global random generators, which modules and dropout draw from."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore the generators of the CPU and of the current CUDA device after the block."""
    cuda_devices = [torch.cuda.current_device()] if torch.cuda.is_available() else []
    with torch.random.fork_rng(cuda_devices, device_type="cuda"):
        yield


@contextmanager
def use_random_seed(seed: int) -> Iterator[None]:
    """Seed the generators of the CPU and of the current CUDA device, for the block only."""
    with preserve_random_state():
        # `torch.manual_seed` would also seed other devices, whose state is not restored.
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_available():
            torch.cuda.manual_seed(seed)
        yield
