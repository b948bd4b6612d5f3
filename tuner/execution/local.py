"""Worker processes on this machine. A crash costs one job, and no worker outlives its parent.

This module imports nothing heavy, so that workers can start while the coordinator is still importing.
"""

import gc
import importlib
import multiprocessing
import os
import queue
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import loky
import psutil

from tuner.guest import environment_defaults

_IDLE_SECONDS = 120  # workers stay for the next study, since importing the libraries takes a second or two
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # or loky takes the kept folds for a leak
# loky's tracker starts with the first executor. It frees semaphores after an abrupt exit, and would warn about each.
_QUIET_TRACKER = {"PYTHONWARNINGS": "ignore"}
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class WorkerCrashError(RuntimeError):
    pass


@contextmanager
def allowing_children() -> Iterator[None]:
    """Python forbids children to a pool's worker, lest they be orphaned. Ours leave with their parent."""
    process = multiprocessing.current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon


@contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    """A new process inherits this, so a signal to the whole group cannot kill a worker that is still starting."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.was_killed = False
        with environment_defaults(_QUIET_TRACKER):
            self.executor = loky.ProcessPoolExecutor(
                1, timeout=_IDLE_SECONDS, initializer=_set_up, initargs=(os.getpid(),), env=_ONE_THREAD | _NO_RESTARTS
            )
        with _stop_signals_blocked():
            self.pid = self.executor.submit(os.getpid)


_spare: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
_inherited: list[object] = []


def _disown_spare_workers() -> None:
    """A forked child inherits its parent's workers, but not the threads that talk to them."""
    global _spare
    _inherited.append(_spare)  # collecting them would take locks that those threads may have held
    _spare = queue.SimpleQueue()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_spare_workers)


def core_count(n_jobs: int | None) -> int:
    available = loky.cpu_count()
    return available if n_jobs in (None, -1) else min(n_jobs or 1, available)


def warm_up(count: int) -> None:
    for _ in range(count - _spare.qsize()):
        _spare.put(_Worker())


class LocalPool:
    def __init__(self, size: int) -> None:
        """Returns once every worker has finished importing."""
        self.size, self._closed = size, False
        self._token, self._parcel = "", b""
        self._workers = [_take_worker() for _ in range(size)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._busy: set[_Worker] = set()
        for worker in self._workers:
            try:
                worker.pid = worker.executor.submit(os.getpid)
                worker.pid.result()
            except loky.BrokenProcessPool:
                worker.start()
            self._idle.put(worker)
        self._dispatcher = ThreadPoolExecutor(size)

    def deliver(self, problem: Any, matrix_path: Path) -> None:
        # Workers map the matrix from its file, so that they share one copy.
        self._token, self._parcel = uuid.uuid4().hex, cloudpickle.dumps(vars(problem) | {"matrix": str(matrix_path)})

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._dispatcher.submit(self._call, function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        worker = self._idle.get()
        if worker.was_killed:  # just as its last job ended, so that no job noticed
            worker.start()
        self._busy.add(worker)
        try:
            with suppress(_NoProblemError):
                return worker.executor.submit(_run, self._token, None, function, arguments).result()
            worker.pid = worker.executor.submit(os.getpid)
            return worker.executor.submit(_run, self._token, self._parcel, function, arguments).result()
        except loky.BrokenProcessPool:
            if not self._closed:
                worker.start()
            raise WorkerCrashError("the worker process died, as it does when it runs out of memory") from None
        finally:
            self._busy.discard(worker)
            self._idle.put(worker)

    def abandon(self) -> None:
        for worker in list(self._busy):
            worker.was_killed = True
            with suppress(psutil.Error, loky.BrokenProcessPool):
                psutil.Process(worker.pid.result()).kill()

    def close(self) -> None:
        self._closed = True
        self._dispatcher.shutdown(wait=False, cancel_futures=True)
        sound = [worker for worker in self._workers if worker not in self._busy]
        self.abandon()
        if multiprocessing.parent_process() is not None:  # such a process cannot end until its children have
            for worker in self._workers:
                worker.executor.shutdown(kill_workers=True)
            return
        for worker in sound:
            with suppress(loky.BrokenProcessPool):
                worker.executor.submit(_forget)
                _spare.put(worker)


def _take_worker() -> _Worker:
    try:
        return _spare.get_nowait()
    except queue.Empty:
        return _Worker()


# The rest runs in the workers.

_caches: dict[str, Any] = {}


class _NoProblemError(Exception):
    pass


def _set_up(parent_id: int) -> None:
    for number in _STOP_SIGNALS:  # the coordinator decides what they mean
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent_id,), daemon=True).start()
    warnings.simplefilter("ignore")
    gc.disable()  # nothing that is imported becomes garbage
    for module in ("training.fitting", "backends.with_lightgbm", "backends.with_xgboost", "backends.with_sklearn"):
        importlib.import_module(f"tuner.{module}")
    gc.freeze()
    gc.enable()


def _leave_with(parent_id: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(0)


def _forget() -> None:
    _caches.clear()


def _run(token: str, parcel: bytes | None, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    if token not in _caches:
        if parcel is None:
            raise _NoProblemError
        import numpy as np

        from tuner.training.folds import FoldCache
        from tuner.training.problem import Problem

        fields = cloudpickle.loads(parcel)
        _caches.clear()
        _caches[token] = FoldCache(Problem(**fields | {"matrix": np.load(fields["matrix"], mmap_mode="r")}))
    return function(_caches[token], *arguments)
