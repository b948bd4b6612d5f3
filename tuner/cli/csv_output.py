"""Predictions as CSV that is safe to open in a spreadsheet."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from tuner.errors import TunerError
from tuner.runtime.cells import to_number, to_text

_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.S)


def _as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, bytes):
        value = to_text(value)
    return (
        f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and to_number(value.strip()) is None else value
    )


def _as_texts(values: pd.Series) -> pd.Series:
    if values.dtype.kind not in "OU":
        return values
    # Not `map`, which would make floats of whole numbers beside a blank.
    return pd.Series([_as_text(value) for value in values.tolist()], values.index, object)


def _with_plain_row_ends(text: str) -> str:
    parts = text.split('"')
    outside_quotes = slice(None, None, 2)
    parts[outside_quotes] = [part.replace("\r\n", "\n") for part in parts[outside_quotes]]
    return '"'.join(parts)


def _write(batches: Iterable[pd.DataFrame], stream: TextIO) -> int:
    rows = 0
    for number, batch in enumerate(batches):
        columns = [_as_texts(values).rename(_as_text(name)) for name, values in batch.items()]
        # A writer quotes only the line breaks that it ends rows with, and readers also end a row at a lone CR.
        text = pd.concat(columns, axis=1).to_csv(header=number == 0, index=False, lineterminator="\r\n")
        stream.write(_with_plain_row_ends(text))
        rows += len(batch)
    return rows


def write_csv(batches: Iterable[pd.DataFrame], path: Path | None) -> int:
    """To stdout, or to a file that appears only when it is whole. Returns the number of rows."""
    if path is None:
        return _write(batches, sys.stdout)
    if (
        path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz", ".db", ".sqlite", ".sqlite3")
        or path.is_dir()
        or not path.parent.is_dir()
    ):
        raise TunerError(f"Cannot write CSV to {path}. Name a .csv file in a folder that exists.")
    draft = path.with_name(f"{path.name}.draft") if path.is_file() or not path.exists() else path
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            rows = _write(batches, stream)
        draft.replace(path)
    finally:
        if draft != path:
            draft.unlink(missing_ok=True)
    return rows
