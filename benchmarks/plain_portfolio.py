"""Learn the plain boosters that a search tries first, from the tables that are not set aside for judging.

Configurations are fitted on one fold of each table. Each task's portfolio then grows greedily by the configuration
that most lowers the loss of the best one so far, for the time that it costs.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.portfolio import (
    OWN_TASK_WEIGHT,
    TREE_KEYS,
    TREES,
    USUAL,
    draw_candidates,
    evaluate,
    further_tables,
    prepared,
    save,
)
from benchmarks.tables import read_tables
from tuner.features.recipes import PLAIN_RECIPE
from tuner.training.problem import Problem
from tuner.training.trial import Trial

_ONE_BY_ONE = {"lightgbm.max_cat_to_onehot": 64, "xgboost.max_cat_to_onehot": 64}
_FEW_TOGETHER = {"lightgbm.max_cat_threshold": 6, "xgboost.max_cat_threshold": 4}
_FURTHER_TREES = [(16, 5, 0.8, 1.0, 30.0, False), (12, 10, 0.9, 1.0, 10.0, True), (96, 3, 0.9, 0.8, 10.0, True)]


def candidates_of(count: int) -> list[dict[str, Any]]:
    usual = [USUAL | dict(zip(TREE_KEYS, trees, strict=True)) for trees in [*TREES.values(), *_FURTHER_TREES]]
    usual += [each | {"backend": "xgboost"} for each in usual[:3]]
    with_levels = [each | _ONE_BY_ONE | _FEW_TOGETHER for each in usual]
    everything = [
        *with_levels,
        *usual[:2],
        *(each | {"loss": "tweedie"} for each in with_levels[:3]),
        *draw_candidates(count),
    ]
    return [{key: value for key, value in each.items() if key not in PLAIN_RECIPE} for each in everything]


def log_losses(problem: Problem, trials: list[Trial]) -> np.ndarray:
    """On the validation and the holdout rows together."""
    fold = problem.splits.folds[0]
    rows = np.concatenate([fold.valid, fold.holdout])
    return np.log(
        [problem.loss(rows, np.vstack([trial.valid, trial.holdout[: len(fold.holdout)]])) for trial in trials]
    )


def grown(losses: np.ndarray, seconds: np.ndarray, weights: np.ndarray, size: int, usual: int) -> list[int]:
    """`losses` is tables × candidates, of which the first are `usual`."""
    chosen, standing = [], np.quantile(losses, 0.75, axis=1)
    while len(chosen) < size:
        changes = standing[:, None] - losses
        # The root keeps one table with large differences from choosing for all.
        gains = weights @ (np.sqrt(np.maximum(changes, 0)) - (0 if chosen else np.sqrt(np.maximum(-changes, 0))))
        gains[
            chosen if chosen else slice(usual, None)
        ] = -np.inf  # the first may be the only trial, so it is a usual one
        chosen.append(int(np.argmax(gains / seconds**0.25)))
        standing = losses[:, chosen].min(axis=1)
        ratio = np.exp(np.average(standing - losses.min(axis=1), weights=weights))
        print(f"  candidate {chosen[-1]}, {seconds[chosen[-1]]:.2f} s: {ratio:.4f} of the best")
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--candidates", type=int, default=35)
    parser.add_argument("--size", type=int, default=8)
    arguments = parser.parse_args()
    tables = {t.name: (pd.read_parquet(t.path), t.task) for t in read_tables(arguments.data) if not t.judged}
    tables |= further_tables()
    candidates = candidates_of(arguments.candidates)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        futures = {name: pool.submit(evaluate, name, *table, candidates, True) for name, table in tables.items()}
        results = {name: future.result() for name, future in futures.items()}
    losses = np.array([log_losses(prepared(*tables[name])[0], trials) for name, trials in results.items()])
    seconds, portfolio = np.mean([[trial.seconds for trial in trials] for trials in results.values()], axis=0), {}
    for task in ("regression", "binary", "multiclass"):
        print(task)
        weights = np.array([OWN_TASK_WEIGHT if own == task else 1.0 for _, own in tables.values()])
        portfolio[task] = [
            candidates[place]
            for place in grown(losses, seconds, weights, arguments.size, len(candidates) - arguments.candidates)
        ]
    save("plain", portfolio)


if __name__ == "__main__":
    main()
