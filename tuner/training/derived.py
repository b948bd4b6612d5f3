"""Columns that show a tree what its axis-parallel cuts find slowly."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import scipy.linalg

from tuner.runtime.features import Arithmetic, Coordinates, Kernel, Linear, Neighbours
from tuner.training.centres import random_centres
from tuner.training.rows import INNER_FOLDS, Rows, standardising

_MAX_DIMENSIONS = 32
_MAX_POINTS = 20_000
_MAX_CENTRES = 600
_CLUSTERED_ROWS = 10_000
_KERNEL_WIDTH = 0.5  # of the rows' spread


def relevance_of(rows: Rows) -> np.ndarray:
    """Each column's share of the gain in a few quick rounds."""
    sample = rows.sample(3000)
    objective = {"objective": "multiclass", "num_class": rows.n_classes} if rows.n_classes > 2 else {"objective": "l2"}
    settings = objective | {
        "learning_rate": 0.2,
        "feature_fraction_bynode": 0.5,
        "max_bin": 31,
        "num_leaves": 24,
        "min_data_in_leaf": min(10, len(sample.target) // 10),
        "num_threads": 1,
        "force_col_wise": True,
        "verbose": -1,
    }
    target = sample.target if rows.n_classes else sample.responses()[:, 0]
    data = lightgbm.Dataset(sample.matrix, target, weight=sample.weight)
    gains = (
        lightgbm.train(
            settings, data, max(30 // max(rows.n_classes - 1, 1), 2), keep_training_booster=True
        ).feature_importance("gain")
        + 1e-9
    )
    return gains / gains.sum()


def _most_relevant(rows: Rows, relevance: np.ndarray, count: int) -> np.ndarray:
    return rows.numeric[np.argsort(-relevance[rows.numeric], kind="stable")[:count]]


def arithmetic(rows: Rows, relevance: np.ndarray) -> tuple[Arithmetic, np.ndarray]:
    step = Arithmetic(np.array(list(combinations(_most_relevant(rows, relevance, 6), 2)), int).reshape(-1, 2))
    return step, step.apply(rows.matrix)


def projections(rows: Rows, relevance: np.ndarray) -> tuple[Linear, np.ndarray]:
    scaler = standardising(rows.matrix, _most_relevant(rows, relevance, _MAX_DIMENSIONS))
    design = scaler.apply(rows.sample(10_000).matrix)
    axes = np.linalg.eigh(design.T @ design)[1][:, ::-1][:, :16]
    step = replace(scaler, coefficients=scaler.coefficients @ axes, intercept=np.zeros(axes.shape[1]))
    return step, step.apply(rows.matrix)


def _space(rows: Rows, relevance: np.ndarray, power: float) -> Coordinates:
    columns = _most_relevant(rows, relevance, _MAX_DIMENSIONS)
    values = pd.DataFrame(rows.sample(2000).matrix[:, columns], dtype=float)
    centre = values.median().fillna(0).to_numpy()
    knee = 2 * (values - centre).abs().mean().fillna(1).replace(0, 1).to_numpy()
    spread = np.arcsinh((values - centre) / knee).std().fillna(1).clip(lower=0.3).to_numpy()
    stretch = relevance[columns] ** power / spread
    scale = 300 / np.linalg.norm(stretch)  # small enough for exact distances
    return Coordinates(columns, centre, knee, scale * stretch)


def neighbours(rows: Rows, relevance: np.ndarray) -> tuple[Neighbours, np.ndarray]:
    space, kept = _space(rows, relevance, 0.3), rows.sample(_MAX_POINTS)
    step = Neighbours(
        **vars(space),
        points=space.locate(kept.matrix),
        targets=kept.responses().astype(np.float32),
        are_shares=np.array(rows.n_classes > 0),
    )
    order = np.argsort(kept.groups, kind="stable")
    first, last = (np.searchsorted(kept.groups[order], rows.groups, side) for side in ("left", "right"))

    def own_group(block: slice) -> tuple[np.ndarray, np.ndarray]:
        sizes = last[block] - first[block]
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return np.repeat(np.arange(len(sizes)), sizes), order[np.repeat(first[block], sizes) + within]

    return step, step.apply(rows.matrix, own_group)


def kernel(rows: Rows, relevance: np.ndarray) -> tuple[Kernel, np.ndarray]:
    space = _space(rows, relevance, 0.4)
    points, responses, roots, folds = (
        space.locate(rows.matrix),
        rows.responses(),
        np.sqrt(rows.weights)[:, None],
        rows.inner_folds(),
    )
    responses = responses - responses.mean(axis=0)
    centres = random_centres(points[rows.places(_CLUSTERED_ROWS)], _MAX_CENTRES)
    step = Kernel(
        **vars(space),
        centres=centres,
        width=np.array(np.sqrt(points.var(axis=0).sum()) * _KERNEL_WIDTH + 1),
        coefficients=np.zeros(0),
    )
    bases = [step.basis(points[folds == fold]) for fold in range(INNER_FOLDS)]
    weighted = [(basis * roots[folds == fold], (responses * roots)[folds == fold]) for fold, basis in enumerate(bases)]
    grams, moments = [a.T @ a for a, _ in weighted], [a.T @ b for a, b in weighted]
    gram, moment, smoothness = sum(grams), sum(moments), step.basis(centres) + 1e-4 * np.eye(len(centres))

    def solved(penalty: float, without: int | None) -> np.ndarray:
        left, right = (gram, moment) if without is None else (gram - grams[without], moment - moments[without])
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(left + penalty * smoothness, check_finite=False), right)

    penalty = min((0.003, 0.03, 0.3, 3), key=lambda p: ((weighted[0][0] @ solved(p, 0) - weighted[0][1]) ** 2).sum())
    columns = np.empty(responses.shape)
    for fold, basis in enumerate(bases):
        columns[folds == fold] = basis @ solved(penalty, fold)
    return replace(step, coefficients=solved(penalty, None)), columns


DERIVED: dict[str, Callable[[Rows, np.ndarray], tuple[Any, np.ndarray]]] = {
    "arithmetic": arithmetic,
    "projections": projections,
    "neighbours": neighbours,
    "kernel": kernel,
}
