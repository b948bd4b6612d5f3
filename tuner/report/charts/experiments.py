"""The deep report's experiments, each beside the tuned trial that it varies."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from tuner.report.charts.canvas import (
    BLUE,
    GREY,
    INK,
    Chart,
    annotate,
    dots,
    label_axes,
    log_scale,
    named_rows,
    padded,
    values_of,
)
from tuner.report.wording import Facts, best_first, figure, percent, worse_by

_SECTIONS = {  # the title, and what varies
    "sweep": ("Learning rate × n_estimators, without early stopping", "rate × rounds"),
    "levers": ("Deep, unregularised trees, with one limit at a time", "regularisation"),
    "losses": ("Each training loss", "loss"),
}
_WORTH_MORE_ROWS = 0.02  # the share of the error that doubling them removed


def charts(facts: Facts) -> Iterator[tuple[str, Chart]]:
    experiments, metric = facts["experiments"], facts["metric"]
    tuned = next(iter(experiments.get("tuned", [])), None)  # format 1 has none
    for section, (title, varied) in _SECTIONS.items():
        if rows := experiments.get(section):
            draw = partial(_draw_variants, rows, tuned, varied, metric)
            yield f"experiment_{section}", Chart(title, _best_variant(rows, tuned, metric), draw)
    if len(rows := experiments.get("rows", [])) > 1:
        draw = partial(_draw_learning_curve, rows, tuned, metric)
        yield "experiment_rows", Chart("Learning curve", _more_rows(rows, metric), draw)


def _best_variant(rows: list[Facts], tuned: Facts | None, metric: Facts) -> str:
    best, *others = best_first(rows, metric)
    text = f"The best is {best['label']}, with validation {metric['name']} {figure(best['validation'])}"
    if others:
        text += f", and the worst is {others[-1]['label']}, with {figure(others[-1]['validation'])}"
    return f"{text}. As tuned, {tuned['label']} scores {figure(tuned['validation'])}." if tuned else f"{text}."


def _draw_variants(rows: list[Facts], tuned: Facts | None, varied: str, metric: Facts, axes: Axes) -> None:
    named_rows(axes, [row["label"] for row in rows])
    train, valid = values_of(rows, "train"), values_of(rows, "validation")
    dots(axes, train, range(len(rows)), GREY, "training", s=36)
    dots(axes, valid, range(len(rows)), BLUE, "validation", s=36)
    for place, score in enumerate(valid):
        annotate(axes, figure(float(score)), score, place)
    if tuned:
        axes.axvline(tuned["validation"], color=INK, linewidth=1, linestyle=":", label="tuned")
    axes.set_xlim(*padded([*train, *valid, (tuned or rows[0])["validation"]], share=0.1))
    label_axes(axes, metric["name"], varied)


def _more_rows(rows: list[Facts], metric: Facts) -> str:
    fewer, most = rows[-2:]
    gain, step = -worse_by(most["validation"], fewer["validation"], metric), f"{fewer['label']} to {most['label']} rows"
    if gain <= 0:
        return f"Going from {step} did not lower validation error, so more rows are unlikely to help."
    outlook = "should help" if gain > _WORTH_MORE_ROWS else "would help little"
    return f"Going from {step} lowered validation error by {percent(gain)}, so more rows {outlook}."


def _draw_learning_curve(rows: list[Facts], tuned: Facts | None, metric: Facts, axes: Axes) -> None:
    sizes = [int(row["label"].replace(",", "")) for row in rows]
    axes.plot(sizes, values_of(rows, "train"), color=GREY, linestyle="--", marker="o", label="training")
    axes.plot(sizes, values_of(rows, "validation"), color=BLUE, marker="o", label="validation")
    for size, row in zip(sizes, rows, strict=True):
        annotate(axes, figure(row["validation"]), size, row["validation"])
    if tuned:
        axes.axhline(tuned["validation"], color=INK, linewidth=1, linestyle=":", label="tuned")
    log_scale(axes, "x", sizes)
    axes.margins(y=0.12)
    label_axes(axes, "training rows", metric["name"])
