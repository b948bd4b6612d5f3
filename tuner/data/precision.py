"""Keeping a column's values apart in 32 bits, whatever their offset, scale and outliers. Their order never changes."""

from dataclasses import replace

import numpy as np

from tuner.runtime.column import Column
from tuner.runtime.schema import LARGEST

_SAMPLE = 1000
_FAR = 1000  # times its range from zero, a column is always shifted
_FINEST_STEP = 2e-7  # scikit-learn's trees take closer values for one
_USUAL_SPREADS = 1e-4, 1e12  # outside these, sums of squares and the libraries' own thresholds fail
_MERGED_SHARE = 0.01  # of the rows may become one value
_ROUNDING = 1e-15  # 0.1 + 0.2 is 0.3
_KNOTS = 128  # among the rows, and again among the distinct values


def fitted_to(column: Column, numbers: np.ndarray) -> Column:
    """With the simplest transformation that does it."""
    stride = max(1, len(numbers) // _SAMPLE)
    sample = numbers[::stride]
    if np.isfinite(sample).sum() < _SAMPLE // 10:  # mostly blank, or a small table
        sample = numbers
    sample = sample[np.isfinite(sample)]
    values, counts = np.unique(sample, return_counts=True)
    if len(values) < 2:
        return column
    with np.errstate(over="ignore", invalid="ignore"):
        is_far = abs(sample[0]) > _FAR * (values[-1] - values[0])
        middle, scale = float(values[len(values) // 2]), _scale(values)
        for shift in (float(values[0]) if is_far else 0.0, middle):
            moved = replace(column, shift=shift, scale=scale)
            if _merged_rows(values, counts, moved.features(values)[:, 0]) <= _MERGED_SHARE * len(sample):
                return moved
    shares = np.linspace(0, 1, _KNOTS)
    knots = np.union1d(*(np.quantile(each, shares, method="nearest") for each in (sample, values)))
    return replace(column, knots=knots.tolist())


def _scale(values: np.ndarray) -> float:
    """A power of two, which changes no digit. Outliers cannot sway the usual step between values."""
    steps = np.diff(values)
    spread = np.sort(steps)[(len(steps) - 1) // 2] * len(steps)
    if _USUAL_SPREADS[0] <= spread <= _USUAL_SPREADS[1] or not np.isfinite(spread):
        return 1.0
    return float(2.0 ** -max(np.round(np.log2(spread)), np.finfo(float).minexp))


def _merged_rows(values: np.ndarray, counts: np.ndarray, moved: np.ndarray) -> int:
    """The most rows that a tree could no longer tell from those of one other value."""
    kept = np.round(np.clip(moved, -LARGEST, LARGEST).astype(np.float32).astype(float) / _FINEST_STEP)
    is_new = np.append(True, np.diff(values) > _ROUNDING * np.abs(values[1:]))
    counts, kept = np.add.reduceat(counts, np.flatnonzero(is_new)), kept[is_new]
    firsts = np.flatnonzero(np.append(True, np.diff(kept) > 0))
    return int((np.add.reduceat(counts, firsts) - np.maximum.reduceat(counts, firsts)).max())
