"""What may be searched, under names that all backends share, and how a study file narrows it."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError, did_you_mean
from tuner.features.recipes import RECIPE_CHOICES, stores_rows
from tuner.features.screening import SCREENED_COLUMNS
from tuner.losses import LOSSES
from tuner.training.scoring import Scorer
from tuner.training.trial import CHOICES


@dataclass(frozen=True)
class Number:
    default: float
    searched: tuple[float, float] | None  # None if it is searched only on request
    legal: tuple[float, float]
    log: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.default, int)

    def between(self, low: float, high: float, log: bool) -> BaseDistribution:
        return IntDistribution(int(low), int(high), log=log) if self.is_whole else FloatDistribution(low, high, log=log)


NUMBERS = {
    "learning_rate": Number(0.1, None, (1e-6, 1), log=True),
    "pace": Number(1.0, (0.6, 1.7), (0.01, 100), log=True),  # multiplies the learning rate that the budget affords
    "n_estimators": Number(100, None, (1, 100_000), log=True),
    "max_depth": Number(6, (1, 16), (1, 64), log=True),
    "max_leaves": Number(64, (4, 255), (2, 131_072), log=True),
    "subsample": Number(1.0, (0.5, 1.0), (0.01, 1)),
    "min_samples_leaf": Number(20, (1, 200), (1, 10**9), log=True),
    "max_features": Number(1.0, (0.15, 1.0), (0.001, 1)),
    "split_features": Number(1.0, (0.25, 1.0), (0.001, 1)),  # of the tree's features, drawn anew at each split
    "smoothing": Number(0.0, None, (0, 1e9)),  # the rows' worth of its parent's value in a leaf
    "l2": Number(1.0, (0.001, 50), (0, 1e9), log=True),
    "max_bins": Number(255, None, (4, 65_535)),
    "huber_delta": Number(1.35, (0.3, 5), (0.001, 1000), log=True),  # in standard deviations of the target
    "quantile": Number(0.5, (0.4, 0.6), (0.001, 0.999)),
    "tweedie_power": Number(1.5, (1.1, 1.9), (1.001, 1.999)),
}
_SEARCHED_STEPS = {"max_bins": (63, 255, 1023), "smoothing": (0.0, 10.0, 30.0, 100.0)}


class Space:
    """A proposal has a value for every dimension. `resolve` makes it the parameters that its backend really has."""

    def __init__(self, config: StudyConfig, data: Dataset, scorer: Scorer) -> None:
        self.task, self.n_rows = data.task, len(data.target)
        self._monotone, self._has_categories = any(data.monotone), bool(data.schema.categorical)
        self._choices = CHOICES | {
            "backend": tuple(dict.fromkeys(config.backends)),
            "loss": _possible_losses(data, scorer),
        }
        self._stated, self._is_wide = config.space, data.matrix.shape[1] > 2 * SCREENED_COLUMNS
        if not config.backends:
            raise TunerError("`backends` is empty. List at least one, such as lightgbm.")
        for name in config.backends:
            get_backend(name)
        self.dimensions = self._default_dimensions(scorer)
        self.dimensions |= {name: self._narrowed(name, wanted) for name, wanted in config.space.items()}
        if "learning_rate" in self.dimensions:
            del self.dimensions["pace"]
        self.unusable = {name: reason for name in self.options("backend") if (reason := self._unusable(name))}
        self.backends = [name for name in self.options("backend") if name not in self.unusable]
        if not self.backends:
            reasons = "; ".join(f"{name} {reason}" for name, reason in self.unusable.items())
            raise TunerError(f"No backend can run this study: {reasons}. Change `backends` or `space`.")
        self.dimensions["backend"] = CategoricalDistribution(self.backends)
        for name in config.space if config.sampler == "grid" else ():
            if not isinstance(self.dimensions[name], CategoricalDistribution):
                raise TunerError(f"A grid needs a list of values for {name}, not a range.")
        self.listed = [self._candidate(wanted) for wanted in config.candidates]  # to be tried first
        if config.sampler == "grid" and not (config.candidates and self._lists_nothing()):
            self.listed += self._grid()
        choices = [*self.listed, *({"derived": derived} for derived in self.options("derived"))]
        self.stores_rows = any(map(stores_rows, choices)) and not self._monotone

    def options(self, name: str) -> list[Any]:
        dimension: Any = self.dimensions[name]
        return list(dimension.choices)

    def locate(self, params: Params) -> Params:
        """The nearest proposal inside the space."""
        proposal = {}
        for name, dimension in self.dimensions.items():
            value: Any = params.get(name, NUMBERS[name].default if name in NUMBERS else None)
            if isinstance(dimension, FloatDistribution | IntDistribution):
                proposal[name] = min(max(value, dimension.low), dimension.high)
            else:
                proposal[name] = min(
                    self.options(name), key=lambda option: abs(option - value) if name in NUMBERS else option != value
                )
        return proposal

    def contains(self, params: Params) -> bool:
        nearest = self.resolve(self.locate(params))
        same_rate = "learning_rate" not in self.dimensions or nearest["learning_rate"] == params["learning_rate"]
        return same_rate and nearest | {"learning_rate": 0} == params | {"learning_rate": 0}

    def resolve(self, proposal: Params) -> Params:
        """Without a `learning_rate` if the budget is to set it."""
        name = proposal["backend"]
        backend, losses = get_backend(name), self.losses_of(name)
        stated_is_usable = proposal["loss"] in self.losses_of(name, searched_only=False)
        loss = LOSSES[proposal["loss"] if stated_is_usable else losses[0]]
        wanted = {
            "backend",
            "learning_rate",
            "n_estimators",
            *RECIPE_CHOICES,
            loss.extra,
            *backend.parameters,
        }
        params = {key: value for key, value in proposal.items() if key in wanted}
        params["loss"] = loss.name
        if loss.log_link or not backend.any_start or self._monotone:
            params["start"] = "constant"
        if params["encoding"] != "pairs" or self._monotone:
            by_target = self._has_categories and not (backend.native_categories and params["encoding"] == "native")
            params["encoding"] = "target" if by_target else "native"
        if self._monotone:
            params["derived"] = "none"
            if "smoothing" in params:  # LightGBM smooths a leaf after it has checked the constraint
                params["smoothing"] = 0.0
        return params

    def _grid(self) -> list[Params]:
        """Every combination of the listed values. What is not listed keeps its default."""
        names = [*(name for name in self._stated if name != "backend"), "backend"]
        return [dict(zip(names, values, strict=True)) for values in product(*map(self.options, names))]

    def _lists_nothing(self) -> bool:
        return all(len(self.options(name)) == 1 for name in self._stated)

    def _candidate(self, wanted: Params) -> Params:
        checked = {name: self._checked(name, value) for name, value in wanted.items()}
        backend = checked.get("backend", self.backends[0])
        if backend not in self.backends:
            raise TunerError(
                f"The candidate {wanted} cannot run: this study's backends are {', '.join(self.backends)}."
            )
        losses = self.losses_of(backend, searched_only=False)
        if checked.get("loss", losses[0]) not in losses:
            raise TunerError(f"The candidate {wanted} cannot run: here {backend} has the losses {', '.join(losses)}.")
        return checked

    def _default_dimensions(self, scorer: Scorer) -> dict[str, BaseDistribution]:
        dimensions = {name: n.between(*n.searched, n.log) for name, n in NUMBERS.items() if n.searched}
        dimensions |= {name: CategoricalDistribution(options) for name, options in self._choices.items()}
        dimensions["derived"] = CategoricalDistribution(
            [derived for derived in self._choices["derived"] if not stores_rows({"derived": derived})]
        )
        dimensions["loss"] = CategoricalDistribution(
            [loss for loss in scorer.metric.losses if loss in self._choices["loss"]]
        )
        dimensions |= {name: CategoricalDistribution(steps) for name, steps in _SEARCHED_STEPS.items()}
        if "max_features" in self._stated:  # then that is all the feature sampling that the user expects
            del dimensions["split_features"]
        dimensions["min_samples_leaf"] = IntDistribution(1, min(200, max(self.n_rows // 15, 1)), log=True)
        if not self._is_wide:
            del dimensions["columns"]
        if "quantile" in scorer.metric.options:
            dimensions["quantile"] = CategoricalDistribution([scorer.quantile])
        return dimensions

    def _narrowed(self, name: str, wanted: Any) -> BaseDistribution:
        if not isinstance(wanted, dict):
            values = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
            return CategoricalDistribution(
                list(dict.fromkeys(self._checked(name, value) for value in values or [None]))
            )
        low, high = (self._checked(name, wanted.get(end)) for end in ("low", "high"))
        if name not in NUMBERS or low > high or set(wanted) - {"low", "high", "log"}:
            raise TunerError(f"A range for {name} is written {{low = 1, high = 2}}, lowest first; got {wanted}.")
        return NUMBERS[name].between(low, high, bool(wanted.get("log", NUMBERS[name].log)) and low > 0)

    def _checked(self, name: str, value: Any) -> Any:
        if name in self._choices:
            if value not in self._choices[name]:
                raise TunerError(
                    f"{name} cannot be {value!r} in this study. "
                    f"{did_you_mean(str(value), map(str, self._choices[name]))}"
                )
            return value
        if name not in NUMBERS:
            raise TunerError(f"There is no parameter {name!r}. {did_you_mean(name, [*NUMBERS, *self._choices])}")
        number, (low, high) = NUMBERS[name], NUMBERS[name].legal
        if (
            isinstance(value, bool)
            or not isinstance(value, int if number.is_whole else int | float)
            or not low <= value <= high
        ):
            raise TunerError(
                f"{name} must be a {'whole ' if number.is_whole else ''}number from {low:g} to {high:g}; got {value!r}."
            )
        return value if number.is_whole else float(value)

    def losses_of(self, name: str, searched_only: bool = True) -> list[str]:
        backend, losses = get_backend(name), self.options("loss") if searched_only else self._choices["loss"]
        return [loss for loss in losses if loss in (backend.monotone_losses if self._monotone else backend.losses)]

    def _unusable(self, name: str) -> str | None:
        if self.losses_of(name):
            return get_backend(name).obstacle
        return f"has none of the losses {', '.join(self.options('loss'))}" + (
            " with monotone constraints" if self._monotone else ""
        )


def _possible_losses(data: Dataset, scorer: Scorer) -> tuple[str, ...]:
    lowest, on_log_scale = data.target.min(), scorer.metric.name == "rmsle"
    allowed = {
        "any": True,
        "non_negative": lowest >= 0 and not on_log_scale,
        "positive": lowest > 0 and not on_log_scale,
    }
    return tuple(name for name, loss in LOSSES.items() if data.task in loss.tasks and allowed[loss.needs])
