"""Which MLflow a database is for. MLflow itself would migrate an older one in place, unasked and with no backup."""

import subprocess
import sys
import tempfile
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import sqlalchemy
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from tuner.errors import redact
from tuner.store.databases import engine_options
from tuner.store.outages import UnavailableError
from tuner.store.sqlite_files import open_existing
from tuner.store.uris import sqlite_url


def revision_at(uri: str) -> str | None:
    """None for an empty database. One that is away fails at once, where MLflow would wait for 100 s."""
    url = sqlalchemy.make_url(uri)
    engine = sqlalchemy.create_engine(url, **engine_options(url))
    try:
        with engine.connect() as connection:
            return MigrationContext.configure(connection).get_current_revision()
    finally:
        engine.dispose()


def revision_of(database: Path) -> str | None:
    with open_existing(database) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
            return None
        return connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]


def upgrade(database: Path) -> None:
    """`mlflow db upgrade`, which also creates the tables of a new file."""
    try:
        from mlflow.db import commands  # in this process it spares a second import of MLflow
    except ImportError:
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_url(database)]
        subprocess.run(command, check=True, capture_output=True)
    else:
        commands.main(["upgrade", sqlite_url(database)], standalone_mode=False)


@cache
def known_revisions() -> list[str]:
    """Those of the installed MLflow, its own first."""
    try:
        scripts = ScriptDirectory(str(files("mlflow") / "store" / "db_migrations"))
        if revisions := [script.revision for script in scripts.walk_revisions()]:
            return revisions
    except CommandError:
        pass
    with tempfile.TemporaryDirectory() as scratch:  # the scripts have moved, but a new database still tells
        upgrade(database := Path(scratch) / "mlflow.db")
        return [str(revision_of(database))]


def require_current(revision: str | None, place: str) -> None:
    if revision is None or revision == known_revisions()[0]:
        return
    ours = f"the installed MLflow {metadata.version('mlflow')}"
    if revision in known_revisions():
        raise UnavailableError(
            f"{redact(place)} is older than {ours}, and others may still need it so. Its owner can back it up and "
            "run `mlflow db upgrade`"
        )
    raise UnavailableError(f"{redact(place)} was migrated by a newer MLflow than {ours}. Upgrade MLflow here")
