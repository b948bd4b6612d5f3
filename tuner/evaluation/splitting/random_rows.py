"""Splits for new rows that are like random ones. Copies and groups share a key, and so stay together."""

import math

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.data.row_keys import scramble
from tuner.evaluation.splitting.parts import TELLING_MINORITY, Pair, minority
from tuner.training.splits import no_rows

MOST_HOLDOUT_ROWS = 20_000
LARGEST_SHARE, _USUAL_SHARE = 0.2, 0.1
_TELLING_ROWS, _TELLING_GROUPS = 1500, 100
# With fewer than these, a holdout would tell too little, and every row is scored by cross-validation.
_NEEDED_ROWS, _NEEDED_GROUPS, _NEEDED_MINORITY = 600, 60, 150
_NEEDED_LARGE_GROUPS = 15  # if the budget cannot afford to cross-validate them
_FEWEST_HELD_GROUPS = 3
_STRATA, _STRATUM_GROUPS = 10, 20


def by_key(data: Dataset, rows: np.ndarray, share: float) -> np.ndarray:
    """A share of the rows that depends on no seed, and on no other row."""
    return rows[scramble(data.keys[rows]) < np.uint64(share * 2**64)]


def random_holdout(data: Dataset, rows: np.ndarray, is_large: bool) -> np.ndarray:
    """Its share never rises with the table, so that appended data moves no searched row into it."""
    n_groups, n_minority = len(pd.unique(data.groups[rows])), minority(data, rows)
    needed_groups = _NEEDED_LARGE_GROUPS if is_large else _NEEDED_GROUPS
    if len(rows) < _NEEDED_ROWS or n_minority < _NEEDED_MINORITY or n_groups < needed_groups:
        return no_rows()
    for_rows = min(max(_TELLING_ROWS / len(rows), _USUAL_SHARE), MOST_HOLDOUT_ROWS / len(rows))
    share = min(max(for_rows, _TELLING_GROUPS / n_groups, TELLING_MINORITY / n_minority), LARGEST_SHARE)
    chosen = by_key(data, rows, share)
    is_lopsided = not share / 4 < len(chosen) / len(rows) < 1 / 2  # as groups of very unequal size can make it
    return no_rows() if is_lopsided or len(pd.unique(data.groups[chosen])) < _FEWEST_HELD_GROUPS else chosen


def random_folds(data: Dataset, rows: np.ndarray, parts: int, count: int, seed: int) -> list[Pair]:
    """`count` pairs. Past `parts`, the rows are dealt again."""
    deals = [_dealt(data, rows, parts, seed * 1000 + repeat) for repeat in range(math.ceil(count / parts))]
    return [(rows[deal != part], rows[deal == part]) for deal in deals for part in range(parts)][:count]


def _dealt(data: Dataset, rows: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """Each row's part. Groups are sorted by class or size of target, shuffled within that, and dealt in turn."""
    groups, keys = pd.factorize(data.keys[rows])
    strata: np.ndarray = np.bincount(groups, data.target[rows]) / np.bincount(groups)
    if not data.classes:
        n_strata = min(len(keys) // _STRATUM_GROUPS, _STRATA)
        strata = np.searchsorted(np.quantile(strata, np.arange(1, n_strata) / max(n_strata, 1)), strata)
    shuffled = np.argsort(scramble(keys + np.uint64(1 + seed)))
    part = np.empty(len(keys), int)
    part[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(keys)) % parts
    return part[groups]
