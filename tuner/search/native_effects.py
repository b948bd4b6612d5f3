"""What a library's own parameters mean for the shared ones, which the schedule and the report read."""

from typing import Any

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.backends.natives import STEPS, is_object_label, key_of
from tuner.errors import TunerError, did_you_mean
from tuner.features.recipes import PLAIN_RECIPE
from tuner.losses import LOSSES, OWN_LOSS
from tuner.search.parameters import NUMBERS

_IN_OTHER_UNITS = ("l2", "huber_delta")
_UNLIMITED = ("max_depth", "max_leaves")  # where a library takes None, 0 or -1 for no limit


def needs_plain(key: str) -> bool:
    """Whether a parameter speaks of the table's own columns, which our added ones would slip past."""
    owner, _, name = key.partition(".")
    library = get_backend(owner).library if name and owner != STEPS else None
    return library is not None and library.lists.get(name, 0) > 0


def with_natives(params: Params, natives: Params) -> Params:
    """A library's own parameter overrules the shared one, which then says the same or is left out."""
    name = params["backend"]
    backend = get_backend(name)
    params = {key: value for key, value in params.items() if key not in backend.ruled_out(natives)}
    if backend.library is None:
        return params
    if (objective := natives.get(backend.library.objective)) is not None:
        params = _with_objective(params, objective)
    names = backend.library.names | {"n_estimators": backend.library.rounds}
    shapes = {loss.extra for loss in LOSSES.values()} - {LOSSES[params["loss"]].extra}
    for ours, theirs in names.items():
        if theirs in natives and ours not in shapes:
            params.pop(ours, None)
            params |= _shared(ours, natives[theirs])
    if not backend.can_stop_early(natives):
        params.setdefault("n_estimators", NUMBERS["n_estimators"].default)
    return params | {key_of(name, native): value for native, value in natives.items()}


def _with_objective(params: Params, objective: Any) -> Params:
    backend = get_backend(params["backend"])
    assert backend.library is not None
    known = {theirs: ours for ours, theirs in backend.losses.items()} | backend.library.objectives
    loss = OWN_LOSS if is_object_label(objective) else known.get(objective)
    if loss is None:
        hint = did_you_mean(str(objective), known)
        raise TunerError(f"tuner cannot tune {params['backend']} with the objective {objective!r}. {hint}")
    if loss == params["loss"]:
        return params
    params = {key: value for key, value in params.items() if key != LOSSES[params["loss"]].extra}
    if LOSSES[loss].extra == "huber_delta":
        params["huber_delta"] = NUMBERS["huber_delta"].default
    if loss == OWN_LOSS:  # only the library knows what to boost from
        return (
            params
            | {key: value for key, value in PLAIN_RECIPE.items() if key in params}
            | {"loss": loss, "plain": True}
        )
    return params | {"loss": loss} | ({"start": "constant"} if LOSSES[loss].log_link else {})


def _shared(name: str, value: Any) -> Params:
    if name == "extra_trees":
        return {name: bool(value)}
    number, (low, high) = NUMBERS[name], NUMBERS[name].legal
    if name in _UNLIMITED and (value is None or (isinstance(value, int) and value <= 0)):
        return {name: int(high)}
    if name in _IN_OTHER_UNITS or not isinstance(value, int | float):
        return {}
    if not low <= value <= high and name not in ("learning_rate", "n_estimators"):
        return {}
    return {name: int(value) if number.is_whole else float(value)}
