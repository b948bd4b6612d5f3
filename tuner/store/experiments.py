"""A study's MLflow experiment, and the runs in it."""

from typing import Any

from tuner.errors import TunerError
from tuner.store import tags
from tuner.store.client import MlflowClient, MlflowException, RunInfo, ViewType, all_pages
from tuner.store.home import Run, StudyFolder
from tuner.store.uris import is_database, tracking_uri


def experiment_name(study: StudyFolder, run: Run) -> str:
    return run.settings.get("experiment") or study.name


def is_made_by_tuner(client: MlflowClient, experiment: Any) -> bool:
    """Format 1 tagged only the runs."""
    if tags.MADE_BY_TUNER in experiment.tags:
        return True
    oldest = client.search_runs([experiment.experiment_id], "", ViewType.ALL, 1, ["attributes.start_time ASC"])
    return any(tags.RUN in run.data.tags for run in oldest)


def _is_recorded(client: MlflowClient, study: StudyFolder, run: Run, experiment_id: str) -> bool:
    """The id alone is no proof: after a lost database, someone else's experiment may have it."""
    return study.mirrored(run).experiment_id == experiment_id and logged_runs(client, experiment_id, run)[0] is not None


def open_experiment(client: MlflowClient, study: StudyFolder, run: Run) -> str:
    """The id of the run's experiment, which is made or restored if need be."""
    name = experiment_name(study, run)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # A server keeps artifacts itself. A bare database has no place for them but ours.
        location = study.artifacts.as_uri() if is_database(tracking_uri()) else None
        marks = {"mlflow.experimentKind": "custom_model_development", tags.MADE_BY_TUNER: study.name}
        try:
            return client.create_experiment(name, location, marks)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return open_experiment(client, study, run)
    is_deleted = experiment.lifecycle_stage == "deleted"
    is_allowed = run.settings.get("experiment") or _is_recorded(client, study, run, experiment.experiment_id)
    if (is_deleted or not is_allowed) and not is_made_by_tuner(client, experiment):
        raise TunerError(f"The experiment {name!r} is someone else's. Tune under another `name`")
    if is_deleted:
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def logged_runs(client: MlflowClient, experiment_id: str, run: Run) -> tuple[RunInfo | None, dict[str, RunInfo]]:
    """The parent run, and its children by trial number. Those in MLflow's bin count too."""
    found = all_pages(client.search_runs, [experiment_id], f"tags.`{tags.RUN}` = '{run.key}'", ViewType.ALL)
    by_trial = {other.data.tags.get(tags.TRIAL): other.info for other in found}
    return by_trial.pop(None, None), by_trial
