"""The report's charts. Each has a title, labelled axes, and a conclusion that is computed from its own data."""

from tuner.report.charts import ablation, columns, convergence, errors, experiments, search
from tuner.report.charts.canvas import Chart
from tuner.report.wording import Facts


def charts_of(facts: Facts) -> dict[str, Chart]:
    """In the order in which to draw them. Where the ablation has a chart, it replaces that of the search's trials."""
    sections = (convergence, search, ablation, columns, errors, experiments)
    charts = {name: chart for section in sections for name, chart in section.charts(facts)}
    return dict(sorted(charts.items(), key=lambda pair: pair[0] in ("gap", "progress")))
