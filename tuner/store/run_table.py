"""The saved view of a study's runs. MLflow's own shows no score and no parameter, and puts the newest trial first."""

import json
from contextlib import suppress

from tuner.config import MAIN_PARAMETERS
from tuner.errors import TunerError
from tuner.store import tags
from tuner.store.client import MlflowClient, connect
from tuner.store.entries import metric_key
from tuner.store.home import Run, StudyFolder, study_names
from tuner.store.outages import asking_mlflow
from tuner.store.uris import is_tracked_here

_VIEW_TAG = "mlflow.sharedViewState."
_WIDE_COLUMN = 160  # pixels


def save_view(client: MlflowClient, experiment_id: str, study: StudyFolder, run: Run) -> None:
    """Of the runs and trials that share this run's rows, folds and metric."""
    first = min(other.number for other in [run, *study.runs()] if other.generation == run.generation)
    scores = [f"metrics.`{metric_key(run, rows)}`" for rows in ("holdout", "validation", "train")]
    columns = ["tags.`verdict`", "tags.`became_champion`", *scores, *(f"params.`{name}`" for name in MAIN_PARAMETERS)]
    state = {
        "searchFilter": f"tags.{tags.COMPARABLE} = '{run.comparable}'",
        "orderByKey": f"metrics.`{metric_key(run, 'validation')}`",
        "orderByAsc": not run.metric["maximise"],
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": dict.fromkeys([*scores, "tags.`became_champion`"], _WIDE_COLUMN),
    }
    name = f"{study.name} by {run.metric['name']}, from run {first}"
    view = {"name": name, "createdAt": round(1000 * run.started), "state": json.dumps(state)}
    client.set_experiment_tag(experiment_id, _VIEW_TAG + _view_key(run), json.dumps(view))


def _view_key(run: Run) -> str:
    return f"tuner-{run.comparable}"


def runs_page(name: str | None) -> str:
    """The path of a study's runs: by default, the study that ran last."""
    studies = [StudyFolder.existing(name)] if name else map(StudyFolder, study_names())
    mirrored = [
        (run, experiment_id)
        for study in studies
        for run in study.runs()
        if is_tracked_here(run) and (experiment_id := study.mirrored(run).experiment_id)
    ]
    if not mirrored:
        return "/#/experiments?workflowType=machine_learning"
    run, experiment_id = max(mirrored, key=lambda pair: pair[0].started)
    page = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    with suppress(TunerError), asking_mlflow():  # a server that is away, or a run of format 1, has the plain view
        if _VIEW_TAG + _view_key(run) in connect().get_experiment(experiment_id).tags:
            page += f"&viewStateShareKey={_view_key(run)}"
    return page
