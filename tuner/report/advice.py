"""What to change next, tied to what was measured, each with a whole command to run."""

import shlex
from collections.abc import Iterator
from typing import Any

from tuner.config import DEFAULT_TIME_BUDGET, StudyConfig
from tuner.data.dataset import Dataset
from tuner.evaluation import baselines
from tuner.evaluation.doubts import doubts
from tuner.evaluation.verdict import MATERIAL
from tuner.report.rerun import Rerun
from tuner.report.wording import Facts, figure, parameter, percent, worse_by
from tuner.search.parameters import NUMBERS
from tuner.search.space import Space

_EDGE_PARAMETERS = ("learning_rate", "max_depth", "max_leaves", "subsample", "min_samples_leaf", "max_features", "l2")
_NEAR_EDGE = 1.03
_MORE = 4  # times the budget, or the cap on rounds
_SETTLED = 0.005  # a search whose later half gained less has settled
_SHALLOW, _LARGE_LEAF = 5, 20
_ROUNDS = ("n_estimators", "max_iter", "num_iterations", "num_boost_round")

Item = tuple[str, str]  # a sentence, and its command


def edges(space: Space, best: dict[str, Any]) -> list[dict[str, Any]]:
    """Best values at an end of their range, where the range could go further."""
    found = []
    for name in _EDGE_PARAMETERS:
        dimension: Any = space.dimensions.get(name)
        if name in best and hasattr(dimension, "low") and dimension.low < dimension.high:
            value, number = best[name], NUMBERS[name]
            low = max(dimension.low / 2, number.legal[0]) if value <= dimension.low * _NEAR_EDGE else dimension.low
            high = min(dimension.high * 2, number.legal[1]) if value >= dimension.high / _NEAR_EDGE else dimension.high
            low, high = (int(low), int(high)) if number.is_whole else (low, high)
            if (low, high) != (dimension.low, dimension.high):
                found.append({"name": name, "value": value, "low": low, "high": high})
    return found


def advice(facts: Facts, data: Dataset, rerun: Rerun) -> list[dict[str, str]]:
    found = [] if rerun.is_search_cv else list(doubts(data, facts["metric"]["name"], rerun.settings))
    doubted = [(each.finding.message, rerun.command(**each.changes)) for each in found]
    by_verdict = {
        "suspect_leak": _for_a_leak(data.suspects, rerun),
        "no_signal": _for_no_signal(),
        "overfit": _for_overfitting(facts, rerun),
        "underfit": _for_underfitting(facts, rerun),
        "good": _for_a_good_model(facts, rerun),
    }
    items = [*doubted, *by_verdict[facts["verdict"]], *_from_the_ablation(facts, rerun), *_in_any_case(facts, rerun)]
    if doubted and facts["verdict"] == "good":  # nothing else is worth doing first
        items = doubted
    return [{"text": text, "command": command} for text, command in items]


def _for_a_leak(suspects: list[str], rerun: Rerun) -> Iterator[Item]:
    names, settings = ", ".join(map(repr, suspects)), rerun.settings
    yield (
        f"If you will not know {names} at the time of prediction, tune again without.",
        rerun.command(drop=[*settings["drop"], *suspects]),
    )
    yield "If you will, say that this is no leak.", rerun.command(keep=[*settings["keep"], *suspects])


def _for_no_signal() -> Iterator[Item]:
    yield "A larger budget is unlikely to help. The table needs more rows, or columns that bear on the target.", ""


def _for_a_linear_target(facts: Facts, rerun: Rerun) -> Iterator[Item]:
    best = facts["best_member"]
    is_linear_better = any(row["name"] == baselines.LINEAR and row["high"] < 0 for row in facts["baselines"])
    if is_linear_better and best["ending"] == "early" and best["start"] != "linear":
        yield (
            "A linear model does better, since trees follow a straight line poorly. Boost from its predictions.",
            rerun.command(plain=False, space=rerun.settings["space"] | {"start": "linear"}),
        )


def _for_overfitting(facts: Facts, rerun: Rerun) -> Iterator[Item]:
    yield from _for_a_linear_target(facts, rerun)
    best = facts["best_member"]
    leaf = max(min(_LARGE_LEAF, facts["rows"] // _LARGE_LEAF), 2 * (best["min_samples_leaf"] or 1))
    limits = {"max_depth": {"low": 1, "high": _SHALLOW}, "min_samples_leaf": {"low": leaf, "high": _MORE * leaf}}
    text = "Keep the trees shallow and their leaves large."
    if best["ending"] == "fixed":
        text = f"n_estimators is fixed at {best['n_estimators']}, which turns early stopping off. Leave it out. {text}"
    yield text, rerun.command(**_freeing(rerun, (*_ROUNDS, *limits), limits))


def _for_underfitting(facts: Facts, rerun: Rerun) -> Iterator[Item]:
    best, settings = facts["best_member"], rerun.settings
    yield from _for_a_linear_target(facts, rerun)
    changes = _freeing(rerun, (*_ROUNDS, "learning_rate", "max_depth", "max_leaves", "min_samples_leaf"), {})
    remedies = ["Give the search a larger budget"]
    if changes:
        remedies.append("let it choose the learning rate, the rounds and the size of the trees")
    if max(best["fold_rounds"]) >= settings["max_rounds"]:
        changes["max_rounds"] = max(_MORE * settings["max_rounds"], StudyConfig.model_fields["max_rounds"].default)
        remedies.append(f"raise max_rounds, which stopped it at {settings['max_rounds']}")
    yield f"{', and '.join(remedies)}.", rerun.command(**changes | _more_budget(rerun))


def _freeing(rerun: Rerun, names: tuple[str, ...], instead: dict[str, Any]) -> dict[str, Any]:
    """The changes that take these parameters out of the user's `space`, and out of its libraries' tables."""

    def without(table: dict[str, Any]) -> dict[str, Any]:
        return {
            key: without(value) if isinstance(value, dict) else value
            for key, value in table.items()
            if key not in names
        }

    wanted = {"space": without(rerun.settings["space"]) | instead, "candidates": []}
    if rerun.settings["sampler"] == "grid":  # which takes no range
        wanted["sampler"] = "tpe"
    return {key: value for key, value in wanted.items() if value != rerun.settings[key]}


def _more_budget(rerun: Rerun) -> dict[str, Any]:
    stated = {key: rerun.settings[key] for key in ("time_budget", "trials") if rerun.settings[key]}
    return {key: _MORE * value for key, value in (stated or {"time_budget": DEFAULT_TIME_BUDGET}).items()}


def _for_a_good_model(facts: Facts, rerun: Rerun) -> Iterator[Item]:
    gain, longer = facts["late_gain"], rerun.command(**_more_budget(rerun))
    if rerun.settings["sampler"] == "grid":
        yield "The model is ready to use. Only the configurations that you listed were tried.", ""
        return
    if gain is None:
        yield "The model is ready to use. The search had few trials, so a longer one may find a better model.", longer
    elif gain > _SETTLED:
        still = f"The later half of the trials still lowered the error by {percent(gain)}, so a longer search may help."
        yield f"The model is ready to use. {still}", longer
    else:
        settled = f"The later half of the trials gained under {percent(_SETTLED)}, so new columns or more rows"
        yield f"The model is ready to use. {settled} are likelier to help than a longer search.", ""
    if found := facts["edges"]:
        values = " and ".join(f"{edge['name']} ({parameter(edge['value'])})" for edge in found)
        wider = {edge["name"]: {"low": edge["low"], "high": edge["high"]} for edge in found}
        yield (
            f"The best single booster is at an end of the searched range in {values}. A wider range may help.",
            rerun.command(space=rerun.settings["space"] | wider),
        )


def _from_the_ablation(facts: Facts, rerun: Rerun) -> Iterator[Item]:
    effects = {name: rows for name, rows in facts["ablation"].get("effects", {}).items() if name != "learning_rate"}
    clear = [
        (name, row) for name, rows in effects.items() for row in rows if -row["change"] > max(row["noise"], MATERIAL)
    ]
    if clear and facts["verdict"] in ("good", "underfit") and rerun.settings["sampler"] != "grid":
        name, row = min(clear, key=lambda pair: pair[1]["change"])
        yield (
            f"With {name} changed to {row['value']}, one booster had {percent(-row['change'])} less validation error "
            "in the experiments below. Try a search with that value.",
            rerun.command(space=rerun.settings["space"] | {name: row["value"]}),
        )


def _in_any_case(facts: Facts, rerun: Rerun) -> Iterator[Item]:
    score, metric = facts["score"]["value"], facts["metric"]
    for linear in (row for row in facts["baselines"] if row["name"] == baselines.LINEAR):
        is_close = abs(worse_by(linear["score"], score, metric)) < MATERIAL and linear["low"] <= 0
        if is_close and facts["verdict"] == "good":
            scores = f"{metric['name']} {figure(linear['score'])} against {figure(score)}"
            yield f"A linear model does about as well ({scores}), and is simpler to explain.", ""
    if facts["validation"]["protocol"] == "forward" and any(each["kind"] == "time_order" for each in facts["findings"]):
        yield (
            "The model was tuned for later rows. If yours will come from the table's own period, tune for those.",
            rerun.command(time_column="none"),
        )
    if not (facts["experiments"] or facts["is_users_estimator"]) and facts["verdict"] != "suspect_leak":
        yield (
            "To see whether more rows would help, and how each kind of regularisation acts, extend this report.",
            shlex.join(["tuner", "report", rerun.name, "--deep"]),
        )
