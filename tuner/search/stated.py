"""Reading what a study says of a parameter: a value, a list of choices or a range, under any library's name."""

import json
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.backends import WITH_CLASSES, get_backend
from tuner.backends.natives import STEPS, key_of
from tuner.errors import TunerError, did_you_mean
from tuner.search.parameters import NUMBERS
from tuner.training.trial import CHOICES, label_of

_RANGE_KEYS = {"low", "high", "log", "step"}
_LOG_SPAN = 100  # a library's parameter is drawn on a log scale if its range spans this factor
_STOPS_FITS = "tuner stops fits itself; see `patience`, `metric` and `max_rounds`"
_REFUSED = {
    **dict.fromkeys(("early_stopping", "early_stopping_round", "early_stopping_rounds", "callbacks"), _STOPS_FITS),
    **dict.fromkeys(("n_iter_no_change", "validation_fraction", "scoring", "eval_metric", "metric"), _STOPS_FITS),
    "num_class": "the target decides it",
}
_NOT_BOOSTED = {"boosting_type": ("rf", "random_forest"), "booster": ("gblinear",)}


def is_range(wanted: Any) -> bool:
    return isinstance(wanted, dict) and bool({"low", "high"} & set(wanted)) and set(wanted) <= _RANGE_KEYS


def range_of(name: str, wanted: dict[str, Any], is_whole: bool, log: bool) -> BaseDistribution:
    low, high, step = wanted.get("low"), wanted.get("high"), wanted.get("step")
    has_numbers = all(isinstance(end, int | float) and not isinstance(end, bool) for end in (low, high))
    if not is_range(wanted) or not has_numbers or wanted["low"] > wanted["high"]:
        raise TunerError(f"A range for {name} is written {{low = 1, high = 2}}, lowest first; got {wanted}.")
    log = bool(wanted.get("log", log and step is None)) and wanted["low"] > 0
    try:
        if is_whole:
            return IntDistribution(wanted["low"], wanted["high"], log, step or 1)
        return FloatDistribution(wanted["low"], wanted["high"], log, step)
    except (ValueError, TypeError) as error:
        raise TunerError(f"The range for {name} cannot be {wanted}: {error}") from None


def native_key(owner: str, name: str, is_users_estimator: bool = False) -> str:
    """The key of a library's parameter in a configuration. An estimator of the user's may have any."""
    if owner == STEPS:
        return key_of(owner, name)
    backend = get_backend(owner)
    if backend.library is None:
        raise TunerError(f"The backend {owner} has only the shared parameters, which go directly under [space].")
    names = backend.native_names()
    if name not in names:
        theirs = backend.library.names.get(name)
        hint = f"Its name there is {theirs!r}." if theirs else did_you_mean(name, sorted(set(names.values())))
        raise TunerError(f"{owner} has no parameter {name!r}. {hint}")
    reason = (_REFUSED | backend.library.refused).get(names[name])
    if reason and not is_users_estimator:
        raise TunerError(f"{owner}'s {name} cannot be set: {reason}.")
    return key_of(owner, names[name])


def native_dimension(key: str, wanted: Any, is_users_estimator: bool = False) -> BaseDistribution:
    """For an estimator of the user's, a list is always one of choices, and whole ends mean whole numbers."""
    owner, name = key.split(".", 1)
    if is_range(wanted):
        low, high = wanted.get("low"), wanted.get("high")
        is_wide = isinstance(low, int | float) and isinstance(high, int | float) and high >= _LOG_SPAN * low
        is_whole = isinstance(low, int) and isinstance(high, int)
        is_whole = is_whole and (is_users_estimator or name not in get_backend(owner).fractions())
        return range_of(key, wanted, is_whole, log=is_wide)
    library = None if is_users_estimator else get_backend(owner).library
    own_depth = library.lists.get(name, 0) if library else 0
    has_choices = isinstance(wanted, list) and (_depth(wanted) > own_depth or _are_alternatives(wanted, own_depth))
    values = wanted if has_choices else [wanted]
    if not values:
        raise TunerError(f"The list of values for {key} is empty.")
    return CategoricalDistribution(list(dict.fromkeys(label_of(checked_native(key, value)) for value in values)))


def checked_native(key: str, value: Any) -> Any:
    owner, name = key.split(".", 1)
    try:
        json.dumps(value)
    except TypeError:
        raise TunerError(
            f"{key} cannot be {value!r}: a study stores only numbers, text and lists. TunedSearchCV takes objects."
        ) from None
    if owner != STEPS and value in _NOT_BOOSTED.get(name, ()):
        raise TunerError(f"{key} cannot be {value!r}: tuner tunes boosted trees.")
    return value


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _are_alternatives(values: list[Any], own_depth: int) -> bool:
    """Whether a list holds whole values, such as tables or labels, where a value is itself a list."""
    return any(each is None or isinstance(each, dict) or (isinstance(each, str) and own_depth > 1) for each in values)


def where_it_belongs(name: str) -> str | None:
    """A hint for a parameter that was given outside its table."""
    if name in NUMBERS or name in CHOICES:
        return f"It is a parameter: put it under [space], or in Python, space={{{name!r}: ...}}."
    owners, shared = [], []
    for owner in WITH_CLASSES:
        backend = get_backend(owner)
        if (native := backend.native_names().get(name)) and backend.library and native not in _REFUSED:
            owners.append(owner)
            names = backend.library.names | {"n_estimators": backend.library.rounds, "loss": backend.library.objective}
            shared += [ours for ours, theirs in names.items() if theirs == native]
    if not owners:
        return None
    tables = " or ".join(f"[space.{owner}]" for owner in owners)
    hint = f"It is a library's own: put it under {tables}, or in Python, space={{{owners[0]!r}: {{{name!r}: ...}}}}."
    return f"{hint} For all backends at once, use {shared[0]!r} under [space]." if shared else hint
