"""The two SQLite files under TUNER_HOME. Each is whole by itself after every commit, so that it can be copied."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

BUSY_SECONDS = 60


def is_writable(database: Path) -> bool:
    return os.access(database.parent, os.W_OK) and os.access(database, os.W_OK)


def open_existing(database: Path) -> closing[sqlite3.Connection]:
    """Never creates the file, and reads one on a read-only mount."""
    has_log = Path(f"{database}-wal").exists()
    options = "mode=rw" if is_writable(database) or has_log else "immutable=1&mode=ro"
    return closing(sqlite3.connect(f"{database.as_uri()}?{options}", timeout=BUSY_SECONDS, uri=True))


def absorb_log(database: Path) -> None:
    """Format 1 kept recent commits in a write-ahead log beside the file. This moves them in, and ends the log."""
    if not is_writable(database):
        return
    # While another process has the file open, only the first statement succeeds. A later call does the rest.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(database, timeout=0)) as connection:
        connection.execute("PRAGMA wal_checkpoint")
        connection.execute("PRAGMA journal_mode=DELETE")


def remove_leftovers(database: Path) -> None:
    """SQLite would replay the log of a deleted file into a new one of the same name."""
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)


def copy_database(source: Path, destination: Path) -> None:
    """Safe while others have either file open."""
    with open_existing(source) as old, closing(sqlite3.connect(destination, timeout=BUSY_SECONDS)) as new:
        old.backup(new)
