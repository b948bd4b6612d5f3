"""Predictions for rows that no choice saw. A table too small to keep rows back is searched again, part by part."""

from dataclasses import dataclass

import numpy as np

from tuner.errors import TunerError, one_line
from tuner.runtime.model import Model
from tuner.search.attempt import pooled
from tuner.search.portfolio import starting_proposals
from tuner.search.setup import Setup
from tuner.training.blending import Blend, choose_blend
from tuner.training.fitting import Job, fit
from tuner.training.problem import Problem
from tuner.training.trial import Trial

_SHORT_LIST = 4
_BUDGET_SHARE = 0.3


@dataclass(frozen=True)
class Judged:
    rows: np.ndarray
    raw: np.ndarray
    predictions: np.ndarray  # as the metric reads them, the decision threshold applied


def judged_holdout(problem: Problem, blend: Blend, model: Model, threads: int) -> Judged:
    rows = problem.splits.searches[0][0].untouched
    if np.isin(rows[:1], problem.splits.refit).any():
        raw = blend.untouched() * sum(member.weight for member in model.members)
    else:
        raw = model.raw_from_matrix(problem.matrix[rows], threads)
    return Judged(rows, raw, problem.scorer.predictions(raw, model.class_tilt))


def judged_nested(setup: Setup) -> Judged:
    """Each part is predicted by a blend that was chosen, stopped and thresholded without it."""
    problem, config, space = setup.problem, setup.config, setup.space
    searches = {number: problem.splits.searches[number] for number in problem.splits.judged}
    n_fits, rows = sum(map(len, searches.values())), len(problem.splits.searches[1][0].train)
    seconds = _BUDGET_SHARE * setup.budget.total * setup.pool.size / n_fits
    wanted = space.listed or starting_proposals(space, _SHORT_LIST)
    short_list = [
        {"learning_rate": 0.1} | space.resolve(space.locate(entry) | entry)
        for entry in wanted[: min(_SHORT_LIST, config.trials or _SHORT_LIST)]
    ]
    # These fits stop sooner than a first guess says, and two unlike configurations are the least that is fair.
    while len(short_list) > 2 and 0.4 * sum(setup.costs.fit_seconds(params, rows) for params in short_list) > seconds:
        short_list.pop()
    futures = {
        (number, place, fold): setup.pool.submit(
            fit,
            Job(
                params, setup.stopping(params, seconds=1.5 * seconds / len(short_list)), fold, number, keep_model=False
            ),
        )
        for number, folds in searches.items()
        for place, params in enumerate(short_list)
        for fold in range(len(folds))
    }
    parts = []
    for number, folds in searches.items():
        valid_rows, trials, failure = problem.validation_rows(number), [], ""
        for place, params in enumerate(short_list):
            try:
                valid, untouched = pooled(
                    problem, [futures[number, place, fold].result() for fold in range(len(folds))]
                )
                trials.append(Trial(params, loss=problem.loss(valid_rows, valid), valid=valid, untouched=untouched))
            except Exception as error:
                failure = f"{params['backend']}: {one_line(error)}"
        if not trials:
            raise TunerError(f"No trial gave a usable model: every fit failed. {failure}.")
        blend = choose_blend(
            problem,
            valid_rows,
            sorted(trials, key=lambda trial: trial.loss),
            lambda members: len(members) <= config.max_members,
        )
        tilt = problem.scorer.best_tilt(problem.target[valid_rows], blend.valid(), problem.weights(valid_rows))
        parts.append((folds[0].untouched, blend.untouched(), problem.scorer.predictions(blend.untouched(), tilt)))
    return Judged(*(np.concatenate(column) for column in zip(*parts, strict=True)))
