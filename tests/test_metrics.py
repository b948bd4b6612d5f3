import inspect
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import problem_of, table

import tuner
from tuner import TunerError
from tuner.metrics import METRICS, named_metric
from tuner.training.user_metrics import user_metric

THEIRS = {
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "mae": sk.mean_absolute_error,
    "r2": sk.r2_score,
    "mape": sk.mean_absolute_percentage_error,
    "rmsle": sk.root_mean_squared_log_error,
    "pinball": partial(sk.mean_pinball_loss, alpha=0.8),
    "poisson_deviance": sk.mean_poisson_deviance,
    "gamma_deviance": sk.mean_gamma_deviance,
    "tweedie_deviance": partial(sk.mean_tweedie_deviance, power=1.5),
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
    "roc_auc": partial(sk.roc_auc_score, multi_class="ovr"),
    "average_precision": sk.average_precision_score,
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "f1": sk.f1_score,
    "mcc": sk.matthews_corrcoef,
}


@pytest.mark.parametrize("name", [name for name in METRICS if name not in ("gini", "ndcg")])  # tested with their tasks
@given(seed=st.integers(0, 10**6), weighted=st.booleans(), classes=st.sampled_from([2, 4]))
def test_agrees_with_scikit_learn(name, seed, weighted, classes):
    rng, metric = np.random.default_rng(seed), named_metric(name, quantile=0.8)
    weight, options = rng.random(40) + 0.1 if weighted else None, {}
    if metric.reads == "values":
        target, ours = rng.gamma(2, size=(2, 40))
        theirs = ours
    else:
        target, ours = rng.permutation(40) % classes, rng.integers(1, 5, (40, classes)).astype(float)  # with ties
        ours /= ours.sum(axis=1, keepdims=True)
        theirs = ours.argmax(axis=1) if metric.reads == "labels" else ours[:, 1] if classes == 2 else ours
        options = {"average": "macro"} if name == "f1" and classes > 2 else {}
    assert metric(target, ours, weight) == pytest.approx(THEIRS[name](target, theirs, sample_weight=weight, **options))


@pytest.mark.parametrize("name", METRICS)
def test_right_answers_have_the_lower_loss(name):
    metric, target = named_metric(name), np.arange(20) % 2
    reads_numbers = metric.reads in ("values", "order")
    right, wrong = (t + 1.0 if reads_numbers else np.eye(2)[t] * 0.8 + 0.1 for t in (target, 1 - target))
    target = target + 1.0 if reads_numbers else target
    assert metric.as_loss(metric(target, right)) < metric.as_loss(metric(target, wrong))


@pytest.mark.parametrize(
    ("function", "reads", "maximise"),
    [
        (sk.log_loss, "probabilities", False),
        (sk.roc_auc_score, "probabilities", True),
        (sk.cohen_kappa_score, "labels", True),
        (lambda y, p: np.mean(y != p), "labels", False),
    ],
)
def test_a_users_function_is_understood(function, reads, maximise):
    metric = user_metric(function, np.arange(50) % 2, None, ["no", "yes"], 1)
    assert (metric.reads, metric.maximise) == (reads, maximise)


def test_a_function_that_ignores_weights_is_refused():
    with pytest.raises(TunerError, match="sample_weight"):
        user_metric(lambda y, p: 0.0, np.arange(9.0), np.ones(9), None, 1)


def test_annotations_that_only_a_type_checker_can_resolve_do_no_harm():
    def error(y_true: OnlyForTypeCheckers, y_pred):  # noqa: F821
        return np.abs(y_true - y_pred).mean()

    assert problem_of(table(), metric=error)[0].scorer.metric.name == "error"
    assert "data" in inspect.signature(tuner.tune).parameters
