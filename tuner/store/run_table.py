"""The view that `tuner ui` opens. MLflow's own shows no score and no parameter, and puts the newest trial first."""

import json
from contextlib import suppress

from tuner.errors import TunerError
from tuner.store.client import connect
from tuner.store.home import Run, StudyFolder, study_names
from tuner.store.outages import asking_mlflow
from tuner.store.uris import is_tracked_here

_VIEW = "best-first"
_COLUMNS = {
    "metrics": ["score"],
    "params": [
        "backend",
        "loss",
        "learning_rate",
        "n_estimators",
        "max_depth",
        "subsample",
        "min_samples_leaf",
        "max_features",
    ],
    "tags": ["verdict"],
}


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
    with suppress(TunerError), asking_mlflow():  # a server that is away or read-only still has its plain view
        connect().set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{_VIEW}", _view(run))
        page += f"&viewStateShareKey={_VIEW}"
    return page


def _view(run: Run) -> str:
    columns = [f"{kind}.`{name}`" for kind, names in _COLUMNS.items() for name in names]
    # A parent's own score is from other rows, and could bury it among its trials. This ranks it by its ensemble.
    order = {"orderByKey": "metrics.`validation_score`", "orderByAsc": not run.metric["maximise"]}
    return json.dumps(order | {"selectedColumns": columns, "columnOrder": columns})
