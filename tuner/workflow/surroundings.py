"""What a run holds while it works: its workers, Ctrl-C, and the disk."""

import errno
import multiprocessing
import signal
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy

from tuner.config import StudyConfig
from tuner.errors import TunerError, one_line
from tuner.execution.clock import Clock
from tuner.execution.local import LocalPool, core_count
from tuner.execution.pool import Pool
from tuner.store.home import home
from tuner.workflow.progress import Listener

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_WRITING = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST)


def open_pool(config: StudyConfig) -> closing[Pool]:
    if config.scheduler is None:
        return closing(LocalPool(core_count(config.n_jobs)))
    try:
        from tuner.execution.cluster import ClusterPool
    except ImportError:
        raise TunerError("`scheduler` needs Dask. Install the `distributed` extra.") from None
    return closing(ClusterPool(config.scheduler))


@contextmanager
def stopping_on_interrupt(clock: Clock, listener: Listener) -> Iterator[None]:
    """The first Ctrl-C ends the search, and the second leaves at once. SIGTERM is always like the first."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = set()

    def interrupt(number: int, _: Any) -> None:
        received.add(number)
        if not clock.interrupted.is_set():
            clock.interrupted.set()
            listener.say("Stopping the search and finishing the best model so far. Ctrl-C again leaves at once.")
        elif number == signal.SIGINT:  # supervisors such as `timeout` send SIGTERM twice
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        # A caller's own handler still hears of it, and a process pool is not left waiting for its worker to end.
        is_awaited = callable(previous[signal.SIGTERM]) or multiprocessing.parent_process() is not None
        if signal.SIGTERM in received and is_awaited:
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, sqlalchemy.exc.OperationalError) as error:
        raise TunerError(f"{_cause(error)} Finished trials are kept, and the same command resumes.") from None
    except MemoryError:
        raise TunerError(
            "The table does not fit in memory. Tune on a sample of the rows, or on fewer columns."
        ) from None


def _cause(error: Exception) -> str:
    number, text = getattr(error, "errno", None), one_line(error)
    if number in _NO_SPACE or "disk is full" in text or "disk I/O" in text:
        return f"Cannot write under {home()} ({text}). If the disk is full, free some space, as `tuner clean` does."
    if number in _NO_WRITING or "readonly" in text or "unable to open database" in text:
        return f"Cannot write under {home()} ({text}). Check TUNER_HOME and its permissions."
    return f"The run was stopped by {text}."
