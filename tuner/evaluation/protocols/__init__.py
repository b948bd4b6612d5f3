"""The ways of getting a score for the model that ships, from rows that did not train its scorer."""

from tuner.data.dataset import Dataset
from tuner.evaluation.protocols.base import Protocol
from tuner.evaluation.protocols.cross_validation import CrossValidation
from tuner.evaluation.protocols.fixed_holdout import FixedHoldout
from tuner.evaluation.protocols.forward import Forward
from tuner.evaluation.protocols.holdout import Holdout
from tuner.training.problem import Problem

PROTOCOLS: dict[str, type[Protocol]] = {kind.name: kind for kind in (Holdout, FixedHoldout, Forward, CrossValidation)}


def protocol_of(data: Dataset, problem: Problem) -> Protocol:
    return PROTOCOLS[problem.splits.protocol](data, problem)
