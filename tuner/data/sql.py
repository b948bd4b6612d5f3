"""The result of a query, streamed from any database that SQLAlchemy can reach. Nothing is ever committed."""

import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import sqlalchemy

from tuner.errors import TunerError, one_line

PASSWORD_VARIABLE = "TUNER_DATA_PASSWORD"
_BATCH_ROWS = 10_000
_CONNECT_SECONDS = 10
_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "sqlite": "PRAGMA query_only = ON",
}
_SECOND_AT = re.compile(r"://[^:/]*:[^@]*@[^?]*@")


def query_batches(address: str, query: str | None) -> Iterator[pd.DataFrame]:
    """At least one frame, of Python objects."""
    url = _parsed(address)
    if not (query and query.strip()):
        raise TunerError('A database needs `query`, such as --query "select * from orders".')
    try:
        yield from _fetched(url, query)
    except ImportError as error:
        raise TunerError(f"The driver for {url.drivername} is not installed: pip install {error.name}") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        reason = one_line(getattr(error, "orig", None) or error)
        raise TunerError(
            f"Cannot read from the {url.get_backend_name()} database ({reason}). {_remedy(error)}"
        ) from None


def connection_options(url: sqlalchemy.URL) -> dict[str, Any]:
    """So that a server that is away is reported soon."""
    has_timeout = url.get_backend_name() in ("postgresql", "mysql") and url.get_driver_name() != "pg8000"
    return {"connect_timeout": _CONNECT_SECONDS} if has_timeout and "connect_timeout" not in url.query else {}


def with_driver(url: sqlalchemy.URL) -> sqlalchemy.URL:
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgresql", "postgres") else url


def _parsed(address: str) -> sqlalchemy.URL:
    """No message repeats the address. A password that breaks it up could not be told from the rest."""
    escaping = f"In a password, write @ as %40, or leave it out and set {PASSWORD_VARIABLE}."
    if _SECOND_AT.search(address) and not address.startswith("sqlite"):
        raise TunerError(f"The database's URL has @ twice. {escaping}")
    try:
        url = with_driver(sqlalchemy.make_url(address))
        url.get_dialect()
    except sqlalchemy.exc.NoSuchModuleError:
        raise TunerError(
            f"SQLAlchemy knows no database {address.partition(':')[0]!r}. Install its dialect or, if this is the "
            "address of a file, download it first."
        ) from None
    except sqlalchemy.exc.ArgumentError, ValueError:
        raise TunerError(f"The URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME. {escaping}") from None
    if url.get_backend_name() == "sqlite":
        return _read_only_file(url)
    if url.password is None and url.username and PASSWORD_VARIABLE in os.environ:
        return url.set(password=os.environ[PASSWORD_VARIABLE])
    return url


def _read_only_file(url: sqlalchemy.URL) -> sqlalchemy.URL:
    if "uri" in url.query:
        return url.update_query_dict({"mode": "ro"})
    path = Path(url.database or "").expanduser()
    if not path.is_file():
        raise TunerError(f"There is no file {path}. Write sqlite:///relative.db, or sqlite:////absolute.db.")
    return url.set(database=f"file:{quote(path.as_posix())}").update_query_dict({"mode": "ro", "uri": "true"})


def _fetched(url: sqlalchemy.URL, query: str) -> Iterator[pd.DataFrame]:
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=connection_options(url))
    with engine.connect() as connection:
        if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
            driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # attaching a file would create it
        if statement := _READ_ONLY.get(engine.dialect.name):
            connection.exec_driver_sql(statement)
        # As the driver's own SQL, in which a colon or a percent sign marks no parameter.
        options = {"stream_results": True, "no_parameters": True, "max_row_buffer": _BATCH_ROWS}
        result = connection.exec_driver_sql(query, execution_options=options)
        if not result.returns_rows:
            raise TunerError("The query gives no table. It must be one SELECT statement.")
        names, rows = list(result.keys()), result.fetchmany(_BATCH_ROWS)
        while True:
            yield pd.DataFrame(list(map(tuple, rows)), columns=names, dtype=object)
            if not (rows := result.fetchmany(_BATCH_ROWS)):
                return


def _remedy(error: sqlalchemy.exc.SQLAlchemyError) -> str:
    if getattr(error, "statement", None):
        return "Correct `query`, which may be any one SELECT statement."
    return f"Check the URL, and the password in it or in {PASSWORD_VARIABLE}."
