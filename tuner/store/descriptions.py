"""What MLflow shows in words: the description of a parent run, a registered model and a version."""

import re
import textwrap
from typing import Any

from tuner.store.summary import best_trial_text, budget_text, gain_over_plain, loading_code, promotion_text, score_text

_LONGEST = 5000


def of_run(facts: dict[str, Any]) -> str:
    """`facts` is the run's summary."""
    lines = {
        "Verdict": f"{facts['verdict']}. {facts['reason']}",
        "Score": f"{score_text(facts['score'])} on {facts['scored_on']}",
        "Champion": promotion_text(facts),
        "Best trial": best_trial_text(facts),
        "Budget": budget_text(facts),
        "Report": "`report.html`, under Artifacts",
    }
    text = _listed(lines)
    if facts["model_uri"]:
        text += f"\n\n{_how_to_load(facts, facts['model_uri'])}"
    if facts["code"]:
        gain = gain_over_plain(facts["leaderboard"], facts["score"]["metric"])
        text += f"\n\nTo paste: {_as_text(str(gain))}.\n\n"
        code = _as_code(facts["code"])
        text += code if len(text + code) < _LONGEST else "The call is in the report."
    return text


def of_registered_model(name: str) -> str:
    return (
        f"`models:/{name}@champion` is the model to use, and `@single` its best single booster. Each version's "
        "description has its score, verdict and loading code."
    )


def of_version(facts: dict[str, Any], role: str, version: str) -> str:
    """It starts with the score, since the table of versions shows only its first words."""
    score, boosters = score_text(facts["score"]), f"{facts['members']} booster(s)"
    lines = {"Verdict": f"{facts['verdict']}. {facts['reason']}"}
    if role == "single":
        plain = next((row for row in facts["leaderboard"] if row["kind"] == "plain"), None)
        score = f"{facts['score']['metric']} {plain['score']:.5g}" if plain else "Not scored alone"
        boosters, lines = "the best single booster", {"Verdict of the run": facts["verdict"]}
    lines["Model"] = f"{facts['task']} of {facts['target']!r}, by {boosters} of run {facts['run']}"
    loading = _how_to_load(facts, f"models:/{facts['name']}/{version}")
    return "\n\n".join([_as_text(f"{score} on {facts['scored_on']}"), _listed(lines), loading])


def _how_to_load(facts: dict[str, Any], model_uri: str) -> str:
    code = loading_code(model_uri, facts["tracking_uri"], facts["registry_uri"])
    return "To load it:\n\n" + _as_code("\n".join([*code, "model.predict(rows)"]))


def _listed(lines: dict[str, str]) -> str:
    return "\n".join(f"- **{label}:** {_as_text(text)}" for label, text in lines.items())


def _as_text(text: str) -> str:
    """A column's name must not become a link, an image or a tag, nor @champion a link to someone's profile."""
    text = re.sub(r"@(?!champion\b)", "@\N{ZERO WIDTH SPACE}", text).replace("@champion", "`@champion`")
    return re.sub(r"[<>\[\]*\\&]", lambda mark: f"&#{ord(mark[0])};", text)


def _as_code(code: str) -> str:
    """Indented, since a column's name could close a fence."""
    return textwrap.indent(code, "    ")
