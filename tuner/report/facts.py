"""Everything that the report says, as plain values. The page, the plots and `report.json` are made from these."""

import math
import warnings
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
import optuna

from tuner.data.dataset import Dataset
from tuner.report.advice import advice, edges
from tuner.report.assessment import WIDE_GAP, Assessment
from tuner.report.diagnostics import Measured, best_by_backend
from tuner.search.setup import Setup
from tuner.store.home import Run
from tuner.training.trial import Trial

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
)


def gather(
    setup: Setup,
    data: Dataset,
    run: Run,
    trials: list[Trial],
    assessment: Assessment,
    measured: Measured,
    quality: dict[str, Any],
) -> dict[str, Any]:
    problem, leaders = setup.problem, best_by_backend(trials)
    metric, guide, splits = problem.scorer.metric, problem.scorer.guide.metric, problem.splits
    complete = [trial for trial in trials if trial.state == "complete"]
    early = min((trial.loss for trial in complete if trial.number < len(trials) / 2), default=math.nan)
    counts = Counter((trial.params["backend"], trial.state) for trial in trials)
    facts = asdict(assessment) | {
        "target": data.target_name,
        "task": data.task,
        "rows": len(data.target),
        "metric": run.metric,
        "validation": {
            "method": splits.method,
            "folds": len(splits.searches[0]),
            "nested": splits.is_nested,
            "sampled": splits.is_sampled,
            "train_rows": len(splits.searches[0][0].train),
            "untouched_rows": sum(len(splits.searches[search][0].untouched) for search in splits.judged),
        },
        "wide_gap": WIDE_GAP,
        "columns": data.roles,
        **{key: run.outcome[key] for key in ("findings", "best_params", "best_trial")},
        "members": run.outcome["models"]["champion"],
        "trials": [_trial(trial, metric.as_loss, guide.as_loss) for trial in trials],
        "curves": {backend: _curve(trial, guide.as_loss) for backend, trial in _furthest(trials, leaders).items()},
        "backends": [
            {"name": backend, **{state: counts[backend, state] for state in ("complete", "pruned", "failed")}}
            | (_standing(leaders[backend], metric.as_loss) if backend in leaders else {})
            | {"predict_ms": measured.predict_ms.get(backend)}
            for backend in dict.fromkeys([*leaders, *(backend for backend, _ in counts)])
        ],
        "late_gain": (early - min(t.loss for t in complete)) / (metric.shortfall(early) or 1)
        if len(trials) >= 10 and math.isfinite(early)
        else None,
        "edges": edges(setup.space, run.outcome["best_params"]),
        "parameter_importance": _parameter_importance(complete) if setup.budget.has_full_report else {},
        "importance": dict(sorted(measured.importance.items(), key=lambda item: -item[1])),
        "quality": quality,
        "is_full": setup.budget.has_full_report,
        "experiments": {},
    }
    facts["advice"] = advice(facts, data.suspects, run.settings)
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
    scores = {"train": trial.train_loss, "validation": trial.loss, "untouched": trial.untouched_loss}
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
    for name in _VARIED:
        values = {trial.params[name] for trial in recent if name in trial.params}
        if len(values) > 1:
            ranges[name] = (
                optuna.distributions.CategoricalDistribution(sorted(values))
                if isinstance(min(values), str)
                else optuna.distributions.FloatDistribution(min(values), max(values), log=min(values) > 0)
            )
    if len(recent) < 8 or not ranges:
        return {}
    study = optuna.create_study()
    for trial in recent:
        params = {name: trial.params[name] for name in ranges if name in trial.params}
        study.add_trial(
            optuna.trial.create_trial(
                value=trial.loss, params=params, distributions={name: ranges[name] for name in params}
            )
        )
    with warnings.catch_warnings(action="ignore"):
        return optuna.importance.get_param_importances(
            study, evaluator=optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        )
