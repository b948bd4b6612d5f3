"""A trial's true parameters as Optuna records them, each with the range that the study searches."""

from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.search.parameters import NUMBERS
from tuner.search.pricing import RATES
from tuner.search.space import Space
from tuner.training.trial import CHOICES, label_of


def recorded(space: Space, params: Params, max_rounds: int) -> tuple[Params, dict[str, BaseDistribution]]:
    labels = {"plain": False} | {name: label_of(value) for name, value in params.items()}
    ranges = {"learning_rate": RATES, "n_estimators": (1, max_rounds)}
    return labels, {name: _distribution(space, name, label, ranges.get(name)) for name, label in labels.items()}


def _distribution(space: Space, name: str, label: Any, usual: tuple[float, float] | None) -> BaseDistribution:
    if name in CHOICES:
        return CategoricalDistribution(CHOICES[name])
    dimension: Any = space.dimensions.get(name)
    owner, _, native = name.partition(".")
    fixed = get_backend(owner).fixed_natives if owner in space.backends else {}
    known = [
        *([fixed[native]] if native in fixed else []),
        *(each[name] for each in space.listed if name in each),
        label,
    ]
    if isinstance(dimension, FloatDistribution | IntDistribution):
        known = [dimension.low, dimension.high, *known]
        is_whole, log = isinstance(dimension, IntDistribution), dimension.log
    elif name in NUMBERS:
        known += dimension.choices if dimension else usual or NUMBERS[name].searched or ()
        is_whole, log = NUMBERS[name].is_whole, NUMBERS[name].log
    else:
        return CategoricalDistribution(list(dict.fromkeys([*(dimension.choices if dimension else ()), *known])))
    kind: Any = IntDistribution if is_whole else FloatDistribution
    return kind(min(known), max(known), log=log and min(known) > 0)
