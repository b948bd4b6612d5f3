"""What a finished run found. Its fields are the keys of `outcome` in the run's stored record."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from tuner.backends.base import Params
from tuner.data.findings import Finding
from tuner.evaluation.uncertainty import Score


@dataclass(frozen=True)
class Outcome:
    score: Score
    verdict: str
    reason: str
    without_suspects: float | None
    figures: dict[str, float | None]
    findings: list[Finding]
    best_params: Params  # of the single model
    best_trial: int  # among the champion's members
    single_tilt: list[float] | None  # the single model's decision weights
    trials: dict[str, int]  # by state
    models: dict[str, list[dict[str, Any]]]  # by role, each member's trial, params, rounds and weight
    comparison: str  # why @champion moved or stayed
    at_least_as_good_as: str | None  # the key of the run whose alias it may take
    # The rest is not in format 1.
    scores: dict[str, Score] = field(default_factory=dict)  # `score` comes first
    scored_on: str = "the holdout"
    decision: dict[str, Any] | None = None  # of two classes: the positive one, and its threshold
    leaves_alias: bool | None = None
    same_model_as: str | None = None
    is_hurried: bool = False
    monotone: dict[str, int] | None = None  # as held, for the value or for the last class
    boosters: list[dict[str, Any]] = field(
        default_factory=list
    )  # each backend's best plain one, the single model first
    is_users_estimator: bool = False  # the model is then a scikit-learn object, and none of ours
    baselines: list[dict[str, Any]] = field(default_factory=list)  # with the champion's gain over each

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Outcome:
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        known["score"] = Score(**stored["score"])
        known["scores"] = {name: Score(**score) for name, score in stored.get("scores", {}).items()}
        known["findings"] = [Finding(**finding) for finding in stored["findings"]]
        return cls(**known)
