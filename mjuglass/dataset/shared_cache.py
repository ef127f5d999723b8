"""A cache of decoded frames in memory that DataLoader workers share."""

import ctypes
import multiprocessing
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np

from mjuglass.core import CACHE_MEMORY_FRACTION, Array, Size, get_available_memory
from mjuglass.dataset.storage.codecs import CODECS


class SharedCache:
    """Caches the color, depth and mask of the first `capacity` of `frame_count` frames.

    Nothing is evicted, because no eviction policy has a higher hit rate under shuffled epochs.
    """

    def __init__(self, frame_count: int, size: Size) -> None:
        self._frame_count = frame_count
        self._size = size
        fields = [(codec.name, codec.dtype, codec.get_shape(size)) for codec in CODECS]
        self._slot_dtype = np.dtype([*fields, ("is_filled", np.uint8)], align=True)
        max_bytes = int(get_available_memory() * CACHE_MEMORY_FRACTION)
        self.capacity = min(frame_count, max_bytes // self._slot_dtype.itemsize)
        byte_count = self.capacity * self._slot_dtype.itemsize
        self._attach_memory(multiprocessing.RawArray(ctypes.c_uint8, byte_count))

    def _attach_memory(self, memory: Any) -> None:
        self._memory = memory
        dtype = self._slot_dtype
        slots = np.frombuffer(memory, dtype) if self.capacity else np.empty(0, dtype)
        self._columns = [slots[codec.name] for codec in CODECS]
        self._is_filled = slots["is_filled"]

    def get(self, index: int) -> list[Array] | None:
        """Return copies of a frame's arrays, which a transform may modify, or None on a miss."""
        if index >= self.capacity or not self._is_filled[index]:
            return None
        return [column[index].copy() for column in self._columns]

    def put(self, index: int, arrays: list[Array]) -> None:
        """Store a frame's arrays, if `index` is below `capacity`."""
        if index < self.capacity:
            # No lock is needed: racing workers write the same bytes, and the flag is set last.
            for column, array in zip(self._columns, arrays, strict=True):
                column[index] = array
            self._is_filled[index] = 1

    def __reduce__(self) -> tuple[Any, ...]:
        if get_spawning_popen() is None:  # Shared memory can be passed only to a starting process.
            return SharedCache, (self._frame_count, self._size)
        names = ("_frame_count", "_size", "_slot_dtype", "capacity")
        return _restore_cache, ({name: vars(self)[name] for name in names}, self._memory)


def _restore_cache(state: dict[str, Any], memory: Any) -> SharedCache:
    cache = SharedCache.__new__(SharedCache)
    vars(cache).update(state)
    cache._attach_memory(memory)
    return cache
