"""Loss by boosting round: of the champion's best member, of the plain booster, and of each backend."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from tuner.evaluation.verdict import LAST_STRETCH
from tuner.report.charts.canvas import (
    BLUE,
    GREY,
    INK,
    Chart,
    backend_colour,
    label_axes,
    log_scale,
    padded,
    ring,
    whole_ticks,
)
from tuner.report.wording import Facts, figure, listed, percent, worse_by

_SHOWN_PAST_STOP = 1.6  # times the stopping round
_STEEP_START = 0.1  # of the rounds, whose losses would flatten the part that matters
_VISIBLE = 0.005  # a smaller difference from the lowest point is not marked


def charts(facts: Facts) -> Iterator[tuple[str, Chart]]:
    best, single, metric = facts["best_member"], facts["single"], facts["stopping_metric"]
    is_single = single is not None and single["number"] == best["number"]
    role = "Champion" if len(facts["members"]) == 1 else "Champion's best member"
    yield "convergence", _of_one(best, role, metric)
    if single is not None and not is_single:
        yield "convergence_plain", _of_one(single, "Plain booster", metric)
    leaders = [row["best"] for row in facts["backends"] if row["best"]]
    if len(leaders) > 1:
        conclusion = _ranking(leaders, facts["metric"])
        if metric != facts["metric"]:
            conclusion += f" The curves show {metric['name']}, which early stopping follows."
        yield "backends", Chart("Each backend's best trial", conclusion, partial(_draw_backends, leaders, metric))


def _of_one(trial: Facts, role: str, metric: Facts) -> Chart:
    which = f"trial {trial['number']}, {trial['backend']}" if trial["number"] >= 0 else trial["backend"]
    return Chart(f"{role}: {which}", _conclusion(trial, metric), partial(_draw, trial, metric))


def _validation_at(trial: Facts, rounds: float) -> float:
    return float(np.interp(rounds, trial["curve"]["rounds"], trial["curve"]["valid"]))


def _earlier_best(trial: Facts, metric: Facts) -> int | None:
    """The round with the best validation score, if boosting went on until it was visibly worse."""
    curve, stop = trial["curve"], trial["n_estimators"]
    place = np.argmax(curve["valid"]) if metric["maximise"] else np.argmin(curve["valid"])
    is_material = -worse_by(curve["valid"][place], _validation_at(trial, stop), metric) > _VISIBLE
    return int(curve["rounds"][place]) if is_material and curve["rounds"][place] < stop else None


def _conclusion(trial: Facts, metric: Facts) -> str:
    stop, folds = trial["n_estimators"], trial["fold_rounds"]
    text = {
        "early": f"Early stopping chose round {stop}",
        "fixed": f"n_estimators is fixed at {stop}",
        "cap": f"The limit on rounds left the best at round {stop}",
        "time": f"Time ended most folds before early stopping did, and their best round was {stop}",
    }[trial["ending"]]
    if min(folds) != max(folds):
        text += f" (the mean of {len(folds)} folds, from {min(folds)} to {max(folds)})"
    reached = _validation_at(trial, stop)
    if best_round := _earlier_best(trial, metric):
        excess = worse_by(reached, _validation_at(trial, best_round), metric)
        if trial["ending"] != "fixed":
            return (
                f"{text}. The folds' mean is lowest near round {best_round}, by {percent(excess)}, which may be chance."
            )
        return f"{text}; validation error is lowest near round {best_round}, and {percent(excess)} higher at the stop."
    if trial["ending"] != "early":
        late = -worse_by(reached, _validation_at(trial, (1 - LAST_STRETCH) * stop), metric)
        change = f"lowered validation error by {percent(late)}" if late > 0 else "did not lower validation error"
        return f"{text}; the last quarter of the rounds {change}."
    gain = max(-worse_by(reached, _validation_at(trial, 1), metric), 0)
    if trial["start"] == "linear":
        return f"{text}. Boosting starts from a linear model, whose validation error the trees cut by {percent(gain)}."
    return f"{text}, with validation error {percent(gain)} below the first round's."


def _draw(trial: Facts, metric: Facts, axes: Axes) -> None:
    stop, best_round = trial["n_estimators"], _earlier_best(trial, metric)
    rounds, train, valid = (np.array(trial["curve"][key], float) for key in ("rounds", "train", "valid"))
    axes.plot(rounds, train, color=GREY, linestyle="--", label="training")
    axes.plot(rounds, valid, color=BLUE, linewidth=2, label="validation")
    axes.axvline(stop, color=INK, linewidth=1, linestyle=":", label=f"stop: round {stop}")
    if best_round:
        ring(axes, best_round, _validation_at(trial, best_round), f"best: round {best_round}")
    last = max(min(rounds[-1], _SHOWN_PAST_STOP * stop + 5), 1.03 * stop)
    ends = np.linspace(max(_STEEP_START * min(stop, 3 * (best_round or stop)), 1), last, 200)
    axes.set(xlim=(0, last), ylim=padded([np.interp(ends, rounds, side) for side in (train, valid)]))
    whole_ticks(axes)
    label_axes(axes, "boosting round", metric["name"])


def _ranking(leaders: list[Facts], metric: Facts) -> str:
    first, *others = leaders
    rest = ", ".join(f"{trial['backend']} {figure(trial['validation'])}" for trial in others)
    text = f"{first['backend']} did best, with validation {metric['name']} {figure(first['validation'])}; then {rest}."
    if helped := [trial["backend"] for trial in leaders if not trial["is_plain"]]:
        text += f" For {listed(helped)}, that is with tuner's feature engineering."
    return text


def _draw_backends(leaders: list[Facts], metric: Facts, axes: Axes) -> None:
    shown = []
    for trial in leaders:
        colour, stop = backend_colour(trial["backend"]), trial["n_estimators"]
        axes.plot(trial["curve"]["rounds"], trial["curve"]["valid"], color=colour, label=trial["backend"])
        axes.plot(stop, _validation_at(trial, stop), "o", color=colour)
        shown += [_validation_at(trial, share * stop) for share in (0.2, 0.5, 1)]
    axes.set_ylim(*padded(shown))
    log_scale(axes, "x", [1, *(trial["curve"]["rounds"][-1] for trial in leaders)])
    label_axes(axes, "boosting round (a dot marks the stop)", f"validation {metric['name']}")
