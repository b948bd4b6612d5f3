"""What a later run needs to know of a champion. The card travels in the model, so a colleague's run can read it."""

from dataclasses import dataclass
from typing import Any

from tuner.runtime.features import Kernel, Neighbours
from tuner.runtime.model import Model

STOPPING_SETTINGS = ("patience", "tolerance", "max_rounds")
CARD_SETTINGS = (*STOPPING_SETTINGS, "monotone", "max_predict_ms", "max_model_mb")


@dataclass(frozen=True)
class Card:
    target: str
    task: str
    quantile: float | None  # None if it is not known
    columns: list[str]
    fingerprint: str
    members: list[dict[str, Any]]  # params, rounds, weight
    settings: dict[str, Any]
    suspects: list[str]
    is_hurried: bool = False


@dataclass(frozen=True)
class Champion:
    """A version that no tuning run made has neither card nor model."""

    run_key: str
    role: str
    card: Card | None
    model: Model | None


def holds_rows(model: Model) -> bool:
    kinds = Neighbours if model.about.get("hides_rare_rows") else Neighbours | Kernel  # format 1's centres were rows
    return any(isinstance(step, kinds) for member in model.all_members for step in member.features.steps)
