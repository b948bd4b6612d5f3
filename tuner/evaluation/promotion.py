"""Whether a run's model takes `@champion`. Models are compared on the run's folds, never on its holdout rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.backends.natives import is_plain
from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.evaluation.cards import STOPPING_SETTINGS, Card, Champion, holds_rows
from tuner.evaluation.development import Developed
from tuner.features.recipes import stores_rows
from tuner.runtime.cells import matching_name, to_text
from tuner.runtime.model import Model
from tuner.search.engine import Entrant, Searched
from tuner.search.limits import member_bytes, predict_ms
from tuner.search.setup import Setup
from tuner.training.ensemble import Ensemble

_HURRY_MARGIN = 0.01  # a hurried final fit is worse than its folds say
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Decision:
    takes_alias: bool
    reason: str  # completes "became @champion: ..." or "@champion stays: ..."
    is_same_model: bool = False


class Contest:
    """A run against the reigning champion, if there is one."""

    def __init__(self, champion: Champion | None, setup: Setup, data: Dataset, fingerprint: str) -> None:
        self.champion, self.config, self.problem, self.data = champion, setup.config, setup.problem, data
        card = champion.card if champion else None
        model = champion.model if champion else None
        self.breach = _breach(card, model, setup, data) if card else None
        self.card = None if self.breach else card
        self.why_refit = None
        if card and card.fingerprint != fingerprint:
            self.why_refit = "the table has changed, or how it is split"
        elif model and holds_rows(model) and not setup.space.stores_rows:
            self.why_refit = "the old champion holds training rows"

    @property
    def entrant(self) -> Entrant | None:
        """Its configurations are fitted on this run's folds."""
        if self.card is None:
            return None
        # In format 1, `rounds` were those of the longest fold.
        members = [(member["params"], member.get("most_fold_rounds", member["rounds"])) for member in self.card.members]
        return Entrant(members, {name: self.card.settings[name] for name in STOPPING_SETTINGS})

    def rivals(self, searched: Searched) -> list[Ensemble]:
        """The champion's ensemble and its members, where they may ship in place of this run's own."""
        if self.card is None or self.why_refit is None:
            return []
        whole = _ensemble_of(self.card, searched)
        return [*([whole] if whole else []), *(Ensemble([trial], [1.0]) for trial in searched.checked)]

    def _is_same_model(self, model: Model) -> bool:
        champion = self.champion
        if champion is None or champion.model is None or champion.role != "champion" or self.breach or self.why_refit:
            return False
        return _essence(champion.model) == _essence(model)

    def decide(self, searched: Searched, developed: Developed, verdict: str) -> Decision:
        if self._is_same_model(developed.champion):
            return Decision(False, "this run made the same model again", is_same_model=True)
        if not self.config.promote:
            return Decision(False, "`promote` is false")
        if self.champion is None:
            return Decision(True, "it is the study's first model")
        card = self.champion.card
        if card is None:
            return Decision(False, "it is on a version that no tuning run made, or that cannot be read")
        if verdict == "no_signal":
            return Decision(False, "this run found no signal")
        if verdict == "suspect_leak" and (suspects := self._new_suspects(card)):
            reason = f"this run may leak through {_listed(suspects)}; `keep` vouches for a column"
            return Decision(False, f"{reason}. Beware that the champion {self.breach}" if self.breach else reason)
        if self.breach:
            return Decision(True, f"the old champion {self.breach}")
        reigning = _ensemble_of(card, searched)
        if reigning is None:
            unfitted = "the old configuration could not be fitted on this run's folds"
            return Decision(True, f"{self.why_refit}, and {unfitted}") if self.why_refit else Decision(False, unfitted)

        problem, refitted = self.problem, developed.refitted
        metric, rows = problem.scorer.metric, problem.splits.validation_rows
        new, old = (problem.loss(rows, each.valid()) for each in (refitted.ensemble, reigning))
        is_tie = math.isclose(new, old, rel_tol=_ROUNDING)
        scores = (
            f"on this run's folds the new configuration scores {metric.as_loss(new):.5g}, and the old one "
            f"{metric.as_loss(old):.5g}"
        )
        if self.why_refit:
            winner = "the old configuration won and was fitted again" if is_tie else scores
            return Decision(True, f"{self.why_refit}; {winner}")
        if is_tie:
            if card.is_hurried and not refitted.is_weakened:
                return Decision(True, "it is the old configuration, with time for a full refit")
            return Decision(False, "the two tie on this run's folds")
        if refitted.is_weakened:
            is_better = new < old - _HURRY_MARGIN * metric.shortfall(old)
            return Decision(is_better, f"{scores}; a refit that was short of time must be {_HURRY_MARGIN:.0%} better")
        return Decision(new < old, scores)

    def _new_suspects(self, card: Card) -> list[str]:
        model = self.champion.model if self.champion else None
        # A copy of the target that the champion's run left out was never accepted.
        accepted = {name for name in card.suspects if model is None or name in model.schema.names}
        return [name for name in self.data.suspects if name not in accepted]


def _ensemble_of(card: Card, searched: Searched) -> Ensemble | None:
    """None unless every member got a fair fit on this run's folds."""
    trials = []
    for member in card.members:
        trial = next((trial for trial in searched.checked if trial.params == member["params"]), None)
        if trial is None:
            return None
        trials.append(trial)
    return Ensemble(trials, [member["weight"] for member in card.members])


def _essence(model: Model) -> Any:
    members = [(member.booster.content, member.weight) for member in model.all_members]
    return model.schema, model.class_tilt, model.floor, members


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _breach(card: Card, model: Model | None, setup: Setup, data: Dataset) -> str | None:
    """How the champion breaks this run's settings."""
    config = setup.config
    if any(stores_rows(member["params"]) for member in card.members) and not setup.space.stores_rows:
        return "holds training rows, which this run was not asked for"
    if setup.space.only_plain and not all(is_plain(member["params"]) for member in card.members):
        return "is not plain"
    if config.plain and (len(card.members) > 1 or (model and len(model.all_members) > 1)):
        return "is more than one booster"
    held = {to_text(name).casefold(): direction for name, direction in card.settings["monotone"].items()}
    if broken := [
        name for name, direction in data.directions.items() if held.get(to_text(name).casefold()) != direction
    ]:
        return f"was not held monotone in {_listed(broken)}"
    if model is None:
        return "can no longer be loaded"
    if model.schema.exposure != data.schema.exposure:
        return f"has {model.schema.exposure!r} as its exposure" if model.schema.exposure else "has no exposure"
    if left_out := [name for name in model.schema.names if not matching_name(name, data.schema.names)]:
        return f"uses {_listed(left_out)}, which this run leaves out"
    megabytes = sum(map(member_bytes, model.all_members)) / 1e6
    if _is_tighter(config, card, "max_model_mb") and megabytes > (config.max_model_mb or 0):
        return "is over `max_model_mb`"
    if _is_tighter(config, card, "max_predict_ms") and _predict_ms(model, data) > (config.max_predict_ms or 0):
        return "is over `max_predict_ms`"
    return None


def _is_tighter(config: StudyConfig, card: Card, limit: str) -> bool:
    """A limit that the champion's own run had is not measured again, where noise could break it."""
    return (getattr(config, limit) or math.inf) < (card.settings[limit] or math.inf)


def _predict_ms(model: Model, data: Dataset) -> float:
    """Timed on this table's values, which need only be typical."""
    names = [str(matching_name(name, data.schema.names)) for name in model.schema.names]
    firsts = data.schema.first_places[[data.schema.names.index(name) for name in names]]
    matrix = np.asarray(data.matrix[:1000])[:, firsts[model.schema.sources]]
    return sum(predict_ms(member, matrix) for member in model.members)
