"""How the champion errs on the holdout: residuals, ROC and the like, or NDCG."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from tuner.report.charts.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    Chart,
    label_axes,
    legible,
    ring,
    values_of,
    whole_ticks,
)
from tuner.report.wording import Facts, figure, percent

_UNEVEN_ERRORS = 1.5  # times the spread at the other end
_UNIT = (-0.02, 1.04)


def charts(facts: Facts) -> Iterator[tuple[str, Chart]]:
    quality = facts["quality"]
    if "actual" in quality:
        target = legible(facts["target"], "value", longest=26)
        yield "quality_fit", Chart("Actual against predicted", _bias(quality), partial(_draw_fit, quality, target))
        yield "quality_residuals", Chart("Residuals", _spread(quality), partial(_draw_residuals, quality, target))
        return
    if "cutoffs" in quality:
        yield "quality_ranking", Chart("NDCG by cutoff", _ranking(quality), partial(_draw_ranking, quality))
        return
    yield "quality_roc", Chart("ROC curve", _roc(quality), partial(_draw_roc, quality))
    if "decision" in quality:
        draw = partial(_draw_precision, quality)
        yield "quality_precision_recall", Chart("Precision against recall", _precision(quality), draw)
        draw = partial(_draw_thresholds, quality)
        yield "quality_threshold", Chart("Precision and recall by threshold", _thresholds(quality), draw)
    yield "quality_calibration", Chart("Calibration", _calibration(quality), partial(_draw_calibration, quality))


def _bias(quality: Facts) -> str:
    misses = np.subtract(quality["actual"], quality["predicted"])
    worst = int(np.abs(misses).argmax())
    return (
        f"Each dot averages rows with similar predictions. The farthest from the line is at "
        f"{figure(quality['predicted'][worst])}, where predictions are {figure(float(abs(misses[worst])))} too "
        f"{'low' if misses[worst] > 0 else 'high'}."
    )


def _draw_fit(quality: Facts, target: str, axes: Axes) -> None:
    ends = [min(quality["predicted"]), max(quality["predicted"])]
    axes.plot(ends, ends, color=GREY, linewidth=1, label="perfect")
    axes.plot(quality["predicted"], quality["actual"], "o", color=BLUE, markersize=4, label="mean of similar rows")
    label_axes(axes, f"predicted {target}", f"actual {target}")


def _spread(quality: Facts) -> str:
    third = max(len(quality["spread"]) // 3, 1)
    low, high = float(np.mean(quality["spread"][:third])), float(np.mean(quality["spread"][-third:]))
    shape = "are of similar size throughout"
    if max(low, high) > _UNEVEN_ERRORS * min(low, high):
        shape = "grow with the prediction" if high > low else "shrink as the prediction grows"
    return f"Errors {shape}: their standard deviation is {figure(low)} for low predictions and {figure(high)} for high."


def _draw_residuals(quality: Facts, target: str, axes: Axes) -> None:
    predicted, misses = quality["predicted"], np.subtract(quality["actual"], quality["predicted"])
    axes.axhline(0, color=GREY, linewidth=1)
    label = "mean ± standard deviation"
    axes.errorbar(predicted, misses, quality["spread"], fmt="o", color=BLUE, label=label, markersize=3, elinewidth=0.8)
    label_axes(axes, f"predicted {target}", "actual − predicted")


def _ranking(quality: Facts) -> str:
    place = quality["cutoffs"].index(quality["cutoff"])
    ranked, shuffled = figure(quality["ranked"][place]), figure(quality["shuffled"][place])
    return f"NDCG@{quality['cutoff']} is {ranked}, where a random order scores {shuffled}."


def _draw_ranking(quality: Facts, axes: Axes) -> None:
    for key, label, colour in (("ranked", "champion", BLUE), ("shuffled", "random order", GREY)):
        axes.plot(quality["cutoffs"], quality[key], color=colour, marker="o", markersize=4, label=label)
    axes.set_ylim(*_UNIT)
    whole_ticks(axes)
    label_axes(axes, "cutoff, k", "NDCG@k")


def _roc(quality: Facts) -> str:
    if point := quality.get("operating_point"):
        return (
            f"The area under it is {figure(quality['figures']['roc_auc'])}. At its threshold the model finds "
            f"{percent(point['recall'])} of positives, and flags {percent(point['false_positive_rate'])} of others."
        )
    areas = sorted((curve["roc_auc"], label) for label, curve in quality["curves"].items())
    (low, hardest), (high, easiest) = areas[0], areas[-1]
    if figure(low) == figure(high):
        return f"Against the rest, each of these classes has an area of {figure(low)}."
    return f"Against the rest, the area runs from {figure(low)} for {hardest!r} to {figure(high)} for {easiest!r}."


def _draw_roc(quality: Facts, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle=":")
    for number, (label, curve) in enumerate(quality["curves"].items()):
        name = legible(label, f"class {number + 1}", longest=14).lstrip("_")  # which would hide it from the legend
        axes.plot([0, *curve["false_positive_rate"]], [0, *curve["recall"]], color=COLOURS[number], label=name)
    _mark_threshold(axes, quality, "false_positive_rate", "recall")
    label_axes(axes, "false positive rate", "recall (true positive rate)")


def _mark_threshold(axes: Axes, quality: Facts, x: str, y: str) -> None:
    axes.set(xlim=_UNIT, ylim=_UNIT)
    if (point := quality.get("operating_point")) and point["predicted_share"]:
        ring(axes, point[x], point[y], f"threshold {quality['decision']['threshold']:.3g}")


def _precision(quality: Facts) -> str:
    return (
        f"Average precision is {figure(quality['figures']['average_precision'])}, where guessing scores the share of "
        f"positives, {figure(quality['operating_point']['actual_share'])}."
    )


def _draw_precision(quality: Facts, axes: Axes) -> None:
    [curve] = quality["curves"].values()
    axes.plot(curve["recall"], curve["precision"], color=BLUE)
    axes.axhline(quality["operating_point"]["actual_share"], color=GREY, linewidth=1, linestyle=":", label="guessing")
    _mark_threshold(axes, quality, "recall", "precision")
    label_axes(axes, "recall", "precision")


def _thresholds(quality: Facts) -> str:
    def f1(row: Facts) -> float:
        return 2 * row["precision"] * row["recall"] / (row["precision"] + row["recall"] or 1)

    best = max(quality["by_threshold"], key=f1)
    if not f1(best):
        return f"No threshold of {best['threshold']:.2g} or more finds a positive row."
    return (
        f"On these rows, F1 is highest near a threshold of {best['threshold']:.2g}, with precision "
        f"{percent(best['precision'])} and recall {percent(best['recall'])}."
    )


def _draw_thresholds(quality: Facts, axes: Axes) -> None:
    rows, threshold = (
        [row for row in quality["by_threshold"] if row["predicted_share"]],
        quality["decision"]["threshold"],
    )
    for key, colour in (("precision", BLUE), ("recall", ORANGE)):
        axes.plot(values_of(rows, "threshold"), values_of(rows, key), color=colour, label=key)
    axes.axvline(threshold, color=INK, linewidth=1, linestyle=":", label=f"in use: {threshold:.3g}")
    axes.set(xlim=_UNIT, ylim=_UNIT)
    label_axes(axes, "threshold on the probability", "precision, recall")


def _calibration(quality: Facts) -> str:
    misses = np.abs(np.subtract(quality["observed"], quality["forecast"]))
    what = "the positive class" if "decision" in quality else "the likeliest class"
    return (
        f"The probability of {what} differs from how often it occurs by {100 * misses.mean():.1f} percentage points on "
        f"average, and {100 * misses.max():.1f} at most."
    )


def _draw_calibration(quality: Facts, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1, label="perfect")
    axes.plot(quality["forecast"], quality["observed"], color=BLUE, marker="o", markersize=4, label="champion")
    axes.set(xlim=_UNIT, ylim=_UNIT)
    label_axes(axes, "predicted probability", "observed frequency")
