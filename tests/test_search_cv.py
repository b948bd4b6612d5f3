"""TunedSearchCV, held to scikit-learn's own cross-validation."""

import pickle

import mlflow
import numpy as np
import optuna
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import stats
from simulation import SimulatedClock, SimulatedPool
from sklearn import clone
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from support import cli, mlflow_runs, table, unique_name
from xgboost import XGBClassifier, XGBRegressor

from tuner import TunedSearchCV, TunerError
from tuner.config import make_config
from tuner.guest import quiet_libraries
from tuner.pipelines.checking import inputs_of
from tuner.pipelines.given import Given
from tuner.pipelines.stages import search_around
from tuner.search.sampler import identity
from tuner.store.uris import tracking_uri
from tuner.workflow.progress import Listener

QUICK = {"n_iter": 3, "cv": 3, "n_jobs": 1, "settings": {"max_rounds": 150}}


def split(task="regression", **options):
    frame = table(task, **options)
    return frame.drop(columns="y"), frame["y"]


def pipeline(booster):
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=SimpleImputer())
    return Pipeline([("columns", columns), ("scale", StandardScaler()), ("model", booster)])


def assert_scores_are_scikit_learns(search, X, y, **options):
    best = clone(search.estimator).set_params(**search.best_params_)
    scores = cross_val_score(best, X, y, cv=search.cv, scoring=search.scoring, **options)
    ours = [search.cv_results_[f"split{fold}_test_score"][search.best_index_] for fold in range(search.n_splits_)]
    np.testing.assert_allclose(ours, scores, rtol=1e-4)
    assert search.best_score_ == pytest.approx(scores.mean(), rel=1e-4)
    assert search.best_score_ == np.nanmax(search.cv_results_["mean_test_score"])
    assert search.cv_results_["params"][search.best_index_] == search.best_params_
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1


@pytest.mark.parametrize(
    ("booster", "task", "scoring"),
    [
        (LGBMClassifier(class_weight="balanced"), "multiclass", "f1_macro"),
        (XGBRegressor(early_stopping_rounds=5), "regression", "neg_mean_absolute_error"),
        (HistGradientBoostingRegressor(loss="poisson"), "regression", None),
        (GradientBoostingClassifier(), "binary", "roc_auc"),
    ],
)
@pytest.mark.slow
def test_our_space_around_each_library(booster, task, scoring):
    X, y = split(task)
    search = TunedSearchCV(pipeline(booster), scoring=scoring, **QUICK).fit(X, y)
    assert_scores_are_scikit_learns(search, X, y)
    assert not {"model__class_weight"} & set(search.best_params_)
    assert search.best_estimator_["model"].get_params().get("loss") in (None, "poisson", "log_loss", "exponential")
    assert search.score(*split(task, seed=1)) == pytest.approx(search.best_score_, rel=0.15)


@pytest.fixture(scope="module")
def searched():
    distributions = {
        "scale": [StandardScaler(), MinMaxScaler(), "passthrough"],
        "columns__remainder__strategy": ["mean", "median"],
        "model__num_leaves": stats.randint(2, 40),
        "model__min_data_in_leaf": optuna.distributions.IntDistribution(5, 200, log=True),
        "model__reg_alpha": stats.expon(),
        "model__learning_rate": stats.loguniform(0.03, 0.3),
    }
    booster = LGBMRegressor(objective="huber", alpha=0.7, max_depth=5, verbose=-1)
    return TunedSearchCV(pipeline(booster), distributions, **QUICK | {"n_iter": 12}).fit(*split())


def test_distributions_reach_any_step_and_nothing_else_changes(searched):
    assert_scores_are_scikit_learns(searched, *split())
    assert set(searched.best_params_) == {*searched.param_distributions, "model__n_estimators"}
    assert searched.best_estimator_["model"].get_params().items() >= {"objective": "huber", "alpha": 0.7}.items()
    results = pd.DataFrame(searched.cv_results_)
    assert len(results) == len(searched.study_.trials) == 12
    assert results["param_model__num_leaves"].between(2, 39).all()
    assert results["param_scale"].map(str).nunique() > 1
    pruned = results.query("state == 'pruned'")
    assert len(pruned)
    assert pruned["mean_test_score"].isna().all()
    assert pruned["rank_test_score"].min() > results.query("state == 'complete'")["rank_test_score"].max()


def test_the_run_the_report_and_the_whole_pipeline_are_logged(searched, monkeypatch):
    name, X = searched.summary_["name"], split(seed=1)[0]
    [parent], children = mlflow_runs(name)
    assert (parent.info.run_id, len(children)) == (searched.run_id_, 12)
    assert "model__num_leaves" in searched.report_path_.read_text()
    assert "<th>lightgbm.num_leaves</th>" in searched.report_path_.read_text()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    np.testing.assert_array_equal(mlflow.pyfunc.load_model(searched.model_uri_).predict(X), searched.predict(X))
    monkeypatch.undo()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(searched)).predict(X), searched.predict(X))
    assert [cli(*command).status for command in (["show", name], ["report", name], ["list"])] == [0, 0, 0]
    assert "mlflow.sklearn.load_model" in cli("predict", name, "--row", "1").err
    assert "TunedSearchCV made this study" in cli("show", name, "--params").err


class Counting(TransformerMixin, BaseEstimator):
    def __init__(self, path):
        self.path = path

    def fit(self, X, y=None):
        with open(self.path, "a") as file:
            print(len(X), file=file)
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return X


@pytest.mark.slow
def test_steps_are_fitted_inside_each_fold_and_only_once(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 1500)), rng.normal(size=150)
    steps = [("count", Counting(tmp_path / "fits")), ("select", SelectKBest(f_regression)), ("model", LGBMRegressor())]
    search = TunedSearchCV(Pipeline(steps), **QUICK | {"n_iter": 8}).fit(X, y)
    assert search.best_score_ < 0.05  # selected on all rows, these columns would seem to explain a third
    sizes = (tmp_path / "fits").read_text().split()
    assert sizes.count("150") == 1
    assert len(sizes) <= 1 + 3 + 3 + 1  # the check, the trials' folds, the baseline's, and the last fit


@pytest.mark.parametrize("booster", [LGBMClassifier(), XGBClassifier(), GradientBoostingClassifier()])
@pytest.mark.slow
def test_sparse_text(booster):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.zipf(1.5, 12) % 300) for _ in range(400)]
    y = np.array([int("w3 " in text) for text in texts])
    estimator = Pipeline([("words", TfidfVectorizer()), ("model", booster)])
    search = TunedSearchCV(estimator, scoring=make_scorer(fbeta_score, beta=2), **QUICK | {"n_iter": 1}).fit(texts, y)
    assert_scores_are_scikit_learns(search, texts, y)
    assert search.best_score_ > 0.9


def asymmetric(y_true, y_pred):
    weight = np.where(y_pred < y_true, 9.0, 1.0)
    return weight * (y_pred - y_true), weight


@pytest.mark.parametrize("kind", [LGBMRegressor, XGBRegressor])
@pytest.mark.slow
def test_an_objective_of_ones_own_with_groups_and_categories(kind):
    (X, y), groups = split(), np.arange(700) // 7
    X = X.astype({"kind": "category"})
    search = TunedSearchCV(kind(objective=asymmetric, n_estimators=60), {"max_depth": [2, 3]}, **QUICK)
    search.set_params(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert_scores_are_scikit_learns(search, X, y, groups=groups)
    assert sorted(each["max_depth"] for each in search.cv_results_["params"]) == [2, 3]
    assert set(search.best_params_) == {"max_depth"}
    assert np.mean(search.predict(X) > y) > 0.65


@pytest.mark.slow
def test_under_a_budget_the_leader_runs_again_at_a_lower_rate():
    clock = SimulatedClock()
    given, (X, y) = Given.of(LGBMRegressor()), split(rows=1500, noise=0.05)
    config = make_config([], {"target": "y", "name": unique_name(), "plain": True, "time_budget": 20, "metric": "r2"})
    config = config.model_copy(update={"backends": ["lightgbm"], "space": given.space(None)})
    inputs = inputs_of(given, X[["a", "b"]], y, None, {})
    with quiet_libraries:
        found = search_around(given, inputs, {}, config, 3, SimulatedPool(clock, 2, 0.004), clock, Listener())
    again = min(found.trials, key=lambda trial: trial.params["learning_rate"])
    earlier = [trial for trial in found.trials[: again.number] if trial.state == "complete"]
    leader = min(earlier, key=lambda trial: trial.loss)
    assert identity(again.params) == identity(leader.params)
    assert again.params["learning_rate"] < 0.7 * leader.params["learning_rate"]
    assert again.loss < leader.loss
    assert clock.now() < 20


def test_weights_for_the_last_step():
    X, y = split()
    params = {"model__sample_weight": np.where(y > 20, 5.0, 0.5)}
    search = TunedSearchCV(pipeline(LGBMRegressor()), **QUICK | {"n_iter": 1}).fit(X, y, **params)
    assert_scores_are_scikit_learns(search, X, y, params=params)


@pytest.mark.parametrize(
    ("estimator", "distributions", "message"),
    [
        (RandomForestRegressor(), None, "cannot tune a RandomForestRegressor"),
        (pipeline(LGBMRegressor()), {"model__num_leafs": [3]}, "Did you mean 'num_leaves'"),
        (pipeline(LGBMRegressor()), {"max_depth": [3]}, "Did you mean 'model__max_depth'"),
        (pipeline(LGBMRegressor()), {"model__max_depth": 3}, "needs a list"),
        (pipeline(LGBMRegressor()), {"model": [XGBRegressor()]}, "is the booster"),
        (XGBRegressor(), None, "dtype"),
    ],
)
def test_mistakes_are_refused_before_the_search(estimator, distributions, message):
    with pytest.raises((TunerError, ValueError), match=message):
        TunedSearchCV(estimator, distributions, **QUICK).fit(*split())
