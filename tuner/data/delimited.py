"""CSV and its relatives, compressed or not."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import charset_normalizer
import pandas as pd

from tuner.config import Reading
from tuner.data.compression import open_bytes
from tuner.data.in_memory import IsVerbatim
from tuner.data.layout import Layout, filled, find_layout, names_in
from tuner.data.spelling import looks_like_versions
from tuner.errors import TunerError

_SAMPLE_BYTES = 8_000_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_SAMPLE_CELLS = 30_000
_PADDING_SAMPLE = 2_000_000
_SEPARATORS = ("\t", ";", "|", ",", " ")
_CODE = re.compile(r"\s*(0\d|-?\d{16})")  # as a number it would lose its leading zeros or its last digits


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    separator: str
    layout: Layout
    sample: list[list[str]]  # the first rows of data
    is_padded: bool  # spaces come before quotes, or are the separators

    def batches(self, batch_cells: int | None, is_verbatim: IsVerbatim) -> Iterator[pd.DataFrame]:
        """Columns are numbered, and pandas converts those that it safely can. One batch is fastest."""
        names = self.layout.names
        width = max([len(names), *map(len, self.sample)]) + 1  # one spare, to catch overlong rows
        columns = zip(*(row for row in self.sample if len(row) >= len(names)), strict=False)
        as_spelled = [
            place
            for place, (name, cells) in enumerate(zip(names, columns, strict=False))
            if is_verbatim(name) or self._could_be_misread(cells)
        ]
        with open_bytes(self.path) as file:
            yield from map(self._within_header, self._read(file, width, as_spelled, batch_cells))

    def _read(
        self, file: IO[bytes], width: int, as_spelled: list[int], batch_cells: int | None
    ) -> Iterable[pd.DataFrame]:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # cells are typed one by one
            read = pd.read_csv(
                file,
                sep=self.separator,
                encoding=self.encoding.replace("utf_8", "utf-8"),
                skiprows=self.layout.first_row,
                names=list(range(width)),
                index_col=False,
                dtype=dict.fromkeys(as_spelled, "str") or None,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=self.is_padded,
                skip_blank_lines=len(self.layout.names) > 1,  # in a lone column, such a line is a blank cell
                low_memory=batch_cells is None,
                chunksize=batch_cells and max(batch_cells // width, 100),
            )
        return read if batch_cells else [read]

    def _within_header(self, batch: pd.DataFrame) -> pd.DataFrame:
        width = len(self.layout.names)
        beyond = batch.iloc[:, width:].dropna(how="all")
        for row in (row for row, *cells in beyond.astype("string").fillna("").itertuples() if filled(cells)):
            raise TunerError(
                f"Data row {row + 1} of {self.path.name} has more cells than the header's {width}. "
                f"Put quotes around values that contain {self.separator!r}."
            )
        return batch.iloc[:, :width]

    def _could_be_misread(self, cells: Sequence[str]) -> bool:
        may_mark_thousands = self.separator != "," and any(re.search(r"\.\d{3}$", cell.strip()) for cell in cells)
        may_mark_thousands |= self.separator == ";" and not any("." in cell for cell in cells)  # 1.000 may yet come
        may_be_versions = any(cell.endswith(".10") for cell in cells) and looks_like_versions(set(cells) - {""})
        return may_mark_thousands or may_be_versions or any(_CODE.match(cell) for cell in cells)


def inspect_delimited(path: Path, reading: Reading, expected: Collection[str]) -> DelimitedFile:
    with open_bytes(path) as file:
        start = file.read(_SAMPLE_BYTES)
    whole = len(start) < _SAMPLE_BYTES
    if not whole:
        start = start.rstrip(bytes(range(128, 256)))  # the cut may have split a character
    encoding = reading.encoding or _encoding(start, path)
    text = start.decode(encoding, errors="ignore").lstrip("\ufeff")
    separator = max(_SEPARATORS, key=lambda mark: _fit(mark, _rows(text, mark, 40), expected))
    width = max(map(len, _rows(text, separator, 40)), default=1)
    rows = _rows(text, separator, min(max(_SAMPLE_CELLS // max(width, 1), 40), 300))
    layout = find_layout(rows, expected, reading.header)
    is_padded = separator == " " or f'{separator} "' in text[:_PADDING_SAMPLE]
    return DelimitedFile(path, encoding, separator, layout, rows[layout.first_row :], is_padded)


def _encoding(start: bytes, path: Path) -> str:
    match = charset_normalizer.from_bytes(
        start, cp_isolation=["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"], threshold=1
    ).best()
    if match is None:
        raise TunerError(f"{path.name} is not UTF-8, UTF-16 or Windows text. If it is text, name its `encoding`.")
    return match.encoding


def _rows(text: str, separator: str, count: int) -> list[list[str]]:
    limit = csv.field_size_limit(_SAMPLE_BYTES)  # one for the whole process
    try:
        lines = (line[0] for line in _LINE.finditer(text))
        return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), count))
    finally:
        csv.field_size_limit(limit)


def _fit(separator: str, rows: list[list[str]], expected: Collection[str]) -> tuple[bool, bool, float, bool]:
    """How well a separator explains the rows: it reveals the expected names, and gives rows of one width."""
    widths = Counter(len(row) for row in rows if filled(row))
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    named = any(names_in(row, expected) and (len(row) > 1) == (width > 1) for row in rows)
    regular = count / max(widths.total(), 1)
    is_usual = separator != " " and width > 1
    return named and (separator != " " or regular > 0.9), is_usual, regular * is_usual, separator == "," and width == 1
