"""Everything that the report says, as plain values. The page, the plots and `report.json` are made from these."""

import math
import warnings
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import optuna

from tuner.data.dataset import Dataset
from tuner.evaluation.evidence import Evidence
from tuner.evaluation.outcome import Outcome
from tuner.evaluation.verdict import WIDE_GAP
from tuner.report.advice import advice, edges
from tuner.search.space import Space
from tuner.training.problem import Problem
from tuner.training.trial import Trial, best_by_backend, label_of

_SETTLING_TRIALS = 10  # the fewest that can show whether a search has settled
_VARIED = (
    "learning_rate",
    "max_depth",
    "max_leaves",
    "subsample",
    "min_samples_leaf",
    "max_features",
    "l2",
    "loss",
    "backend",
    "encoding",
    "start",
    "derived",
    "text",
)


@dataclass(frozen=True)
class Subject:
    """The study that a report is about."""

    data: Dataset
    problem: Problem
    space: Space
    settings: dict[str, Any]
    metric: dict[str, Any]
    is_full: bool


def gather(
    subject: Subject, outcome: Outcome, evidence: Evidence, trials: list[Trial], experiments: dict[str, Any]
) -> dict[str, Any]:
    data, problem, measured, leaders = subject.data, subject.problem, evidence.measured, best_by_backend(trials)
    metric, guide, splits = problem.scorer.metric, problem.scorer.stopping.metric, problem.splits
    complete = [trial for trial in trials if trial.state == "complete"]
    early = min((trial.loss for trial in complete if trial.number < len(trials) / 2), default=math.nan)
    counts = Counter((trial.params["backend"], trial.state) for trial in trials)
    stored = outcome.stored()
    facts = {
        **{key: stored[key] for key in ("score", "scores", "scored_on", "verdict", "reason", "without_suspects")},
        **{key: stored[key] for key in ("findings", "best_params", "best_trial", "boosters", "is_users_estimator")},
        "gap": asdict(evidence.assessment.gap),
        "baselines": [asdict(gain) for gain in evidence.assessment.baselines],
        "target": data.target_name,
        "task": data.task,
        "rows": len(data.target),
        "metric": subject.metric,
        "validation": {
            "method": splits.method,
            "folds": len(splits.folds),
            "protocol": splits.protocol,
            "sampled": splits.is_sampled,
            "train_rows": splits.trial_rows,
            "scored_rows": evidence.scored_rows,
        },
        "wide_gap": WIDE_GAP,
        "columns": data.roles,
        "members": outcome.models["champion"],
        "trials": [_trial(trial, metric.as_loss, guide.as_loss) for trial in trials],
        "curves": {backend: _curve(trial, guide.as_loss) for backend, trial in _furthest(trials, leaders).items()},
        "backends": [
            {"name": backend, **{state: counts[backend, state] for state in ("complete", "pruned", "failed")}}
            | (_standing(leaders[backend], metric.as_loss) if backend in leaders else {})
            | {"predict_ms": measured.predict_ms.get(backend)}
            for backend in dict.fromkeys([*leaders, *(backend for backend, _ in counts)])
        ],
        "late_gain": (early - min(t.loss for t in complete)) / (metric.shortfall(early) or 1)
        if len(trials) >= _SETTLING_TRIALS and math.isfinite(early)
        else None,
        "edges": edges(subject.space, outcome.best_params),
        "parameter_importance": _parameter_importance(complete) if subject.is_full else {},
        "importance": dict(sorted(measured.importance.items(), key=lambda item: -item[1])),
        "quality": evidence.quality,
        "is_full": subject.is_full,
        "experiments": experiments,
    }
    facts["advice"] = advice(facts, data.suspects, subject.settings)
    return plain(facts)


def plain(value: Any) -> Any:
    """As strict JSON can hold it."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _trial(trial: Trial, as_score: Any, as_guide: Any) -> dict[str, Any]:
    scores = {"train": trial.train_loss, "validation": trial.loss, "holdout": trial.holdout_loss}
    last = (
        {"last_round": trial.curve["rounds"][-1], "last_score": as_guide(trial.curve["valid"][-1])}
        if trial.curve
        else {}
    )
    own = {"number": trial.number, "state": trial.state, "seconds": trial.seconds, "n_estimators": trial.rounds}
    return (
        {name: trial.params.get(name) for name in _VARIED}
        | own
        | last
        | {name: as_score(loss) for name, loss in scores.items()}
    )


def _furthest(trials: list[Trial], leaders: dict[str, Trial]) -> dict[str, Trial]:
    """Each backend's best trial or, if none was complete, the one that got furthest."""
    pruned = sorted(
        (trial for trial in trials if trial.curve),
        key=lambda trial: (len(trial.fold_rounds), -min(trial.curve["valid"])),
    )
    return leaders | {trial.params["backend"]: trial for trial in pruned if trial.params["backend"] not in leaders}


def _curve(trial: Trial, as_score: Any) -> dict[str, Any]:
    scores = {
        name: values if name == "rounds" else [as_score(loss) for loss in values]
        for name, values in trial.curve.items()
    }
    return scores | {"best_round": trial.rounds, "trial": trial.number, "state": trial.state}


def _standing(trial: Trial, as_score: Any) -> dict[str, float]:
    return {
        "score": as_score(trial.loss),
        "fit_seconds": trial.seconds / len(trial.fold_rounds),
        "megabytes": trial.model_bytes / 1e6,
    }


def _parameter_importance(complete: list[Trial]) -> dict[str, float]:
    recent = complete[-300:]
    ranges: dict[str, Any] = {}
    for name in dict.fromkeys([*_VARIED, *(key for trial in recent for key in trial.params if "." in key)]):
        values = {label_of(trial.params[name]) for trial in recent if name in trial.params}
        is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
        if len(values) > 1:
            ranges[name] = (
                optuna.distributions.CategoricalDistribution(sorted(values, key=str))
                if not is_numeric
                else optuna.distributions.FloatDistribution(min(values), max(values), log=min(values) > 0)
            )
    if len(recent) < 8 or not ranges:
        return {}
    study = optuna.create_study()
    for trial in recent:
        params = {name: label_of(trial.params[name]) for name in ranges if name in trial.params}
        study.add_trial(
            optuna.trial.create_trial(
                value=trial.loss, params=params, distributions={name: ranges[name] for name in params}
            )
        )
    with warnings.catch_warnings(action="ignore"):
        return optuna.importance.get_param_importances(
            study, evaluator=optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        )
