"""Available memory, and tuning of the allocator."""

import ctypes
import platform
from contextlib import suppress
from pathlib import Path

import psutil

CACHE_MEMORY_FRACTION = 0.5
"""The fraction of the available memory that one cache may use."""

_CGROUP_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Parameter numbers of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def get_available_memory() -> int:
    """Return the bytes that this process can still allocate, within its container's limit."""
    available_bytes = psutil.virtual_memory().available
    for path in _CGROUP_LIMIT_FILES:
        with suppress(OSError, ValueError):
            limit_bytes = int(Path(path).read_text())
            available_bytes = min(available_bytes, limit_bytes - psutil.Process().memory_info().rss)
    return max(available_bytes, 0)


def retain_freed_memory() -> None:
    """Stop glibc from returning freed memory to the kernel.

    Otherwise the activations of every training step cause page faults again. The setting is
    process-wide and irreversible, so only programs call this, never the library.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 28)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 1 << 30)
