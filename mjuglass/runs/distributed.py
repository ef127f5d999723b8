"""Cooperation between the processes that torchrun starts.

In a single process, every function acts as it would for a group of one.
"""

import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from mjuglass.core import MjuglassError, ResourceError, format_count, logger

T = TypeVar("T")

# The other ranks wait this long for work that only rank zero does, such as building splits.
_COLLECTIVE_TIMEOUT = timedelta(hours=2)

_group_numbers = itertools.count()


@contextmanager
def join_process_group() -> Iterator[None]:
    """Create the process group that torchrun's environment describes, for the block only.

    In the block, each process uses its own GPU, and ranks other than zero log only errors. Nothing
    changes outside torchrun, or if a group already exists, so calls can be nested or repeated.

    Raises:
        ResourceError: If this machine has GPUs, but fewer than it has processes.
    """
    if distributed.is_initialized() or not _is_launched_by_torchrun():
        yield
        return
    with ExitStack() as stack:
        has_gpu = torch.cuda.is_available()
        if has_gpu:
            stack.enter_context(torch.cuda.device(_select_local_gpu()))
        # torch installs an exception hook that prints the rank, and never removes it.
        stack.callback(setattr, sys, "excepthook", sys.excepthook)
        _create_process_group("nccl" if has_gpu else "gloo")
        stack.callback(distributed.destroy_process_group)
        if not is_rank_zero():
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def get_world_size() -> int:
    """Return the number of processes."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def get_rank() -> int:
    """Return the zero-based index of this process."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_rank_zero() -> bool:
    """Return whether this is the process that writes files and reports results."""
    return get_rank() == 0


def shard_items(items: Sequence[T]) -> Sequence[T]:
    """Return the items of this process: every `get_world_size()`-th one, starting at its rank.

    Each item goes to exactly one process. None is repeated to make the shards equal in length.
    """
    return items[get_rank() :: get_world_size()]


def gather_objects(local_object: T) -> list[T]:
    """Return the picklable object that each process passed, in rank order. All must call this."""
    if get_world_size() == 1:
        return [local_object]
    objects: list[Any] = [None] * get_world_size()
    distributed.all_gather_object(objects, local_object)
    return objects


def run_on_rank_zero(function: Callable[[], T]) -> T:
    """Call `function` on rank zero only, and return its result on every rank. All must call this.

    Raises:
        MjuglassError: On every rank, if `function` raises one.
    """
    outcome: Any = None
    if is_rank_zero():
        try:
            outcome = function()
        except MjuglassError as error:
            outcome = error
    outcome = gather_objects(outcome)[0]
    if isinstance(outcome, MjuglassError):
        raise outcome
    return outcome


def _is_launched_by_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ


def _create_process_group(backend: str) -> None:
    store, rank, world_size = next(distributed.rendezvous("env://", timeout=_COLLECTIVE_TIMEOUT))
    # torchrun's store outlives a group. Without a new prefix, the first rank to join a later group
    # would read the addresses of the previous one, and fail to connect.
    group_store = distributed.PrefixStore(f"mjuglass/{next(_group_numbers)}", store)
    distributed.init_process_group(
        backend, timeout=_COLLECTIVE_TIMEOUT, world_size=world_size, rank=rank, store=group_store
    )


def _select_local_gpu() -> int:
    process_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    gpu_count = torch.cuda.device_count()
    if process_count > gpu_count:
        raise ResourceError(
            f"{process_count} processes need a GPU each, and this machine has "
            f"{format_count(gpu_count, 'GPU')}. Start fewer processes per node."
        )
    return int(os.environ.get("LOCAL_RANK", 0))
