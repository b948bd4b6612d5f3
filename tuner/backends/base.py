"""What a backend declares and does. Early stopping, pruning and deadlines are decided outside it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from tuner.runtime.boosters import Booster

Params = dict[str, Any]
# Called after every round with a function that gives the watched rows' margins. True means stop.
AfterRound = Callable[[Callable[[], np.ndarray]], bool]
# Gives the booster cut to a number of rounds. Its margins leave out the start.
Trees = Callable[[int], Booster]

TREE_PARAMETERS = frozenset({"max_depth", "max_leaves", "subsample", "min_samples_leaf", "max_features", "l2"})


@dataclass(frozen=True)
class Task:
    features: np.ndarray  # float32, NaN where missing
    target: np.ndarray  # class codes, or values scaled to about one
    start: np.ndarray  # the margins to boost from, rows × outputs
    watched: np.ndarray  # rows to report on; there may be none
    watched_start: np.ndarray
    n_classes: int = 0
    weight: np.ndarray | None = None
    categorical: list[int] = field(default_factory=list)
    monotone: list[int] = field(default_factory=list)  # per feature; empty if there are no constraints
    seed: int = 0
    threads: int = 1
    binned: dict[Any, Any] = field(default_factory=dict)  # lasts as long as these features are in use

    def with_every_class(self) -> Task:
        """For libraries that refuse a class with no rows: a copy of the first row stands in for each."""
        absent = np.setdiff1d(np.arange(self.n_classes), self.target) if self.n_classes else np.zeros(0)
        if not len(absent):
            return self
        rows = np.append(np.arange(len(self.target)), [0] * len(absent))
        weight = None if self.weight is None else self.weight[rows]
        return replace(
            self,
            features=self.features[rows],
            target=np.append(self.target, absent),
            start=self.start[rows],
            weight=weight,
        )


class Backend(ABC):
    losses: ClassVar[dict[str, str]]  # shared name: the library's
    parameters: ClassVar[frozenset[str]]  # the shared parameters that it has
    estimators: ClassVar[tuple[str, str] | None] = None  # its own scikit-learn regressor and classifier
    monotone_losses: ClassVar[tuple[str, ...]] = ()  # the losses under which it keeps monotone constraints
    native_categories: ClassVar[bool] = False
    any_start: ClassVar[bool] = True  # False if it can only boost from a constant
    cell_seconds: ClassVar[float]  # a first guess at one tree's cost per row, feature and level of depth
    leaf_seconds: ClassVar[float]  # and per leaf, besides scanning bins

    @property
    def obstacle(self) -> str | None:
        """Why it cannot run with the installed library, if it cannot."""
        return None

    @abstractmethod
    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        """Add rounds until `after_round` says stop, which it does by `params["n_estimators"]`."""

    def settings(self, task: Task, params: Params) -> Params:
        """`params` as keyword arguments of the library's own scikit-learn class."""
        raise NotImplementedError


def renamed(params: Params, names: dict[str, str]) -> Params:
    return {theirs: params[ours] for ours, theirs in names.items() if ours in params}
