"""What every way of splitting needs."""

import numpy as np

from tuner.data.dataset import Dataset
from tuner.training.splits import sampled_places

Pair = tuple[np.ndarray, np.ndarray]  # training rows, and validation rows

TELLING_MINORITY = 60  # rows outside the commonest class that a part should have
_CLASS_ROWS = 20  # of each class, that a training sample keeps


def apart(data: Dataset, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`rows` without `others`, their copies and their groups."""
    is_taken = np.zeros(len(data.groups), bool)
    is_taken[data.groups[others]] = True
    groups: np.ndarray = data.groups[rows]
    return rows[~is_taken[groups]]


def minority(data: Dataset, rows: np.ndarray) -> int:
    """The rows outside the commonest class: all of them, in a regression."""
    return int((~data.is_commonest_class[rows]).sum()) if data.classes else len(rows)


def sample(data: Dataset, rows: np.ndarray, size: int, seed: int) -> np.ndarray:
    """`size` of the rows at random, or more if a rare class needs them."""
    size = max(size, TELLING_MINORITY * len(rows) // max(minority(data, rows), 1))
    if size >= len(rows):
        return rows
    return rows[sampled_places(len(rows), size, data.groups[rows] if data.task == "ranking" else None, seed)]


def training_sample(data: Dataset, rows: np.ndarray, size: int, seed: int) -> np.ndarray:
    chosen = sample(data, rows, size, seed)
    if not data.classes:
        return chosen
    lacking = np.flatnonzero(np.bincount(data.target[chosen], minlength=len(data.classes)) < _CLASS_ROWS)
    target: np.ndarray = data.target[rows]
    parts = [chosen]
    for code in lacking:
        of_class: np.ndarray = rows[target == code]
        parts.append(of_class[:_CLASS_ROWS])
    return np.unique(np.concatenate(parts))
