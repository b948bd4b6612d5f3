"""Where the table sits in a sheet or text file: its header, and the rows around it that are not data."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.limits import check_columns
from tuner.errors import TunerError
from tuner.runtime.cells import name_key, to_number, to_text

Rows = Sequence[Sequence[Any]]
_SUMMARY_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|average:?|mean:?", re.I)
_VALUE = re.compile(r"\S*\w\S*|[^\W\d]+ [^\W\d]+")  # one word, or a name of two
FOOTER_ROWS = 6


@dataclass(frozen=True)
class Layout:
    first_row: int  # of the data
    names: list[str]  # blank where the header is
    headings: Sequence[Any] = ()  # those names as the file spells them


def filled(row: Sequence[Any]) -> list[str]:
    return [text for text in (to_text(cell) for cell in row if cell is not None) if text]


def names_in(row: Sequence[Any], expected: Collection[str]) -> int:
    return len(set(map(name_key, filled(row))) & set(map(name_key, expected)))


def find_layout(rows: Rows, expected: Collection[str], header: bool | None) -> Layout:
    """`expected` are column names that the caller will ask for, which tell the header from title rows."""
    check_columns(max(map(len, rows), default=0))
    widths = [len(filled(row)) for row in rows]
    if not any(widths):
        raise TunerError("The table is empty. It needs a header and some rows.")
    usual = Counter(width for width in widths if width).most_common(1)[0][0]
    wide = [place for place, width in enumerate(widths) if width >= max(0.6 * usual, min(usual, 2))]
    named = max(wide[:30], key=lambda place: names_in(rows[place], expected))
    is_named = names_in(rows[named], expected) > 0
    if header is None and not is_named and any(re.fullmatch(r"column_\d+", name) for name in expected):
        header = False
    if header is False:
        return Layout(wide[0], [f"column_{place + 1}" for place in range(max(map(len, rows[wide[0] :])))])
    top = named if is_named else next(place for place in wide if widths[place] >= 0.8 * usual)
    if header is None and not is_named and _looks_like_data(rows[top]):
        raise TunerError(
            f"Row {top + 1} looks like data, not column names: {', '.join(filled(rows[top])[:5])}. If there is no "
            f"header, set header = false (--no-header): the columns are then column_1 to column_{len(rows[top])}. "
            "If these are the names, set header = true (--header)."
        )
    headings = ["" if cell is None else cell for cell in rows[top]]
    names = [to_text(cell) for cell in headings]
    below = [row for row in rows[top + 1 :] if filled(row)]
    if below and all(len(row) == len(names) + 1 for row in below) and all(filled(row[-1:]) for row in below):
        names.insert(0, "")  # R writes row names without a heading
    return Layout(top + 1, names, headings)


def _looks_like_data(row: Sequence[Any]) -> bool:
    cells = filled(row)
    return sum(to_number(cell) is not None or to_number(cell, ",") is not None for cell in cells) > len(cells) / 4


def name_columns(frame: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    """Give `frame` tidy names. Columns with neither a name nor a value are margins, and go."""
    texts = [re.sub(r"^Unnamed: \d+$", "", to_text(name)) for name in names]
    check_columns(len(texts))
    kept = [place for place, text in enumerate(texts) if text or not _blank(frame.iloc[:, place]).all()]
    tidy = [texts[place] or f"unnamed_{number + 1}" for number, place in enumerate(kept)]
    if twice := [name for name, count in Counter(tidy).items() if count > 1]:
        raise TunerError(f"Two columns are named {twice[0]!r}. Rename or remove one.")
    return (frame if len(kept) == len(texts) else frame.iloc[:, kept]).set_axis(tidy, axis=1)


def _blank(values: pd.Series) -> np.ndarray:
    if values.dtype.kind != "O":
        return values.isna().to_numpy()
    return (values.isna() | values.astype(str).str.strip().eq("")).to_numpy()


def _rows_where(frame: pd.DataFrame, test: Callable[[str, pd.Series], np.ndarray]) -> np.ndarray:
    """A mask of the rows whose every cell passes."""
    places = np.arange(len(frame))
    for name, values in frame.items():
        places = places[test(name, values.iloc[places])]
        if not len(places):
            break
    return np.isin(np.arange(len(frame)), places)


def blank_rows(frame: pd.DataFrame) -> np.ndarray:
    return _rows_where(frame, lambda _, cells: _blank(cells))


def repeated_headers(frame: pd.DataFrame) -> np.ndarray:
    """Where files were joined end to end."""
    is_header = _rows_where(frame, lambda name, cells: _blank(cells) | cells.astype(object).eq(name).to_numpy())
    return is_header & ~blank_rows(frame)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def footer_length(frame: pd.DataFrame) -> int:
    """How many of the last rows are totals or notes. No row may be blank."""
    for length, place in enumerate(range(len(frame) - 1, max(len(frame) - 1 - FOOTER_ROWS, -1), -1)):
        cells = {name: to_text(value) for name, value in frame.iloc[place].dropna().items() if to_text(value)}
        name, first = next(iter(cells.items()))
        above = [to_text(value) for value in frame[name].iloc[max(place - 50, 0) : place].dropna()]
        is_note = len(cells) == 1 and frame.shape[1] > 2 and name == frame.columns[0] and not _VALUE.fullmatch(first)
        is_note = is_note and sum(text.count(" ") > 1 for text in above) < len(above) / 2  # or it is one more sentence
        # "Average" may be a level like any other, so a summary must also stand out from the rows above it.
        stands_out = (
            len(cells) < frame.shape[1] or first.lower().startswith(("total", "grand")) or all(map(_has_digit, above))
        )
        is_summary = _SUMMARY_LABEL.fullmatch(first) and stands_out
        if not (is_note or is_summary) or not above or frame[name].eq(frame[name].iloc[place]).sum() > 1:
            return length
    return 0
