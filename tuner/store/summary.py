"""A finished run in brief: as one JSON object, and as the text that closes `tuner tune`."""

import shlex
from typing import Any

from tuner.store.home import Mirrored, Run, StudyFolder

_LABEL_WIDTH = 9


def summary(study: StudyFolder, run: Run) -> dict[str, Any]:
    mirrored, outcome = study.mirrored(run), run.outcome
    version = mirrored.versions.get("champion")
    return {
        "name": study.name,
        "run": run.number,
        **{key: run.data[key] for key in ("target", "task", "rows")},
        **{
            key: outcome[key]
            for key in (
                "score",
                "verdict",
                "reason",
                "without_suspects",
                "findings",
                "best_params",
                "figures",
                "trials",
            )
        },
        "scores": outcome.get("scores", {}),
        "scored_on": outcome.get("scored_on", "held-out rows"),
        "maximise": run.metric["maximise"],
        "members": len(outcome["models"]["champion"]),
        "seconds": run.elapsed,
        "report_path": str(study.run_path(run) / "report" / "report.html"),
        "tracking_uri": run.tracking_uri or f"sqlite:///{study.root / 'mlflow.db'}",
        "run_id": mirrored.run_id,
        "version": version,
        "model_uri": version and f"models:/{study.name}/{version}",
        "promoted": mirrored.promoted,
        "comparison": _comparison(run, mirrored),
        "is_new_model": outcome.get("same_model_as") is None,
        "registry_uri": mirrored.registry_uri,
    }


def _comparison(run: Run, mirrored: Mirrored) -> str:
    has_earned_alias = run.outcome.get("leaves_alias") is False
    if has_earned_alias and mirrored.versions and not mirrored.promoted:
        return "it is on a model that this run was not compared with"
    return run.outcome["comparison"]


def _score_text(score: dict[str, Any]) -> str:
    return f"{score['metric']} {score['value']:.5g} (95% interval {score['low']:.5g} to {score['high']:.5g})"


def _side_by_side(scores: dict[str, dict[str, Any]]) -> str:
    width = max(map(len, scores))
    lines = [f"{name.replace('_', ' ', 1):{width}}  {_score_text(score)}" for name, score in scores.items()]
    return ("\n" + " " * _LABEL_WIDTH).join(lines)


def summary_text(facts: dict[str, Any]) -> str:
    name, score, quoted = facts["name"], facts["score"], shlex.quote(facts["name"])
    counts = ", ".join(f"{count} {state}" for state, count in facts["trials"].items())
    params = ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in facts["best_params"].items()
    )
    also = [
        key
        for key in (("mae", "r2") if facts["task"] == "regression" else ("accuracy", "roc_auc"))
        if key != score["metric"]
    ]
    if facts["version"] is None:
        registry = "not registered yet: MLflow is behind, and `tuner sync` catches it up"
    elif facts["promoted"]:
        registry = f"version {facts['version']} became @champion: {facts['comparison']}"
    elif not facts["is_new_model"]:
        registry = f"the same model as version {facts['version']}, so nothing was registered and @champion stays"
    else:
        registry = (
            f"version {facts['version']} is registered, but @champion stays: {facts['comparison']}. To move it: "
            f"tuner promote {quoted} {facts['version']}"
        )
    lines = {
        "Study": (
            f"{name}, run {facts['run']}: {facts['task']} of {facts['target']!r}, {facts['seconds']:.1f} s; "
            f"trials: {counts}"
        ),
        "Score": f"{_score_text(score)} on {facts['scored_on']}; "
        + ", ".join(f"{key} {facts['figures'][key]:.4g}" for key in also),
        "Scores": len(facts["scores"]) > 1 and _side_by_side(facts["scores"]),
        "Verdict": f"{facts['verdict']}. {facts['reason']}",
        "Without": facts["without_suspects"] is not None
        and f"the suspect columns, a quick model scores {facts['without_suspects']:.5g}",
        "Best": params,
        "Champion": f"{facts['members']} booster(s); {registry}",
        "Report": facts["report_path"],
        "Runs": f"tuner ui {quoted}",
    }
    loading = [
        "import mlflow",
        f"mlflow.set_tracking_uri({facts['tracking_uri']!r})",
        *([f"mlflow.set_registry_uri({facts['registry_uri']!r})"] if facts["registry_uri"] else []),
        f"model = mlflow.pyfunc.load_model({f'models:/{name}@champion'!r})",
    ]
    return "\n".join(
        [
            *(f"{label:{_LABEL_WIDTH}}{text}" for label, text in lines.items() if text),
            "",
            "In another project:",
            *(f"    {line}" for line in loading),
        ]
    )
