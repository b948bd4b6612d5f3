"""Learning the features that a configuration asks for."""

from typing import Any

from tuner.training.derived import DERIVED, relevance_of
from tuner.training.encodings import target_encoding
from tuner.training.rows import Rows
from tuner.training.screening import screened

RECIPE_CHOICES: dict[str, tuple[Any, ...]] = {  # the first is the default
    "encoding": ("native", "target", "pairs"),
    "columns": ("screened", "all"),  # only on wide tables
    "start": ("constant", "linear"),
    "derived": ("none", *DERIVED),
}


def stores_rows(params: dict[str, Any]) -> bool:
    """Whether a model of this configuration holds training rows. Such a one is tried only on request."""
    return params.get("derived") == "neighbours"


def recipe_of(params: dict[str, Any]) -> tuple[str, str, str]:
    return params["encoding"], params["derived"], params.get("columns", "all")


def learn_steps(rows: Rows, encoding: str, derived: str, columns: str = "all") -> tuple[list[Any], Rows]:
    """The steps that widen new rows, and the training rows widened by their cross-fitted equivalents."""
    steps: list[Any] = []
    rows = screened(rows) if columns == "screened" else rows
    if encoding != "native" and (rows.categorical or encoding == "pairs"):
        step, added = target_encoding(rows, relevance_of(rows) if encoding == "pairs" else None)
        steps, rows = [step], rows.widened(added)
    if derived != "none":
        relevance = relevance_of(rows)
        step, added = DERIVED[derived](rows, relevance)
        steps, rows = [*steps, step], rows.widened(added)
    return [step for step in steps if step.inputs()], rows
