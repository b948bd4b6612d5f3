"""A large table with a rare class is cut down by its commonest class alone, so that no rare row is lost."""

import numpy as np

from tuner.data.dataset import GIVEN, Dataset
from tuner.evaluation.splitting.parts import minority

_COMMON_PER_RARE = 100  # more rows of the commonest class than this teach next to nothing


def thinned(data: Dataset, rows: np.ndarray, affordable_rows: int | None, seed: int) -> tuple[np.ndarray, int]:
    """The rows to use, and how many each one of the commonest class then stands for."""
    if not data.classes or affordable_rows is None:
        return rows, 1
    is_common = data.is_commonest_class[rows] & (data.origin[rows] == GIVEN)
    factor = int(is_common.sum()) // max(_COMMON_PER_RARE * minority(data, rows), affordable_rows)
    if factor < 2:
        return rows, 1
    is_drawn = np.random.default_rng(seed).integers(factor, size=len(rows)) == 0
    return rows[is_drawn | ~is_common], factor
