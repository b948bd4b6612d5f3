"""Reading a champion's card: from a run of this store, or from a colleague's registered version."""

import json

from tuner.config import StudyConfig
from tuner.errors import TunerError
from tuner.evaluation.cards import CARD_SETTINGS, Card, Champion
from tuner.runtime.model import Model
from tuner.store import tags
from tuner.store.aliases import Holder, load_held
from tuner.store.home import Run, StudyFolder

MEDIAN = 0.5

_SUSPECT_KINDS = ("target_leak", "vouched_for")


def quantile_of(metric: str, quantile: float) -> float:
    """Every other metric asks for the middle."""
    return quantile if metric == "pinball" else MEDIAN


def card_of(run: Run, role: str = "champion") -> Card:
    models, findings = run.outcome.get("models", {}), run.outcome.get("findings", [])
    settings = {name: run.settings[name] for name in CARD_SETTINGS}
    return Card(
        target=run.data["target"],
        task=run.data["task"],
        quantile=quantile_of(run.metric["name"], run.settings["quantile"]),
        columns=run.data["columns"],
        fingerprint=run.data["fingerprint"],
        members=models.get(role, models.get("champion", [])),
        settings=settings | {"monotone": run.outcome.get("monotone") or settings["monotone"]},
        suspects=[name for finding in findings if finding["kind"] in _SUSPECT_KINDS for name in finding["columns"]],
        is_hurried=run.outcome.get("is_hurried", False),
    )


def _card_of_format_1(model: Model, tag: str) -> Card:
    """A colleague's version, which has its members in a tag and says nothing of its settings."""
    n_classes = len(model.classes or ())
    return Card(
        target=model.about["target"],
        task={0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        quantile=None,
        columns=model.schema.table_names,
        fingerprint=model.about["fingerprint"],
        members=json.loads(tag)["members"],
        settings={name: StudyConfig.model_fields[name].default for name in CARD_SETTINGS},
        suspects=[],
    )


def champion_held_by(study: StudyFolder, holder: Holder) -> Champion:
    try:
        model = load_held(study, holder) if holder.run or (holder.run_key and holder.version) else None
    except TunerError:
        model = None
    card = None
    if holder.run is not None:
        card = card_of(holder.run, holder.role)
    elif model is not None and "card" in model.about:
        card = Card(**model.about["card"])
    elif model is not None and tags.FORMAT_1_CARD in holder.version_tags:
        card = _card_of_format_1(model, holder.version_tags[tags.FORMAT_1_CARD])
    return Champion(holder.run_key, holder.role, card, model)
