"""`tuner show --code`: a script that trains the best configuration with its library's own scikit-learn class."""

import pprint
from dataclasses import fields
from typing import Any

import jinja2

from tuner.backends import get_backend
from tuner.data.dataset import Dataset
from tuner.data.row_keys import hash_numbers, row_keys
from tuner.errors import TunerError
from tuner.features.recipes import DERIVED, learn_steps, recipe_of
from tuner.features.relevance import relevance_of
from tuner.features.screening import screened
from tuner.features.target_encoding import target_encoding
from tuner.metrics import METRICS
from tuner.runtime.cells import TRUTH, to_number
from tuner.runtime.features import apply_steps
from tuner.runtime.schema import Column, Schema
from tuner.store import snapshot
from tuner.store.aliases import current_holder
from tuner.store.home import StudyFolder
from tuner.training.fitting import Prepared, hidden_from_trees, make_task, training_rows
from tuner.training.problem import Problem
from tuner.training.scoring import Scorer
from tuner.training.targets import linear_start
from tuner.workflow.inlining import standalone_source


def training_script(study: StudyFolder) -> str:
    holder = current_holder(study)
    run = holder.run if holder else study.latest_finished()
    if run is None:
        raise TunerError(f"The champion of {study.name!r} was not tuned under {study.root}. Ask where it was.")
    params, folder = run.outcome["best_params"], study.generation_path(run.generation)
    backend = get_backend(params["backend"])
    if backend.estimators is None:
        raise TunerError(
            f"The backend {params['backend']} boosts in a way that no library class repeats. Its parameters "
            f"are {params}."
        )
    data = snapshot.load_data(folder)
    scorer = Scorer(METRICS.get(run.metric["name"], METRICS["rmse"]), len(data.classes or ()))
    problem = Problem.of(data, scorer, snapshot.load_splits(folder), run.settings["seed"])
    steps, rows = learn_steps(training_rows(problem, problem.splits.refit), *recipe_of(params))
    task, features, output = make_task(
        problem, Prepared(steps, rows, rows.matrix[:0], rows.target[:0]), params, problem.seed
    )

    is_plain, is_linear = all(map(_is_plain, data.schema.columns)), params["start"] == "linear"
    learners: list[Any] = [target_encoding] * (params["encoding"] != "native") + [relevance_of] * (
        params["encoding"] == "pairs"
    )
    learners += [DERIVED[params["derived"]].learn, relevance_of] if params["derived"] != "none" else []
    learners += [screened] * (params.get("columns") == "screened")
    helpers: list[Any] = [
        *learners,
        *[apply_steps, row_keys, hash_numbers] * bool(learners),
        *[linear_start] * is_linear,
        *[Schema] * (not is_plain),
    ]
    imports, definitions = standalone_source(*helpers)
    library, estimator = backend.estimators[bool(data.classes)].rsplit(".", 1)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tuner.workflow", "."), trim_blocks=True, lstrip_blocks=True
    )
    # Every value reaches the script as a Python literal, so a column's name cannot become code.
    environment.filters["literal"] = lambda value: pprint.pformat(value, width=110, sort_dicts=False, compact=True)
    return environment.get_template("script.py.jinja").render(
        imports=sorted(
            imports | {"import sys", "import numpy as np", "import pandas as pd", f"from {library} import {estimator}"}
        ),
        definitions=definitions,
        estimator=estimator,
        params=params,
        settings={"max_iter" if params["backend"] == "histgb" else "n_estimators": params["n_estimators"]}
        | backend.settings(task, params),
        data=data,
        task=task,
        output=output,
        start=features.start.intercept.tolist() if backend.any_start else None,
        levels={column.name: column.levels if column.kind == "category" else None for column in data.schema.columns}
        if is_plain
        else None,
        columns=[
            {field.name: getattr(column, field.name) for field in fields(column)} for column in data.schema.columns
        ],
        learns=bool(learners),
        is_linear=is_linear,
        hidden=hidden_from_trees(rows, params),
        weight=run.settings["weight"],
        missing=run.settings["missing_values"],
        metric=scorer.metric,
        tilt=run.outcome["single_tilt"],
        time=_time_expression(data, problem) if learners else None,
        time_columns=tuple(problem.time_columns),
        is_partial=len(problem.splits.refit) < len(data.target),
    )


def _time_expression(data: Dataset, problem: Problem) -> str | None:
    """How the script gets each row's time, for features that are learned from the past."""
    if problem.time is None:
        return None
    if data.time is None:
        return "np.arange(len(y))"
    if not problem.time_columns:
        raise TunerError(f"The best features are learned in the order of {data.time_column!r}, which is no input.")
    moments = f"X[:, {problem.time_columns[0]}]"
    if cycle := data.places(data.time_cycle):
        moments = f"100 * {moments} + np.nan_to_num(X[:, {cycle[0]}])"
    return f"np.nan_to_num({moments}, nan=-1e30)"


def _is_plain(column: Column) -> bool:
    """Whether pandas alone reads the column as training did."""
    if column.kind == "category":
        is_respelled = any(level in TRUTH or to_number(level) is not None for level in column.levels)
        return not (is_respelled or column.pools_rare)
    return column == Column(column.name, "number")
