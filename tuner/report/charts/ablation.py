"""One hyperparameter changed at a time, with all else as tuned."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from tuner.report.charts.canvas import BLUE, GREY, Chart, annotate, label_axes, log_scale, padded, ring, values_of
from tuner.report.charts.search import EFFECTS, RATES_TITLE
from tuner.report.wording import Facts, listed, parameter, percent


def charts(facts: Facts) -> Iterator[tuple[str, Chart]]:
    for name, rows in facts["ablation"].get("effects", {}).items():
        if len(rows) < 2:
            continue
        if name == "learning_rate":
            rows = sorted(rows, key=lambda row: row["value"])
            yield "rate_and_rounds", Chart(RATES_TITLE, _trade(rows), partial(_draw_rates, rows))
        else:
            draw = partial(_draw_effect, rows, name, facts["stopping_metric"]["name"])
            yield f"effect_{name}", Chart(EFFECTS[name], _effect(rows), draw)


def _excess(row: Facts, other: Facts) -> float:
    return (1 + row["change"]) / (1 + other["change"] or 1) - 1


def _trade(rows: list[Facts]) -> str:
    slow, quick = rows[0], rows[-1]
    excess = _excess(quick, slow)
    return (
        f"A rate of {parameter(slow['value'])} stops at round {slow['rounds']}. A rate of {parameter(quick['value'])} "
        f"stops at round {quick['rounds']}, with {percent(abs(excess))} {'more' if excess > 0 else 'less'} error."
    )


def _draw_rates(rows: list[Facts], axes: Axes) -> None:
    rates, rounds = values_of(rows, "value"), values_of(rows, "rounds")
    axes.plot(rates, rounds, color=BLUE, marker="o", label="labels: error against the lowest rate's")
    for row in rows:
        annotate(axes, f"{_excess(row, rows[0]):+z.1%}", row["value"], row["rounds"], "left")
    log_scale(axes, "x", [rates.min() / 1.2, rates.max() * 1.5])
    log_scale(axes, "y", [rounds.min(), rounds.max() * 1.3])
    label_axes(axes, "learning_rate", "n_estimators, by early stopping")


def _effect(rows: list[Facts]) -> str:
    tuned, others = rows[0], sorted(rows[1:], key=lambda row: row["value"])
    clear = [row for row in others if row["noise"] is not None and abs(row["change"]) > row["noise"]]
    parts = [
        f"{parameter(row['value'])} has {percent(abs(row['change']))} {'more' if row['change'] > 0 else 'less'} error"
        for row in clear
    ]
    if level := [parameter(row["value"]) for row in others if row not in clear]:
        parts.append(f"{listed(level)} {'makes' if len(level) == 1 else 'make'} no clear difference")
    return f"The tuned value is {parameter(tuned['value'])}. Against that, {listed(parts)}."


def _draw_effect(rows: list[Facts], name: str, metric: str, axes: Axes) -> None:
    ordered = sorted(rows, key=lambda row: row["value"])
    changes, noise = 100 * values_of(ordered, "change"), 100 * np.nan_to_num(values_of(ordered, "noise"))
    style = "o" if name == "loss" else "o-"
    axes.axhline(0, color=GREY, linewidth=1)
    axes.errorbar(range(len(rows)), changes, noise, fmt=style, color=BLUE, capsize=3, label="with its 95% interval")
    ring(axes, ordered.index(rows[0]), 0, "tuned")
    axes.set_xticks(range(len(rows)), [parameter(row["value"]) for row in ordered])
    axes.set(xlim=(-0.4, len(rows) - 0.6), ylim=padded([*(changes - noise), *(changes + noise), -1, 1]))
    label_axes(axes, name, f"error by {metric}, % against tuned")
