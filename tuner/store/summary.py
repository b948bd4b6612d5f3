"""A finished run in brief: as one JSON object, and as the text that closes `tuner tune`."""

import shlex
from typing import Any

from tuner.store.home import Mirrored, Run, StudyFolder

_LABEL_WIDTH = 9
_LONGEST_CODE = 30  # lines that the summary shows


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
        "is_users_estimator": outcome.get("is_users_estimator", False),
        "leaderboard": leaderboard(outcome),
        "code": next((booster["code"] for booster in outcome.get("boosters", [])), None),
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


def leaderboard(outcome: dict[str, Any]) -> list[dict[str, Any]]:
    """A gain is the champion's over that row, in the metric's units, with its 95% interval."""
    champion = {"name": "champion", "score": outcome["score"]["value"], "gain": 0.0, "low": 0.0, "high": 0.0}
    rows = [
        champion | {"kind": "champion", "validation_score": outcome["figures"].get("validation_score")},
        *(booster | {"kind": "plain", "backend": booster["name"]} for booster in outcome.get("boosters", [])),
        *(baseline | {"kind": "baseline"} for baseline in outcome.get("baselines", [])[::-1]),
    ]
    return [
        {"model": row["name"], "kind": row["kind"], "backend": row.get("backend"), "score": row["score"]}
        | {"gain": row["gain"], "gain_low": row["low"], "gain_high": row["high"]}
        | {key: row.get(key) for key in ("validation_score", "trial")}
        for row in rows
    ]


def gain_over_plain(rows: list[dict[str, Any]], metric: str) -> str | None:
    """What the champion gains over the call to paste, from a leaderboard."""
    plain = next((row for row in rows if row["kind"] == "plain"), None)
    if plain is None:
        return None
    scores = f"plain {plain['model']} scores {metric} {plain['score']:.5g}"
    if plain["gain"] == plain["gain_low"] == plain["gain_high"] == 0:
        return f"{scores}, as the champion does"
    share = f", {abs(plain['gain'] / plain['score']):.1%}" if plain["score"] else ""
    noise = ", within noise" if plain["gain_low"] <= 0 <= plain["gain_high"] else ""
    direction = "better" if plain["gain"] > 0 else "worse"
    return f"{scores}; the champion is {direction} by {abs(plain['gain']):.3g}{share}{noise}"


def _to_paste(facts: dict[str, Any]) -> list[str]:
    if not facts["code"]:
        return []
    lines, quoted = facts["code"].splitlines(), shlex.quote(facts["name"])
    if facts["is_users_estimator"]:
        return ["", "The best parameters:", *_indented(lines)]
    if len(lines) > _LONGEST_CODE:
        return [
            "",
            f"To train the plain booster yourself: tuner show {quoted} --params, or --code with its columns' steps",
        ]
    return [
        "",
        f"To train the plain booster yourself (tuner show {quoted} --code is a whole script):",
        *_indented(lines),
    ]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines if line]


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


def _also_shown(facts: dict[str, Any]) -> tuple[str, ...]:
    if "predicted_over_actual" in facts["figures"]:
        return "gini", "mae"
    return {"regression": ("mae", "r2"), "ranking": ("ndcg_at_1", "ndcg_at_10")}.get(
        facts["task"], ("accuracy", "roc_auc")
    )


def summary_text(facts: dict[str, Any]) -> str:
    name, score, quoted = facts["name"], facts["score"], shlex.quote(facts["name"])
    counts = ", ".join(f"{count} {state}" for state, count in facts["trials"].items())
    params = ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in facts["best_params"].items()
    )
    also = [key for key in _also_shown(facts) if key != score["metric"]]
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
        "Single": gain_over_plain(facts["leaderboard"], score["metric"]),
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
            *_to_paste(facts),
            "",
            "To load the champion in another project:",
            *_indented(loading),
        ]
    )
