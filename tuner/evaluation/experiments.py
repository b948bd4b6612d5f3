"""The deep report's experiments: a tuned configuration with one thing changed at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.evaluation.ablation import with_loss
from tuner.search.setup import Setup
from tuner.training.fitting import Job, fit
from tuner.training.splits import Fold
from tuner.training.trial import Trial

SWEEP = ((0.3, 50), (0.1, 200), (0.05, 400), (0.03, 700), (0.01, 2000))
_LOOSE: Params = {
    "max_depth": 12,
    "max_leaves": 255,
    "subsample": 1.0,
    "min_samples_leaf": 1,
    "max_features": 1.0,
    "l2": 0.0,
    "split_features": 1.0,
    "smoothing": 0.0,
    "extra_trees": False,
}
_LEVERS: Params = {"max_depth": 4, "subsample": 0.7, "min_samples_leaf": 30, "max_features": 0.5, "l2": 10.0}
_ROW_SHARES = (0.125, 0.25, 0.5)  # all rows give the tuned trial itself


def _with_share(fold: Fold, share: float) -> Fold:
    count = max(int(share * len(fold.train)), 2)
    return replace(fold, train=np.sort(np.random.default_rng(0).permutation(fold.train)[:count]))


def run_experiments(setup: Setup, best: Trial) -> dict[str, list[dict[str, Any]]]:
    """On all of its folds, so that each score compares with the trial's own."""
    problem, space, folds = setup.problem, setup.space, setup.problem.splits.folds
    n_rows = len(folds[0].train)
    base = {key: value for key, value in best.params.items() if key != "n_estimators"}
    has = get_backend(base["backend"]).parameters
    loose = (
        base | {key: value for key, value in _LOOSE.items() if key in has} | {"learning_rate": 0.1, "n_estimators": 200}
    )
    levers = {key: value for key, value in _LEVERS.items() if key in has}
    variants: dict[str, dict[str, tuple[Params, float]]] = {
        "sweep": {
            f"{rate} × {rounds}": (base | {"learning_rate": rate, "n_estimators": rounds}, 1) for rate, rounds in SWEEP
        },
        "levers": {"none": (loose, 1)}
        | {f"{key} = {value}": (loose | {key: value}, 1) for key, value in levers.items()}
        | {"all together": (loose | levers, 1)},
        "losses": {
            loss: (with_loss(setup, base | {"plain": False}, loss), 1)
            for loss in space.losses_of(base["backend"], searched_only=False)
        },
        "rows": {f"{max(int(share * n_rows), 2):,}": (best.params, share) for share in _ROW_SHARES},
    }
    futures = {
        (section, label): [
            setup.pool.submit(fit, Job(params, setup.stopping(params), _with_share(fold, share), keep_model=False))
            for fold in folds
        ]
        for section, entries in variants.items()
        for label, (params, share) in entries.items()
    }
    results: dict[str, list[dict[str, Any]]] = {section: [] for section in variants}
    as_score, rows = problem.scorer.metric.as_loss, np.concatenate([fold.valid for fold in folds])
    for (section, label), pending in futures.items():
        if not any(future.exception() for future in pending):
            fits = [future.result() for future in pending]
            validation = as_score(problem.loss(rows, np.vstack([each.valid for each in fits])))
            train, seconds = np.mean([(as_score(each.train_loss), each.seconds) for each in fits], axis=0)
            results[section].append({"label": label, "train": train, "validation": validation, "seconds": seconds})
    tuned = {"train": as_score(best.train_loss), "validation": as_score(best.loss)}
    results["rows"].append(tuned | {"label": f"{n_rows:,}"})
    return results | {"tuned": [tuned | {"label": f"trial {best.number}"}]}
