"""Scoring many rows on all cores.

Threads share out the rows. The libraries' own thread pools would leave the features to one core, and their idle
threads, which spin, would slow each other down.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np

_LEAST_ROWS, _MOST_ROWS = 100, 10_000
_all_cores = threading.Lock()  # also keeps two callers from restoring each other's BLAS limit


def _renew_lock() -> None:
    """A forked child inherits the lock, but not the thread that may hold it."""
    global _all_cores
    _all_cores = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def in_batches(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray, threads: int | None) -> np.ndarray:
    threads = min(threads or _cores(), len(matrix) // _LEAST_ROWS) or 1
    batches = np.array_split(matrix, threads * (len(matrix) // (threads * _MOST_ROWS) + 1))
    if threads == 1:
        return np.vstack([function(batch) for batch in batches])
    with _all_cores, _one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        return np.vstack(list(pool.map(function, batches)))


def _cores() -> int:
    """As many as the boosting libraries would take."""
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return int(stated)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _one_blas_thread() -> AbstractContextManager[Any]:
    try:
        return _blas().limit(limits=1)
    except ImportError:  # it saves a quarter of the time, which is not worth a requirement
        return nullcontext()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
