"""Scoring a file of any size, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from tuner.config import Reading
from tuner.data.column_types import ColumnTyper
from tuner.data.reading import Table
from tuner.data.spelling import is_day_first
from tuner.errors import TunerError, did_you_mean
from tuner.runtime.cells import matching_name, to_text
from tuner.runtime.model import Model


def scored_batches(
    model: Model,
    source: Any,
    reading: Reading,
    carry: list[str],
    interval: float | None,
    explain: bool,
    say: Callable[[str], None],
) -> Iterator[pd.DataFrame]:
    """Predictions, after the columns named in `carry`."""
    carry = [to_text(name) for name in carry]
    as_text = [*carry, *(column.name for column in model.schema.columns if column.kind in ("category", "text"))]
    table, schema = Table(source, reading, model.schema.names, as_text), model.schema
    for number, batch in enumerate(table.batches()):
        carried = [matching_name(name, batch.columns) for name in carry]
        for name, found in zip(carry, carried, strict=True):
            if found is None:
                raise TunerError(f"There is no column {name!r} to carry through. {did_you_mean(name, batch.columns)}")
        earlier, schema = schema, ColumnTyper(batch, reading, table.separator).respelled(schema)
        for before, now in zip(earlier.columns, schema.columns, strict=True):
            if number and {is_day_first(before.formats), is_day_first(now.formats)} == {True, False}:
                raise TunerError(
                    f"The first dates in {now.name!r} left day and month open. Set --day-first or --no-day-first."
                )
        reader = replace(model, schema=schema)
        parts = [batch[carried].reset_index(drop=True), reader.predict_table(batch, interval)]
        yield pd.concat([*parts, reader.explain(batch).add_prefix("contribution_")] if explain else parts, axis=1)
    for finding in table.findings:
        say(f"Note: {finding.message}")
