"""The report's charts. Each has a title, labelled axes, and a conclusion that is computed from its own data."""

from tuner.report.charts import ablation, columns, convergence, errors, experiments, search
from tuner.report.charts.canvas import Chart
from tuner.report.wording import Facts


def charts_of(facts: Facts) -> dict[str, Chart]:
    """In the order in which to draw them. Where the ablation has a chart, it replaces that of the search's trials."""
    sections = (convergence, errors, columns, search, ablation, experiments)
    return {name: chart for section in sections for name, chart in section.charts(facts)}
