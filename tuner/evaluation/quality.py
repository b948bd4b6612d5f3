"""How the champion errs on the scored rows."""

from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.metrics import Weights, confusion, cutoff_of, named_metric, ranked_counts
from tuner.runtime.model import Model, interval_bounds, to_probabilities

_MOST_BANDS, _LEAST_BAND_ROWS = 40, 5
_MOST_CLASSES_SHOWN = 30
_CUTOFFS = (1, 3, 5, 10, 20)


def quality(protocol: Protocol, scored: Scored, model: Model) -> dict[str, Any]:
    data = protocol.data
    target, weight = data.target[scored.rows], protocol.problem.weights(scored.rows)
    if data.classes:
        return _classification(data, target, weight, scored)
    predictions, context = scored.predictions, protocol.problem.context(scored.rows)
    if protocol.problem.is_ranking:
        return _ranking(target, predictions, np.asarray(context), cutoff_of(protocol.problem.scorer.metric.name))
    lower, upper = interval_bounds(model.intervals or {}, predictions, 0.9).T
    figures = {name: named_metric(name)(target, predictions, weight) for name in ("mae", "mse", "rmse", "r2")}
    if data.schema.exposure:
        figures |= {
            name: named_metric(name)(target, predictions, weight, context) for name in ("poisson_deviance", "gini")
        }
        figures["predicted_over_actual"] = np.average(predictions, weights=weight) / (
            np.average(target, weights=weight) or np.nan
        )
    if not protocol.calibrates_on_scored:  # or these are the rows that the intervals were made from
        figures["coverage_of_90_interval"] = float(np.mean((lower <= target) & (target <= upper)))
    # Bands of like predictions, since a report is passed around and a dot a row would publish its target.
    bands = np.array_split(np.argsort(predictions), int(np.clip(len(target) // _LEAST_BAND_ROWS, 1, _MOST_BANDS)))
    return {
        "figures": figures,
        "actual": [target[rows].mean() for rows in bands],
        "predicted": [predictions[rows].mean() for rows in bands],
        "spread": [(target - predictions)[rows].std() for rows in bands],
    }


def _ranking(target: np.ndarray, scores: np.ndarray, queries: np.ndarray, cutoff: int) -> dict[str, Any]:
    cutoffs = sorted({*_CUTOFFS, cutoff})
    ranked, shuffled = (
        [named_metric(f"ndcg@{each}")(target, order, None, queries) for each in cutoffs]
        for order in (scores, 0 * scores)
    )
    return {
        "figures": {f"ndcg_at_{each}": value for each, value in zip(cutoffs, ranked, strict=True)},
        "cutoff": cutoff,
        "cutoffs": cutoffs,
        "ranked": ranked,
        "shuffled": shuffled,
        "groups": len(np.unique(queries)),
        "counted_groups": len(np.unique(queries[target > 0])),
    }


def _classification(data: Dataset, target: np.ndarray, weight: Weights, scored: Scored) -> dict[str, Any]:
    probabilities, size = to_probabilities(scored.raw), len(data.classes or ())
    figures = {
        name: named_metric(name, data.positive)(target, probabilities, weight)
        for name in ("log_loss", "roc_auc", "average_precision", "brier")
    }
    figures |= {
        name: named_metric(name, data.positive)(target, scored.predictions, weight)
        for name in ("accuracy", "balanced_accuracy", "f1")
    }
    # With more than two classes, the question is whether the most probable class is right.
    scores, hits = (
        (probabilities[:, data.positive], target == data.positive)
        if size == 2
        else (probabilities.max(axis=1), probabilities.argmax(axis=1) == target)
    )
    true, false = ranked_counts(hits, scores, weight)
    steps = np.unique(np.linspace(1, len(true) - 1, 150).astype(int))
    bins = np.array_split(np.argsort(scores), int(np.clip(len(scores) // 30, 1, 10)))
    shown = np.sort(np.argsort(-np.bincount(target, minlength=size), kind="stable")[:_MOST_CLASSES_SHOWN])
    weights = np.ones(len(target)) if weight is None else weight
    counted = None if data.weight is not None else weight  # a row of a thinned class stands for several
    return {
        "figures": figures,
        "recall": (true[steps] / (true[-1] or 1)).tolist(),
        "precision": (true[steps] / (true + false)[steps]).tolist(),
        "false_positive_rate": (false[steps] / (false[-1] or 1)).tolist(),
        "forecast": [np.average(scores[rows], weights=weights[rows]) for rows in bins],
        "observed": [np.average(hits[rows], weights=weights[rows]) for rows in bins],
        "classes": [str((data.classes or [])[place]) for place in shown],
        "confusion": confusion(target, scored.predictions.argmax(axis=1), counted, size)[np.ix_(shown, shown)]
        .astype(int)
        .tolist(),
    }
