"""The champion's scores, its gain over baselines, and the verdict that they support."""

from dataclasses import dataclass

import numpy as np

from tuner.evaluation.baselines import WITHOUT_SUSPECTS
from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.evaluation.uncertainty import Jackknife, Score, drift_between
from tuner.evaluation.verdict import CHAMPION, WIDE_GAP, Verdict, judge
from tuner.metrics import Metric
from tuner.search.refit import Refitted
from tuner.training.ensemble import Ensemble
from tuner.training.problem import Problem

_LEARNING_CURVE = 0.4  # the error that more rows can remove falls with this power of them
_LEAST_REMOVABLE = 0.1  # the share of the error that is taken to be such, however narrow the gap


@dataclass(frozen=True)
class Gap:
    train: float
    validation: float
    holdout: float
    ratio: float  # training error as a share of validation error


@dataclass(frozen=True)
class Gain:
    """Of the champion over a baseline, with a 95% interval."""

    name: str
    score: float
    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class Assessment:
    verdict: Verdict
    gap: Gap
    baselines: list[Gain]
    without_suspects: float | None


def score_of(protocol: Protocol, ensemble: Ensemble, scored: Scored) -> Score:
    problem, metric = protocol.problem, protocol.problem.scorer.metric
    jackknife = Jackknife(problem, scored.rows, protocol.splits.is_time_ordered)
    scores = jackknife.scores(metric, scored.predictions)
    removable = max(1 - _gap(problem, ensemble, scores[0]).ratio, _LEAST_REMOVABLE)
    more_rows_gain = removable * (1 - protocol.seen_share**_LEARNING_CURVE)
    drift = 0.0
    if protocol.splits.is_time_ordered and len(protocol.splits.holdout):
        losses = [metric.as_loss(scores[0]), *_fold_losses(problem, ensemble)]
        drift = drift_between([metric.shortfall(loss) for loss in losses])
    return jackknife.interval(metric, scores, more_rows_gain, not protocol.averages_folds, drift)


def backtest_scores(protocol: Protocol, refitted: Refitted) -> dict[str, Score]:
    """The scores beside the main one, of those backtests that every member finished."""
    metric, valid, scores = protocol.problem.scorer.metric, refitted.calibration * refitted.ensemble.valid(), {}
    if not all(fitted.is_refitted for fitted in refitted.members.values()):
        return {}  # a backtest stands for a refit
    weights = protocol.problem.decision_weights(protocol.splits.validation_rows, valid)
    for name, fold in protocol.terms.backtests.items():
        if name != protocol.score_name and set(refitted.members) <= set(refitted.backtests[name]):
            predictions = protocol.problem.scorer.predictions(refitted.combined(refitted.backtests[name]), weights)
            jackknife = Jackknife(protocol.problem, fold.holdout, by_time=False)
            scores[name] = jackknife.interval(metric, jackknife.scores(metric, predictions))
    return scores


def assess(protocol: Protocol, ensemble: Ensemble, scored: Scored, baselines: dict[str, Scored]) -> Assessment:
    problem, scorer = protocol.problem, protocol.problem.scorer
    metric, stopping_metric = scorer.metric, scorer.stopping.metric
    jackknife = Jackknife(problem, scored.rows, protocol.splits.is_time_ordered)
    models = {CHAMPION: scored} | baselines
    scores = {name: jackknife.scores(metric, model.predictions) for name, model in models.items()}
    smooth = scores  # a metric of labels moves in steps, too coarsely to tell a gain from noise
    if stopping_metric is not metric:
        smooth = {
            name: jackknife.scores(stopping_metric, scorer.predictions(model.raw)) for name, model in models.items()
        }

    def beats(first: str, second: str, share: float) -> bool:
        gain = stopping_metric.as_loss(smooth[second] - smooth[first])
        margin = share * stopping_metric.shortfall(stopping_metric.as_loss(smooth[second][0]))
        return bool(gain[0] > max(jackknife.half_width(gain), margin))

    rivals, gap = [name for name in baselines if name != WITHOUT_SUSPECTS], _gap(problem, ensemble, scores[CHAMPION][0])
    train, holdout = (metric.shortfall(metric.as_loss(score)) for score in (gap.train, gap.holdout))
    is_gap_wide = gap.ratio < WIDE_GAP and train < WIDE_GAP * holdout
    best = min(ensemble.trials, key=lambda trial: trial.loss)
    verdict = judge(protocol.data.suspects, rivals, beats, best, scorer, is_gap_wide)
    without_suspects = float(scores[WITHOUT_SUSPECTS][0]) if WITHOUT_SUSPECTS in scores else None
    gains = [_gain(name, jackknife, metric, scores[name], scores[CHAMPION]) for name in rivals]
    return Assessment(verdict, gap, gains, without_suspects)


def gains_over(protocol: Protocol, champion: Scored, others: dict[str, Scored]) -> list[Gain]:
    metric = protocol.problem.scorer.metric
    jackknife = Jackknife(protocol.problem, champion.rows, protocol.splits.is_time_ordered)
    own = jackknife.scores(metric, champion.predictions)
    return [
        _gain(name, jackknife, metric, jackknife.scores(metric, each.predictions), own) for name, each in others.items()
    ]


def _gain(name: str, jackknife: Jackknife, metric: Metric, theirs: np.ndarray, champions: np.ndarray) -> Gain:
    gain = metric.as_loss(theirs - champions)
    half = jackknife.half_width(gain)
    return Gain(name, float(theirs[0]), float(gain[0]), float(gain[0] - half), float(gain[0] + half))


def _gap(problem: Problem, ensemble: Ensemble, holdout_score: float) -> Gap:
    metric = problem.scorer.metric
    train_loss = float(np.dot(ensemble.weights, [trial.train_loss for trial in ensemble.trials]))
    valid_loss = problem.loss(problem.splits.validation_rows, ensemble.valid())
    if problem.preprocessing is not None:  # scikit-learn's searches average the folds' scores
        valid_loss = ensemble.trials[0].loss
    ratio = metric.shortfall(train_loss) / metric.shortfall(valid_loss) if metric.shortfall(valid_loss) else 1.0
    return Gap(metric.as_loss(train_loss), metric.as_loss(valid_loss), holdout_score, ratio)


def _fold_losses(problem: Problem, ensemble: Ensemble) -> list[float]:
    folds = problem.splits.folds
    parts = np.split(ensemble.valid(), np.cumsum([len(fold.valid) for fold in folds[:-1]]))
    return [problem.loss(fold.valid, raw) for fold, raw in zip(folds, parts, strict=True)]
