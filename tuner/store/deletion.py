"""Freeing disk space and deleting studies. Only what this TUNER_HOME's runs made is ever removed."""

import shutil
import uuid
from contextlib import suppress
from typing import Any

import optuna

from tuner.errors import TunerError
from tuner.store import experiments, registry, tags
from tuner.store.client import MlflowClient, MlflowException, all_pages, connect, is_absent
from tuner.store.databases import open_storage, storage_of
from tuner.store.home import PARENT, Run, StudyFolder, read_json
from tuner.store.logged_models import logged_models
from tuner.store.outages import asking_mlflow
from tuner.store.uris import file_path, is_tracked_here, tracking_uri


def clean(study: StudyFolder) -> int:
    """Delete the trials' models, here and in MLflow, but for any that was registered. Returns the bytes freed here."""
    before = study.disk_bytes()
    with asking_mlflow():
        client = connect()
        registered = _registered_run_ids(client)
        for run in filter(is_tracked_here, study.runs()):
            mirrored = study.mirrored(run)
            if not mirrored.complete:
                continue
            for number, run_id in mirrored.trial_runs.items():
                shutil.rmtree(study.trial_path(run.generation, int(number)) / "model", ignore_errors=True)
                if run_id not in registered:
                    _delete_trial_model(client, run_id)
            _remove_artifacts(study, set(mirrored.lost_runs.values()) - registered)
    return before - study.disk_bytes()


def _registered_run_ids(client: MlflowClient) -> set[str]:
    """Under any name, since people register a run's model as their own."""
    return {version.run_id for version in all_pages(client.search_model_versions)}


def _delete_trial_model(client: MlflowClient, run_id: str) -> None:
    try:
        uri = client.get_run(run_id).info.artifact_uri
    except MlflowException as error:
        if is_absent(error):  # as after `mlflow gc`
            return
        raise
    if folder := file_path(uri):
        shutil.rmtree(folder / "model", ignore_errors=True)
        return
    try:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    except ImportError:  # the client itself has no call for this
        raise TunerError(
            "With this MLflow, tuner cannot delete files on a server. Delete the trials' runs, then run `mlflow gc`."
        ) from None
    if client.list_artifacts(run_id):
        get_artifact_repository(uri, tracking_uri()).delete_artifacts("model")


def _remove_artifacts(study: StudyFolder, folders: set[str]) -> None:
    for folder in folders:
        shutil.rmtree(study.artifacts / folder, ignore_errors=True)


def delete(study: StudyFolder, storage: str | None) -> list[str]:
    """Returns what was left because it is not this study's alone, in words."""
    runs = study.runs()
    if not any(map(is_tracked_here, runs)):
        tracked_in = runs[-1].tracking_uri or "the local store"
        raise TunerError(f"This study is tracked in {tracked_in}. Set MLFLOW_TRACKING_URI to match, then delete it.")
    stores = {run.generation: open_storage(storage_of(run, storage)) for run in runs}
    with asking_mlflow():
        client = connect()
        left = _delete_versions(client, study, runs)
        in_use = _registered_run_ids(client)
        for name in dict.fromkeys(experiments.experiment_name(study, run) for run in runs):
            if experiment := client.get_experiment_by_name(name):
                left += _delete_runs(client, experiment, runs, in_use)
    for generation, store in stores.items():
        with suppress(KeyError):
            optuna.delete_study(study_name=read_json(study.generation_path(generation) / "optuna.json"), storage=store)
    for mirrored in map(study.mirrored, runs):
        made = {mirrored.run_id, *mirrored.trial_runs.values(), *mirrored.lost_runs.values()}
        if not in_use & {mirrored.run_id, mirrored.lost_runs.get(PARENT)}:
            made |= {f"models/{model_id}" for model_id in mirrored.model_ids}
        _remove_artifacts(study, {run_id for run_id in made - in_use if run_id})
    for folder in (study.artifacts / "models", study.artifacts):
        with suppress(OSError):  # others' artifacts are still in it
            folder.rmdir()
    shutil.rmtree(study.path, ignore_errors=True)
    return left


def _delete_versions(client: MlflowClient, study: StudyFolder, runs: list[Run]) -> list[str]:
    model = registry.registered_model(client, study.name)
    if model is None:
        return []
    keys, versions = {run.key for run in runs}, registry.versions_of(client, study.name)
    own = [version for version in versions if registry.run_key_of(version) in keys]
    is_ours = registry.is_made_by_tuner(client, model)
    if is_ours and len(own) == len(versions):
        client.delete_registered_model(study.name)
        return []
    for version in own:
        client.delete_model_version(study.name, version.version)
    left = f"the registered model, with {len(versions) - len(own)} version(s) that others made"
    lost_alias = str(model.aliases.get("champion")) in [str(version.version) for version in own]
    return [left + " and no @champion until `tuner promote`" * lost_alias]


def _delete_runs(client: MlflowClient, experiment: Any, runs: list[Run], in_use: set[str]) -> list[str]:
    if experiment.lifecycle_stage == "deleted":
        return []
    keys, logged = {run.key for run in runs}, list(all_pages(client.search_runs, [experiment.experiment_id]))
    own = [run.info.run_id for run in logged if run.data.tags.get(tags.RUN) in keys and run.info.run_id not in in_use]
    for parent in (run.info for run in logged if run.info.run_id in own and tags.TRIAL not in run.data.tags):
        for model in (logged_models(client, parent) or {}).values():
            client.delete_logged_model(model.model_id)
    if len(own) == len(logged) and experiments.is_made_by_tuner(client, experiment):
        # A deleted experiment keeps its name, which a new study could then not take.
        client.rename_experiment(experiment.experiment_id, f"{experiment.name} (deleted {uuid.uuid4().hex[:8]})")
        client.delete_experiment(experiment.experiment_id)
        return []
    for run_id in own:
        client.delete_run(run_id)
    return [f"the experiment {experiment.name!r}, with {len(logged) - len(own)} run(s) that others made or use"]
