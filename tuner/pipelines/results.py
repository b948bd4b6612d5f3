"""Trials under the estimator's own names, and as scikit-learn's `cv_results_`."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.pipelines.given import Given
from tuner.training.problem import Problem
from tuner.training.tasks import estimator_settings
from tuner.training.trial import Trial

_CUT_SHORT = ("hopeless", "deadline")


def params_of(trial: Trial, given: Given, problem: Problem, columns: list[str]) -> Params:
    """With these, the estimator is the one that the trial scored."""
    assert problem.preprocessing is not None
    if given.searched:
        params = {name: problem.preprocessing.value_of(trial.params[key]) for key, name in given.searched.items()}
    else:
        settings = estimator_settings(problem, trial.params, columns)
        params = {given.name_of(name): value for name, value in settings.items() if name not in given.fixed}
    searched = {key.partition(".")[2] for key in given.searched}
    if given.library.rounds not in {*given.fixed, *searched}:
        params[given.name_of(given.library.rounds)] = trial.params.get("n_estimators", trial.rounds)
    # The estimator's own early stopping would cut those rounds short, or want rows to watch.
    names = get_backend(given.backend).native_names()
    for name, value in given.booster.get_params(deep=False).items():
        if names.get(name) in given.library.own_stopping and value:
            params[given.name_of(name)] = given.library.own_stopping[names[name]]
    return params


def cv_results(trials: list[Trial], params: list[Params], n_folds: int, with_train: bool) -> dict[str, Any]:
    """A trial that was pruned or failed has no mean, and ranks last. Scoring is timed as part of fitting."""
    scores = np.full((len(trials), n_folds), np.nan)
    for row, trial in enumerate(trials):
        for fold, loss, ending in zip(trial.fold_numbers, trial.fold_losses, trial.fold_endings, strict=True):
            if trial.state == "complete" or ending not in _CUT_SHORT:
                scores[row, fold] = -loss
    means = np.array([-trial.loss for trial in trials])
    results: dict[str, Any] = {
        "mean_fit_time": np.array([np.mean(trial.fold_seconds or 0.0) for trial in trials]),
        "std_fit_time": np.array([np.std(trial.fold_seconds or 0.0) for trial in trials]),
        "mean_score_time": np.zeros(len(trials)),
        "std_score_time": np.zeros(len(trials)),
    }
    for name in sorted({name for each in params for name in each}):
        values = np.ma.masked_all(len(trials), object)
        for row, each in enumerate(params):
            if name in each:
                values[row] = each[name]
        results[f"param_{name}"] = values
    results["params"] = params
    results |= {f"split{fold}_test_score": scores[:, fold] for fold in range(n_folds)}
    results["mean_test_score"], results["std_test_score"] = means, np.where(np.isnan(means), np.nan, scores.std(axis=1))
    results["rank_test_score"] = rankdata(np.nan_to_num(-means, nan=np.inf), method="min").astype(np.int32)
    if with_train:
        results["mean_train_score"] = np.array([-trial.train_loss for trial in trials])
    return results | {"state": np.array([trial.state for trial in trials], object)}
