"""What a recipe of derived columns declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.features.rows import Rows


@dataclass(frozen=True)
class Recipe:
    # From the rows and each column's relevance: the step for new rows, and its columns for these rows.
    learn: Callable[[Rows, np.ndarray], tuple[Any, np.ndarray]]
    columns: Callable[[int], int]  # how many it adds, by the model's number of outputs
    seconds: Callable[[int, float], float] = lambda rows, width: 0.0  # a first guess, besides making the columns
    predicts_target: bool = False  # which leaves the trees less to do
    stores_rows: bool = False  # such a recipe is tried only on request
