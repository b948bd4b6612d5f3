"""What all charts share: their size, colours, ticks and legend, and drawing one as PNG."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator
from PIL import Image

BLUE, ORANGE, GREEN, PURPLE, GOLD, GREY, INK = (
    "#2563a8",
    "#d9730d",
    "#2f855a",
    "#805ad5",
    "#b7791f",
    "#8a94a0",
    "#1c2430",
)
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, GOLD, GREY)
_BACKEND_COLOURS = dict(zip(("lightgbm", "xgboost", "histgb", "sklearn", "catboost"), COLOURS, strict=False))
TEXT, SMALL = 9.5, 8.5  # points
_INCHES, _DPI = (4.8, 3.2), 130
_LEFT, _BOTTOM, _RIGHT, _TOP = 0.17, 0.15, 0.96, 0.88  # the legend sits above, clear of the data
_LONGEST_LABEL, _LEGEND_WIDTH = 36, 52  # characters
_MANY_DOTS = 150


@dataclass(frozen=True)
class Chart:
    title: str
    conclusion: str
    draw: Callable[[Axes], None] | None = None  # None if there is nothing to see but the conclusion

    def png(self) -> bytes:
        assert self.draw is not None
        figure = Figure(figsize=_INCHES, dpi=_DPI)
        canvas, axes = FigureCanvasAgg(figure), figure.add_axes((_LEFT, _BOTTOM, _RIGHT - _LEFT, _TOP - _BOTTOM))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SMALL)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=FuncFormatter(tick))
        self.draw(axes)
        _add_legend(axes)
        # `savefig` would draw twice and compress for longer than the drawing takes.
        canvas.draw()
        png = io.BytesIO()
        Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(png, "png", compress_level=1)
        return png.getvalue()


def _add_legend(axes: Axes) -> None:
    if not (labels := axes.get_legend_handles_labels()[1]):
        return
    per_row = len(labels) if sum(map(len, labels)) + 3 * len(labels) <= _LEGEND_WIDTH else (len(labels) + 1) // 2
    legend = axes.legend(
        loc="lower left",
        bbox_to_anchor=(_LEFT - 0.03, _TOP + 0.01),
        bbox_transform=axes.figure.transFigure,
        ncols=per_row,
        fontsize=SMALL,
        frameon=False,
        borderaxespad=0,
        borderpad=0.1,
        labelspacing=0.1,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def tick(value: float, _: int | None = None) -> str:
    for size, suffix, least in ((1e9, "G", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4)):
        if abs(value) >= least:
            return f"{value / size:.6g}{suffix}"
    return f"{value:z.6g}"


def legible(text: str, otherwise: str, longest: int = _LONGEST_LABEL) -> str:
    """A name of the user's, if the plots' font has its letters. The page around a chart can show any."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    if not all(font.get_char_index(ord(letter)) for letter in text):
        return otherwise
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def label_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, fontsize=TEXT, parse_math=False)
    axes.set_ylabel(y, fontsize=TEXT, parse_math=False)
    # Left to place them, matplotlib would lay the ticks out twice more.
    box, figure = axes.get_position(), axes.figure.transFigure
    axes.xaxis.set_label_coords((box.x0 + box.x1) / 2, 0.07, figure)
    axes.yaxis.set_label_coords(0.05, (box.y0 + box.y1) / 2, figure)
    axes.set_title("", y=1)


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def log_scale(axes: Axes, name: str, values: Any) -> None:
    """With at most six round ticks, however narrow or wide the range. `name` is x or y."""
    low, high = np.nanmin(values) / 1.15, np.nanmax(values) * 1.15
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for multiples in ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [each for each in np.outer(decades, multiples).ravel() if low <= each <= high]
        if len(ticks) <= 6:
            break
    axes.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
    getattr(axes, f"{name}axis").set(
        major_locator=FixedLocator(ticks), minor_locator=NullLocator(), major_formatter=FuncFormatter(tick)
    )


def named_rows(axes: Axes, labels: Sequence[str]) -> None:
    """One row for each label, from the top, with room for the labels."""
    left = 0.09 + 0.0135 * max(map(len, labels))
    axes.set_position((left, _BOTTOM, _RIGHT - left, _TOP - _BOTTOM))
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.8)
    axes.grid(axis="y", color="#e5e8ec")
    axes.set_axisbelow(True)


def dots(axes: Axes, x: Any, y: Any, colour: Any, label: str | None = None, **style: Any) -> Any:
    style = {"s": 26 if len(x) < _MANY_DOTS else 8, "alpha": 0.85, "linewidths": 0} | style
    return axes.scatter(x, y, c=colour, label=label, **style)


def annotate(axes: Axes, text: str, x: float, y: float, align: str = "center") -> None:
    place: dict[str, Any] = {"xytext": (0, 5), "textcoords": "offset points", "ha": align}
    axes.annotate(text, (x, y), fontsize=SMALL, color=BLUE, bbox={"color": "white", "pad": 0}, **place)


def ring(axes: Axes, x: float, y: float, label: str) -> None:
    axes.plot(x, y, "o", markersize=10, markerfacecolor="none", markeredgecolor=INK, label=label)


def backend_colour(backend: str) -> str:
    return _BACKEND_COLOURS.get(backend, GREY)


def values_of(rows: Sequence[dict[str, Any]], key: str) -> np.ndarray:
    return np.array([row[key] for row in rows], dtype=float)


def padded(values: Any, share: float = 0.08) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = share * ((high - low) or abs(high) or 1)
    return low - margin, high + margin
