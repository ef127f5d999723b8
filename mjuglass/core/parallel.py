"""A thread pool for work that releases the GIL, such as codecs, hashes and numba kernels."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREAD_COUNT = 16
_PENDING_ITEMS_PER_THREAD = 3


def map_in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` for each item in order, computing a bounded number ahead."""
    with closing(submit_in_threads(function, items)) as futures:
        for future in futures:
            yield future.result()


def submit_in_threads(
    function: Callable[[T], R], items: Iterable[T]
) -> Generator[Future[R], None, None]:
    """Yield the future of each result of `map_in_threads`. Wait for each before the next."""
    has_affinity = hasattr(os, "sched_getaffinity")
    core_count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count()
    thread_count = min(core_count or 1, _MAX_THREAD_COUNT)
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(thread_count)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _PENDING_ITEMS_PER_THREAD * thread_count:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        pool.shutdown(cancel_futures=True)
