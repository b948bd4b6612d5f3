"""The same jobs on a Dask cluster. Workers need no shared disk, and may join or leave at any time."""

import asyncio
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
from tuner.training.folds import FoldCache
from tuner.training.problem import Problem

_WAIT_SECONDS = 15
_CANCELLING_SECONDS = 1  # running fits hear of their end through the delivery, so it outlasts them


class _Delivery(distributed.WorkerPlugin):
    """The scheduler hands a plugin to each worker once, whenever it joins."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def setup(self, worker: Any) -> None:
        self.per_thread = threading.local()  # binned folds are changed in place, so threads cannot share them
        self.cancelled: set[Any] = set()

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Dask cannot stop a running task, so a fit looks here after each round."""
        if (start, finish) == ("executing", "released"):
            self.cancelled.add(key)
        else:  # it has ended, or is wanted after all
            self.cancelled.discard(key)


class _Cleanup(distributed.SchedulerPlugin):
    """Frees the table on every worker when the coordinator goes, even by being killed."""

    idempotent = True  # a second delivery needs no second one

    def __init__(self, client_id: str, name: str) -> None:
        self.client_id, self.name = client_id, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client_id:
            self._freeing = asyncio.create_task(self._free(scheduler))

    async def _free(self, scheduler: Any) -> None:
        await asyncio.sleep(_CANCELLING_SECONDS)
        with suppress(ValueError):  # the table was never delivered
            await scheduler.unregister_worker_plugin(None, self.name)
        scheduler.remove_plugin(self.name)


def _run(name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    worker = distributed.get_worker()
    delivery: Any = worker.plugins[name]
    if not hasattr(delivery.per_thread, "cache"):
        threadpool_limits(1)
        delivery.per_thread.cache = FoldCache(delivery.problem)
    key = worker.get_current_task()
    delivery.per_thread.cache.is_abandoned = lambda: key in delivery.cancelled
    return function(delivery.per_thread.cache, *arguments)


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
        try:
            self._client.register_plugin(_Cleanup(self._client.id, self._name), name=self._name)
            self._client.register_plugin(_Delivery(problem), name=self._name)
        except ImportError as error:
            raise TunerError(
                f"The cluster cannot run tuner ({one_line(error)}). Install this version of it, with the "
                "`distributed` extra, on the scheduler and on every worker."
            ) from None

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
        self._client.close()
