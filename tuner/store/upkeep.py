"""Catching MLflow up, freeing disk space and deleting studies."""

import shutil
import uuid
from contextlib import suppress

import optuna

from tuner.errors import TunerError, redact
from tuner.store.client import connect
from tuner.store.databases import open_storage
from tuner.store.home import Run, StudyFolder, read_json
from tuner.store.mirror import Mirror, is_behind
from tuner.store.registry import is_absent
from tuner.store.trial_log import TrialLog
from tuner.store.uris import recorded_uri, tracking_uri

# isort: split
from mlflow import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository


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


def sync(study: StudyFolder, storage: str | None, runs: list[Run] | None = None) -> int:
    """Copy to MLflow what it lacks, and return the number of runs that were behind. The caller holds the lock."""
    behind = [run for run in (study.runs() if runs is None else runs) if is_behind(study, run)]
    for run in behind:
        mirror = Mirror(study, run, TrialLog(study, run, storage_of(run, storage)).trials())
        if not mirror.catch_up():
            raise TunerError(
                f"MLflow at {redact(tracking_uri())} cannot be caught up ({mirror.problem}). Nothing is lost; "
                "try again later."
            )
    return len(behind)


def clean(study: StudyFolder) -> int:
    """Delete the trials' models, here and in MLflow, but for any that was registered. Returns the bytes freed here."""
    before, client = study.disk_bytes(), connect()
    registered = {version.run_id for version in _all_versions()}
    for run in study.runs():
        mirrored = study.mirrored(run)
        for number, run_id in (
            mirrored.trial_runs.items() if mirrored.complete and run.tracking_uri == recorded_uri() else ()
        ):
            shutil.rmtree(study.trial_path(run.generation, int(number)) / "model", ignore_errors=True)
            if run_id not in registered and client.list_artifacts(run_id):
                get_artifact_repository(client.get_run(run_id).info.artifact_uri, tracking_uri()).delete_artifacts(
                    "model"
                )
    return before - study.disk_bytes()


def _all_versions() -> list:
    page = connect().search_model_versions()
    versions = list(page)
    while page.token:
        page = connect().search_model_versions(page_token=page.token)
        versions += page
    return versions


def delete(study: StudyFolder, storage: str | None) -> None:
    runs, client = study.runs(), connect()
    if all(run.tracking_uri != recorded_uri() for run in runs):
        tracked_in = runs[-1].tracking_uri or "the local store"
        raise TunerError(f"This study is tracked in {tracked_in}. Set MLFLOW_TRACKING_URI to match, then delete it.")
    stores = {run.generation: open_storage(storage_of(run, storage)) for run in runs}
    try:
        client.delete_registered_model(study.name)
    except MlflowException as error:
        if not is_absent(error):
            raise
    if (experiment := client.get_experiment_by_name(study.name)) and experiment.lifecycle_stage == "active":
        # A deleted experiment keeps its name, which a new study could then not take.
        client.rename_experiment(experiment.experiment_id, f"{study.name} (deleted {uuid.uuid4().hex[:8]})")
        client.delete_experiment(experiment.experiment_id)
    for generation, store in stores.items():
        with suppress(KeyError):
            optuna.delete_study(study_name=read_json(study.generation_path(generation) / "optuna.json"), storage=store)
    study.remove()
