"""A run's final models as MLflow's LoggedModels, each with its files, parameters and metrics."""

from dataclasses import dataclass

from tuner.store import entries
from tuner.store.client import MlflowClient, MlflowException, RunInfo, all_pages
from tuner.store.home import Run, StudyFolder
from tuner.store.pyfunc import log_folders, model_folders

# isort: split
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus

_NO_SUCH_CALL = ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED")  # from a server older than MLflow 3


@dataclass(frozen=True)
class Logged:
    source: str  # where its files are
    model_id: str | None = None


def logged_models(client: MlflowClient, parent: RunInfo) -> dict[str, LoggedModel] | None:
    """By role. None if the server has no such thing."""
    try:
        found = all_pages(client.search_logged_models, [parent.experiment_id], f"source_run_id = '{parent.run_id}'")
        return {model.name: model for model in found}
    except MlflowException as error:
        if error.error_code in _NO_SUCH_CALL:
            return None
        raise


def log_final_model(client: MlflowClient, study: StudyFolder, run: Run, parent: RunInfo, role: str) -> Logged:
    """Safe to repeat."""
    folders, existing = model_folders(study.run_path(run) / role, study.wrappers), logged_models(client, parent)
    if existing is None:
        log_folders(client.log_artifact, parent.run_id, parent.artifact_uri, folders, under=role)
        return Logged(f"{parent.artifact_uri}/{role}")
    model = existing.get(role) or client.create_logged_model(
        parent.experiment_id, role, parent.run_id, params=_params(run, role), model_type=run.data["task"]
    )
    log_folders(client.log_model_artifact, model.model_id, model.artifact_location, folders)
    if model.status != LoggedModelStatus.READY:
        # They become the run's metrics too, where the champion's have the plain names.
        prefix = "" if role == "champion" else f"{role}_"
        scores = {prefix + name: score for name, score in entries.scores_of(run, role).items()}
        client.log_batch(parent.run_id, entries.as_metrics(scores, run.ended_ms, model.model_id))
        client.log_outputs(parent.run_id, [LoggedModelOutput(model.model_id, step=0)])
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    return Logged(model.artifact_location, model.model_id)


def _params(run: Run, role: str) -> dict[str, str]:
    members = run.outcome["models"][role]
    params = {"run": run.number, "trials": [member["trial"] for member in members if member["trial"] >= 0]}
    if role == "single" or "single" not in run.outcome["models"]:
        params |= run.outcome["best_params"]
    return {param.key: param.value for param in entries.as_params(params)}


def logged_paths(client: MlflowClient, parent: RunInfo) -> set[str]:
    """The run's artifacts, and the role of each of its logged models that has its files."""
    models = logged_models(client, parent) or {}
    logged = {role for role, model in models.items() if client.list_logged_model_artifacts(model.model_id)}
    return logged | {file.path for file in client.list_artifacts(parent.run_id)}
