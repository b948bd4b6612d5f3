"""Loading the model that `@champion` or `@single` names. The local store is read without importing MLflow."""

import sqlite3
from contextlib import closing, suppress

from tuner.runtime.files import load_model
from tuner.runtime.model import Model
from tuner.store.home import Run, StudyFolder, study_names
from tuner.store.uris import local_database, recorded_uri

RUN_TAG, ROLE_TAG = "tuner.run", "tuner.role"
_TAGS = """
    SELECT key, value FROM registered_model_aliases JOIN model_version_tags USING (name, version)
    WHERE name = ? AND alias = ?
"""


def load_registered(name: str, alias: str = "champion") -> Model:
    study = StudyFolder(name) if name in study_names() or recorded_uri() else StudyFolder.existing(name)
    run, role = _holder(study, alias)
    if run is not None:
        return load_model(study.run_path(run) / (role if role in run.outcome["models"] else "champion"))
    if study.runs():
        study.latest_finished()  # its error says more than MLflow's would
    from tuner.store.pyfunc import download_model

    return download_model(f"models:/{name}@{alias}")


def _holder(study: StudyFolder, alias: str) -> tuple[Run | None, str]:
    """The local run that holds the model under an alias, if it was made here, and that model's role in it."""
    runs = study.runs()
    is_tracked_elsewhere = runs and runs[-1].tracking_uri != recorded_uri()
    tags = None if is_tracked_elsewhere else _version_tags(study.name, alias)
    if tags is None:
        return study.last_known_champion(), alias
    return next((run for run in runs if run.key == tags.get(RUN_TAG)), None), tags.get(ROLE_TAG, alias)


def _version_tags(name: str, alias: str) -> dict[str, str] | None:
    if recorded_uri() is None:
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{local_database().as_uri()}?mode=rw", uri=True)) as connection,
        ):
            if tags := dict(connection.execute(_TAGS, (name, alias))):
                return tags
    from tuner.store.registry import version_tags

    return version_tags(name, alias)
