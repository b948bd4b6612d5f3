"""Principal components of the most relevant columns."""

from dataclasses import replace

import numpy as np

from tuner.features.coordinates import MAX_DIMENSIONS
from tuner.features.recipe import Recipe
from tuner.features.relevance import most_relevant
from tuner.features.rows import Rows, standardising
from tuner.runtime.features import Linear

_COMPONENTS = 16
_PROJECTED_ROWS = 10_000


def projections(rows: Rows, relevance: np.ndarray) -> tuple[Linear, np.ndarray]:
    scaler = standardising(rows.matrix, most_relevant(rows, relevance, MAX_DIMENSIONS))
    design = scaler.apply(rows.sample(_PROJECTED_ROWS).matrix)
    weakest_first = np.linalg.eigh(design.T @ design).eigenvectors
    axes = np.fliplr(weakest_first)[:, :_COMPONENTS]
    step = replace(scaler, coefficients=scaler.coefficients @ axes, intercept=np.zeros(axes.shape[1]))
    return step, step.apply(rows.matrix)


RECIPE = Recipe(projections, columns=lambda outputs: _COMPONENTS)
