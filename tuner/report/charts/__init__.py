"""The report's charts. Each has a title, labelled axes, and a conclusion that is computed from its own data."""

from tuner.report.charts import columns, convergence, errors, experiments, search
from tuner.report.charts.canvas import Chart
from tuner.report.wording import Facts


def charts_of(facts: Facts) -> dict[str, Chart]:
    """Nothing is drawn yet."""
    sections = (convergence, errors, columns, search, experiments)
    return {name: chart for section in sections for name, chart in section.charts(facts)}
