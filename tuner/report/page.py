"""Writing the report: one self-contained page, its charts as images, and its figures as JSON."""

import base64
import json
import re
import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from tuner.config import MAIN_PARAMETERS
from tuner.report import answers, wording
from tuner.report.charts import charts_of
from tuner.report.wording import Facts

_KEY_CHARTS = ("convergence", "convergence_plain")  # drawn however short the time
_SETTING = re.compile(r"(?<!\S)`([\w .=@-]+(?:&#34;\w+&#34;)?)`")


def _prose(text: str) -> Markup:
    """Messages mark settings and commands with backticks."""
    return Markup(_SETTING.sub(r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tuner.report", "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shell": shlex.quote, "prose": _prose, "figure": wording.figure}
    environment.filters |= {"parameter": wording.parameter, "percent": wording.percent, "counted": wording.counted}
    environment.globals |= {"answers": answers, "ranked_trials": wording.ranked_trials}
    environment.globals["main_parameters"] = list(MAIN_PARAMETERS)
    return environment


def _render(template: str, facts: Facts, may_draw: Callable[[], bool]) -> tuple[str, dict[str, bytes]]:
    charts = charts_of(facts)
    pngs = {name: chart.png() for name, chart in charts.items() if chart.draw and (name in _KEY_CHARTS or may_draw())}
    images = {name: base64.b64encode(png).decode() for name, png in pngs.items()}
    return _environment().get_template(template).render(facts=facts, charts=charts, images=images, **facts), pngs


def write_report(facts: Facts, folder: Path, may_draw: Callable[[], bool] = lambda: True) -> Path:
    """A chart that is not drawn still gives its conclusion."""
    page, pngs = _render("report.html.jinja", facts, may_draw)
    (folder / "plots").mkdir(parents=True, exist_ok=True)
    for name, png in pngs.items():
        (folder / "plots" / f"{name}.png").write_bytes(png)
    (folder / "report.json").write_text(json.dumps(facts), encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"


def notebook_view(facts: Facts) -> str:
    return _render("notebook.html.jinja", facts, may_draw=lambda: True)[0]
