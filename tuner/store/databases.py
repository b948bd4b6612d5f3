"""Opening Optuna's storage."""

import os
from functools import cache
from typing import Any

import optuna
import sqlalchemy

from tuner.data.sql import connection_options, with_driver
from tuner.errors import TunerError, one_line, redact
from tuner.store.home import Run, home, store_lock
from tuner.store.rdb import BulkStorage
from tuner.store.sqlite_files import BUSY_SECONDS, absorb_log, remove_leftovers
from tuner.store.uris import sqlite_url


def engine_options(url: sqlalchemy.URL) -> dict[str, Any]:
    if url.get_backend_name() == "sqlite":  # no connection is kept, so the file may be replaced between calls
        return {"poolclass": sqlalchemy.NullPool, "connect_args": {"timeout": BUSY_SECONDS}}
    return {"pool_pre_ping": True, "connect_args": connection_options(url)}


def storage_of(run: Run, given: str | None) -> str | None:
    """A run remembers its storage URL, but never a password."""
    remembered = run.settings.get("storage")
    if given and redact(given) == remembered:
        return given
    if remembered and "***" in remembered:
        raise TunerError(
            f"This study is stored in {remembered}. Give that URL with its password, as --storage or TUNER_STORAGE."
        )
    return remembered


def open_storage(url: str | None) -> optuna.storages.RDBStorage:
    own = home() / "optuna.db"
    try:
        with store_lock():
            if url is None and own.exists():
                absorb_log(own)
            elif url is None:
                remove_leftovers(own)
                _storage.cache_clear()
            return _storage(url or sqlite_url(own), os.getpid())
    except (sqlalchemy.exc.SQLAlchemyError, ImportError, ValueError) as error:
        remedy = (
            "Install the `distributed` extra for PostgreSQL." if isinstance(error, ImportError) else "Check `storage`."
        )
        raise TunerError(
            f"Cannot open the storage {redact(url or 'optuna.db')} ({one_line(error)}). {remedy}"
        ) from None


@cache
def _storage(url: str, process_id: int) -> optuna.storages.RDBStorage:
    """One for each process, since a forked child must not use its parent's connections."""
    parsed = with_driver(sqlalchemy.make_url(url))
    return BulkStorage(parsed.render_as_string(hide_password=False), engine_kwargs=engine_options(parsed))
