"""Reading a study's `space` and `candidates`: which parameter each name means, and whether its values are legal."""

from dataclasses import dataclass
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution

from tuner.backends import BACKENDS
from tuner.backends.base import Params
from tuner.backends.natives import STEPS
from tuner.errors import TunerError, did_you_mean
from tuner.search.parameters import NUMBERS
from tuner.search.stated import checked_native, native_dimension, native_key, range_of, where_it_belongs
from tuner.training.trial import label_of


@dataclass(frozen=True)
class SpaceReader:
    choices: dict[str, tuple[Any, ...]]  # that this study allows, of each parameter that is no number
    is_users_estimator: bool

    def candidate(self, wanted: Params) -> Params:
        return {
            name: label_of(checked_native(name, value)) if "." in name else self.checked(name, value)
            for name, value in self.flattened(wanted).items()
        }

    def flattened(self, stated: Params) -> Params:
        """With each library's table spread into keys of the form `backend.parameter`."""
        flat = {}
        for name, wanted in stated.items():
            owner, _, native = name.partition(".")
            if owner not in BACKENDS and not (owner == STEPS and self.is_users_estimator):
                flat[name] = wanted
                continue
            if not native and not isinstance(wanted, dict):
                raise TunerError(f"[space.{owner}] is a table of that library's parameters; got {wanted!r}.")
            for parameter, value in ({native: wanted} if native else wanted).items():
                key = native_key(owner, parameter, self.is_users_estimator)
                if key in flat:
                    raise TunerError(f"{key} is given twice, once as {parameter!r}. Keep one.")
                flat[key] = value
        return flat

    def dimensions(self, stated: Params) -> dict[str, BaseDistribution]:
        dimensions = {}
        for name, wanted in self.flattened(stated).items():
            if name.partition(".")[0] in (*self.choices["backend"], STEPS):
                dimensions[name] = native_dimension(name, wanted, self.is_users_estimator)
            elif name.partition(".")[0] not in BACKENDS:
                dimensions[name] = self._narrowed(name, wanted)
        return dimensions

    def _narrowed(self, name: str, wanted: Any) -> BaseDistribution:
        if name == "plain":
            raise TunerError("`plain` is a setting of the study. Put it above [space].")
        if not isinstance(wanted, dict):
            values = wanted if isinstance(wanted, list) else [wanted]
            return CategoricalDistribution(list(dict.fromkeys(self.checked(name, value) for value in values or [None])))
        number = NUMBERS.get(name)
        ends = {end: self.checked(name, _clipped(wanted.get(end), name)) for end in ("low", "high")}
        return range_of(name, wanted | ends, bool(number and number.is_whole), bool(number and number.log))

    def checked(self, name: str, value: Any) -> Any:
        if name in self.choices:
            if value not in self.choices[name]:
                raise TunerError(
                    f"{name} cannot be {value!r} in this study. "
                    f"{did_you_mean(str(value), map(str, self.choices[name]))}"
                )
            return value
        if name not in NUMBERS:
            hint = where_it_belongs(name) or did_you_mean(name, [*NUMBERS, *self.choices, *BACKENDS])
            raise TunerError(f"There is no shared parameter {name!r}. {hint}")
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


def _clipped(end: Any, name: str) -> Any:
    """SciPy's uniform(0, 1) is meant to leave out 0."""
    is_open_end = name in NUMBERS and isinstance(end, float) and end == 0
    return NUMBERS[name].legal[0] if is_open_end else end
