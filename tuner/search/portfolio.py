"""The configurations that a search tries first. `benchmarks/portfolio.py` learns them."""

import json
import math
from importlib.resources import files

from tuner.backends.base import Params
from tuner.search.space import Space

_MEDIAN_ROWS, _MOST_ROWS = 5000, 45_000  # about those of the tables that it was learned on
# Modest, because these backends cost the most per tree.
_FIRST_TRIAL: Params = {
    "pace": 1.7,
    "max_depth": 4,
    "max_leaves": 16,
    "subsample": 0.7,
    "max_features": 0.4,
    "min_samples_leaf": 10,
    "max_bins": 63,
}


def _grown(entry: Params, n_rows: int) -> Params:
    """More rows bear larger trees, up to where their cost outweighs it, and need less noise at each split."""
    growth = math.sqrt(min(max(n_rows, _MEDIAN_ROWS), _MOST_ROWS) / _MEDIAN_ROWS)
    return entry | {
        "max_depth": entry["max_depth"] + round(math.log2(growth)),
        "max_leaves": round(entry["max_leaves"] * growth),
        "split_features": min(entry["split_features"] * max(n_rows / _MOST_ROWS, 1), 1),
    }


def starting_proposals(space: Space, every_backend_after: int, is_time_ordered: bool) -> list[Params]:
    """The learned portfolio, with a trial for each other backend after its first few entries."""
    learned = json.loads(files(__package__).joinpath("portfolio.json").read_bytes())
    proposals = [space.locate(_grown(entry, space.n_rows)) for entry in learned[space.task]]
    if is_time_ordered:  # only a linear start carries a trend forward, so even the shortest study tries one
        proposals.insert(1, space.locate(_grown(learned[space.task][0], space.n_rows) | {"start": "linear"}))
    opening, rest = proposals[:every_backend_after], proposals[every_backend_after:]
    for backend in space.backends:
        if all(proposal["backend"] != backend for proposal in opening):
            own = next((proposal for proposal in rest if proposal["backend"] == backend), None)
            opening.append(own or space.locate(_FIRST_TRIAL | {"backend": backend}))
    return opening + [proposal for proposal in rest if proposal not in opening]
