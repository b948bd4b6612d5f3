"""What a later run needs to know of a champion. The card travels in the model, so a colleague's run can read it."""

import json
from dataclasses import dataclass
from typing import Any

from tuner.config import StudyConfig
from tuner.errors import TunerError
from tuner.runtime.model import Model
from tuner.store import tags
from tuner.store.aliases import Holder, load_held
from tuner.store.home import Run, StudyFolder

_SETTINGS = ("patience", "tolerance", "max_rounds", "monotone", "max_predict_ms", "max_model_mb")
MEDIAN = 0.5


def quantile_of(metric: str, quantile: float) -> float:
    """Every other metric asks for the middle."""
    return quantile if metric == "pinball" else MEDIAN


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

    @classmethod
    def of(cls, run: Run, role: str = "champion") -> "Card":
        models, findings = run.outcome.get("models", {}), run.outcome.get("findings", [])
        return cls(
            target=run.data["target"],
            task=run.data["task"],
            quantile=quantile_of(run.metric["name"], run.settings["quantile"]),
            columns=run.data["columns"],
            fingerprint=run.data["fingerprint"],
            members=models.get(role, models.get("champion", [])),
            settings={name: run.settings[name] for name in _SETTINGS},
            suspects=[name for finding in findings if finding["kind"] == "target_leak" for name in finding["columns"]],
            is_hurried=run.outcome.get("is_hurried", False),
        )

    @classmethod
    def of_format_1(cls, model: Model, tag: str) -> "Card":
        """A colleague's version, which has its members in a tag and says nothing of its settings."""
        n_classes = len(model.classes or ())
        return cls(
            target=model.about["target"],
            task={0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
            quantile=None,
            columns=model.schema.table_names,
            fingerprint=model.about["fingerprint"],
            members=json.loads(tag)["members"],
            settings={name: StudyConfig.model_fields[name].default for name in _SETTINGS},
            suspects=[],
        )


@dataclass(frozen=True)
class Champion:
    """A version that no tuning run made has neither card nor model."""

    run_key: str
    role: str
    card: Card | None
    model: Model | None

    @classmethod
    def held_by(cls, study: StudyFolder, holder: Holder) -> "Champion":
        try:
            model = load_held(study, holder) if holder.run or (holder.run_key and holder.version) else None
        except TunerError:
            model = None
        card = None
        if holder.run is not None:
            card = Card.of(holder.run, holder.role)
        elif model is not None and "card" in model.about:
            card = Card(**model.about["card"])
        elif model is not None and tags.FORMAT_1_CARD in holder.version_tags:
            card = Card.of_format_1(model, holder.version_tags[tags.FORMAT_1_CARD])
        return cls(holder.run_key, holder.role, card, model)
