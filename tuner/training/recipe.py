"""Learning the features that a configuration asks for."""

from typing import Any

from tuner.training.derived import DERIVED, relevance_of
from tuner.training.encodings import target_encoding
from tuner.training.rows import Rows

RECIPE_CHOICES: dict[str, tuple[Any, ...]] = {  # the first is the default
    "encoding": ("native", "target", "pairs"),
    "start": ("constant", "linear"),
    "derived": ("none", *DERIVED),
}


def learn_steps(rows: Rows, encoding: str, derived: str) -> tuple[list[Any], Rows]:
    """The steps that widen new rows, and the training rows widened by their cross-fitted equivalents."""
    steps: list[Any] = []
    if encoding != "native" and (rows.categorical or encoding == "pairs"):
        step, columns = target_encoding(rows, relevance_of(rows) if encoding == "pairs" else None)
        steps, rows = [step], rows.widened(columns)
    if derived != "none":
        relevance = relevance_of(rows)
        step, columns = DERIVED[derived](rows, relevance)
        steps, rows = [*steps, step], rows.widened(columns)
    return steps, rows
