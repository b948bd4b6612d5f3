"""A library's own parameters inside a configuration, where each is named `backend.parameter`."""

from typing import Any

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.errors import TunerError, did_you_mean
from tuner.runtime.cells import matching_name, to_text

STEPS = "pipeline"  # in place of a backend's name, before a parameter of the user's preprocessing
_LONGEST_LABEL = 80


def key_of(owner: str, name: str) -> str:
    return f"{owner}.{name}"


def owned_by(owner: str, params: Params) -> Params:
    """Those of a backend, or of the steps, under their own names."""
    prefix = key_of(owner, "")
    return {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}


def object_label(value: Any, number: int) -> str:
    """Stands in a configuration for a value that is no plain data."""
    name = getattr(value, "__name__", None) or " ".join(repr(value).split())
    return f"<{number}: {name[:_LONGEST_LABEL]}>"


def is_object_label(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("<") and value.endswith(">")


def is_plain(params: Params) -> bool:
    return bool(params.get("plain"))


def has_stated_natives(params: Params) -> bool:
    """Whether it has any beside those of the default space, which have no unit."""
    backend = get_backend(params["backend"])
    return bool(set(owned_by(params["backend"], params)) - {*backend.fixed_natives, *backend.category_natives})


def as_passed(params: Params, columns: list[str], classes: list[Any], objects: dict[str, Any]) -> Params:
    """As the backend takes them: labels of `objects` replaced, columns by position, and classes by code.

    The learning rate and the rounds are left to the shared parameters, which a refit may change.
    """
    library, natives = get_backend(params["backend"]).library, {}
    for name, value in owned_by(params["backend"], params).items():
        if library is None or name in ("learning_rate", library.rounds):
            continue
        value = objects.get(value, value) if isinstance(value, str) else value
        if name == "class_weight" and isinstance(value, dict):
            labels = [to_text(label) for label in classes]
            value = {_place(label, labels, "class", name): weight for label, weight in value.items()}
        elif name in library.lists and name != "feature_types":
            value = _by_position(value, columns, name)
        natives[name] = value
    return natives


def _by_position(value: Any, columns: list[str], name: str) -> Any:
    if isinstance(value, dict):
        given = {_place(column, columns, "column", name): each for column, each in value.items()}
        return [given.get(place, 0 if name.startswith("monoton") else 1) for place in range(len(columns))]
    if isinstance(value, list | tuple | set):
        return [
            _place(each, columns, "column", name) if isinstance(each, str) else _by_position(each, columns, name)
            for each in value
        ]
    return value


def _place(wanted: Any, names: list[str], kind: str, parameter: str) -> int:
    found = matching_name(to_text(wanted), names)
    if found is None:
        raise TunerError(f"{parameter} names {wanted!r}, which is no {kind} in use. {did_you_mean(str(wanted), names)}")
    return names.index(found)
