"""The same jobs on a Dask cluster. Workers need no shared disk, and may join or leave at any time."""

import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed
from threadpoolctl import threadpool_limits

from tuner.errors import TunerError, one_line, redact
from tuner.training.fitting import Workshop
from tuner.training.problem import Problem

_WAIT_SECONDS = 15


class _Delivery(distributed.WorkerPlugin):
    """The scheduler hands a plugin to each worker once, whenever it joins."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def setup(self, worker: Any) -> None:
        self.per_thread = threading.local()  # binned folds are changed in place, so threads cannot share them


def _run(name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    delivery: Any = distributed.get_worker().plugins[name]
    if not hasattr(delivery.per_thread, "workshop"):
        threadpool_limits(1)
        delivery.per_thread.workshop = Workshop(delivery.problem)
    return function(delivery.per_thread.workshop, *arguments)


class ClusterPool:
    def __init__(self, address: str) -> None:
        try:
            self._client = distributed.Client(address, timeout=_WAIT_SECONDS / 3, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TunerError(
                f"No Dask scheduler answers at {redact(address)} ({one_line(error)}). Check `scheduler`."
            ) from None
        self._name = f"tuner-{uuid.uuid4().hex}"
        self._running: set[Future[Any]] = set()
        self._executor = self._client.get_executor(pure=False)
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            self._client.close()
            raise TunerError(
                f"The scheduler at {redact(address)} has no workers. Start one with `dask worker`."
            ) from None
        self._size = sum(self._client.nthreads().values())
        self._closed = threading.Event()
        threading.Thread(target=self._count_workers, daemon=True).start()

    @property
    def size(self) -> int:
        return self._size

    def _count_workers(self) -> None:
        while not self._closed.wait(1):
            with suppress(Exception):  # a lost scheduler shows in the jobs that fail
                self._size = max(sum(self._client.nthreads().values()), 1)

    def deliver(self, problem: Problem, matrix_path: Path) -> None:
        self._client.register_plugin(_Delivery(problem), name=self._name)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = self._executor.submit(_run, self._name, function, arguments)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def abandon(self) -> None:
        for future in list(self._running):
            future.cancel()

    def close(self) -> None:
        self._closed.set()
        self.abandon()
        with suppress(Exception):
            self._client.unregister_worker_plugin(self._name)
        self._client.close()
