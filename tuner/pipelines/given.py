"""The user's estimator and distributions, as a space of the library's own parameters."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import clone
from sklearn.pipeline import Pipeline

from tuner.backends import WITH_CLASSES, get_backend
from tuner.backends.base import Library, Params
from tuner.backends.natives import STEPS, object_label
from tuner.distributions import as_stated
from tuner.errors import TunerError, did_you_mean
from tuner.search.stated import native_key
from tuner.training.user_metrics import send_by_value

_XGBOOST_RATE = 0.3  # its default, which its class does not show
_SEPARATOR = "__"


@dataclass
class Given:
    estimator: Any
    booster: Any
    path: str  # of the booster among the estimator's parameters; empty if it is the estimator
    backend: str
    searched: dict[str, str] = field(default_factory=dict)  # the user's name for each searched key of the space
    fixed: Params = field(default_factory=dict)  # the booster's parameters that are not its defaults
    objects: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, estimator: Any) -> Given:
        booster, names = estimator, []
        while isinstance(booster, Pipeline):
            names.append(booster.steps[-1][0])
            booster = booster.steps[-1][1]
        given = cls(estimator, booster, _SEPARATOR.join(names), _backend_of(booster))
        known, defaults = get_backend(given.backend).native_names(), given.library.defaults(given.is_classifier)
        for name, value in booster.get_params(deep=False).items():
            if name in known and value is not None and repr(value) != repr(defaults.get(name)):
                given.fixed[known[name]] = value
            elif name in known and value is None and defaults.get(name) is not None:
                given.fixed[known[name]] = None  # such as no limit on the leaves
        for part in [estimator, *estimator.get_params().values()]:
            _send(part)
        return given

    @property
    def library(self) -> Library:
        library = get_backend(self.backend).library
        assert library is not None
        return library

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.booster, pkgutil.resolve_name(self.library.classifier))

    def name_of(self, parameter: str) -> str:
        """A parameter of the booster, among those of the estimator."""
        return f"{self.path}{_SEPARATOR}{parameter}" if self.path else parameter

    def steps(self) -> Pipeline:
        """All but the booster."""
        if not self.path:
            return Pipeline([("none", "passthrough")])
        return clone(self.estimator).set_params(**{self.path: "passthrough"})

    def space(self, distributions: Any) -> dict[str, Params]:
        """What is fixed, and what `distributions` search."""
        natives = dict(self.fixed)
        if distributions is not None:  # then all else stays as the estimator has it
            own = self.booster.get_params(deep=False)
            described = {name: own[name] for name in self.library.names.values() if own.get(name) is not None}
            natives = {"learning_rate": _XGBOOST_RATE} | described | natives
        space = {self.backend: {name: [self._label(value)] for name, value in natives.items()}, STEPS: {}}
        for name, wanted in _as_mapping(distributions).items():
            key = self._key(name, distributions)
            if key in self.searched:
                raise TunerError(f"{name} and {self.searched[key]} are the same parameter. Keep one.")
            self.searched[key] = name
            owner, parameter = key.split(".", 1)
            space[owner][parameter] = self._choices(name, wanted)
        return space

    def _key(self, name: str, distributions: Any) -> str:
        prefix = self.name_of("")
        if name.startswith(prefix):
            return native_key(self.backend, name.removeprefix(prefix), is_users_estimator=True)
        if self.path == name or self.path.startswith(name + _SEPARATOR):
            raise TunerError(f"{name} is the booster, and a search has one. Run a search for each.")
        known = self.estimator.get_params()
        is_of_a_searched_step = name.rpartition(_SEPARATOR)[0] in _as_mapping(distributions)
        if name not in known and not is_of_a_searched_step:
            hint = f"Did you mean {prefix + name!r}?" if prefix + name in known else did_you_mean(name, known)
            raise TunerError(f"The pipeline has no parameter {name!r}. {hint}")
        return native_key(STEPS, name)

    def _choices(self, name: str, wanted: Any) -> Any:
        if isinstance(wanted, list | tuple | range | np.ndarray):
            return [self._label(value) for value in wanted]
        stated = as_stated(wanted)
        if not isinstance(stated, list | dict):
            raise TunerError(f"{name} needs a list, or a distribution of SciPy's or Optuna's; got {wanted!r}.")
        return [self._label(value) for value in stated] if isinstance(stated, list) else stated

    def _label(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        is_plain_text = isinstance(value, str) and not value.startswith(("[", "{", "<"))
        if is_plain_text or isinstance(value, int | float | None):
            return value
        _send(value)
        self.objects[label := object_label(value, len(self.objects))] = value
        return label


def _send(part: Any) -> None:
    if not isinstance(part, list | tuple | dict | str | int | float | None):
        send_by_value(part if callable(part) and hasattr(part, "__name__") else type(part))


def _as_mapping(distributions: Any) -> Mapping[str, Any]:
    if isinstance(distributions, list | tuple) and len(distributions) == 1:
        distributions = distributions[0]
    if not isinstance(distributions, Mapping | None):
        raise TunerError("param_distributions must be one dict. For several, run a search for each.")
    return distributions or {}


def _backend_of(booster: Any) -> str:
    names = []
    for backend in WITH_CLASSES:
        library = get_backend(backend).library
        assert library is not None
        kinds = tuple(pkgutil.resolve_name(path) for path in (library.regressor, library.classifier))
        names += [kind.__name__ for kind in kinds]
        if isinstance(booster, kinds) and "XGBRF" not in type(booster).__name__:
            return backend
    raise TunerError(
        f"TunedSearchCV cannot tune a {type(booster).__name__}. Give one of {', '.join(names)}, or a Pipeline that "
        "ends in one."
    )
