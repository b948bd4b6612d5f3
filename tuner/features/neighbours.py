"""The targets of a row's nearest training rows. The model holds those rows."""

import numpy as np

from tuner.features.coordinates import MAX_DIMENSIONS, coordinates
from tuner.features.recipe import Recipe
from tuner.features.rows import Rows
from tuner.runtime.features import Neighbours

_MAX_POINTS = 20_000


def neighbours(rows: Rows, relevance: np.ndarray) -> tuple[Neighbours, np.ndarray]:
    space, kept = coordinates(rows, relevance, power=0.3), rows.sample(_MAX_POINTS)
    step = Neighbours(
        **vars(space),
        points=space.locate(kept.matrix),
        targets=kept.responses().astype(np.float32),
        are_shares=np.array(rows.n_classes > 0),
    )
    if rows.time is not None and kept.time is not None:
        time, kept_time = rows.time, kept.time
        columns = step.apply(rows.matrix, lambda block: kept_time >= time[block, None])
        columns[time <= kept_time.min()] = np.nan
        return step, columns

    order = np.argsort(kept.groups, kind="stable")
    first, last = (np.searchsorted(kept.groups[order], rows.groups, side) for side in ("left", "right"))

    def own_group(block: slice) -> tuple[np.ndarray, np.ndarray]:
        sizes = last[block] - first[block]
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return np.repeat(np.arange(len(sizes)), sizes), order[np.repeat(first[block], sizes) + within]

    return step, step.apply(rows.matrix, own_group)


def _seconds(rows: int, width: float) -> float:
    per_pair = 5e-10 + min(width, MAX_DIMENSIONS) * 1.8e-11
    return rows * (3e-6 + min(rows, _MAX_POINTS) * per_pair)


RECIPE = Recipe(neighbours, lambda outputs: 2 * outputs + 2, _seconds, predicts_target=True, stores_rows=True)
