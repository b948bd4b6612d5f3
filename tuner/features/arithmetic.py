"""Differences and ratios of the most relevant columns, which axis-parallel cuts find slowly."""

from itertools import combinations

import numpy as np

from tuner.features.recipe import Recipe
from tuner.features.relevance import most_relevant
from tuner.features.rows import Rows
from tuner.runtime.features import Arithmetic

_OPERANDS = 6


def arithmetic(rows: Rows, relevance: np.ndarray) -> tuple[Arithmetic, np.ndarray]:
    pairs = list(combinations(most_relevant(rows, relevance, _OPERANDS), 2))
    step = Arithmetic(np.array(pairs, int).reshape(-1, 2))
    return step, step.apply(rows.matrix)


RECIPE = Recipe(arithmetic, columns=lambda outputs: _OPERANDS * (_OPERANDS - 1))
