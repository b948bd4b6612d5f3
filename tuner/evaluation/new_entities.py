"""The champion's fallback: a model for rows whose entity it has never seen, and its score on such entities.

It comes from a short search of its own, which never reads the entity's column and holds whole entities out.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tuner.config import StudyConfig
from tuner.data.dataset import GIVEN, Dataset
from tuner.data.row_keys import hash_numbers, scramble
from tuner.errors import TunerError
from tuner.evaluation.development import develop
from tuner.evaluation.protocols import FixedHoldout, protocol_of
from tuner.evaluation.splitting.choice import choose_splits
from tuner.evaluation.uncertainty import Score
from tuner.evaluation.verdict import was_still_improving
from tuner.runtime.model import Fallback, Model, is_unseen
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.schedule.plan import plan_folds
from tuner.schedule.policy import POLICY
from tuner.search.engine import search
from tuner.search.history import History
from tuner.search.limits import member_bytes
from tuner.search.refit import refit
from tuner.search.setup import Setup
from tuner.search.space import Space
from tuner.training.problem import Problem
from tuner.training.splits import Splits


@dataclass(frozen=True)
class NewEntities:
    fallback: Fallback
    scores: dict[str, Score]


def budget_share(data: Dataset) -> float:
    """For all fallbacks together. More than usual if the entities of many rows are too rare to be known."""
    if not data.entities:
        return 0.0
    unseen_share = max(is_unseen(data.schema, name, data.matrix).mean() for name in data.entities)
    return float(min(max(unseen_share, len(data.entities) * POLICY.new_entity_share), POLICY.most_new_entity_share))


def for_new_entities(
    main: Setup, data: Dataset, name: str, champion: Model, budget: Budget, matrix_path: Path
) -> NewEntities:
    """Raises a TunerError, with the reason, if there is no time or room for a usable model."""
    is_over = budget.timed and budget.total <= 0
    if is_over or main.clock.interrupted.is_set():
        raise TunerError("No time was left for one.")
    config, data = _config(main.config, champion), _by_entity(data, name)
    costs, scorer = Costs(data, budget), main.problem.scorer
    splits = choose_splits(
        data, None, partial(plan_folds, costs, main.pool.size), config.seed, _rows(main.problem.splits, data)
    )
    hidden = tuple(place for column in data.entities[name] for place in data.places(column))
    problem = replace(Problem.of(data, scorer, splits, config.seed), hidden=hidden)
    protocol = protocol_of(data, problem)
    main.pool.deliver(problem, matrix_path)
    setup = Setup(config, problem, protocol.terms, Space(config, data, scorer), costs, main.clock, main.pool)
    try:
        developed = develop(setup, protocol, refit(setup, search(setup, History()), rivals=[]))
    except TunerError:
        raise TunerError("Its search gave no model within the budget and the limits.") from None
    best = developed.refitted.best
    if best.was_cut_by_time and was_still_improving(best, scorer.stopping.metric):
        raise TunerError("The budget was too short to train one.")
    return NewEntities(Fallback(name, developed.champion), developed.scores)


def _rows(splits: Splits, data: Dataset) -> np.ndarray:
    """Those that the champion may train on, before any thinning, which the new splits do afresh."""
    if splits.thinning == 1:
        return splits.refit
    rows = np.arange(len(data.target))
    return np.setdiff1d(rows, splits.holdout) if splits.protocol == FixedHoldout.name else rows


def _config(config: StudyConfig, champion: Model) -> StudyConfig:
    changes: dict[str, object] = {"trials": config.trials and min(config.trials, POLICY.new_entity_trials)}
    if config.max_model_mb:
        room = config.max_model_mb - sum(map(member_bytes, champion.all_members)) / 1e6
        if room <= 0:
            raise TunerError("`max_model_mb` leaves no room for one.")
        changes["max_model_mb"] = room
    return config.model_copy(update=changes)


def _by_entity(data: Dataset, name: str) -> Dataset:
    """The table as one of groups. A row of a rare or missing entity keeps its own key."""
    entities = scramble(hash_numbers(data.matrix[:, data.places(name)[0]].astype(float)))
    keys = np.where(is_unseen(data.schema, name, data.matrix), data.keys, entities)
    origin = np.full_like(data.origin, GIVEN)
    return replace(data, keys=keys, group_column=name, time=None, time_column=None, origin=origin)
