"""The champion's fallback for rows whose entity it has never seen, and its score on such entities.

If many rows are of pooled rare entities, training has met unseen ones, and those rows give the score and intervals.
Otherwise a short search makes a second model, which never reads the entity's column and holds whole entities out.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tuner.config import StudyConfig
from tuner.data.dataset import GIVEN, Dataset
from tuner.data.entities import is_common
from tuner.data.row_keys import hash_numbers, scramble
from tuner.errors import TunerError
from tuner.evaluation.development import Developed, develop
from tuner.evaluation.prediction_intervals import intervals_from
from tuner.evaluation.protocols import FixedHoldout, protocol_of
from tuner.evaluation.protocols.base import Protocol
from tuner.evaluation.splitting.choice import choose_splits
from tuner.evaluation.uncertainty import Jackknife, Score
from tuner.evaluation.verdict import was_still_improving
from tuner.runtime.model import Fallback, Model, unseen_and_missing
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

_FEWEST_SCORED_ROWS = 5
_LARGEST_ENTITY = 3  # times the average one's rows


@dataclass(frozen=True)
class NewEntities:
    fallback: Fallback
    scores: dict[str, Score]


def needing_a_search(data: Dataset) -> list[str]:
    return [name for name in data.entities if not is_common(unseen_and_missing(data.schema, name, data.matrix)[0])]


def budget_share(config: StudyConfig, data: Dataset) -> float:
    return 0.0 if config.plain else len(needing_a_search(data)) * POLICY.new_entity_share


def from_rare_entities(protocol: Protocol, developed: Developed, name: str) -> NewEntities:
    problem, refitted, scored = protocol.problem, developed.refitted, developed.scored
    # A holdout alone has too few of these rows.
    rows, firsts = np.unique(np.append(scored.rows, problem.splits.validation_rows), return_index=True)
    raw = np.vstack([scored.raw, refitted.calibration * refitted.ensemble.valid()])[firsts]
    is_rare = unseen_and_missing(protocol.data.schema, name, problem.matrix[rows])[0]
    if is_rare.sum() < _FEWEST_SCORED_ROWS:
        raise TunerError("The holdout has too few rows with rare values.")
    rows, metric = rows[is_rare], problem.scorer.metric
    predictions = problem.scorer.predictions(raw[is_rare], developed.champion.class_tilt)
    jackknife = Jackknife(problem, rows, by_time=False)
    score = jackknife.interval(metric, jackknife.scores(metric, predictions))
    intervals = None if problem.n_classes else intervals_from(problem.target[rows] - predictions)
    model = replace(developed.champion, members=[], fallbacks=[], intervals=intervals)
    return NewEntities(_fallback(protocol.data, name, model), {f"new_{name}": score})


def from_a_search(
    main: Setup, data: Dataset, name: str, champion: Model, budget: Budget, matrix_path: Path
) -> NewEntities:
    """Raises a TunerError, with the reason, if there is no time or room for a usable model."""
    if main.config.plain:
        raise TunerError("`plain` allows only one booster.")
    is_over = budget.timed and budget.total <= 0
    if is_over or main.clock.interrupted.is_set():
        raise TunerError("No time was left to train one.")
    config, data = _config(main.config, champion), _by_entity(data, name)
    costs, scorer = Costs(data, budget), main.problem.scorer
    rows = _evened_out(data, _rows(main.problem.splits, data), config.seed)
    splits = choose_splits(data, None, partial(plan_folds, costs, main.pool.size), config.seed, rows)
    hidden = tuple(place for column in data.entities[name] for place in data.places(column))
    problem = replace(Problem.of(data, scorer, splits, config.seed), hidden=hidden)
    protocol = protocol_of(data, problem)
    main.pool.deliver(problem, matrix_path)
    space = Space(config, data, scorer, seeks_plain=False)
    setup = Setup(config, problem, protocol.terms, space, costs, main.clock, main.pool)
    try:
        developed = develop(setup, protocol, refit(setup, search(setup, History()), rivals=[]))
    except TunerError:
        raise TunerError("Its search gave no model within the budget and the limits.") from None
    best = developed.refitted.best
    if best.was_cut_by_time and was_still_improving(best, scorer.stopping.metric):
        raise TunerError("The budget was too short to train one.")
    return NewEntities(_fallback(data, name, developed.champion), developed.scores)


def _fallback(data: Dataset, name: str, model: Model) -> Fallback:
    is_missing = unseen_and_missing(data.schema, name, data.matrix)[1]
    return Fallback(name, model, serves_missing=not is_common(is_missing))


def _rows(splits: Splits, data: Dataset) -> np.ndarray:
    """Those that the champion may train on, before any thinning, which the new splits do afresh."""
    if splits.thinning == 1:
        return splits.refit
    rows = np.arange(len(data.target))
    return np.setdiff1d(rows, splits.holdout) if splits.protocol == FixedHoldout.name else rows


def _evened_out(data: Dataset, rows: np.ndarray, seed: int) -> np.ndarray:
    """Without most rows of the largest entities, whose quirks would otherwise pass for the rule."""
    keys = pd.Series(data.keys[rows], rows).sample(frac=1, random_state=seed)
    sizes = keys.value_counts()
    most_rows = math.ceil(_LARGEST_ENTITY * sizes[sizes > 1].mean()) if sizes.max() > 1 else 1
    return np.sort(keys.groupby(keys).head(most_rows).index.to_numpy())


def _config(config: StudyConfig, champion: Model) -> StudyConfig:
    changes: dict[str, object] = {"trials": config.trials and min(config.trials, POLICY.new_entity_trials)}
    if config.max_model_mb:
        room = config.max_model_mb - sum(map(member_bytes, champion.all_members)) / 1e6
        if room <= 0:
            raise TunerError("`max_model_mb` leaves no room for a second model.")
        changes["max_model_mb"] = room
    return config.model_copy(update=changes)


def _by_entity(data: Dataset, name: str) -> Dataset:
    """The table as one of groups. A row of a rare or missing entity keeps its own key."""
    entities = scramble(hash_numbers(data.matrix[:, data.places(name)[0]].astype(float)))
    is_unseen, is_missing = unseen_and_missing(data.schema, name, data.matrix)
    keys = np.where(is_unseen | is_missing, data.keys, entities)
    origin = np.full_like(data.origin, GIVEN)
    return replace(data, keys=keys, group_column=name, time=None, time_column=None, origin=origin)
