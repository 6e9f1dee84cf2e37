"""Runs kernels on every core. They release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice

from threadpoolctl import ThreadpoolController

# Past this, threads only queue for memory bandwidth and the GIL.
_THREADS = min(8, os.process_cpu_count() or 1)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map`, in order, reading only a few items ahead so that a stream stays a stream."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain(first, items):
            running.append(pool.submit(work, item))
            if len(running) > 2 * _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def one_blas_thread() -> AbstractContextManager[object]:
    """For work that multiplies matrices on every core already. BLAS's own threads would spin."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
