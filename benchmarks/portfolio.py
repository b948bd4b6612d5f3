"""Learn the starting portfolio from the tables that are not set aside for judging, and from generated ones.

Random configurations are fitted on one fold of each table. Each task's portfolio then grows greedily by the
configuration that most lowers the ensemble's loss on holdout rows, for the time that it costs.
"""

import argparse
import json
import pickle
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn import datasets
from threadpoolctl import threadpool_limits

from benchmarks.tables import WORK, read_tables
from studies.generate import linear_deliveries
from tuner.config import StudyConfig
from tuner.data.loading import load_dataset
from tuner.evaluation.splitting.choice import choose_splits
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.schedule.plan import Plan
from tuner.search.space import Space
from tuner.training.ensemble import choose_ensemble
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.training.stopping import Stopping
from tuner.training.trial import Trial

OUTPUT = Path(__file__).resolve().parents[1] / "tuner" / "search" / "portfolio.json"
FIT_SECONDS = 0.5
OWN_TASK_WEIGHT = 4  # a task has too few tables to learn from alone
NARROWED = {
    "max_depth": {"low": 3, "high": 16},
    "max_leaves": {"low": 6, "high": 128},
    "min_samples_leaf": {"low": 2, "high": 60},
    "max_features": {"low": 0.3, "high": 1.0},
    "split_features": {"low": 0.4, "high": 1.0},
    "subsample": {"low": 0.7, "high": 1.0},
    "l2": {"low": 0.01, "high": 10.0},
}
# Random draws rarely hit the settings that practitioners favour, so these compete too.
USUAL = {"backend": "lightgbm", "loss": "squared", "max_depth": 14, "subsample": 0.9, "l2": 1.0, "max_bins": 255}
TREE_KEYS = ("max_leaves", "min_samples_leaf", "max_features", "split_features", "smoothing", "extra_trees")
TREES = {
    "small": (8, 15, 0.6, 0.6, 30.0, False),
    "middling": (24, 8, 0.8, 0.5, 10.0, False),
    "large": (64, 5, 0.9, 0.5, 30.0, False),
    "thin": (24, 8, 0.5, 1.0, 0.0, False),
    "random": (48, 4, 0.8, 1.0, 0.0, True),
    "small and random": (12, 5, 0.5, 1.0, 10.0, True),
}
RECIPES = [
    ("pairs", "constant", "none"),
    ("pairs", "linear", "none"),
    ("target", "constant", "kernel"),
    ("target", "linear", "kernel"),
    ("target", "constant", "arithmetic"),
    ("target", "linear", "projections"),
]
PLAIN = [(trees, (encoding, "constant", "none")) for trees in list(TREES)[:5] for encoding in ("target", "native")]
USUAL_CANDIDATES = [
    USUAL | dict(zip((*TREE_KEYS, "encoding", "start", "derived"), (*TREES[trees], *recipe), strict=True))
    for trees, recipe in [*PLAIN, *product(("small", "middling", "small and random"), RECIPES)]
]


def further_tables() -> dict[str, tuple[pd.DataFrame, str]]:
    """Generated ones, and the digits that come with scikit-learn."""

    def frame(inputs: np.ndarray, target: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(inputs).add_prefix("x").assign(target=target)

    clusters = datasets.make_classification(
        6000, 16, n_informative=8, n_classes=8, n_clusters_per_class=3, flip_y=0.03, random_state=0
    )
    many = datasets.make_classification(8000, 20, n_informative=12, n_classes=20, class_sep=1.5, random_state=0)
    rng = np.random.default_rng(0)
    cells = rng.integers(0, [20, 7, 4, 3, 10, 10], (12_000, 6))
    effects = (
        rng.normal(size=(20, 3))[cells[:, 0], cells[:, 3]] / 2
        + np.sin(cells[:, 4] * cells[:, 2] / 5) / 2
        + (cells[:, 1] > 4) * cells[:, 5] / 10
    )
    return {
        "demand": (frame(cells, rng.poisson(30 * np.exp(effects))), "regression"),
        "deliveries": (linear_deliveries(5000).rename(columns={"minutes": "target"}), "regression"),
        "friedman": (frame(*datasets.make_friedman1(3000, noise=2, random_state=0)), "regression"),
        "clusters": (frame(*clusters), "multiclass"),
        "many classes": (frame(*many), "multiclass"),
        "digits": (frame(*datasets.load_digits(return_X_y=True)), "multiclass"),
    }


def prepared(
    table: pd.DataFrame, task: str, backends: Sequence[str] = ("lightgbm", "xgboost")
) -> tuple[Problem, Space, Costs]:
    config = StudyConfig(
        data=table, target="target", task=task, time_column="none", space=NARROWED, backends=list(backends)
    )
    data = load_dataset(config)
    scorer = make_scorer(config, data)
    splits = choose_splits(data, None, lambda n_rows, least_folds: Plan(least_folds), 0)
    return Problem.of(data, scorer, splits, 0), Space(config, data, scorer), Costs(data, Budget.of(8))


def draw_candidates(count: int) -> list[dict[str, Any]]:
    space = prepared(*further_tables()["deliveries"])[1]
    study, rng = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), np.random.default_rng(0)
    candidates = []
    for number in range(count):
        drawn = {
            key: float(f"{value:.2g}") if isinstance(value, float) else value
            for key, value in study.ask(space.dimensions).params.items()
        }
        drawn |= {
            "backend": "lightgbm" if rng.random() < 0.8 else "xgboost",
            "loss": str(rng.choice(["squared", "huber", "tweedie"], p=[0.6, 0.2, 0.2])),
        }
        # More of them use the table's own columns alone, which cost least to learn and to predict with.
        drawn |= {"derived": "none"} if number % 4 == 0 else {}
        candidates.append(
            {key: value for key, value in drawn.items() if key not in ("pace", "quantile")}
            | {"huber_delta": max(drawn["huber_delta"], 1.5)}
        )
    return candidates


def evaluate(
    name: str, table: pd.DataFrame, task: str, candidates: list[dict[str, Any]], plain: bool = False
) -> list[Trial]:
    """Kept on disk, so that the script resumes."""
    kept = WORK / ("plain_portfolio" if plain else "portfolio") / f"{name}.pickle"
    trials = pickle.loads(kept.read_bytes()) if kept.exists() else []
    threadpool_limits(1)
    problem, space, costs = prepared(table, task)
    cache, fold = FoldCache(problem), problem.splits.folds[0]
    for candidate in candidates[len(trials) :]:
        proposal = space.locate(candidate)
        params = space.resolve(space.as_plain(proposal) if plain else proposal)
        params["learning_rate"] = costs.rate(params, len(fold.train), FIT_SECONDS)
        result = fit(cache, Job(params, Stopping(5000, tolerance=1e-4, seconds=4 * FIT_SECONDS), 0, keep_model=False))
        trial = Trial(
            params,
            fold_rounds=[result.rounds],
            fold_endings=[result.ended],
            valid=result.valid,
            holdout=result.holdout,
        )
        trial.loss = problem.loss(fold.valid, result.valid)
        trial.round_seconds = (result.seconds - result.setup_seconds) / result.rounds_run
        trial.seconds = result.seconds - result.setup_seconds + costs.setup_seconds(params, len(fold.train))
        costs.observe([trial], len(fold.train))
        trials.append(trial)
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_bytes(pickle.dumps(trials))
    return trials


def blended_loss(problem: Problem, trials: list[Trial]) -> float:
    """On the validation and the holdout rows together: a few weights overfit less than few rows mislead."""
    fold = problem.splits.folds[0]
    rows = np.concatenate([fold.valid, fold.holdout])
    joined = [
        Trial(t.params, valid=np.vstack([t.valid, t.holdout])) for t in sorted(trials, key=lambda trial: trial.loss)
    ]
    return problem.loss(rows, choose_ensemble(problem, rows, joined, lambda _: True, steps=4).valid())


def grown(problems: dict[str, Problem], results: dict[str, list[Trial]], weights: list[float], size: int) -> list[int]:
    """The places of the chosen candidates, in the order to try them."""

    def log_losses(chosen: list[int]) -> np.ndarray:
        return np.log([blended_loss(problems[name], [trials[i] for i in chosen]) for name, trials in results.items()])

    seconds = np.average([[trial.seconds for trial in trials] for trials in results.values()], 0, weights)
    alone = np.array([log_losses([i]) for i in range(len(seconds))])
    chosen: list[int] = []
    standing = np.quantile(alone, 0.75, axis=0)
    while len(chosen) < size:
        # The first entry may be the only trial that a short budget allows, so it is a plain, usual one.
        options = {
            i: log_losses([*chosen, i]) for i in range(len(seconds) if chosen else len(PLAIN)) if i not in chosen
        }
        # The root keeps one table with large differences from choosing for all.
        gains = {
            i: np.dot(weights, np.sign(standing - new) * np.abs(standing - new) ** 0.5)
            / seconds[i] ** (0.5 if chosen else 0)
            for i, new in options.items()
        }
        chosen.append(max(gains, key=lambda i: gains[i]))
        standing = options[chosen[-1]]
        ratio = np.exp(np.average(standing - alone.min(axis=0), weights=weights))
        print(f"  candidate {chosen[-1]}, {seconds[chosen[-1]]:.2f} s: {ratio:.4f} of the best single")
    return chosen


def save(kind: str, portfolio: dict[str, list[dict[str, Any]]]) -> None:
    """With an entry on each line."""
    kinds = []
    for name, by_task in (json.loads(OUTPUT.read_text()) | {kind: portfolio}).items():
        lists = {task: ",\n".join(f"    {json.dumps(each)}" for each in entries) for task, entries in by_task.items()}
        tasks = ",\n".join(f'  "{task}": [\n{entries}\n  ]' for task, entries in lists.items())
        kinds.append(f' "{name}": {{\n{tasks}\n }}')
    OUTPUT.write_text("{\n" + ",\n".join(kinds) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--candidates", type=int, default=45)
    parser.add_argument("--size", type=int, default=12)
    arguments = parser.parse_args()
    tables = {
        t.name: (pd.read_parquet(t.path), t.task) for t in read_tables(arguments.data) if not t.judged
    } | further_tables()
    candidates = USUAL_CANDIDATES + draw_candidates(arguments.candidates)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        futures = {name: pool.submit(evaluate, name, *table, candidates) for name, table in tables.items()}
        results = {name: future.result() for name, future in futures.items()}
    problems = {name: prepared(*table)[0] for name, table in tables.items()}
    portfolio = {}
    for task in ("regression", "binary", "multiclass"):
        print(task)
        weights = [OWN_TASK_WEIGHT if own == task else 1.0 for _, own in tables.values()]
        portfolio[task] = [candidates[place] for place in grown(problems, results, weights, arguments.size)]
    save("full", portfolio)


if __name__ == "__main__":
    main()
