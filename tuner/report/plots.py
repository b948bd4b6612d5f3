"""The report's plots. They hold no text of the user's: names are shown in HTML, where any character works."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

Facts = dict[str, Any]
BLUE, ORANGE, GREEN, GREY = "#2563a8", "#d9730d", "#2f855a", "#8a94a0"
_BACKEND_COLOURS = {
    "lightgbm": BLUE,
    "xgboost": ORANGE,
    "histgb": GREEN,
    "sklearn": "#805ad5",
    "catboost": "#b7791f",
    "reference": GREY,
}
_EFFECTS = ("max_depth", "subsample", "min_samples_leaf", "max_features", "loss")


def _render(draw: Callable[..., None], arguments: tuple[Any, ...]) -> bytes:
    figure = Figure(figsize=(4.8, 3.2), dpi=150)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0.16, 0.15, 0.81, 0.82))
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_locator=MaxNLocator(5), major_formatter=FuncFormatter(_short))
    draw(axes, *arguments)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, framealpha=0.85, edgecolor="none")
    # `savefig` would draw twice and compress for longer than the drawing takes.
    canvas.draw()
    png = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(png, "png", compress_level=2)
    return png.getvalue()


def _short(value: float, _: int) -> str:
    if abs(value) >= 1e6:
        return f"{value / 1e6:.4g}M"
    return f"{value / 1e3:.4g}k" if abs(value) >= 1e4 else f"{value:.4g}"


def _label(axes: Axes, x: str, y: str, log: str = "") -> None:
    axes.set_xlabel(x, fontsize=9, parse_math=False)
    axes.set_ylabel(y, fontsize=9, parse_math=False)
    for name in log:
        getattr(axes, f"set_{name}scale")("log")
        axis = getattr(axes, f"{name}axis")
        axis.set(
            major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator(), major_formatter=FuncFormatter(_short)
        )


def _column(rows: list[Facts], key: str) -> np.ndarray:
    return np.array([row.get(key) for row in rows], dtype=float)


def _complete(facts: Facts) -> list[Facts]:
    return [trial for trial in facts["trials"] if trial["state"] == "complete"]


def _dots(axes: Axes, x: Any, y: Any, colour: Any, label: str | None = None, **style: Any) -> Any:
    style = {"s": 24 if len(x) < 150 else 8, "alpha": 0.8} | style
    return axes.scatter(x, y, c=colour, label=label, linewidths=0, **style)


def _focus(axes: Axes, scores: np.ndarray, maximise: bool) -> None:
    """Keep a few very poor trials from flattening the rest."""
    best, usual = np.nanpercentile(scores, [100, 25] if maximise else [0, 75])
    worst = scores.min() if maximise else scores.max()
    if abs(worst - best) > 4 * abs(usual - best) > 0:
        axes.set_ylim(*sorted([best - 0.2 * (usual - best), best + 4 * (usual - best)]))


def gap(axes: Axes, facts: Facts) -> None:
    trials = sorted(_complete(facts), key=lambda trial: trial["validation"], reverse=facts["metric"]["maximise"])
    ranks = np.arange(1, len(trials) + 1)
    axes.vlines(ranks, _column(trials, "train"), _column(trials, "validation"), color="#d5dae0", linewidth=1, zorder=0)
    for key, colour in (("train", GREY), ("validation", BLUE), ("holdout", ORANGE)):
        if np.isfinite(_column(trials, key)).any():
            _dots(axes, ranks, _column(trials, key), colour, key)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    _label(axes, "complete trials, best first", facts["metric"]["name"])


def convergence(axes: Axes, facts: Facts) -> None:
    for backend, curve in facts["curves"].items():
        rounds, valid, colour = curve["rounds"], np.array(curve["valid"], float), _BACKEND_COLOURS.get(backend, GREY)
        axes.fill_between(
            rounds, np.array(curve["low"], float), np.array(curve["high"], float), color=colour, alpha=0.15, linewidth=0
        )
        axes.plot(rounds, valid, color=colour, label=backend)
        axes.plot(rounds, np.array(curve["train"], float), color=colour, linestyle="--", linewidth=1)
        axes.plot(curve["best_round"], np.interp(curve["best_round"], rounds, valid), "o", color=colour)
    # The first rounds are so poor that they would flatten the part that matters.
    sign, curves = -1 if facts["metric"]["guide_maximise"] else 1, facts["curves"].values()
    best, worst = sorted(sign * np.array(axes.get_ylim()))
    settling = max(sign * np.interp(curve["best_round"] / 5, curve["rounds"], curve["valid"]) for curve in curves)
    limits = sorted(sign * np.array([best, min(worst, settling + 0.3 * (settling - best))]))
    pruned = [trial for trial in facts["trials"] if trial["state"] == "pruned"]
    if pruned:
        axes.plot(
            _column(pruned, "last_round"),
            _column(pruned, "last_score"),
            "x",
            color="#444",
            markersize=4,
            alpha=0.5,
            label="pruned here",
        )
    axes.set_ylim(*limits)
    _label(axes, "round", facts["metric"]["guide"], log="x")


def progress(axes: Axes, facts: Facts) -> None:
    trials, maximise = _complete(facts), facts["metric"]["maximise"]
    spent = np.cumsum(_column(facts["trials"], "seconds"))[[trial["number"] for trial in trials]]
    scores = _column(trials, "validation")
    leader = np.maximum.accumulate(
        np.where(scores == (np.maximum if maximise else np.minimum).accumulate(scores), np.arange(len(scores)), 0)
    )
    _dots(axes, spent, scores, GREY, "trial")
    axes.step(spent, scores[leader], where="post", color=BLUE, label="best so far")
    if np.isfinite(holdout := _column(trials, "holdout")[leader]).any():
        axes.step(spent, holdout, where="post", color=ORANGE, label="the same, on holdout rows")
    else:
        _focus(axes, scores, maximise)
    _label(axes, "seconds of fitting", facts["metric"]["name"])


def rate_and_rounds(axes: Axes, facts: Facts) -> None:
    trials = _complete(facts)
    scores, seconds = _column(trials, "validation"), _column(trials, "seconds")
    low, high = np.percentile(scores, [20, 100] if facts["metric"]["maximise"] else [0, 80])
    colours = "viridis_r" if facts["metric"]["maximise"] else "viridis"
    dots = _dots(
        axes,
        _column(trials, "learning_rate"),
        _column(trials, "n_estimators"),
        scores,
        s=10 + 90 * seconds / seconds.max(),
        cmap=colours,
        vmin=low,
        vmax=high,
    )
    axes.set_position((0.14, 0.15, 0.75, 0.82))
    axes.figure.colorbar(dots, format=FuncFormatter(_short)).ax.tick_params(labelsize=8)
    _label(axes, "learning_rate", "n_estimators", log="xy")


def effect(axes: Axes, facts: Facts, name: str) -> None:
    trials = [trial for trial in _complete(facts) if trial[name] is not None]
    values, scores = [trial[name] for trial in trials], _column(trials, "validation")
    if name == "loss":
        losses, values = np.unique(values, return_inverse=True)  # type: ignore[assignment]
        axes.set(xticks=range(len(losses)), xticklabels=losses, xlim=(-0.5, len(losses) - 0.5))
    for backend in dict.fromkeys(trial["backend"] for trial in trials):
        own = np.array([trial["backend"] == backend for trial in trials])
        _dots(axes, np.array(values)[own], scores[own], _BACKEND_COLOURS.get(backend, GREY), backend)
    _focus(axes, scores, facts["metric"]["maximise"])
    _label(axes, name, facts["metric"]["name"], log="x" * (name == "min_samples_leaf"))


def residuals(axes: Axes, quality: Facts, against_actual: bool) -> None:
    actual, predicted = np.array(quality["actual"]), np.array(quality["predicted"])
    heights = actual if against_actual else actual - predicted
    axes.errorbar(predicted, heights, quality.get("spread"), fmt="o", color=BLUE, markersize=3, elinewidth=0.8)
    ends = np.array([predicted.min(), predicted.max()])
    axes.plot(ends, ends * against_actual, color=GREY, linewidth=1)
    _label(axes, "predicted", "actual" if against_actual else "actual − predicted")


def unit_curve(axes: Axes, quality: Facts, x: str, y: str) -> None:
    axes.plot(quality[x], quality[y], color=BLUE, marker="o" if x == "forecast" else None, markersize=4)
    if y != "precision":
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    _label(axes, x.replace("_", " "), y)


def ranking(axes: Axes, quality: Facts) -> None:
    for key, label, colour in (("ranked", "champion", BLUE), ("shuffled", "random order", GREY)):
        axes.plot(quality["cutoffs"], quality[key], color=colour, marker="o", markersize=4, label=label)
    axes.set(xticks=quality["cutoffs"], ylim=(0, 1.02))
    _label(axes, "places counted, k", "NDCG@k")


def experiment(axes: Axes, facts: Facts, section: str) -> None:
    rows = facts["experiments"][section]
    for key, colour in (("train", GREY), ("validation", BLUE)):
        _dots(axes, _column(rows, key), np.arange(len(rows)), colour, key, s=40)
    axes.set(yticks=range(len(rows)), yticklabels=[row["label"] for row in rows], ylim=(len(rows) - 0.5, -0.5))
    axes.set_position((0.33, 0.15, 0.64, 0.82))
    axes.grid(axis="y", color="#e5e8ec")
    axes.set_axisbelow(True)
    _label(axes, facts["metric"]["name"], "")


def _wanted(facts: Facts) -> Iterator[tuple[str, Callable[..., None], tuple[Any, ...]]]:
    yield "gap", gap, (facts,)
    yield "convergence", convergence, (facts,)
    if not facts["is_full"]:
        return
    quality = facts["quality"]
    yield "progress", progress, (facts,)
    yield "rate_and_rounds", rate_and_rounds, (facts,)
    for name in _EFFECTS:
        if len({trial[name] for trial in _complete(facts)} - {None}) > 1:
            yield f"effect_{name}", effect, (facts, name)
    if "actual" in quality:
        yield "quality_fit", residuals, (quality, True)
        yield "quality_residuals", residuals, (quality, False)
    elif "cutoffs" in quality:
        yield "quality_ranking", ranking, (quality,)
    else:
        yield "quality_roc", unit_curve, (quality, "false_positive_rate", "recall")
        yield "quality_precision_recall", unit_curve, (quality, "recall", "precision")
        yield "quality_calibration", unit_curve, (quality, "forecast", "observed")
    for section, rows in facts["experiments"].items():
        if rows:
            yield f"experiment_{section}", experiment, (facts, section)


def draw_all(facts: Facts) -> dict[str, bytes]:
    return {name: _render(draw, arguments) for name, draw, arguments in _wanted(facts)}
