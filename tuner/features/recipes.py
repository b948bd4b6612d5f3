"""The recipes that a configuration can ask for: learning them, and what that will cost."""

import math
from typing import Any

from tuner.features import arithmetic, kernel, neighbours, projections
from tuner.features.relevance import RELEVANCE_ROWS, relevance_of
from tuner.features.rows import Rows
from tuner.features.screening import screened, screening_seconds
from tuner.features.target_encoding import encoded_columns, target_encoding

DERIVED = {
    "arithmetic": arithmetic.RECIPE,
    "projections": projections.RECIPE,
    "neighbours": neighbours.RECIPE,
    "kernel": kernel.RECIPE,
}
RECIPE_CHOICES: dict[str, tuple[Any, ...]] = {  # the first is the default
    "encoding": ("native", "target", "pairs"),
    "columns": ("screened", "all"),  # only on wide tables
    "text": ("linear", "words"),  # only on tables with text
    "start": ("constant", "linear"),
    "derived": ("none", *DERIVED),
}
PLAIN_RECIPE = {"encoding": "native", "columns": "all", "text": "words", "start": "constant", "derived": "none"}


def has_plain_recipe(params: dict[str, Any]) -> bool:
    return all(params.get(name, value) == value for name, value in PLAIN_RECIPE.items())


def stores_rows(params: dict[str, Any]) -> bool:
    recipe = DERIVED.get(params.get("derived", "none"))
    return recipe is not None and recipe.stores_rows


def predicts_target(params: dict[str, Any]) -> bool:
    recipe = DERIVED.get(params["derived"])
    return recipe is not None and recipe.predicts_target


def recipe_of(params: dict[str, Any]) -> tuple[str, str, str]:
    return params["encoding"], params["derived"], params.get("columns", "all")


def text_method(params: dict[str, Any]) -> str:
    return params.get("text", PLAIN_RECIPE["text"])


def learn_steps(rows: Rows, encoding: str, derived: str, columns: str = "all") -> tuple[list[Any], Rows]:
    """The steps that widen new rows, and the training rows widened by their cross-fitted equivalents."""
    steps: list[Any] = []
    if columns == "screened":
        rows = screened(rows)
    if encoding != "native" and (rows.categorical or encoding == "pairs"):
        step, added = target_encoding(rows, relevance_of(rows) if encoding == "pairs" else None)
        steps, rows = [step], rows.widened(added)
    if derived != "none":
        step, added = DERIVED[derived].learn(rows, relevance_of(rows))
        steps, rows = [*steps, step], rows.widened(added)
    return [step for step in steps if step.inputs()], rows


def added_columns(params: dict[str, Any], n_categories: int, outputs: int) -> int:
    count = encoded_columns(params["encoding"], n_categories, outputs)
    if params["derived"] in DERIVED:
        count += DERIVED[params["derived"]].columns(outputs)
    return count


def learning_seconds(params: dict[str, Any], rows: int, n_columns: int, width: float, outputs: int) -> float:
    """A first guess, for a table of `n_columns` that the recipe turns into `width`."""
    relevance = 0.02 + min(rows, RELEVANCE_ROWS) * width * 1.2e-7 * math.sqrt(outputs)
    seconds = 0.0
    if params["encoding"] == "pairs":
        seconds += relevance
    if params["derived"] in DERIVED:
        seconds += relevance + DERIVED[params["derived"]].seconds(rows, width)
    if params.get("columns") == "screened":
        seconds += screening_seconds(rows, n_columns)
    return seconds
