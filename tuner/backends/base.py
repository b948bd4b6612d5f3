"""What a backend declares and does. Early stopping, pruning and deadlines are decided outside it."""

import json
import pkgutil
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
_KEPT_BINNINGS = 8


@dataclass(frozen=True)
class Task:
    features: Any  # float32 with NaN where missing, or whatever matrix a user's pipeline gives
    target: np.ndarray  # class codes or values
    start: np.ndarray  # the margins to boost from, rows × outputs; zero in a plain fit, where the library chooses
    watched: Any  # rows to report on; there may be none
    watched_start: np.ndarray
    n_classes: int = 0
    weight: np.ndarray | None = None
    categorical: list[int] = field(default_factory=list)
    monotone: list[int] = field(default_factory=list)  # per feature; empty if there are no constraints
    seed: int = 0
    threads: int = 1
    binned: dict[Any, Any] = field(default_factory=dict)  # lasts as long as these features are in use
    is_plain: bool = False
    is_verbatim: bool = False  # `natives` say everything, and the shared parameters only describe them
    natives: Params = field(default_factory=dict)  # the library's own parameters, which overrule the shared ones
    spread: float = 1.0  # the target's standard deviation
    curvature: float = 1.0  # of the loss at an average row, beside that under a target and weights of about one
    level_ranks: dict[int, np.ndarray] = field(default_factory=dict)  # by column, each code's place in sorted order
    pools: dict[int, int] = field(default_factory=dict)  # by column, the code of its rare levels
    query_sizes: np.ndarray | None = None  # in a ranking, whose queries' rows lie together

    @property
    def level_codes(self) -> dict[int, np.ndarray]:
        """What a plain fit renumbers levels to. Their order changes what a seed samples."""
        return self.level_ranks if self.is_plain else {}

    def stored_codes(self) -> str:
        return json.dumps({place: codes.tolist() for place, codes in self.level_codes.items()})

    def bins(self, key: Any, make: Callable[[], Any]) -> Any:
        """A library's binned form of the features, made once for each of the latest keys."""
        if key not in self.binned:
            if len(self.binned) >= _KEPT_BINNINGS:
                del self.binned[next(iter(self.binned))]
            self.binned[key] = make()
        return self.binned[key]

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


@dataclass(frozen=True)
class Library:
    """A library's scikit-learn classes, and how it names things."""

    regressor: str
    classifier: str
    names: dict[str, str]  # shared parameter: the library's
    ranker: str = ""
    rounds: str = "n_estimators"
    objective: str = "objective"
    # Objectives beside those in `Backend.losses`, each with the loss whose link it has.
    objectives: dict[str, str] = field(default_factory=dict)
    lists: dict[str, int] = field(default_factory=dict)  # parameters with values by column, and how deeply nested
    own_stopping: Params = field(default_factory=dict)  # what turns its own early stopping off
    refused: dict[str, str] = field(default_factory=dict)  # parameters that a study cannot have, with the reason
    bad_name_characters: str = ""  # in a column's name
    reads_categories: bool = True  # of pandas' category type
    reads_text: bool = False
    reads_missing: bool = True
    keeps_32_bits: bool = False  # of each feature
    reads_labels: bool = True  # or only the numbers from 0
    ignores_rare_levels: bool = False
    most_levels: int | None = None

    def class_path(self, task: str) -> str:
        return {"regression": self.regressor, "ranking": self.ranker}.get(task, self.classifier)

    def defaults(self, is_classifier: bool) -> Params:
        return pkgutil.resolve_name(self.classifier if is_classifier else self.regressor)().get_params()


class Backend(ABC):
    losses: ClassVar[dict[str, str]]  # shared name: the library's
    added_losses: ClassVar[tuple[str, ...]] = ()  # that it has only through gradients of ours
    two_class_losses: ClassVar[tuple[str, ...]] = ()  # that it lacks for more classes
    parameters: ClassVar[frozenset[str]]  # the shared parameters that it has
    library: ClassVar[Library | None] = None  # None if no class of a library repeats its fits
    fixed_natives: ClassVar[Params] = {}  # unless the study states them
    category_natives: ClassVar[dict[str, tuple[Any, ...]]] = {}  # searched where it splits on categories
    unlisted_fractions: ClassVar[tuple[str, ...]] = ()  # parameters whose defaults do not show that they are such
    monotone_losses: ClassVar[tuple[str, ...]] = ()  # the losses under which it keeps monotone constraints
    native_categories: ClassVar[bool] = False  # outside plain fits too
    skips_zeros: ClassVar[bool] = False  # so that a column of mostly zeros costs it little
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

    def translated(self, task: Task, params: Params) -> Params:
        """The shared parameters in the library's names and the task's units."""
        raise NotImplementedError

    def settings(self, task: Task, params: Params) -> Params:
        """Keyword arguments of the library's own scikit-learn class, but for the rounds and the categories."""
        if task.is_verbatim:
            return {"learning_rate": params["learning_rate"]} | task.natives
        return self.translated(task, params) | task.natives

    def category_settings(self, places: list[int], width: int) -> Params:
        """What tells the class that these columns of numbers are codes of categories."""
        return {}

    def frame_settings(self, names: list[Any]) -> Params:
        """What it needs to read these columns of a DataFrame as categories."""
        return {}

    def intercept(self, booster: Booster) -> np.ndarray | float:
        """What a plain fit adds to its trees' margins."""
        return 0.0

    def native_names(self) -> dict[str, str]:
        """Each name that the library takes, with the one that is used for it here."""
        if self.library is None:
            return {}
        return {name: name for is_classifier in (False, True) for name in self.library.defaults(is_classifier)}

    def fractions(self) -> set[str]:
        """Those of its parameters that are not whole numbers."""
        defaults = self.library.defaults(is_classifier=False) if self.library else {}
        return {*self.unlisted_fractions, *(name for name, value in defaults.items() if isinstance(value, float))}

    def ruled_out(self, natives: Params) -> set[str]:
        """The shared parameters that the library cannot have beside these."""
        return set()

    def can_stop_early(self, natives: Params) -> bool:
        """False if later rounds change earlier trees."""
        return True


def renamed(params: Params, names: dict[str, str]) -> Params:
    return {theirs: params[ours] for ours, theirs in names.items() if ours in params}


def rounded(value: float) -> float:
    """To as many digits as are worth pasting."""
    return float(f"{value:.4g}")


def in_units(task: Task, params: Params) -> Params:
    """Shared parameters are stated for a target and weights of about one."""
    factors = {"l2": task.curvature, "huber_delta": task.spread}
    return params | {name: rounded(params[name] * by) for name, by in factors.items() if name in params and by != 1}
