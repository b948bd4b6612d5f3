"""How the champion errs on the scored rows."""

from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.metrics import Weights, confusion, cutoff_of, named_metric, ranked_counts
from tuner.runtime.model import Model, interval_bounds, to_probabilities

_MOST_BANDS, _LEAST_BAND_ROWS = 40, 5
_MOST_CLASSES_SHOWN = 30
_MOST_CURVES, _CURVE_POINTS = 6, 150
_MOST_BINS, _LEAST_BIN_ROWS = 10, 30  # of a calibration curve
_THRESHOLDS = np.linspace(0.01, 0.99, 50)
_CUTOFFS = (1, 3, 5, 10, 20)


def quality(protocol: Protocol, scored: Scored, model: Model) -> dict[str, Any]:
    data = protocol.data
    target, weight = data.target[scored.rows], protocol.problem.weights(scored.rows)
    if data.classes:
        return _classification(data, target, weight, scored, model)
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


def _classification(data: Dataset, target: np.ndarray, weight: Weights, scored: Scored, model: Model) -> dict[str, Any]:
    probabilities, labels = to_probabilities(scored.raw), [str(label) for label in data.classes or ()]
    figures = {
        name: named_metric(name, data.positive)(target, probabilities, weight)
        for name in ("log_loss", "roc_auc", "average_precision", "brier")
    }
    figures |= {
        name: named_metric(name, data.positive)(target, scored.predictions, weight)
        for name in ("accuracy", "balanced_accuracy", "f1")
    }
    predicted, weights = scored.predictions.argmax(axis=1), np.ones(len(target)) if weight is None else weight
    commonest = np.argsort(-np.bincount(target, minlength=len(labels)), kind="stable")
    shown = np.sort(commonest[:_MOST_CLASSES_SHOWN])
    counted = None if data.weight is not None else weight  # a row of a thinned class stands for several
    curved = [data.positive] if len(labels) == 2 else [place for place in commonest[:_MOST_CURVES] if place in target]
    found = {
        "figures": figures,
        "classes": [labels[place] for place in shown],
        "confusion": confusion(target, predicted, counted, len(labels))[np.ix_(shown, shown)].astype(int).tolist(),
        "by_class": {labels[place]: _rates(target == place, predicted == place, weights) for place in shown},
        "curves": {labels[place]: _curves(target == place, probabilities[:, place], weight) for place in curved},
        "has_class_weights": len(set(model.class_tilt or [1])) > 1,
    }
    if len(labels) > 2:
        return found | _calibration(probabilities.argmax(axis=1) == target, probabilities.max(axis=1), weights)

    hits, scores, tilt = target == data.positive, probabilities[:, data.positive], model.class_tilt or [1, 1]
    point = found["by_class"][labels[data.positive]]
    figures |= {name: point[name] for name in ("precision", "recall")}
    return found | {
        **_calibration(hits, scores, weights),
        "decision": {"positive_class": labels[data.positive], "threshold": tilt[1 - data.positive] / sum(tilt)},
        "operating_point": point,
        "by_threshold": [_rates(hits, scores > each, weights) | {"threshold": each} for each in _THRESHOLDS],
    }


def _rates(hits: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Precision is 0 if nothing is flagged, as in scikit-learn."""
    true, actual, predicted, total = weights @ (hits & flagged), weights @ hits, weights @ flagged, weights.sum()
    return {
        "precision": true / (predicted or 1),
        "recall": true / (actual or 1),
        "false_positive_rate": (predicted - true) / ((total - actual) or 1),
        "actual_share": actual / total,
        "predicted_share": predicted / total,
    }


def _curves(hits: np.ndarray, scores: np.ndarray, weight: Weights) -> dict[str, Any]:
    """One class against the rest."""
    true, false = ranked_counts(hits, scores, weight)
    recall, false_positive_rate = true / (true[-1] or 1), false / (false[-1] or 1)
    # Even in recall too, or a rare class would get hardly a point.
    by_recall = np.searchsorted(recall, np.linspace(0, 1, _CURVE_POINTS)).clip(1, len(true) - 1)
    steps = np.union1d(np.linspace(1, len(true) - 1, _CURVE_POINTS).astype(int), by_recall)
    return {
        "recall": recall[steps].tolist(),
        "precision": (true[steps] / (true + false)[steps]).tolist(),
        "false_positive_rate": false_positive_rate[steps].tolist(),
        "roc_auc": np.trapezoid(recall, false_positive_rate),
    }


def _calibration(hits: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> dict[str, list[float]]:
    bins = np.array_split(np.argsort(scores), int(np.clip(len(scores) // _LEAST_BIN_ROWS, 1, _MOST_BINS)))
    return {
        "forecast": [np.average(scores[rows], weights=weights[rows]) for rows in bins],
        "observed": [np.average(hits[rows], weights=weights[rows]) for rows in bins],
    }
