"""Splits in which the past predicts the future. No moment is on two sides."""

import numpy as np

from tuner.evaluation.splitting.parts import Pair

HORIZON = 0.2  # the share of the rows that is predicted at once
_EARLIEST_ORIGIN = 0.4  # the share that the first fold trains on
_USUAL_STEP = 0.1


def _origin(time: np.ndarray, share: float) -> float:
    """The last moment of the earliest `share` of the rows, and never the last moment of all."""
    earlier = time[time < time.max()].astype(float)
    return min(np.quantile(time, share, method="lower"), earlier.max(initial=-np.inf))


def latest(time: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows[time[rows] > _origin(time[rows], 1 - HORIZON)]


def forward_folds(time: np.ndarray, rows: np.ndarray, count: int) -> list[Pair]:
    """Newest first. Each looks as far ahead as the score does, so that what holds up wins, and so they overlap."""
    time = time[rows].astype(float)
    pairs: dict[float, Pair] = {}  # by origin, which few distinct times can repeat
    step = min(_USUAL_STEP, (1 - HORIZON - _EARLIEST_ORIGIN) / max(count - 1, 1))
    for share in 1 - HORIZON - step * np.arange(count):
        origin = _origin(time, share)
        end = max(np.quantile(time, min(share + HORIZON, 1), method="higher"), time[time > origin].min())
        pairs.setdefault(origin, (rows[time <= origin], rows[(time > origin) & (time <= end)]))
    return list(pairs.values())
