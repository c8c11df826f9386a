"""Array work spread over the cores. numpy and scipy release the GIL, so threads are enough."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from retimbre.system.progress import Tick, no_progress

T = TypeVar("T")
R = TypeVar("R")
_MOST_THREADS = 4  # Each holds its own arrays, and Python's share of the work soon leaves more of them waiting.
_SPARE_THREADS = ContextVar("spare_threads", default=0)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Our matrices are too small for BLAS to share well, and its idle threads spin on cores that torch may want next.

    It gives the number of threads that BLAS had, which `OMP_NUM_THREADS` limits.
    """
    counts = (library["num_threads"] for library in _blas().info())
    token = _SPARE_THREADS.set(threads := _SPARE_THREADS.get() or max(counts, default=os.cpu_count() or 1))
    try:
        with _blas().limit(limits=1):
            yield threads
    finally:
        _SPARE_THREADS.reset(token)


def in_parallel(function: Callable[[T], R], items: Sequence[T], tick: Tick = no_progress) -> list[R]:
    """`function` of each item, in order. `tick` is called in this thread, and may raise to drop the items that wait."""
    results = list[R]()
    with one_blas_thread() as threads, ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        try:
            for result in pool.map(function, items):
                results.append(result)
                tick(len(results) / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
    return results
