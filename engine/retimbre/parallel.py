"""Array work spread over the cores. numpy and scipy release the GIL, so threads are enough."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from retimbre.progress import Tick, no_progress

T = TypeVar("T")
R = TypeVar("R")
_MOST_THREADS = 4  # Each holds its own arrays, and Python's share of the work soon leaves more of them waiting.


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def in_parallel(function: Callable[[T], R], items: Sequence[T], tick: Tick = no_progress) -> list[R]:
    """`function` of each item, in order. `tick` is called in this thread, and may raise to drop the items that wait.

    It takes as many threads as BLAS has, so `OMP_NUM_THREADS` limits it. BLAS keeps to one meanwhile, since these
    matrices are too small for it to share well.
    """
    results, blas = list[R](), _blas()
    threads = min(max((library["num_threads"] for library in blas.info()), default=os.cpu_count() or 1), _MOST_THREADS)
    with (
        blas.limit(limits=1),
        ThreadPoolExecutor(threads) as pool,
    ):
        try:
            for result in pool.map(function, items):
                results.append(result)
                tick(len(results) / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
    return results
