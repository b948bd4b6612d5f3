"""From what `fit` was given to a run that is ready to begin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_consistent_length, column_or_1d

from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError
from tuner.evaluation.protocols import CrossValidation
from tuner.pipelines.given import Given
from tuner.pipelines.spaces import EstimatorSpace, VerbatimSpace
from tuner.runtime.column import Column
from tuner.runtime.schema import Schema
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.training.preprocessing import Preprocessing, Transformed
from tuner.training.scoring import make_scorer
from tuner.training.splits import Fold, Splits
from tuner.workflow.tuning import Checked

_COUNT_LABEL_ONE = ("f1", "average_precision")  # in scikit-learn, where ours count the last
_REHEARSED_ROWS, _SHAPE_ROWS = 200, 2000
_SPARSE_WIDTH = 2  # a sparse matrix costs about as much as this many columns for each value in a row


@dataclass(frozen=True)
class Inputs:
    table: Any
    labels: np.ndarray
    groups: Any
    weight: np.ndarray | None
    weighs_scores: bool


def check(given: Given, inputs: Inputs, config: StudyConfig, cv: Any) -> tuple[Checked, list[str]]:
    """With the names of the booster's columns."""
    data, splits = _dataset(given, inputs), _splits(given, inputs, cv)
    preprocessing = Preprocessing(
        given.steps(), inputs.table, inputs.labels, given.objects, inputs.weight, is_verbatim=bool(given.searched)
    )
    first = splits.folds[0]
    made = preprocessing.apply({}, first.train, first.valid[:1])
    _rehearse(given, preprocessing, first.train, made)

    metric = config.metric
    if metric in _COUNT_LABEL_ONE and (data.task != "binary" or (data.classes or [])[-1] != 1):
        metric = get_scorer(metric)
    scorer = replace(make_scorer(config.model_copy(update={"metric": metric}), data), tunes_threshold=False)
    shaped, budget = _with_shape_of(data, made), Budget.of(config.seconds)
    space = (VerbatimSpace if given.searched else EstimatorSpace)(config, shaped, scorer)
    return Checked(config, data, scorer, space, Costs(shaped, budget), budget, splits, preprocessing), made.columns


def inputs_of(given: Given, table: Any, y: Any, groups: Any, fit_params: dict[str, Any]) -> Inputs:
    """LightGBM's `categorical_feature` joins what `given` fixes."""
    if y is None:
        raise ValueError("TunedSearchCV requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise TunerError(f"y has {pd.isna(labels).sum():,} missing values. Leave those rows out.")
    weights, categories = given.name_of("sample_weight"), given.name_of("categorical_feature")
    for name in set(fit_params) - {weights, categories}:
        raise TunerError(
            f"fit takes {weights} and {categories}, but not {name}. The search stops fits early by itself."
        )
    if fit_params.get(categories, "auto") != "auto":
        given.fixed["categorical_column"] = fit_params[categories]
    weight = None if fit_params.get(weights) is None else column_or_1d(fit_params[weights], dtype=float)
    check_consistent_length(labels, weight)
    # As in scikit-learn, whose scorers get no parameter that is meant for a step.
    return Inputs(table, labels, groups, weight, weighs_scores=not given.path)


def _dataset(given: Given, inputs: Inputs) -> Dataset:
    """It has no columns of its own, since every fold makes them afresh."""
    n_rows, classes, target = len(inputs.labels), None, inputs.labels
    if given.is_classifier:
        distinct, target = np.unique(inputs.labels, return_inverse=True)
        classes = distinct.tolist()
    if len(pd.unique(target)) < 2:
        raise TunerError("y holds one value, so there is nothing to predict.")
    weight = inputs.weight if inputs.weighs_scores else None
    return Dataset(
        schema=Schema([Column("X", "number")], ["X"]),
        target_name="y",
        task="regression" if classes is None else "binary" if len(classes) == 2 else "multiclass",
        classes=classes,
        positive=len(classes or ()) - 1,
        matrix=np.zeros((n_rows, 1), np.float32),
        target=target if classes else target.astype(float),
        weight=weight,
        keys=np.arange(n_rows, dtype=np.uint64),
        time=None,
        origin=np.zeros(n_rows, np.int8),
        positions=np.arange(n_rows),
        group_column=None,
        monotone=[0],
        suspects=[],
        roles={str(name): "given to the estimator" for name in getattr(inputs.table, "columns", ["X"])},
        findings=[],
        table_rows=n_rows,
    )


def _splits(given: Given, inputs: Inputs, cv: Any) -> Splits:
    rows = np.arange(len(inputs.labels))
    splitter = check_cv(cv, inputs.labels, classifier=given.is_classifier)
    folds = [
        Fold(rows[train], rows[valid]) for train, valid in splitter.split(inputs.table, inputs.labels, inputs.groups)
    ]
    if not folds or not all(len(fold.train) and len(fold.valid) for fold in folds):
        raise TunerError("cv gives no folds, or an empty one. If it is a generator that was used before, pass a list.")
    if any(np.isin(fold.valid, fold.train).any() for fold in folds):
        raise TunerError("A fold in cv validates on rows that it trains on. Keep the two apart.")
    return Splits(CrossValidation.name, "given", folds, rows)


def _rehearse(given: Given, preprocessing: Preprocessing, train: np.ndarray, made: Transformed) -> None:
    """One round of the user's own booster, so that what its last fit would refuse is refused now."""
    labels = preprocessing.labels[train]
    rows = np.arange(min(len(train), _REHEARSED_ROWS))
    rows = np.union1d(rows, np.unique(labels, return_index=True)[1] if given.is_classifier else [labels.argmax()])
    stopping_off = {name: off for name, off in given.library.own_stopping.items() if name in given.booster.get_params()}
    booster = clone(given.booster).set_params(**{given.library.rounds: 1}, **stopping_off)
    if given.backend == "lightgbm":
        booster.set_params(verbose=-1, n_jobs=1, early_stopping_round=0)
    booster.fit(_safe_indexing(made.as_given, rows), labels[rows])


def _with_shape_of(data: Dataset, made: Transformed) -> Dataset:
    """For estimates of cost, and for the parameters that categories have."""
    sample = made.train[:_SHAPE_ROWS]
    if sparse.issparse(sample):
        width = int(min(_SPARSE_WIDTH * sample.nnz / sample.shape[0] + 1, sample.shape[1]))
        sample = sample[:, np.argsort(-sample.getnnz(axis=0))[:width]].toarray()
    columns = [
        Column(str(place), "category" if place in made.categorical else "number") for place in range(sample.shape[1])
    ]
    return replace(data, matrix=sample, schema=Schema(columns, []))
