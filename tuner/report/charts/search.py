"""The trials side by side: overfitting, progress, learning rate against rounds, and each hyperparameter."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy import stats

from tuner.report.charts.canvas import (
    BLUE,
    GREY,
    ORANGE,
    SMALL,
    TEXT,
    Chart,
    backend_colour,
    dots,
    label_axes,
    legible,
    log_scale,
    padded,
    ring,
    tick,
    values_of,
    whole_ticks,
)
from tuner.report.wording import Facts, figure, parameter, percent, ranked_trials, worse_by

RATES_TITLE = "Learning rate against n_estimators"
EFFECTS = {
    "max_depth": "Tree depth: max_depth",
    "subsample": "Row sampling: subsample",
    "min_samples_leaf": "Leaf size: min_samples_leaf",
    "max_features": "Feature sampling: max_features",
    "loss": "Loss function",
}
_ALIKE = ("backend", "start", "derived", "encoding", "text")
_TICK_LETTERS, _LOG_SPAN = 48, 20
_TREND_TRIALS, _SIGNIFICANCE = 8, 0.05
_LEAST_RATE_SPAN = 1.5
_WORST_SHOWN = 4  # times the distance from the best trial to the third quartile


def charts(facts: Facts) -> Iterator[tuple[str, Chart]]:
    trials, metric = ranked_trials(facts), facts["metric"]
    pruned = [trial for trial in facts["trials"] if trial["state"] == "pruned"]
    yield "rate_and_rounds", Chart(RATES_TITLE, _trade(trials), partial(_draw_rates, trials, metric))
    for number, name in enumerate([*EFFECTS, *facts["searched"]]):
        having = [trial for trial in trials if trial[name] is not None]
        tried = [trial for trial in pruned if trial[name] is not None]
        is_varied = len({trial[name] for trial in having}) > 1
        if is_varied or not facts["is_users_estimator"]:
            draw = partial(_draw_effect, having, tried, name, metric) if is_varied else None
            key = f"effect_{name if name in EFFECTS else number}"  # it names a file
            yield key, Chart(EFFECTS.get(name, name), _effect(having, name, metric), draw)
    yield "gap", Chart("Training and validation score of each trial", _gaps(trials, metric), partial(_draw_gaps, facts))
    if len(trials) > 1:
        yield "progress", Chart("Progress of the search", _progress(facts), partial(_draw_progress, facts))


def _trade(trials: list[Facts]) -> str:
    best = trials[0]
    text = (
        f"The best trial, number {best['number']}, stopped at round {best['n_estimators']}, with a learning rate of "
        f"{parameter(best['learning_rate'])}."
    )
    # After a linear start, few rounds are needed at any rate.
    stopped = [trial for trial in trials if trial["ending"] == "early" and trial["start"] != "linear"]
    rates, rounds = (np.log(values_of(stopped, key)) for key in ("learning_rate", "n_estimators"))
    if len(stopped) > 2 and np.ptp(rates) >= np.log(_LEAST_RATE_SPAN) and np.ptp(rounds):
        line = stats.linregress(rates, rounds)
        if line.pvalue < _SIGNIFICANCE and line.slope < 0:
            return f"{text} Where early stopping chose, half the rate took {2**-line.slope:.1f} times the rounds."
    if len(trials) == 1:
        return text
    rates, rounds = (sorted(trial[key] for trial in trials) for key in ("learning_rate", "n_estimators"))
    if rates[0] == rates[-1]:
        return f"{text} Every trial had that rate."
    span = f"{rounds[0]} to {rounds[-1]}" if rounds[0] != rounds[-1] else f"{rounds[0]}"
    return f"{text} The trials' rates, {parameter(rates[0])} to {parameter(rates[-1])}, took {span} rounds."


def _draw_rates(trials: list[Facts], metric: Facts, axes: Axes) -> None:
    rates, rounds, scores = (values_of(trials, key) for key in ("learning_rate", "n_estimators", "validation"))
    ends = np.array([rates.min() / 2, rates.max() * 2])
    product = rates[0] * rounds[0]
    axes.plot(ends, product / ends, color=GREY, linewidth=1, linestyle="--", label="equal rate × rounds")
    low, high = padded(scores[: max(round(0.8 * len(scores)), 2)], share=0.02)
    colours = "viridis_r" if metric["maximise"] else "viridis"
    shaded = dots(axes, rates[::-1], rounds[::-1], scores[::-1], s=44, cmap=colours, vmin=low, vmax=high)
    ring(axes, rates[0], rounds[0], "best trial")
    axes.set_position((0.15, 0.15, 0.61, 0.73))
    bar = axes.figure.colorbar(shaded, cax=axes.figure.add_axes((0.78, 0.15, 0.025, 0.73)))
    bar.ax.yaxis.set(major_locator=MaxNLocator(4), major_formatter=FuncFormatter(tick))
    bar.ax.tick_params(labelsize=SMALL)
    bar.set_label(f"validation {metric['name']}", fontsize=TEXT, parse_math=False)
    log_scale(axes, "x", rates)
    log_scale(axes, "y", rounds)
    label_axes(axes, "learning_rate", "n_estimators")


def _is_numeric(trials: list[Facts], name: str) -> bool:
    return not any(isinstance(trial[name], str | bool) for trial in trials)


def _effect(trials: list[Facts], name: str, metric: Facts) -> str:
    if not trials:
        return f"No complete trial's backend has {name}."
    if len({trial[name] for trial in trials}) == 1:
        return f"Every complete trial had {parameter(trials[0][name])}."
    # The backend and the features matter so much that only trials which share them are compared.
    groups: dict[tuple[str, ...], list[Facts]] = {}
    for trial in trials:
        groups.setdefault(tuple(trial[key] for key in _ALIKE if key != name), []).append(trial)
    alike = max((group for group in groups.values() if len({each[name] for each in group}) > 1), key=len, default=None)
    if alike is None:
        value = parameter(trials[0][name])
        return f"The best trial had {value}. The others differ in backend or features too, which hides the effect."
    best, other = alike[0], next(trial for trial in alike if trial[name] != alike[0][name])
    behind = percent(worse_by(other["validation"], best["validation"], metric))
    text = (
        f"Of {len(alike)} {best['backend']} trials with the same features, the best had {parameter(best[name])}, and "
        f"the best with another value ({parameter(other[name])}) had {behind} more error."
    )
    if not _is_numeric(alike, name) or len(alike) < _TREND_TRIALS:
        return text
    trend = stats.spearmanr(values_of(alike, name), range(len(alike)))
    if trend.pvalue >= _SIGNIFICANCE:
        return f"{text} No trend stands out."
    return f"{text} On the whole, {'lower' if trend.statistic > 0 else 'higher'} values did better."


def _draw_effect(trials: list[Facts], pruned: list[Facts], name: str, metric: Facts, axes: Axes) -> None:
    values = np.array([trial[name] for trial in [*trials, *pruned]])
    if not _is_numeric([*trials, *pruned], name):
        choices, values = np.unique(values.astype(str), return_inverse=True)
        labels = [legible(choice, "?", longest=max(_TICK_LETTERS // len(choices), 2)) for choice in choices]
        axes.set_xticks(range(len(choices)), labels, parse_math=False)
        axes.set_xlim(-0.5, len(choices) - 0.5)
    elif values.min() > 0 and values.max() > _LOG_SPAN * values.min():
        log_scale(axes, "x", values)
    elif values.dtype.kind == "i":
        whole_ticks(axes)
    scores, backends = values_of(trials, "validation"), [trial["backend"] for trial in trials]
    _focus(axes, scores)
    for backend in dict.fromkeys(backends):
        own = np.flatnonzero(np.array(backends) == backend)
        dots(axes, values[own], scores[own], backend_colour(backend), backend)
    ring(axes, values[0], scores[0], "best")
    if pruned:  # they have no score, and stand along the worse edge
        edge = np.full(len(pruned), 0.03 if metric["maximise"] else 0.97)
        axes.plot(values[len(trials) :], edge, "x", color=GREY, transform=axes.get_xaxis_transform(), label="pruned")
    label_axes(axes, legible(name, "value"), f"validation {metric['name']}")


def _focus(axes: Axes, ranked: np.ndarray) -> None:
    """Keep a few very poor trials from flattening the rest."""
    best, usual = ranked[0], ranked[3 * len(ranked) // 4]
    is_shown = np.abs(ranked - best) <= (_WORST_SHOWN * abs(usual - best) or np.inf)
    axes.set_ylim(*padded(ranked[is_shown], share=0.12))


def _gaps(trials: list[Facts], metric: Facts) -> str:
    if any(trial["train"] is None for trial in trials):
        return "Some trials have no training score."
    shares = [max(1 + worse_by(trial["train"], trial["validation"], metric), 0) for trial in trials]
    text = f"The best trial's training error is {percent(shares[0])} of its validation error"
    if len(trials) == 1:
        return f"{text}."
    return f"{text}; over all {len(trials)} complete trials, it is {percent(min(shares))} to {percent(max(shares))}."


def _draw_gaps(facts: Facts, axes: Axes) -> None:
    trials = ranked_trials(facts)
    ranks = np.arange(1, len(trials) + 1)
    axes.vlines(ranks, values_of(trials, "train"), values_of(trials, "validation"), color="#d5dae0", zorder=0)
    for key, label, colour in (("train", "training", GREY), ("validation", "validation", BLUE)):
        dots(axes, ranks, values_of(trials, key), colour, label)
    if np.isfinite(holdout := values_of(trials, "holdout")).any():
        dots(axes, ranks, holdout, ORANGE, "holdout", marker="D", s=12)
    whole_ticks(axes)
    label_axes(axes, "complete trials, best first", facts["metric"]["name"])


def _progress(facts: Facts) -> str:
    trials = ranked_trials(facts)
    best, first = trials[0], min(trials, key=lambda trial: trial["number"])
    if best is first:
        return f"No later trial beat the first complete one, number {first['number']}."
    return (
        f"Validation {facts['metric']['name']} went from {figure(first['validation'])} in trial {first['number']} to "
        f"{figure(best['validation'])} in trial {best['number']}, of {len(facts['trials'])} in all."
    )


def _draw_progress(facts: Facts, axes: Axes) -> None:
    trials, metric = sorted(ranked_trials(facts), key=lambda trial: trial["number"]), facts["metric"]
    numbers, scores = values_of(trials, "number"), values_of(trials, "validation")
    so_far = (np.maximum if metric["maximise"] else np.minimum).accumulate(scores)
    dots(axes, numbers, scores, GREY, "complete trial")
    axes.step(numbers, so_far, where="post", color=BLUE, label="best so far")
    _focus(axes, values_of(ranked_trials(facts), "validation"))
    whole_ticks(axes)
    label_axes(axes, "trial number", f"validation {metric['name']}")
