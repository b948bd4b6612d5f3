"""The configurations that a search tries first. `benchmarks/portfolio.py` learns them."""

import json
import math
from collections import deque
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import cycle

from tuner.backends import get_backend
from tuner.backends.base import TREE_PARAMETERS, Params
from tuner.backends.natives import is_plain, key_of
from tuner.config import StudyConfig
from tuner.metrics import RANKING_LOSSES
from tuner.schedule.costs import Costs
from tuner.search.space import Space

_MEDIAN_ROWS, _MOST_ROWS = 5000, 45_000  # about those of the tables that it was learned on
_OPENING = 4  # entries, before each other backend gets its first trial
_USUAL_RATE = 0.07
_LEARNED = {*TREE_PARAMETERS, "learning_rate", "split_features"}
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


def _entries(by_task: dict[str, list[Params]], task: str) -> list[Params]:
    """A ranking borrows the trees and features of a regression, and goes through its own losses in turn."""
    if task != "ranking":
        return by_task[task]
    return [entry | {"loss": loss} for entry, loss in zip(by_task["regression"], cycle(RANKING_LOSSES))]


def _grown(entry: Params, n_rows: int) -> Params:
    """More rows bear larger trees, up to where their cost outweighs it, and need less noise at each split."""
    growth = math.sqrt(min(max(n_rows, _MEDIAN_ROWS), _MOST_ROWS) / _MEDIAN_ROWS)
    return entry | {
        "max_depth": entry["max_depth"] + round(math.log2(growth)),
        "max_leaves": round(entry["max_leaves"] * growth),
        "split_features": min(entry["split_features"] * max(n_rows / _MOST_ROWS, 1), 1),
    }


def _with_native_names(entry: Params, space: Space) -> Params:
    """So that an entry also says where to start in a range that the study gives under a library's own name."""
    shared = {"learning_rate": _USUAL_RATE} | entry
    return entry | {key: shared[ours] for key, ours in twins(space).items() if ours in shared}


def twins(space: Space) -> dict[str, str]:
    """The stated parameters of libraries that have a shared name, with that name."""
    libraries = {name: library for name in space.backends if (library := get_backend(name).library)}
    names = {key_of(name, theirs): ours for name, each in libraries.items() for ours, theirs in each.names.items()}
    return {key: ours for key, ours in names.items() if key in space.stated and ours in _LEARNED}


@dataclass(frozen=True)
class Portfolio:
    opening: deque[Params] = field(default_factory=deque)  # with a plain booster of each backend
    full: deque[Params] = field(default_factory=deque)  # that may have features of ours
    plain: deque[Params] = field(default_factory=deque)

    @classmethod
    def of(cls, config: StudyConfig, space: Space, costs: Costs, is_time_ordered: bool) -> Portfolio:
        if config.sampler != "tpe":
            return cls()
        learned = json.loads(files(__package__).joinpath("portfolio.json").read_bytes())
        full, plain = (
            [_grown(entry, space.n_rows) for entry in _entries(learned[kind], space.task)] for kind in ("full", "plain")
        )
        full, plain = ([_with_native_names(entry, space) for entry in entries] for entries in (full, plain))
        if space.has_text:  # trees need many rounds to redraw what the text's linear model says
            full.insert(0, full[0] | {"start": "linear"})
        elif is_time_ordered:  # only a linear start carries a trend forward, so even the shortest study tries one
            full.insert(1, full[0] | {"start": "linear"})
        if space.task in ("binary", "multiclass"):
            full.insert(_OPENING, full[0] | {"loss": "exponential"})
        full = [] if space.only_plain else [space.locate(entry) for entry in full]
        plain = [space.as_plain(each) for each in map(space.locate, plain) if space.proposes_plain(each["backend"])]

        if not (full and plain):
            first = full or plain
        elif space.is_wide or space.has_text or costs.cheapest_encoding != "native":
            # A plain booster may be too slow or too weak for the only trial.
            first = [full[0], plain[0], *full[1:]]
        else:  # the first entries of the two are much alike
            first = [plain[0], *full[1:]]
            full.insert(_OPENING, full.pop(0))
        opening = first[: 1 if config.trials else _OPENING]
        for backend in space.backends:
            has_plain = space.proposes_plain(backend)
            if not any(each["backend"] == backend and is_plain(each) == has_plain for each in opening):
                modest = space.locate(_FIRST_TRIAL | {"backend": backend})
                own = (each for each in (plain if has_plain else full) if each["backend"] == backend)
                opening.append(next(own, space.as_plain(modest) if has_plain else modest))
        full, plain = ([each for each in entries if each not in opening] for entries in (full, plain))
        return cls(deque(opening), deque(full), deque(plain))
