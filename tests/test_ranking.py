"""Ordering the rows within each group."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score
from support import cli, dataset, model_of, problem_of, tune
from test_pasting import assert_alike, plain_fit, run_script

from studies.generate import searches
from tuner import TunerError
from tuner.evaluation.splitting.choice import choose_splits
from tuner.metrics import named_metric
from tuner.pasting.script import training_script
from tuner.schedule.plan import Plan

RANKING = {"task": "ranking", "group": "query"}
LOSSES = [("lightgbm", "lambdarank"), ("lightgbm", "xendcg"), ("xgboost", "lambdarank"), ("xgboost", "pairwise")]


def rows(queries=120, seed=0):
    """Shuffled, so that no query's rows lie together."""
    return searches(queries, seed).rename(columns={"relevance": "y"}).sample(frac=1, random_state=0)


def by_hand(frame, scores, k=10):
    queries = [part for _, part in frame.assign(score=scores).groupby("query") if part["y"].any()]
    return np.mean([ndcg_score([part["y"]], [part["score"]], k=k) for part in queries])


@pytest.fixture(scope="module")
def study():
    return tune(rows(400), **RANKING, metric="ndcg@5", backends=["lightgbm", "xgboost"])


@given(st.integers(0, 1000), st.integers(1, 12))
def test_ndcg_is_scikit_learns_with_ties_too(seed, k):
    frame = searches(6, seed).rename(columns={"relevance": "y"})
    scores = frame["stars"].to_numpy(float) * (seed % 3 - 1)
    ours = named_metric(f"ndcg@{k}")(frame["y"].to_numpy(float), scores, None, frame["query"].factorize()[0])
    assert ours == pytest.approx(by_hand(frame, scores, k))


def test_the_score_holds_for_new_queries(study):
    fresh = rows(500, seed=1)
    assert (list(study.scores), study.verdict, study.score.metric) == (["new_query"], "good", "ndcg@5")
    assert (
        study.score.low < by_hand(fresh, study.model.predict(fresh.drop(columns=["query", "y"])), 5) < study.score.high
    )
    assert set(study.leaderboard["model"]) >= {"lightgbm", "xgboost", "constant", "untuned LightGBM"}
    with pytest.raises(TunerError, match="ranking model"):
        study.model.predict_interval(fresh)


def test_the_report_and_the_parameters(study):
    assert "NDCG@5" in study.report_path.read_text()
    assert (study.report_path.parent / "plots" / "quality_ranking.png").exists()
    shown = cli("show", study.name, "--params", "--backend", "xgboost")
    assert (json.loads(shown.out)["objective"][:5], "group=" in shown.err) == ("rank:", True)


@pytest.mark.parametrize(("backend", "loss"), LOSSES)
def test_every_loss_ranks_and_pastes(backend, loss, tmp_path):
    frame, fresh = rows(), rows(seed=1)
    model, booster = plain_fit(frame, backend, RANKING, loss=loss)
    ours = model.predict(fresh)
    assert by_hand(fresh, ours) > 0.85
    assert by_hand(fresh, model_of(frame, backend, RANKING, loss=loss, start="linear").predict(fresh)) > 0.85
    paste, names = booster.paste(), {"X": frame.drop(columns="y"), "y": frame["y"]}
    exec("\n".join([paste.code, *paste.fitting_lines]), names)
    assert_alike(ours, names["model"].predict(fresh))
    predict = run_script(training_script(booster, None), tmp_path)["fit"](frame)
    assert_alike(ours, predict(fresh))


def test_samples_and_repeated_folds_keep_queries_whole():
    data = dataset(rows(2500), **RANKING)
    splits = choose_splits(data, None, lambda rows, least: Plan(1, 3000), 0)
    for part in (splits.folds[0].train, splits.folds[0].valid, splits.holdout):
        assert np.isin(data.groups, data.groups[part]).sum() == len(part) < 10_000
    problem, _ = problem_of(rows(), **RANKING)
    valid = problem.splits.folds[0].valid
    assert len(np.unique(problem.context(np.tile(valid, 2)))) == 2 * len(np.unique(problem.groups[valid]))


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"group": None}, "within each `group`"),
        ({"y": 0.5}, {}, "whole number from 0 to 100"),
        ({"query": None}, {}, "needs its group"),
        ({}, {"weight": "price"}, "takes no `weight`"),
        ({}, {"metric": "rmse"}, "scored by ndcg"),
        ({}, {"metric": "ndcg@0"}, "scored by ndcg"),
        ({}, {"task": "regression", "metric": "ndcg"}, "does not suit"),
        ({}, {"group": "y2"}, "nothing to order"),
        ({}, {"backends": ["histgb"]}, "No backend can run"),
    ],
)
def test_bad_input_gets_one_message(changes, settings, message):
    frame = rows(20).astype({"y": float})
    for name, value in changes.items():
        frame.loc[3, name] = value
    with pytest.raises(TunerError, match=message):
        problem_of(frame.assign(y2=frame["y"]), **RANKING | settings)


@pytest.mark.slow
def test_hopeless_trials_are_pruned_and_few_queries_are_cross_validated():
    good, poor = {"learning_rate": 0.1}, {"learning_rate": 1e-5, "max_depth": 1, "max_features": 0.01}
    result = tune(
        rows(40), **RANKING, candidates=[good, poor], cv=5, space={"lightgbm": {"lambdarank_truncation_level": 12}}
    )
    assert result.trials["state"].tolist() == ["complete", "pruned"]
    assert "cross-validation" in result.summary["scored_on"]
    assert cli("report", result.name, "--deep").status == 0
