"""Writing the report: one self-contained page, its plots as images, and its figures as JSON."""

import base64
import json
import shlex
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from tuner.report.plots import draw_all

HEADLINES = {
    "good": "The model holds up",
    "overfit": "The model overfits",
    "underfit": "The model underfits",
    "no_signal": "No signal was found",
    "suspect_leak": "A leak is suspected",
}


def figure(value: Any) -> str:
    if value is None or isinstance(value, jinja2.Undefined):
        return "–"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tuner.report", "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": figure, "shell": shlex.quote}
    return environment.get_template("report.html.jinja")


def write_report(name: str, facts: dict[str, Any], folder: Path) -> Path:
    plots = draw_all(facts)
    (folder / "plots").mkdir(parents=True, exist_ok=True)
    for plot, png in plots.items():
        (folder / "plots" / f"{plot}.png").write_bytes(png)
    (folder / "report.json").write_text(json.dumps(facts), encoding="utf-8")
    images = {plot: base64.b64encode(png).decode() for plot, png in plots.items()}
    page = _template().render(name=name, images=images, headline=HEADLINES[facts["verdict"]], **facts)
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"
