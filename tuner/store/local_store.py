"""Making `mlflow.db` ready for use: created, whole in one file, migrated, and pointing at the folder that it is in."""

import re
import uuid
from pathlib import Path
from urllib.parse import unquote

from tuner.errors import one_line, warn
from tuner.store.home import store_lock
from tuner.store.outages import UnavailableError
from tuner.store.schema_versions import known_revisions, require_current, revision_of, upgrade
from tuner.store.sqlite_files import absorb_log, copy_database, is_writable, open_existing, remove_leftovers
from tuner.store.uris import file_path

_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["storage_location", "source"],
}


def prepare(database: Path) -> None:
    if database.exists() and not is_writable(database):
        require_current(revision_of(database), str(database))
        return
    with store_lock():
        if not database.exists() or not database.stat().st_size:
            create(database)
        absorb_log(database)
        revision = revision_of(database)
        if revision in known_revisions()[1:]:
            _migrate(database, str(revision))
            revision = revision_of(database)
        require_current(revision, str(database))
        _follow_move(database)


def _new_draft(database: Path) -> Path:
    """Work is done under another name until it is whole, because a half-migrated database never opens again."""
    for abandoned in database.parent.glob(f"{database.name}.*.draft*"):
        abandoned.unlink()
    return database.with_name(f"{database.name}.{uuid.uuid4().hex}.draft")


def create(database: Path) -> None:
    upgrade(draft := _new_draft(database))
    remove_leftovers(database)
    draft.replace(database)


def _migrate(database: Path, revision: str) -> None:
    backup, draft = database.with_name(f"{database.name}.{revision}.backup"), _new_draft(database)
    copy_database(database, draft)
    try:
        upgrade(draft)
    except Exception as error:
        raise UnavailableError(
            f"{database} could not be migrated for the installed MLflow, and is unchanged ({one_line(error)}). Move "
            "it away, and `tuner sync` builds a new one"
        ) from None
    else:
        copy_database(database, backup)
        copy_database(draft, database)
    finally:
        draft.unlink()
    warn(f"{database} was migrated for the installed MLflow. Older ones can no longer open it, but can {backup.name}.")


def _follow_move(database: Path) -> None:
    """MLflow stores absolute artifact paths. In a moved or copied folder, point them at the artifacts beside it."""
    with open_existing(database) as connection, connection:
        for (there,) in connection.execute("SELECT artifact_location FROM experiments").fetchall():
            study = re.fullmatch(r"file:.*/artifacts/([^/]+)", there or "")
            if not study:
                continue
            folder = database.parent / "artifacts" / unquote(study[1])
            if there == folder.as_uri():
                continue
            is_our_study = (database.parent / "studies" / folder.name).exists()
            is_orphaned = is_our_study and not Path(str(file_path(there))).exists()
            if not (folder.exists() or is_orphaned):  # others' experiments stay as they are
                continue
            for table, columns in _LOCATIONS.items():
                for column in columns:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :here || substr({column}, length(:there) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:there) + 1) = :there || '/'",
                        {"here": folder.as_uri(), "there": there},
                    )
