"""Opening the two databases."""

import sqlite3
from contextlib import closing
from functools import cache
from typing import Any

import optuna
import sqlalchemy

from tuner.errors import TunerError, one_line, redact
from tuner.store.home import home, store_lock
from tuner.store.rdb import BulkStorage
from tuner.store.uris import sqlite_url

optuna.logging.set_verbosity(optuna.logging.WARNING)


def tune_sqlite(engine: sqlalchemy.Engine) -> None:
    """With a write-ahead log, readers such as the UI never block a writer, and a commit need not wait for the disk."""
    with closing(sqlite3.connect(str(engine.url.database), timeout=60)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")

    def on_connect(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous=NORMAL")

    sqlalchemy.event.listen(engine, "connect", on_connect)
    engine.dispose()


def open_storage(url: str | None) -> optuna.storages.RDBStorage:
    try:
        with store_lock():
            if url is None and not (home() / "optuna.db").exists():
                _storage.cache_clear()
            return _storage(url or sqlite_url(home() / "optuna.db"))
    except (sqlalchemy.exc.SQLAlchemyError, ImportError, ValueError) as error:
        remedy = (
            "Install the `distributed` extra for PostgreSQL." if isinstance(error, ImportError) else "Check `storage`."
        )
        raise TunerError(
            f"Cannot open the storage {redact(url or 'optuna.db')} ({one_line(error)}). {remedy}"
        ) from None


@cache
def _storage(url: str) -> optuna.storages.RDBStorage:
    parsed = sqlalchemy.make_url(url)
    if parsed.drivername in ("postgresql", "postgres"):
        parsed = parsed.set(drivername="postgresql+psycopg")
    options = {"sqlite": {"timeout": 60}, "postgresql": {"connect_timeout": 10}}.get(parsed.get_backend_name(), {})
    storage = BulkStorage(
        parsed.render_as_string(hide_password=False), engine_kwargs={"pool_pre_ping": True, "connect_args": options}
    )
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        tune_sqlite(storage.engine)
    return storage
