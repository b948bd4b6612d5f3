"""The prediction of a kernel ridge regression: a smooth function, which trees draw poorly."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from tuner.features.centres import random_centres
from tuner.features.coordinates import coordinates
from tuner.features.recipe import Recipe
from tuner.features.rows import INNER_FOLDS, Rows
from tuner.runtime.features import Kernel

_MAX_CENTRES = 600
_CLUSTERED_ROWS = 10_000
_KERNEL_WIDTH = 0.5  # of the rows' spread
_PENALTIES = (0.003, 0.03, 0.3, 3)


def kernel(rows: Rows, relevance: np.ndarray) -> tuple[Kernel, np.ndarray]:
    space = coordinates(rows, relevance, power=0.4)
    points, roots, folds = space.locate(rows.matrix), np.sqrt(rows.weights)[:, None], rows.inner_folds()
    responses = rows.responses()
    responses = responses - responses.mean(axis=0)
    centres = random_centres(points[rows.places(_CLUSTERED_ROWS)], _MAX_CENTRES)
    width = np.sqrt(points.var(axis=0).sum()) * _KERNEL_WIDTH + 1
    step = Kernel(**vars(space), centres=centres, width=np.array(width), coefficients=np.zeros(0))

    bases = [step.basis(points[folds == fold]) for fold in range(INNER_FOLDS)]
    weighted = [(basis * roots[folds == fold], (responses * roots)[folds == fold]) for fold, basis in enumerate(bases)]
    grams, moments = [a.T @ a for a, _ in weighted], [a.T @ b for a, b in weighted]
    gram, moment, smoothness = sum(grams), sum(moments), step.basis(centres) + 1e-4 * np.eye(len(centres))

    def solved(penalty: float, for_fold: int | None) -> np.ndarray:
        left, right = gram, moment
        if for_fold is not None:
            hidden = [for_fold] if rows.time is None else range(for_fold, INNER_FOLDS)
            left, right = gram - sum(grams[i] for i in hidden), moment - sum(moments[i] for i in hidden)
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(left + penalty * smoothness, check_finite=False), right)

    tried = 0 if rows.time is None else folds.max()
    design, wanted = weighted[tried]
    penalty = min(_PENALTIES, key=lambda penalty: ((design @ solved(penalty, tried) - wanted) ** 2).sum())
    columns = np.full(responses.shape, np.nan)
    for fold, basis in enumerate(bases):
        has_no_past = rows.time is not None and fold == 0
        if not has_no_past:
            columns[folds == fold] = basis @ solved(penalty, fold)
    return replace(step, coefficients=solved(penalty, None)), columns


def _seconds(rows: int, width: float) -> float:
    return min(rows / _MAX_CENTRES, 1) ** 2 * (0.04 + rows * 1.8e-5)


RECIPE = Recipe(kernel, lambda outputs: outputs, _seconds, predicts_target=True)
