"""Partial dependence: the mean prediction as one of the most important columns changes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tuner.data.values import as_date
from tuner.report.charts.canvas import BLUE, Chart, dots, label_axes, legible, named_rows
from tuner.report.wording import Facts, figure

_WIGGLE = 0.15  # of the effect's range: a smaller step back does not make a trend uneven
_EACH_END = 5  # categories that are shown, of the highest and of the lowest
_UNITS = {"duration": " (seconds)", "time": " (hour of the day)"}


def charts(facts: Facts) -> Iterator[tuple[str, Chart]]:
    for number, effect in enumerate(facts["effects"], start=1):
        what = f"predicted {facts['target']}"
        if effect["class"] is not None:
            what = f"probability of {effect['class']!r}"
        elif facts["task"] == "ranking":
            what = "ranking score"
        draw = _draw_categories if isinstance(effect["values"][0], str) else _draw_numbers
        subject = "prediction" if facts["task"] == "regression" else what
        chart = Chart(
            f"Effect of {effect['column']}",
            f"On average, the {subject} {_shape(effect)}.{_key(effect)}",
            partial(draw, effect, legible(what, "prediction")),
        )
        yield f"column_{number}", chart


def _shape(effect: Facts) -> str:
    predictions, is_category = np.array(effect["predictions"]), isinstance(effect["values"][0], str)

    def height(place: int) -> str:
        return figure(float(predictions[place]))

    def where(place: int) -> str:
        value = effect["values"][place]
        if is_category:
            return repr(value)
        return as_date(value) if effect["kind"] == "date" else figure(value)

    lowest, highest = int(predictions.argmin()), int(predictions.argmax())
    if lowest == highest:
        return "does not change with it"
    steps, allowed = np.diff(predictions), _WIGGLE * np.ptp(predictions)
    for verb, against in (("rises", -steps[steps < 0].sum()), ("falls", steps[steps > 0].sum())):
        if against <= allowed and not is_category:
            return f"{verb} from {height(0)} to {height(-1)} as {effect['column']} goes from {where(0)} to {where(-1)}"
    return (
        f"peaks at {height(highest)} where {effect['column']} is {where(highest)}, and is lowest, {height(lowest)}, "
        f"where it is {where(lowest)}"
    )


def _ranked(effect: Facts) -> list[tuple[int, float, str]]:
    """The rank, prediction and value of the categories that are shown."""
    pairs = sorted(zip(effect["predictions"], effect["values"], strict=True), reverse=True)
    ranked = [(rank, *pair) for rank, pair in enumerate(pairs, start=1)]
    return ranked if len(ranked) <= 2 * _EACH_END else ranked[:_EACH_END] + ranked[-_EACH_END:]


def _key(effect: Facts) -> str:
    """For values that the plot's font cannot draw."""
    if not isinstance(effect["values"][0], str):
        return ""
    return "".join(f" No. {rank} is {value}." for rank, _, value in _ranked(effect) if not legible(value, ""))


def _draw_numbers(effect: Facts, what: str, axes: Axes) -> None:
    axes.plot(effect["values"], effect["predictions"], color=BLUE, marker="o", markersize=4)
    if effect["kind"] == "date":
        axes.xaxis.set(major_locator=MaxNLocator(3), major_formatter=FuncFormatter(lambda days, _: as_date(days)))
    label_axes(axes, legible(effect["column"], "the column's value") + _UNITS.get(effect["kind"], ""), what)


def _draw_categories(effect: Facts, what: str, axes: Axes) -> None:
    ranked, column = _ranked(effect), legible(effect["column"], "category", longest=18)
    if len(ranked) < len(effect["values"]):
        column += ": highest and lowest"
    named_rows(axes, [legible(value, f"no. {rank}", longest=18) for rank, _, value in ranked])
    dots(axes, [prediction for _, prediction, _ in ranked], range(len(ranked)), BLUE, s=40)
    label_axes(axes, what, column)
