"""Runs NumPy work on every core. NumPy releases the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Past this, threads only queue for memory bandwidth and the GIL.
_THREADS = min(8, os.cpu_count() or 1)

# Having freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands each
# temporary array back to the kernel, and page faults cost more than the arithmetic.
np.empty(30 * 2**20, np.uint8)

_libraries = cache(ThreadpoolController)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in order, reading only a few items ahead so that a stream stays a stream."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    # BLAS's own threads would compete with ours.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain(first, items):
            running.append(pool.submit(work, item))
            if len(running) > 4 * _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
