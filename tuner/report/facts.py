"""Everything that the report says, as plain values. The page, the plots and `report.json` are made from these."""

import math
import warnings
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import optuna

from tuner.config import MAIN_PARAMETERS
from tuner.data.dataset import Dataset
from tuner.data.values import decoded
from tuner.evaluation.evidence import Evidence
from tuner.evaluation.importance import Effect
from tuner.evaluation.outcome import Outcome
from tuner.metrics import Metric
from tuner.report.advice import advice, edges
from tuner.report.rerun import Rerun
from tuner.search.space import Space
from tuner.training.problem import Problem
from tuner.training.scoring import Scorer
from tuner.training.trial import Trial, best_by_backend, label_of

_SETTLING_TRIALS = 10  # the fewest that can show whether a search has settled
_MOST_RECENT = 300  # trials, from which parameters are ranked
_MOST_SEARCHED = 6  # further parameters that get a plot
_FROM_OUTCOME = (
    "score",
    "scores",
    "scored_on",
    "verdict",
    "reason",
    "without_suspects",
    "findings",
    "best_params",
    "best_trial",
    "is_users_estimator",
    "leaves_alias",
    "same_model_as",
    "comparison",
)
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

    rerun: Rerun
    data: Dataset
    problem: Problem
    space: Space
    loading_code: list[str]


def gather(
    subject: Subject, outcome: Outcome, evidence: Evidence, trials: list[Trial], experiments: dict[str, Any]
) -> dict[str, Any]:
    data, scorer, splits = subject.data, subject.problem.scorer, subject.problem.splits
    stored, measured = outcome.stored(), evidence.measured
    single, searched = _single_trial(outcome, trials), _searched_by_the_user(subject.space, trials)
    effects = {} if outcome.verdict == "no_signal" else measured.importance.effects
    facts = {
        "name": subject.rerun.name,
        **{key: stored[key] for key in _FROM_OUTCOME},
        "boosters": [{key: value for key, value in each.items() if key != "record"} for each in outcome.boosters],
        "gap": asdict(evidence.assessment.gap),
        "baselines": [asdict(gain) for gain in evidence.assessment.baselines],
        "target": data.target_name,
        "task": data.task,
        "rows": len(data.target),
        "metric": _metric(scorer.metric),
        "stopping_metric": _metric(scorer.stopping.metric),
        "validation": {
            "method": splits.method,
            "folds": len(splits.folds),
            "protocol": splits.protocol,
            "sampled": splits.is_sampled,
            "train_rows": splits.trial_rows,
            "scored_rows": evidence.scored_rows,
        },
        "columns": data.roles,
        "inputs": len(data.schema.columns),
        "members": [{key: member[key] for key in ("trial", "weight")} for member in outcome.models["champion"]],
        "trials": [_trial(trial, scorer.metric) | _stated_values(trial, searched) for trial in trials],
        "searched": searched,
        "best_member": _with_curve(trials[outcome.best_trial], scorer),
        "single": single and _with_curve(single, scorer),
        "backends": _backends(trials, scorer, measured.predict_ms),
        "late_gain": _late_gain(trials, scorer.metric),
        "edges": edges(subject.space, outcome.best_params),
        "parameter_importance": _parameter_importance(trials),
        "importance": measured.importance.rises,
        "is_importance_cut_short": measured.importance.is_cut_short,
        "probed_trial": measured.probed_trial,
        "effects": [_effect(data, name, effect) for name, effect in effects.items()],
        "quality": evidence.quality,
        "loading_code": subject.loading_code,
        "ablation": measured.ablation,
        "experiments": experiments,
    }
    facts["advice"] = advice(facts, data, subject.rerun)
    return plain(facts)


def plain(value: Any) -> Any:
    """As strict JSON can hold it."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _metric(metric: Metric) -> dict[str, Any]:
    has_top = metric.maximise and math.isfinite(metric.bounds[1])
    return {"name": metric.name, "maximise": metric.maximise, "perfect": metric.bounds[1] if has_top else 0}


def _trial(trial: Trial, metric: Metric) -> dict[str, Any]:
    losses = {"train": trial.train_loss, "validation": trial.loss, "holdout": trial.holdout_loss}
    own = {"number": trial.number, "state": trial.state, "seconds": trial.seconds, "n_estimators": trial.rounds}
    return (
        {name: trial.params.get(name) for name in _VARIED}
        | own
        | {"ending": trial.ending, "fold_rounds": trial.fold_rounds, "is_plain": trial.is_plain}
        | {name: metric.as_loss(loss) for name, loss in losses.items()}
    )


def _searched_by_the_user(space: Space, trials: list[Trial]) -> list[str]:
    """Those of the parameters in `space` that varied, beside the main ones."""
    names = [name for name in space.stated if name not in MAIN_PARAMETERS]
    varied = [
        name for name in names if len({label_of(each.params[name]) for each in trials if name in each.params}) > 1
    ]
    return varied[:_MOST_SEARCHED]


def _stated_values(trial: Trial, names: list[str]) -> dict[str, Any]:
    return {name: label_of(trial.params.get(name)) for name in names}


def _with_curve(trial: Trial, scorer: Scorer) -> dict[str, Any]:
    as_score = scorer.stopping.metric.as_loss
    curve = {side: [as_score(loss) for loss in trial.curve[side]] for side in ("train", "valid")}
    return _trial(trial, scorer.metric) | {"curve": curve | {"rounds": trial.curve["rounds"]}}


def _single_trial(outcome: Outcome, trials: list[Trial]) -> Trial | None:
    for booster in outcome.boosters[:1]:
        if booster["trial"] is not None:
            return trials[booster["trial"]]
        if "record" in booster:
            return Trial(state="complete", **booster["record"])
    return None


def _backends(trials: list[Trial], scorer: Scorer, predict_ms: dict[str, float]) -> list[dict[str, Any]]:
    """Best first."""
    leaders, counts = best_by_backend(trials), Counter((trial.params["backend"], trial.state) for trial in trials)
    rows = []
    for backend in dict.fromkeys([*leaders, *(backend for backend, _ in counts)]):
        row: dict[str, Any] = {"name": backend, "best": None, "predict_ms": predict_ms.get(backend)}
        if best := leaders.get(backend):
            cost = {"fit_seconds": best.seconds / len(best.fold_rounds), "megabytes": best.model_bytes / 1e6 or None}
            row["best"] = _with_curve(best, scorer) | cost
        rows.append(row | {state: counts[backend, state] for state in ("complete", "pruned", "failed")})
    return rows


def _late_gain(trials: list[Trial], metric: Metric) -> float | None:
    """The share of the validation error that the later half of the trials removed."""
    complete = [trial for trial in trials if trial.state == "complete"]
    early = [trial.loss for trial in complete if trial.number < len(trials) / 2]
    if len(trials) < _SETTLING_TRIALS or not early:
        return None
    return (min(early) - min(trial.loss for trial in complete)) / (metric.shortfall(min(early)) or 1)


def _effect(data: Dataset, name: str, effect: Effect) -> dict[str, Any]:
    column, predictions = data.schema.columns[data.schema.names.index(name)], np.array(effect.predictions)
    output, values = 0, decoded(column, effect.encoded).tolist()
    if data.classes:  # of more than two, the one whose probability moves most
        output = data.positive if len(data.classes) == 2 else int(np.ptp(predictions, axis=0).argmax())
    if column.kind == "category":
        values = [[*column.levels, "(rare values)"][round(code)] for code in effect.encoded]
    elif column.kind == "boolean":
        values = [str(bool(value)).lower() for value in values]
    return {
        "column": name,
        "kind": column.kind,
        "values": values,
        "predictions": predictions[:, output].tolist(),
        "class": str(data.classes[output]) if data.classes else None,
    }


def _parameter_importance(trials: list[Trial]) -> dict[str, float]:
    recent = [trial for trial in trials if trial.state == "complete"][-_MOST_RECENT:]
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
    if len(recent) < _SETTLING_TRIALS or not ranges:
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
