"""What a run holds while it works: its workers, Ctrl-C, and the disk."""

import signal
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy

from tuner.config import StudyConfig
from tuner.errors import TunerError, one_line
from tuner.search.budget import Budget
from tuner.search.workers import LocalPool, Pool, core_count
from tuner.store.home import home
from tuner.workflow.progress import Listener


def open_pool(config: StudyConfig) -> closing[Pool]:
    if config.scheduler is None:
        return closing(LocalPool(core_count(config.n_jobs)))
    try:
        from tuner.search.cluster import ClusterPool
    except ImportError:
        raise TunerError("`scheduler` needs Dask. Install the `distributed` extra.") from None
    return closing(ClusterPool(config.scheduler))


@contextmanager
def stopping_on_interrupt(budget: Budget, listener: Listener) -> Iterator[None]:
    """The first Ctrl-C ends the search, and the second leaves at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: Any) -> None:
        if budget.interrupted.is_set():
            raise KeyboardInterrupt
        budget.interrupted.set()
        listener.say("Stopping the search and finishing the best model so far. Ctrl-C again leaves at once.")

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL if previous is None else previous)


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, sqlalchemy.exc.OperationalError) as error:
        raise TunerError(
            f"Cannot write under {home()} ({one_line(error)}). If the disk is full, free some space, as `tuner clean` "
            "does; otherwise check TUNER_HOME. Finished trials are kept, and the same command resumes."
        ) from None
    except MemoryError:
        raise TunerError(
            "The table does not fit in memory. Tune on a sample of the rows, or on fewer columns."
        ) from None
