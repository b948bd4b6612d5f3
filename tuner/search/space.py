"""What may be searched, and how a study narrows or widens it."""

from itertools import product
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.backends.natives import STEPS, is_plain, key_of, owned_by
from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError
from tuner.features.recipes import PLAIN_RECIPE, RECIPE_CHOICES, has_plain_recipe, stores_rows
from tuner.features.screening import SCREENED_COLUMNS
from tuner.losses import LOSSES
from tuner.search.native_effects import needs_plain, with_natives
from tuner.search.parameters import NUMBERS
from tuner.search.space_reader import SpaceReader
from tuner.search.stated import range_of
from tuner.training.scoring import Scorer
from tuner.training.targets import suits_any_library
from tuner.training.trial import CHOICES, label_of, value_of

_SEARCHED_STEPS = {"max_bins": (63, 255, 1023), "smoothing": (0.0, 10.0, 30.0, 100.0)}
_FEWEST_ROWS_FOR_LEVELS = 1000  # under which a backend's own settings for categories are not searched
_RELATIVE_METRICS = ("rmsle", "mape")  # which our fits meet with a logarithm or weights, and plain ones cannot
_RELATIVE_LOSSES = ("gamma", "tweedie", "poisson")  # the nearest that libraries have


class Space:
    """A proposal has a value for every dimension. `resolve` makes it the parameters that its backend really has."""

    is_users_estimator = False

    def __init__(self, config: StudyConfig, data: Dataset, scorer: Scorer, seeks_plain: bool = True) -> None:
        """Without `seeks_plain`, the search need yield no plain booster."""
        self.task, self.n_rows = data.task, len(data.target)
        self._monotone, self._has_categories = any(data.monotone), bool(data.schema.categorical)
        self._choices = CHOICES | {
            "backend": tuple(dict.fromkeys(config.backends)),
            "loss": _possible_losses(data),
        }
        self.is_wide, self.has_text = data.schema.direct_width > 2 * SCREENED_COLUMNS, bool(data.schema.texts)
        self._is_relative = scorer.metric.name in _RELATIVE_METRICS
        if not config.backends:
            raise TunerError("`backends` is empty. List at least one, such as lightgbm.")
        for name in config.backends:
            get_backend(name)
        reader = SpaceReader(self._choices, self.is_users_estimator)
        self.stated = reader.dimensions(config.space)
        self.only_plain = config.plain or any(map(needs_plain, self.stated))
        self.dimensions = self._default_dimensions(scorer) | self.stated
        if "learning_rate" in self.dimensions:
            del self.dimensions["pace"]
        if self.only_plain:
            self._keep_to_plain()
        self.unusable = {name: reason for name in self.options("backend") if (reason := self._unusable(name))}
        self.backends = [name for name in self.options("backend") if name not in self.unusable]
        if not self.backends:
            reasons = "; ".join(f"{name} {reason}" for name, reason in self.unusable.items())
            raise TunerError(f"No backend can run this study: {reasons}. Change `backends` or `space`.")
        self.dimensions["backend"] = CategoricalDistribution(self.backends)
        self.plain_backends = [name for name in self.backends if get_backend(name).library and seeks_plain]
        # Whether the library alone learns this target as well as we do, so that a fit might as well be plain.
        learned = data.target if data.exposure is None else data.target / data.exposure
        self._suits_plain = not self._is_relative and (data.task != "regression" or suits_any_library(learned))

        for name in self.stated if config.sampler == "grid" else ():
            if not isinstance(self.dimensions[name], CategoricalDistribution):
                raise TunerError(f"A grid needs a list of values for {name}, not a range.")
        self.listed = [self._candidate(wanted, reader) for wanted in config.candidates]  # to be tried first
        if config.sampler == "grid" and not (config.candidates and self._lists_nothing()):
            self.listed += self._grid()
        choices = [*self.listed, *({"derived": derived} for derived in self.options("derived"))]
        self.stores_rows = any(map(stores_rows, choices)) and not self._monotone
        self.is_length_stated = bool(config.candidates) or any(map(self._states_length, self.backends))

    def options(self, name: str) -> list[Any]:
        dimension: Any = self.dimensions[name]
        return list(dimension.choices)

    def proposes_plain(self, backend: str) -> bool:
        """Whether a plain booster of it lies inside the space."""
        has_recipe = all(value in self.options(name) for name, value in PLAIN_RECIPE.items() if name in self.dimensions)
        return has_recipe and backend in self.plain_backends and bool(self.losses_of(backend, plain=True))

    def names_for(self, backend: str) -> list[str]:
        """The dimensions that can bear on a backend's trial."""
        shapes = {loss.extra for loss in LOSSES.values() if loss.name in self.losses_of(backend)}
        shared = {"backend", "loss", "pace", "learning_rate", "n_estimators", *RECIPE_CHOICES, *shapes}
        shared |= get_backend(backend).parameters
        return [name for name in self.dimensions if name in shared or name.partition(".")[0] in (backend, STEPS)]

    def locate(self, params: Params) -> Params:
        """The nearest proposal inside the space."""
        proposal = {}
        for name, dimension in self.dimensions.items():
            value: Any = label_of(params.get(name, NUMBERS[name].default if name in NUMBERS else None))
            if isinstance(dimension, FloatDistribution | IntDistribution):
                proposal[name] = _nearest(dimension, value if _is_number(value) else dimension.low)
            elif all(map(_is_number, [value, *self.options(name)])):
                proposal[name] = min(self.options(name), key=lambda option: abs(option - value))
            else:
                proposal[name] = value if name in params and value in self.options(name) else self.options(name)[0]
        return proposal

    def as_plain(self, proposal: Params) -> Params:
        """With our features taken away."""
        recipe = {name: value for name, value in PLAIN_RECIPE.items() if name in self.dimensions}
        return proposal | recipe | {"plain": True}

    def contains(self, params: Params) -> bool:
        nearest = self.resolve(self.locate(params) | {"plain": is_plain(params)})
        same_rate = "learning_rate" not in self.dimensions or nearest["learning_rate"] == params["learning_rate"]
        return same_rate and nearest | {"learning_rate": 0} == params | {"learning_rate": 0}

    def resolve(self, proposal: Params) -> Params:
        """Without a `learning_rate` if the budget is to set it."""
        name, plain = proposal["backend"], self._is_plain(proposal)
        backend, loss = get_backend(name), LOSSES[self._loss(proposal, plain)]
        wanted = {"backend", "learning_rate", "n_estimators", *RECIPE_CHOICES, loss.extra, *backend.parameters}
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
        has_nothing_of_ours = has_plain_recipe(params) and loss.name in backend.losses
        if plain or (has_nothing_of_ours and self._suits_plain and name in self.plain_backends):
            params = self.as_plain(params)
        params |= {key_of(STEPS, step): value for step, value in owned_by(STEPS, proposal).items()}
        natives = self._fixed_natives(name) | owned_by(name, proposal)
        for native in backend.category_natives if params["encoding"] != "native" else ():
            if key_of(name, native) not in self.stated:
                natives.pop(native, None)
        return with_natives(params, {native: value_of(label) for native, label in natives.items()})

    def _fixed_natives(self, backend: str) -> Params:
        return get_backend(backend).fixed_natives

    def _is_plain(self, proposal: Params) -> bool:
        return self.only_plain or (is_plain(proposal) and has_plain_recipe(proposal))

    def _loss(self, proposal: Params, plain: bool) -> str:
        name = proposal["backend"]
        usable, searched = (self.losses_of(name, each, plain) for each in (False, True))
        is_open = self._is_relative and plain and "loss" not in self.stated
        if proposal["loss"] in (searched if is_open else usable):
            return proposal["loss"]
        return (searched or usable)[0]

    def losses_of(self, name: str, searched_only: bool = True, plain: bool = False) -> list[str]:
        backend, losses = get_backend(name), self.options("loss") if searched_only else self._choices["loss"]
        has = [*backend.losses, *([] if plain else backend.added_losses)]
        if self._monotone:
            has = list(backend.monotone_losses)
        if self.task == "multiclass":
            has = [loss for loss in has if loss not in backend.two_class_losses]
        relative = [loss for loss in _RELATIVE_LOSSES if loss in has and loss in self._choices["loss"]]
        if relative and plain and searched_only and self._is_relative and "loss" not in self.stated:
            return relative
        return [loss for loss in losses if loss in has]

    def _states_length(self, backend: str) -> bool:
        params = self.resolve(self.locate({}) | {"backend": backend})
        return "learning_rate" in params or "n_estimators" in params

    def _grid(self) -> list[Params]:
        """Every combination of the listed values. What is not listed keeps its default."""
        names = [*(name for name in self.stated if name != "backend"), "backend"]
        return [dict(zip(names, values, strict=True)) for values in product(*map(self.options, names))]

    def _lists_nothing(self) -> bool:
        return all(len(self.options(name)) == 1 for name in self.stated)

    def _candidate(self, wanted: Params, reader: SpaceReader) -> Params:
        checked = reader.candidate(wanted)
        backend = checked.get("backend", self.backends[0])
        if backend not in self.backends:
            raise TunerError(
                f"The candidate {wanted} cannot run: this study's backends are {', '.join(self.backends)}."
            )
        if (self.only_plain or is_plain(checked)) and not has_plain_recipe(checked):
            raise TunerError(f"The candidate {wanted} is no plain booster. Take out its encoding, start and derived.")
        losses = self.losses_of(backend, searched_only=False, plain=self.only_plain)
        if checked.get("loss", losses[0]) not in losses:
            raise TunerError(f"The candidate {wanted} cannot run: here {backend} has the losses {', '.join(losses)}.")
        return checked

    def _default_dimensions(self, scorer: Scorer) -> dict[str, BaseDistribution]:
        dimensions = {
            name: range_of(name, {"low": number.searched[0], "high": number.searched[1]}, number.is_whole, number.log)
            for name, number in NUMBERS.items()
            if number.searched
        }
        dimensions |= {name: CategoricalDistribution(options) for name, options in self._choices.items()}
        del dimensions["plain"]
        dimensions["derived"] = CategoricalDistribution(
            [derived for derived in self._choices["derived"] if not stores_rows({"derived": derived})]
        )
        suited = [loss for loss in scorer.metric.losses if loss in self._choices["loss"]]
        dimensions["loss"] = CategoricalDistribution(suited or self._choices["loss"])
        dimensions |= {name: CategoricalDistribution(steps) for name, steps in _SEARCHED_STEPS.items()}
        if "max_features" in self.stated:  # then that is all the feature sampling that the user expects
            del dimensions["split_features"]
        dimensions["min_samples_leaf"] = IntDistribution(1, min(200, max(self.n_rows // 15, 1)), log=True)
        if not self.is_wide:
            del dimensions["columns"]
        if not self.has_text:
            del dimensions["text"]
        if "quantile" in scorer.metric.options:
            dimensions["quantile"] = CategoricalDistribution([scorer.quantile])
        if self._has_categories and self.n_rows >= _FEWEST_ROWS_FOR_LEVELS:
            for backend in self._choices["backend"]:
                for name, steps in get_backend(backend).category_natives.items():
                    dimensions[key_of(backend, name)] = CategoricalDistribution(steps)
        return dimensions

    def _keep_to_plain(self) -> None:
        for name, value in PLAIN_RECIPE.items():
            if name in self.stated and value not in self.options(name):
                raise TunerError(
                    f"A plain booster has {name} = {value!r}, which `space` rules out. `plain`, and a library's own "
                    "parameters by column, allow only plain boosters."
                )
            if name in self.dimensions:
                self.dimensions[name] = CategoricalDistribution([value])

    def _unusable(self, name: str) -> str | None:
        if self.only_plain and get_backend(name).library is None:
            return "has no plain booster"
        if self.losses_of(name, plain=self.only_plain):
            return get_backend(name).obstacle
        return f"has none of the losses {', '.join(self.options('loss'))}" + (
            " with monotone constraints" if self._monotone else ""
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _nearest(dimension: FloatDistribution | IntDistribution, value: float) -> float:
    if dimension.step is not None:
        value = dimension.low + round((value - dimension.low) / dimension.step) * dimension.step
    return min(max(value, dimension.low), dimension.high)


def _possible_losses(data: Dataset) -> tuple[str, ...]:
    lowest = data.target.min()
    allowed = {"any": True, "non_negative": lowest >= 0, "positive": lowest > 0}
    suited = [loss for loss in LOSSES.values() if data.task in loss.tasks and allowed[loss.needs]]
    return tuple(loss.name for loss in suited if loss.log_link or not data.schema.exposure)
