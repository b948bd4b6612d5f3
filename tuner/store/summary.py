"""A finished run in brief: as one JSON object, and as the text that closes `tuner tune`."""

import shlex
from typing import Any

from tuner.config import MAIN_PARAMETERS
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
        "scored_on": outcome.get("scored_on", "the holdout"),
        "decision": outcome.get("decision"),
        "best_trial": _best_trial(outcome),
        "time_budget": run.budget,
        "trial_budget": run.settings["trials"],
        "is_users_estimator": outcome.get("is_users_estimator", False),
        "leaderboard": leaderboard(outcome),
        "code": next((booster["code"] for booster in outcome.get("boosters", [])), None),
        "maximise": run.metric["maximise"],
        "members": len(outcome["models"]["champion"]),
        "seconds": run.elapsed,
        "report_path": str(study.run_path(run) / "report" / "report.html"),
        "tracking_uri": tracking_uri_of(study, run),
        "run_id": mirrored.run_id,
        "version": version,
        "model_uri": version and f"models:/{study.name}/{version}",
        "promoted": mirrored.promoted,
        "comparison": _comparison(run, mirrored),
        "is_new_model": outcome.get("same_model_as") is None,
        "registry_uri": mirrored.registry_uri,
    }


def tracking_uri_of(study: StudyFolder, run: Run) -> str:
    return run.tracking_uri or f"sqlite:///{study.root / 'mlflow.db'}"


def _best_trial(outcome: dict[str, Any]) -> dict[str, Any]:
    """The best of the champion's members."""
    member = next(each for each in outcome["models"]["champion"] if each["trial"] == outcome["best_trial"])
    own = {"number": member["trial"], "backend": member["params"]["backend"]}
    return own | {"validation_score": member.get("validation_score")}  # which format 1 lacks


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
            f"To train the plain booster yourself: tuner show {quoted} --params, or --code for a whole script",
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


def score_text(score: dict[str, Any]) -> str:
    return f"{score['metric']} {score['value']:.5g} (95% interval {score['low']:.5g} to {score['high']:.5g})"


def _side_by_side(scores: dict[str, dict[str, Any]]) -> str:
    width = max(map(len, scores))
    lines = [f"{name.replace('_', ' ', 1):{width}}  {score_text(score)}" for name, score in scores.items()]
    return ("\n" + " " * _LABEL_WIDTH).join(lines)


def _also_shown(facts: dict[str, Any]) -> tuple[str, ...]:
    if "predicted_over_actual" in facts["figures"]:
        return "gini", "mae"
    return {"regression": ("mae", "r2"), "ranking": ("ndcg_at_1", "ndcg_at_10")}.get(
        facts["task"], ("accuracy", "roc_auc")
    )


def promotion_text(facts: dict[str, Any]) -> str:
    if facts["version"] is None:
        return "not registered yet: MLflow is behind, and `tuner sync` catches it up"
    if facts["promoted"]:
        return f"version {facts['version']} became @champion: {facts['comparison']}"
    if not facts["is_new_model"]:
        return f"the same model as version {facts['version']}, so nothing was registered and @champion stays"
    return (
        f"version {facts['version']} is registered, but @champion stays: {facts['comparison']}. To move it: "
        f"tuner promote {shlex.quote(facts['name'])} {facts['version']}"
    )


def best_trial_text(facts: dict[str, Any]) -> str:
    best = facts["best_trial"]
    text = f"trial {best['number']}, {best['backend']}"
    if best["validation_score"] is None:
        return text
    return f"{text}, with validation {facts['score']['metric']} {best['validation_score']:.5g}"


def budget_text(facts: dict[str, Any]) -> str:
    used = f"{facts['seconds']:.1f} s"
    if facts["time_budget"]:
        used += f" of {facts['time_budget']:g} s"
    wanted = f" ({facts['trial_budget']} asked for)" if facts["trial_budget"] else ""
    counts = ", ".join(f"{count} {state}" for state, count in facts["trials"].items())
    return f"{used}; trials{wanted}: {counts}"


def loading_code(model_uri: str, tracking_uri: str, registry_uri: str | None) -> list[str]:
    lines = ["import mlflow", f"mlflow.set_tracking_uri({tracking_uri!r})"]
    if registry_uri:
        lines.append(f"mlflow.set_registry_uri({registry_uri!r})")
    return [*lines, f"model = mlflow.pyfunc.load_model({model_uri!r})"]


def _decision_text(facts: dict[str, Any]) -> str | None:
    decision, figures = facts["decision"], facts["figures"]
    if not decision:
        return None
    return (
        f"{decision['positive_class']!r}, predicted at a probability above {decision['threshold']:.3g}: "
        f"precision {figures['precision']:.3g}, recall {figures['recall']:.3g}"
    )


def _params_text(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in params.items()
        if key in MAIN_PARAMETERS
    )


def summary_text(facts: dict[str, Any]) -> str:
    name, score = facts["name"], facts["score"]
    also = ", ".join(f"{key} {facts['figures'][key]:.4g}" for key in _also_shown(facts) if key != score["metric"])
    champion = "one booster" if facts["members"] == 1 else f"an ensemble of {facts['members']} boosters"
    lines = {
        "Study": f"{name}, run {facts['run']}: {facts['task']} of {facts['target']!r}, {budget_text(facts)}",
        "Score": f"{score_text(score)} on {facts['scored_on']}; {also}",
        "Scores": len(facts["scores"]) > 1 and _side_by_side(facts["scores"]),
        "Positive": _decision_text(facts),
        "Verdict": f"{facts['verdict']}. {facts['reason']}",
        "Without": facts["without_suspects"] is not None
        and f"the suspect columns, untuned LightGBM scores {facts['without_suspects']:.5g}",
        "Champion": f"{champion}; {promotion_text(facts)}",
        "Single": gain_over_plain(facts["leaderboard"], score["metric"]),
        "Params": _params_text(facts["best_params"]),
        "Report": facts["report_path"],
        "Runs": f"tuner ui {shlex.quote(name)}",
    }
    return "\n".join(
        [
            *(f"{label:{_LABEL_WIDTH}}{text}" for label, text in lines.items() if text),
            *_to_paste(facts),
            "",
            "To load the champion in another project:",
            *_indented(loading_code(f"models:/{name}@champion", facts["tracking_uri"], facts["registry_uri"])),
        ]
    )
