"""What a weight, an exposure and a ranking's groups and target must hold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.config import StudyConfig
from tuner.data.column_types import ColumnTyper, Typed
from tuner.data.limits import MAX_GROUP_ROWS, MAX_RELEVANCE
from tuner.data.target import Target
from tuner.errors import TunerError


def read_weights(typer: ColumnTyper, name: str) -> np.ndarray:
    weight = typer.type_of(name, "number").numbers
    _require(np.isfinite(weight) & (weight >= 0), weight, f"Weights must be numbers of 0 or more, but {name!r}")
    if not weight.any():
        raise TunerError(f"Every weight in {name!r} is zero. Give some rows a positive weight.")
    return weight


def read_exposure(typer: ColumnTyper, name: str, target: Target) -> Typed:
    typed, y = typer.type_of(name), target.values
    if typed.column.kind != "duration":
        typed = typer.type_of(name, "number")
    exposure, is_unused = typed.numbers, np.isnan(y)
    _require(is_unused | (y >= 0), y, f"With `exposure` the target must be 0 or more, but {target.column.name!r}")
    is_valid = is_unused | (np.isfinite(exposure) & (exposure >= 0))
    _require(is_valid, exposure, f"An exposure must be a number of 0 or more, but {name!r}")
    rule = f"Without exposure the target can only be 0, but where {name!r} is 0, {target.column.name!r}"
    _require(is_unused | (exposure > 0) | (y == 0), y, rule)
    return Typed(replace(typed.column, shift=0.0, scale=1.0, knots=None, typical=None, is_exposure=True), exposure)


def by_query(typer: ColumnTyper, config: StudyConfig, name: str | None, target: Target, rows: np.ndarray) -> np.ndarray:
    """`rows` in an order that keeps each group's together, as the libraries need them."""
    if name is None:
        raise TunerError("A ranking orders the rows within each `group`. Name its column, such as the query's id.")
    if config.weight:
        raise TunerError("A ranking counts every group alike, and takes no `weight`. Remove it.")
    y, queries = target.values, typer.type_of(name, "category").numbers
    is_graded = np.isnan(y) | ((y >= 0) & (y <= MAX_RELEVANCE) & (y == np.floor(y)))
    rule = f"Relevance must be a whole number from 0 to {MAX_RELEVANCE}, higher for better rows, but"
    _require(is_graded, y, f"{rule} {target.column.name!r}")
    _require(np.isnan(y) | ~np.isnan(queries), queries, f"Every row of a ranking needs its group, but {name!r}")
    grades = pd.Series(y[rows]).groupby(queries[rows])
    if (largest := grades.size().max()) > MAX_GROUP_ROWS:
        raise TunerError(f"A group of {name!r} has {largest:,} rows, and the limit is {MAX_GROUP_ROWS:,}. Sample them.")
    if grades.nunique().max() < 2:
        raise TunerError(f"No group of {name!r} has rows of different relevance, so there is nothing to order.")
    return rows[np.argsort(pd.factorize(queries[rows])[0], kind="stable")]


def _require(is_valid: np.ndarray, values: np.ndarray, rule: str) -> None:
    for row in np.flatnonzero(~is_valid)[:1]:
        shown = "blank" if np.isnan(values[row]) else f"{values[row]:g}"
        raise TunerError(f"{rule} is {shown} in data row {row + 1}. Correct it, or remove such rows.")
