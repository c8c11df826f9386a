"""Array work spread over the cores. numpy and scipy release the GIL, so threads are enough."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from retimbre.progress import Tick, no_progress

T, R = TypeVar("T"), TypeVar("R")
_MOST_THREADS = 4  # Each holds its own arrays, and Python's share of the work soon leaves more of them waiting.
_controller = functools.cache(ThreadpoolController)


def in_parallel(function: Callable[[T], R], items: Sequence[T], tick: Tick = no_progress) -> list[R]:
    """`function` of each item, in order. `tick` is called in this thread, and may raise to drop the items that wait.

    BLAS keeps to one thread meanwhile, since these matrices are too small for it to share well.
    """
    results: list[R] = []
    with (
        _controller().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool,
    ):
        try:
            for result in pool.map(function, items):
                results.append(result)
                tick(len(results) / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
    return results
