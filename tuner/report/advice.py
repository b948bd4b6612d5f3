"""What to change next, tied to what was measured, as lines to paste into a study file."""

import json
from typing import Any

from tuner.evaluation import baselines
from tuner.search.parameters import NUMBERS
from tuner.search.space import Space

_EDGE_PARAMETERS = ("learning_rate", "max_depth", "max_leaves", "subsample", "min_samples_leaf", "max_features", "l2")


def edges(space: Space, best: dict[str, Any]) -> list[dict[str, Any]]:
    """Best values at an end of their range, where the range could go further."""
    found = []
    for name in _EDGE_PARAMETERS:
        dimension: Any = space.dimensions.get(name)
        if name in best and hasattr(dimension, "low") and dimension.low < dimension.high:
            value, number = best[name], NUMBERS[name]
            low = max(dimension.low / 2, number.legal[0]) if value <= dimension.low * 1.03 else dimension.low
            high = min(dimension.high * 2, number.legal[1]) if value >= dimension.high / 1.03 else dimension.high
            low, high = (int(low), int(high)) if number.is_whole else (low, high)
            if (low, high) != (dimension.low, dimension.high):
                found.append({"name": name, "value": value, "low": low, "high": high})
    return found


def advice(facts: dict[str, Any], suspects: list[str], settings: dict[str, Any]) -> list[dict[str, str]]:
    verdict, best, items = facts["verdict"], facts["best_params"], []

    def add(text: str, paste: str = "") -> None:
        items.append({"text": text, "paste": paste})

    def quoted(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    more = (
        f"time_budget = {4 * settings['time_budget']:g}"
        if settings["time_budget"]
        else f"trials = {4 * settings['trials']}"
        if settings["trials"]
        else "time_budget = 240"
    )
    if verdict == "suspect_leak":
        add(
            "If the suspect columns are not known when you predict, leave them out.",
            f"drop = {quoted([*settings['drop'], *suspects])}",
        )
        add("If they are, vouch for them.", f"keep = {quoted([*settings['keep'], *suspects])}")
    elif verdict == "no_signal":
        add("More budget will not help. The table needs more rows, or columns that bear on the target.")
    elif verdict == "overfit":
        leaf = max(20, 2 * best.get("min_samples_leaf", 10))
        add(
            "Let early stopping choose n_estimators, and hold the trees back.",
            f"[space]\nmax_depth = {{ low = 1, high = 5 }}\nmin_samples_leaf = {{ low = {leaf}, high = {5 * leaf} }}",
        )
    elif verdict == "underfit":
        is_capped = best["n_estimators"] >= settings["max_rounds"]
        cap = f"\nmax_rounds = {4 * settings['max_rounds']}" if is_capped else ""
        add(
            "Give the model more rounds and room. If `space` fixes n_estimators, take that out.",
            f"{more}{cap}\n\n[space]\nmax_depth = {{ low = 4, high = 16 }}",
        )
    elif facts["late_gain"] is None:
        add("Too few trials were completed to say whether the search had settled.", more)
    elif facts["late_gain"] > 0.005:
        add(
            f"The later half of the search still lowered the error by {facts['late_gain']:.1%}, so more "
            "budget may help.",
            more,
        )
    else:
        add(
            f"The later half of the search lowered the error by {facts['late_gain']:.1%}. More budget is "
            "unlikely to help; new columns or rows might."
        )
    if any(row["name"] == baselines.LINEAR and row["low"] <= 0 for row in facts["baselines"]) and verdict == "good":
        add("A linear model does about as well, and is simpler to explain.")
    if facts["validation"]["protocol"] == "forward" and any(each["kind"] == "time_order" for each in facts["findings"]):
        add("If new rows will come from the table's own period, tune for random rows instead.", 'time_column = "none"')
    for edge in facts["edges"] if verdict == "good" else []:
        add(
            f"The best {edge['name']}, {edge['value']:.3g}, is at the edge of its range.",
            f"[space]\n{edge['name']} = {{ low = {edge['low']:g}, high = {edge['high']:g} }}",
        )
    return items
