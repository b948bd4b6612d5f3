"""Whether a run's model takes `@champion`. Models are compared on the run's folds, never on its untouched rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.runtime.cells import matching_name, to_text
from tuner.runtime.model import Model
from tuner.search.engine import Search
from tuner.search.finals import Winners
from tuner.search.setup import Setup
from tuner.search.shipping import member_bytes, predict_ms
from tuner.store.cards import Card, Champion
from tuner.store.export import holds_rows
from tuner.training.blending import Blend
from tuner.training.recipe import stores_rows

_HURRY_MARGIN = 0.01  # a hurried final fit is worse than its folds say
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Decision:
    takes_alias: bool
    reason: str  # completes "became @champion: ..." or "@champion stays: ..."


class Contest:
    """A run against the reigning champion, if there is one."""

    def __init__(self, champion: Champion | None, setup: Setup, data: Dataset, fingerprint: str) -> None:
        self.champion, self.config, self.data = champion, setup.config, data
        card = champion.card if champion else None
        model = champion.model if champion else None
        self.breach = _breach(card, model, setup, data) if card else None
        self.entrant = None if self.breach else card  # its configurations are fitted on this run's folds
        self.why_refit = None
        if card and card.fingerprint != fingerprint:
            self.why_refit = "the table has changed"
        elif model and holds_rows(model) and not setup.space.stores_rows:
            self.why_refit = "the old champion holds training rows"

    def rivals(self, search: Search) -> list[Blend]:
        """The champion's blend and its members, where they may ship in place of this run's own."""
        if self.entrant is None or self.why_refit is None:
            return []
        whole = _blend_of(self.entrant, search)
        return [*([whole] if whole else []), *(Blend([trial], [1.0]) for trial in search.checked)]

    def is_same_model(self, model: Model) -> bool:
        champion = self.champion
        if champion is None or champion.model is None or champion.role != "champion" or self.breach or self.why_refit:
            return False
        return _essence(champion.model) == _essence(model)

    def decide(self, search: Search, blend: Blend, winners: Winners, verdict: str) -> Decision:
        if not self.config.promote:
            return Decision(False, "`promote` is false")
        if self.champion is None:
            return Decision(True, "the study had none")
        card = self.champion.card
        if card is None:
            return Decision(False, "it is on a version that no tuning run made, or that cannot be read")
        if verdict == "no_signal":
            return Decision(False, "this run found no signal")
        if verdict == "suspect_leak" and (suspects := self._new_suspects(card)):
            return Decision(False, f"this run may leak through {_listed(suspects)}; `keep` vouches for a column")
        if self.breach:
            return Decision(True, f"the old champion {self.breach}")
        reigning = _blend_of(card, search)
        if reigning is None:
            unfitted = "the old configuration could not be fitted on this run's folds"
            return Decision(True, f"{self.why_refit}, and {unfitted}") if self.why_refit else Decision(False, unfitted)

        metric = search.problem.scorer.metric
        new, old = (search.problem.loss(search.race.rows, each.valid()) for each in (blend, reigning))
        is_tie = math.isclose(new, old, rel_tol=_ROUNDING)
        scores = (
            f"on this run's folds the new configuration scores {metric.as_loss(new):.5g}, and the old one "
            f"{metric.as_loss(old):.5g}"
        )
        if self.why_refit:
            winner = "the old configuration won and was fitted again" if is_tie else scores
            return Decision(True, f"{self.why_refit}; {winner}")
        if is_tie:
            if card.is_hurried and not winners.is_hurried:
                return Decision(True, "it is the old configuration, with time for a full final fit")
            return Decision(False, "the two tie on this run's folds")
        if winners.is_hurried:
            is_better = new < old - _HURRY_MARGIN * metric.shortfall(old)
            return Decision(is_better, f"{scores}, and the new final fit was hurried")
        return Decision(new < old, scores)

    def _new_suspects(self, card: Card) -> list[str]:
        vouched = {matching_name(to_text(name), self.data.roles) for name in self.config.keep}
        model = self.champion.model if self.champion else None
        # A copy of the target that the champion's run left out was never accepted.
        accepted = {name for name in card.suspects if model is None or name in model.schema.names}
        return [name for name in self.data.suspects if name not in vouched | accepted]


def _blend_of(card: Card, search: Search) -> Blend | None:
    """None unless every member got a fair fit on this run's folds."""
    trials = []
    for member in card.members:
        trial = next((trial for trial in search.checked if trial.params == member["params"]), None)
        if trial is None:
            return None
        trials.append(trial)
    return Blend(trials, [member["weight"] for member in card.members])


def _essence(model: Model) -> Any:
    members = [(member.booster.content, member.weight) for member in model.members]
    return model.schema, model.class_tilt, model.floor, members


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _breach(card: Card, model: Model | None, setup: Setup, data: Dataset) -> str | None:
    """How the champion breaks this run's settings."""
    config = setup.config
    if any(stores_rows(member["params"]) for member in card.members) and not setup.space.stores_rows:
        return "holds training rows, which this run was not asked for"
    held = {to_text(name).casefold(): direction for name, direction in card.settings["monotone"].items()}
    wanted = {name: direction for name, direction in config.monotone.items() if direction}
    if broken := [name for name, direction in wanted.items() if held.get(to_text(name).casefold()) != direction]:
        return f"was not held monotone in {_listed(broken)}"
    if model is None:
        return "can no longer be loaded"
    if left_out := [name for name in model.schema.names if not matching_name(name, data.schema.names)]:
        return f"uses {_listed(left_out)}, which this run leaves out"
    megabytes = sum(map(member_bytes, model.members)) / 1e6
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
    firsts = np.searchsorted(data.schema.sources, [data.schema.names.index(name) for name in names])
    matrix = np.asarray(data.matrix[:1000])[:, firsts[model.schema.sources]]
    return sum(predict_ms(member, matrix) for member in model.members)
