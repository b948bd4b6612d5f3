"""The metrics and parameters that MLflow gets for a run, its final models and its trials.

A name means the same on every run that has it: `holdout_mae`, `validation_mae` and `train_mae` say which rows and
which metric.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from tuner.search.parameters import NUMBERS
from tuner.store.client import Metric, Param
from tuner.store.home import Run
from tuner.training.trial import CHOICES, Trial

_LONGEST_KEY, _LONGEST_PARAMETER = 250, 6000


def metric_key(run: Run, rows: str) -> str:
    """`rows` is holdout, validation or train."""
    return _key(f"{rows}_{run.metric['name']}")


def of_settings(run: Run) -> list[Param]:
    settings = run.settings | {"time_budget": run.budget}
    settings |= {"task": run.data["task"], "metric": run.metric["name"], "rows": run.data["rows"]}
    # `encoding`, `plain` and others also name a hyperparameter, which has that column.
    named = {f"study.{key}" if key in NUMBERS or key in CHOICES else key: value for key, value in settings.items()}
    return as_params({key: value for key, value in named.items() if value not in (None, [], {})})


def of_trial(run: Run, trial: Trial, ended: int) -> tuple[list[Metric], list[Param]]:
    sign, stopping_sign = run.signs
    scores = {metric_key(run, "validation"): sign * trial.loss, metric_key(run, "train"): sign * trial.train_loss}
    metrics = as_metrics(scores | {"validation_score": sign * trial.loss, "seconds": trial.seconds}, ended)
    for side, rows in (("train", "train"), ("valid", "validation")):
        points = zip(trial.curve.get("rounds", []), trial.curve.get(side, []), strict=True)
        name = _key(f"{rows}_{run.metric['guide']}_by_round")
        metrics += [Metric(name, stopping_sign * loss, ended, int(step)) for step, loss in points]
    rounds = {"n_estimators": trial.rounds} if trial.fold_rounds else {}
    return metrics, as_params(rounds | trial.params)


def of_outcome(run: Run, ended: int) -> tuple[list[Metric], list[Param]]:
    outcome, score = run.outcome, run.outcome["score"]
    figures = {"score": score["value"], "score_low": score["low"], "score_high": score["high"]}
    figures["validation_score"] = outcome["figures"]["validation_score"]
    figures |= {f"score.{name}": each["value"] for name, each in outcome.get("scores", {}).items()}
    for booster in outcome.get("boosters", []):
        figures |= {f"plain.{booster['name']}": booster["score"]}
    for single in outcome.get("boosters", [])[:1]:
        figures |= {"single_score": single["score"], "gain_over_single": single["gain"]}
    best = {f"best.{key}": value for key, value in outcome["best_params"].items()}
    return as_metrics(figures | scores_of(run, "champion"), ended), as_params(best)


def scores_of(run: Run, role: str) -> dict[str, float | None]:
    """Of the champion or the single model."""
    holdout, validation = metric_key(run, "holdout"), metric_key(run, "validation")
    if role == "single":
        boosters = run.outcome.get("boosters")
        return {holdout: boosters[0]["score"], validation: boosters[0]["validation_score"]} if boosters else {}
    figures = dict(run.outcome["figures"])
    own = {validation: figures.pop("validation_score"), metric_key(run, "train"): figures.pop("train_score")}
    own[holdout] = run.outcome["score"]["value"]
    return {f"holdout_{name}": value for name, value in figures.items()} | own


def _key(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:_LONGEST_KEY]


def as_params(values: Mapping[str, Any]) -> list[Param]:
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for key, value in values.items()
    }
    return [Param(_key(key), text[:_LONGEST_PARAMETER]) for key, text in texts.items()]


def as_metrics(values: Mapping[str, float | None], timestamp: int, model_id: str | None = None) -> list[Metric]:
    return [
        Metric(_key(key), value, timestamp, 0, model_id=model_id)
        for key, value in values.items()
        if value is not None and math.isfinite(value)
    ]
