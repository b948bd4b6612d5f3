"""The model that a search and its refit give, with its scores and prediction intervals."""

from dataclasses import dataclass, replace

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.assessment import backtest_scores, score_of
from tuner.evaluation.prediction_intervals import prediction_intervals, widened
from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.evaluation.uncertainty import Score
from tuner.runtime.member import Member
from tuner.runtime.model import Model
from tuner.search.refit import Refitted
from tuner.search.setup import Setup
from tuner.training.problem import Problem


@dataclass(frozen=True)
class Developed:
    refitted: Refitted
    champion: Model
    single: Model
    scored: Scored
    scores: dict[str, Score]  # the protocol's own comes first


def develop(setup: Setup, protocol: Protocol, refitted: Refitted) -> Developed:
    problem, ensemble, best = setup.problem, refitted.ensemble, refitted.single
    scored = protocol.score(setup, refitted)
    scores = {protocol.score_name: score_of(protocol, ensemble, scored)} | backtest_scores(protocol, refitted)
    members = [
        replace(refitted.members[trial].member, weight=weight * refitted.calibration)
        for trial, weight in zip(ensemble.trials, ensemble.weights, strict=True)
    ]
    champion = assembled(problem, protocol.data, members, refitted.calibration * ensemble.valid())
    single = assembled(problem, protocol.data, [refitted.fits[best].member], np.asarray(best.valid))
    if best.is_plain and problem.scorer.tilts_classes:
        single.class_tilt = None
    if intervals := prediction_intervals(protocol, ensemble, scored):
        target = problem.target[problem.splits.validation_rows, None]
        own_error, champions_error = (np.abs(target - raw).mean() for raw in (best.valid, ensemble.valid()))
        champion.intervals = intervals
        single.intervals = widened(intervals, own_error / champions_error if champions_error else 1)
    return Developed(refitted, champion, single, scored, scores)


def assembled(problem: Problem, data: Dataset, members: list[Member], valid: np.ndarray) -> Model:
    """`valid` is their output for the validation rows, which chooses the decision threshold."""
    weights = problem.decision_weights(problem.splits.validation_rows, valid)
    about = {
        "target": data.target_name,
        "task": data.task,
        "hides_rare_rows": True,
        "has_byte_labels": data.has_byte_labels,
    }
    floor = None if data.schema.exposure else problem.scorer.metric.floor  # a rate is positive, and stays proportional
    return Model(data.schema, members, data.classes, weights, None, floor, about)
