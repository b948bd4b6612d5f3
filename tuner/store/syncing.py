"""Bringing MLflow level with the study folder: what it has yet to get, and what it has lost."""

import math
from dataclasses import replace
from typing import Any

from tuner.errors import warn
from tuner.store.client import MlflowClient, connect
from tuner.store.databases import storage_of
from tuner.store.experiments import experiment_name, logged_runs, open_experiment
from tuner.store.home import PARENT, Run, StudyFolder
from tuner.store.logged_models import logged_paths
from tuner.store.mirror import Mirror, is_behind
from tuner.store.outages import UnavailableError, asking_mlflow
from tuner.store.pyfunc import log_trial_model
from tuner.store.registry import registered_model, run_key_of, versions_of
from tuner.store.trial_log import TrialLog
from tuner.store.uris import is_tracked_here


def sync(study: StudyFolder, storage: str | None) -> int:
    """Check every run against MLflow, copy what it lacks, and count those behind. The caller holds the lock."""
    runs = [run for run in study.runs() if is_tracked_here(run)]
    if not runs:
        warn(f"The study {study.name!r} is tracked in another store than MLFLOW_TRACKING_URI says, and was skipped.")
    with asking_mlflow():
        mended = _check_all(connect(), study, runs)
    return len({*mended, *_catch_up(study, storage, runs, math.inf)})


def sync_before(study: StudyFolder, current: Run, storage: str | None, deadline: float) -> None:
    """What a new run needs: the earlier champions in place. Trials are copied only until `deadline`."""
    runs = [run for run in study.runs() if is_tracked_here(run) and run.number != current.number]
    if not runs:
        return
    with asking_mlflow():
        client = connect()
        if _is_study_lost(client, study, runs):
            _check_all(client, study, runs)
    _catch_up(study, storage, runs, deadline)


def _is_study_lost(client: MlflowClient, study: StudyFolder, runs: list[Run]) -> bool:
    has_experiment = client.get_experiment_by_name(experiment_name(study, runs[-1])) is not None
    return not has_experiment or registered_model(client, study.name) is None


def _catch_up(study: StudyFolder, storage: str | None, runs: list[Run], deadline: float) -> list[int]:
    behind = [run for run in runs if is_behind(study, run)]
    for run in behind:
        mirror = Mirror(study, run, TrialLog(study, run, storage_of(run, storage)).trials())
        if not mirror.catch_up(deadline):
            raise UnavailableError(f"{mirror.problem}. Nothing is lost, and `tuner sync` can be run again.")
    return [run.number for run in behind]


def _check_all(client: MlflowClient, study: StudyFolder, runs: list[Run]) -> list[int]:
    """The numbers of the runs of which anything was missing."""
    registered = versions_of(client, study.name)
    return [run.number for run in runs if _check(client, study, run, registered)]


def _check(client: MlflowClient, study: StudyFolder, run: Run, registered: list[Any]) -> bool:
    """Strike from the run's record whatever MLflow does not really have. True if anything was missing."""
    recorded = study.mirrored(run)
    if recorded.run_id is None:
        return False
    parent, children = logged_runs(client, open_experiment(client, study, run), run)
    if parent is not None and parent.lifecycle_stage == "deleted":  # someone meant it to go
        return False
    lost = {number: run_id for number, run_id in recorded.trial_runs.items() if number not in children}
    lost |= {} if parent else {PARENT: recorded.run_id}
    files = logged_paths(client, parent) if parent else set()
    on_disk = {role for role in run.outcome.get("models", ()) if (study.run_path(run) / role).exists()}
    keys = (run.key, run.outcome.get("same_model_as"))
    versions = {str(version.version) for version in registered if run_key_of(version) in keys}
    has_lost_models = bool(recorded.versions) and not (on_disk <= files and set(recorded.versions.values()) <= versions)

    state = replace(
        recorded,
        trial_runs={number: run_id for number, run_id in recorded.trial_runs.items() if number in children},
        lost_runs=lost | recorded.lost_runs,
    )
    if has_lost_models:
        state.versions, state.is_restoring = {}, True
    has_lost_report = (study.run_path(run) / "report" / "report.html").exists() and "report.html" not in files
    if lost or has_lost_models or has_lost_report or (parent and parent.status == "RUNNING"):
        state.complete = False
    study.save_mirrored(run, state)

    is_mended = False
    for number in state.trial_runs:
        folder, child = study.trial_path(run.generation, int(number)) / "model", children[number]
        if folder.exists() and child.lifecycle_stage == "active" and not client.list_artifacts(child.run_id):
            log_trial_model(client, child, folder, study.wrappers)
            is_mended = True
    return is_mended or not state.complete
