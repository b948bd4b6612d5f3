"""The metrics, parameters and tags that MLflow gets for a run and for each of its trials."""

import json
import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from tuner.store.client import Metric, Param, RunTag
from tuner.store.home import Run
from tuner.store.summary import gain_over_plain, leaderboard
from tuner.training.trial import Trial

_LONGEST_TAG = 5000


def of_settings(run: Run) -> list[Param]:
    stated = {key: value for key, value in run.settings.items() if value not in (None, [], {})}
    return _params(stated | {"task": run.data["task"], "metric": run.metric["name"], "rows": run.data["rows"]})


def of_trial(run: Run, trial: Trial, ended: int) -> tuple[list[Metric], list[Param]]:
    sign, guide_sign = run.signs
    figures = {"score": sign * trial.loss, "train_score": sign * trial.train_loss, "seconds": trial.seconds}
    metrics = _metrics(figures | {"validation_score": figures["score"]}, ended)  # ranks trials and parents alike
    for side, key in (("train", "train"), ("valid", "validation")):
        points = zip(trial.curve.get("rounds", []), trial.curve.get(side, []), strict=True)
        name = _key(f"{key}_{run.metric['guide']}")
        metrics += [Metric(name, guide_sign * loss, ended, int(step)) for step, loss in points]
    rounds = {"n_estimators": trial.rounds, "fold_rounds": trial.fold_rounds} if trial.fold_rounds else {}
    return metrics, _params(rounds | trial.params)


def of_outcome(run: Run, ended: int) -> tuple[list[Metric], list[Param], list[RunTag]]:
    outcome, score = run.outcome, run.outcome["score"]
    figures = {"score": score["value"], "score_low": score["low"], "score_high": score["high"]}
    figures |= {f"score.{name}": each["value"] for name, each in outcome.get("scores", {}).items()}
    marks = [RunTag("verdict", outcome["verdict"]), RunTag("mlflow.note.content", _description(run))]
    best = {f"best.{key}": value for key, value in outcome["best_params"].items()}
    for booster in outcome.get("boosters", []):
        figures |= {f"plain.{booster['name']}": booster["score"]}
    for single in outcome.get("boosters", [])[:1]:
        figures |= {"single_score": single["score"], "gain_over_single": single["gain"]}
    return _metrics(figures | outcome["figures"], ended), _params(best), marks


def _description(run: Run) -> str:
    score = run.outcome["score"]
    text = (
        f"**{run.outcome['verdict']}**: score {score['value']:.4g} ({score['low']:.4g} to {score['high']:.4g}) on "
        "held-out rows. Open `report.html` under Artifacts."
    )
    for single in run.outcome.get("boosters", [])[:1]:
        text += f"\n\nTo paste: {gain_over_plain(leaderboard(run.outcome), _key(score['metric']))}.\n\n"
        # Indented, since a column's name could close a fence.
        code = textwrap.indent(single["code"], "    ")
        text += code if len(text + code) < _LONGEST_TAG else "The call is in the report."
    return text


def _key(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:250]


def _params(values: dict[str, Any]) -> list[Param]:
    return [
        Param(
            _key(key), (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))[:6000]
        )
        for key, value in values.items()
    ]


def _metrics(values: Mapping[str, float | None], timestamp: int) -> list[Metric]:
    return [
        Metric(_key(key), value, timestamp, 0)
        for key, value in values.items()
        if value is not None and math.isfinite(value)
    ]
