"""A replacement for scikit-learn's RandomizedSearchCV around a booster."""

import math
import uuid
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import optuna
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import RandomizedSearchCV
from sklearn.utils import Tags, check_random_state, indexable

from tuner.api import configured, started
from tuner.config import StudyConfig
from tuner.errors import TunerError, did_you_mean

_SEEDS = 2**31
_SMALL_GRID = 30  # combinations, under a time budget


class TunedSearchCV(RandomizedSearchCV):
    """Tune a booster of LightGBM, XGBoost or scikit-learn, alone or at the end of a Pipeline.

    Parameters
    ----------
    estimator : estimator
        The booster or the Pipeline. What it sets is kept, unless `param_distributions` searches it.
    param_distributions : dict, optional
        Lists, or SciPy or Optuna distributions, by `step__parameter`. By default, tuner's own space. Early stopping
        chooses the rounds unless they are set or searched.
    time_budget : float, optional
        Wall-clock seconds for the search, the refit and the report. By default 60, unless `n_iter` is given.
    n_iter : int, optional
        The number of trials, pruned ones included.
    scoring, cv, refit, random_state, error_score, return_train_score : optional
        As in RandomizedSearchCV, with one scorer.
    n_jobs : int, optional
        By default all cores.
    verbose : int, default 0
        Above 0, progress goes to stderr.
    pre_dispatch : optional
        Has no effect.
    name : str, optional
        Each fit is a study of its own, with this name and a random suffix.
    settings : dict, optional
        Further study settings: `sampler`, `pruner`, `pruning`, `patience`, `tolerance`, `max_rounds`, `experiment`,
        `storage` and `scheduler`.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_, cv_results_, scorer_, n_splits_, refit_time_
        As in RandomizedSearchCV. A pruned trial has no mean score.
    study_ : optuna.Study
        The stored study.
    run_id_, model_uri_ : str
        The MLflow run and its model.
    report_path_ : Path
        The HTML report.
    summary_ : dict
        What `tuner show --json` prints, with a score that is corrected for the search's selection.
    """

    _SETTINGS = (
        "sampler",
        "pruner",
        "pruning",
        "patience",
        "tolerance",
        "max_rounds",
        "experiment",
        "storage",
        "scheduler",
    )

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any = None,
        *,
        time_budget: float | None = None,
        n_iter: int | None = None,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: bool = True,
        verbose: int = 0,
        pre_dispatch: Any = None,
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        name: str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.time_budget = time_budget
        self.n_iter = n_iter
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.refit = refit
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.name = name
        self.settings = settings

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.n_iter is None or self.time_budget is not None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Without the open study, whose storage's URL may hold a password."""
        return {name: value for name, value in super().__getstate__().items() if not isinstance(value, optuna.Study)}

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """`params` may hold the booster's `sample_weight` and LightGBM's `categorical_feature`."""
        if not isinstance(self.refit, bool) or isinstance(self.scoring, list | tuple | set | dict):
            raise TunerError("TunedSearchCV takes one scorer, and `refit` is true or false.")
        config = self._config()
        with started(config, progress=self.verbose > 0) as (clock, listener):
            with clock.paused():
                from tuner.pipelines.checking import inputs_of
                from tuner.pipelines.given import Given
                from tuner.pipelines.results import cv_results
                from tuner.pipelines.stages import search_around
                from tuner.workflow.tuning import workers

            given = Given.of(self.estimator)
            X, y, groups = indexable(X, y, groups)
            inputs = inputs_of(given, X, y, groups, params)
            self.scorer_ = check_scoring(self.estimator, self.scoring)
            space = given.space(self.param_distributions or None)
            chosen = {"backends": [given.backend], "space": space, "sampler": self._sampler(config, space)}
            config = config.model_copy(update=chosen)
            with workers(config, clock) as pool:
                found = search_around(given, inputs, params, config, self.cv, pool, clock, listener)
        if failed := [trial for trial in found.trials if trial.state == "failed"]:
            message = (
                f"{len(failed)} trial(s) failed, the first with {found.params[failed[0].number]}: {failed[0].note}"
            )
            if self.error_score == "raise":
                raise TunerError(message)
            warnings.warn(message, FitFailedWarning, stacklevel=2)

        self.cv_results_ = cv_results(found.trials, found.params, found.n_folds, self.return_train_score)
        self.best_index_, self.best_score_ = found.best.number, -found.best.loss
        self.best_params_, self.n_splits_, self.multimetric_ = found.params[found.best.number], found.n_folds, False
        if self.refit:
            self.best_estimator_, self.refit_time_ = found.estimator, found.refit_seconds
            if hasattr(found.estimator, "feature_names_in_"):
                self.feature_names_in_ = found.estimator.feature_names_in_
        self.study_, self.summary_ = found.study, found.summary
        self.run_id_, self.model_uri_ = found.summary["run_id"], found.summary["model_uri"]
        self.report_path_ = Path(found.summary["report_path"])
        return self

    def _config(self) -> StudyConfig:
        for name in set(self.settings or {}) - set(self._SETTINGS):
            raise TunerError(f"TunedSearchCV has no setting {name!r}. {did_you_mean(name, self._SETTINGS)}")
        seed = self.random_state or 0
        stated = {
            "target": "y",
            "name": f"{self.name or type(self).__name__}-{uuid.uuid4().hex[:8]}",
            "plain": True,
            "time_budget": self.time_budget,
            "trials": self.n_iter,
            "metric": self.scoring or ("accuracy" if is_classifier(self.estimator) else "r2"),
            "seed": seed if isinstance(seed, int) else int(check_random_state(seed).randint(_SEEDS)),
            "n_jobs": self.n_jobs if (self.n_jobs or 0) > 0 else None,
        }
        return configured([], stated | (self.settings or {}))

    def _sampler(self, config: StudyConfig, space: dict[str, dict[str, Any]]) -> Any:
        """Lists with no more combinations than trials are tried in full."""
        dimensions = [each for table in space.values() for each in table.values()]
        if (
            config.sampler != "tpe"
            or not self.param_distributions
            or not all(isinstance(each, list) for each in dimensions)
        ):
            return config.sampler
        return "grid" if math.prod(map(len, dimensions)) <= (self.n_iter or _SMALL_GRID) else config.sampler
