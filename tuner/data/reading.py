"""The one reader, for tuning and for prediction: any supported file, frame or query, in batches of tidy rows."""

import csv
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from tuner.config import Reading, is_url
from tuner.data import workbooks
from tuner.data.compression import check_unpacked_size, open_bytes
from tuner.data.delimited import inspect_delimited
from tuner.data.findings import Finding
from tuner.data.in_memory import frame_of, with_dtypes
from tuner.data.layout import Layout, blank_rows, filled, find_layout, footer_length, name_columns, repeated_headers
from tuner.data.limits import check_memory
from tuner.errors import TunerError, did_you_mean, one_line
from tuner.runtime.cells import name_key, to_text

_BATCH_CELLS = 2_000_000
_JSON_BATCH_ROWS = 50_000
_HEADER_ROWS = 100
_UNREADABLE = (
    OSError,
    ValueError,
    TypeError,
    EOFError,
    LookupError,
    ImportError,
    csv.Error,
    CalamineError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass
class Table:
    source: Any
    reading: Reading
    expected: Collection[str]  # names that will be asked for
    as_text: Collection[str] = ()  # columns to leave as they are spelled
    separator: str = field(default=",", init=False)
    typed: bool = field(default=True, init=False)  # whether the source keeps numbers, text and truth values apart
    findings: list[Finding] = field(default_factory=list, init=False)
    # How pandas alone reads it: the function, its options, and the column labels that it gives.
    reader: str = field(default="read_csv", init=False)
    options: dict[str, Any] = field(default_factory=dict, init=False)
    headings: list[Any] = field(default_factory=list, init=False)

    def read(self) -> pd.DataFrame:
        batches, rows = [], 0
        for batch in self.batches(whole=True):
            batches.append(batch)
            rows += len(batch)
            if len(batches) > 1:  # of a source whose size was not known
                check_memory(rows, batch.shape[1])
        if len(batches) == 1:
            return batches[0].reset_index(drop=True)
        return with_dtypes(pd.concat(batches, ignore_index=True), self._is_verbatim)

    def batches(self, whole: bool = False) -> Iterator[pd.DataFrame]:
        """At least one frame. Unless the caller keeps the `whole` table, blank rows within it stay, to be scored."""
        if is_url(self.source):
            yield from self._from_database()
            return
        if not isinstance(self.source, str | Path):
            frame = frame_of(self.source)
            self.headings = frame.columns.tolist()
            yield name_columns(frame, self.headings)
            return
        path = Path(self.source).expanduser()
        if not path.exists():
            near = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
            raise TunerError(f"There is no file {path}. {near if near.endswith('?') else 'Check the path.'}")
        try:
            yield from self._from_file(path, whole)
        except TunerError:
            raise
        except UnicodeError as error:
            raise TunerError(
                f"{path.name} mixes text encodings ({error}). Save it as UTF-8, or name its `encoding`."
            ) from None
        except _UNREADABLE as error:
            raise TunerError(
                f"Cannot read {path} as a table ({one_line(error)}). Check that it is whole, and of the kind "
                "that its name says."
            ) from None

    @cached_property
    def _verbatim_keys(self) -> set[str]:
        return set(map(name_key, self.as_text))

    def _is_verbatim(self, name: Any) -> bool:
        return name_key(to_text(name)) in self._verbatim_keys

    def _typed(self, cells: pd.DataFrame) -> pd.DataFrame:
        self.headings = cells.columns.tolist()
        return name_columns(with_dtypes(cells, self._is_verbatim), self.headings)

    def _from_database(self) -> Iterator[pd.DataFrame]:
        from tuner.data.sql import query_batches

        return map(self._typed, query_batches(self.source, self.reading.query))

    def _from_file(self, path: Path, whole: bool) -> Iterator[pd.DataFrame]:
        suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
            from tuner.data.parquet import parquet_batches

            self.reader = "read_parquet"
            yield from map(self._typed, parquet_batches(path, None if whole else _BATCH_CELLS))
        elif suffixes & {".jsonl", ".ndjson", ".json"}:
            self.reader, self.options = "read_json", {"lines": ".json" not in suffixes, "dtype": False}
            if whole or not self.options["lines"]:
                check_unpacked_size(path, columns=1)
            yield from map(self._typed, _json_batches(path, self.options["lines"]))
        elif path.suffix.lower() in (".db", ".sqlite", ".sqlite3"):
            raise TunerError(f'{path.name} is a database. Name it as sqlite:///{path}, with --query "select ...".')
        else:
            self.typed = False
            batches = self._sheet(path) if suffixes & workbooks.SUFFIXES else self._text(path, whole)
            yield from self._tidied(batches, keeps_blank_rows=not whole)

    def _text(self, path: Path, whole: bool) -> Iterator[pd.DataFrame]:
        file = inspect_delimited(path, self.reading, self.expected)
        self.separator = file.separator
        names = file.layout.names
        encoding = None if file.encoding in ("ascii", "utf_8", "utf_8_sig", "utf-8", "utf-8-sig") else file.encoding
        separator = None if file.separator == "," else file.separator
        self._note(file.layout, sep=separator, encoding=encoding, skipinitialspace=file.is_padded)
        if whole:
            check_unpacked_size(path, len(names))
            with suppress(ValueError), open_bytes(path) as content:  # pandas keeps the spaces before a heading
                self.headings = pd.read_csv(content, nrows=0, **self.options).columns.tolist()
        if not any(map(filled, file.sample)):
            yield name_columns(pd.DataFrame(columns=range(len(names))), names)
            return
        for batch in file.batches(None if whole else _BATCH_CELLS, self._is_verbatim):
            yield name_columns(batch, names)

    def _sheet(self, path: Path) -> Iterator[pd.DataFrame]:
        sheet = workbooks.read_sheet(path, self.reading.sheet, self.expected)
        has_others = len(sheet.all_names) > 1
        if self.reading.sheet is None and has_others:
            message = f"Read the sheet {sheet.name!r} of {sheet.all_names}; `sheet` names another."
            self.findings.append(Finding("sheet", [], message))
        if sheet.stray_rows:
            self.findings.append(Finding("footer_rows", [], f"Left out {sheet.stray_rows} row(s) far below the table."))
        layout = find_layout(sheet.rows[:_HEADER_ROWS], self.expected, self.reading.header)
        self.reader = "read_excel"
        self._note(layout, sheet_name=sheet.name if has_others else None)
        cells = pd.DataFrame(sheet.rows[layout.first_row :], columns=range(len(layout.names)), dtype=object)
        cells = name_columns(cells.where(cells != "", None), layout.names)
        for name in filter(self._is_verbatim, cells):  # a workbook has no whole numbers
            cells[name] = pd.Series([_whole(cell) for cell in cells[name]], dtype=object)
        yield cells

    def _note(self, layout: Layout, **options: Any) -> None:
        options["skiprows"] = layout.first_row - bool(layout.headings)
        options["names"] = None if layout.headings else layout.names
        self.options = {name: value for name, value in options.items() if value}
        self.headings = [str(heading) for heading in layout.headings]

    def _tidied(self, batches: Iterator[pd.DataFrame], keeps_blank_rows: bool) -> Iterator[pd.DataFrame]:
        held, skipped = None, 0
        for batch in batches:
            is_filler = repeated_headers(batch) | (False if keeps_blank_rows else blank_rows(batch))
            skipped += int(is_filler.sum())
            batch = batch[~is_filler] if is_filler.any() else batch
            if held is not None and blank_rows(batch).all():  # it may be the end
                batch = pd.concat([held, batch])
            elif held is not None:
                yield held
            held = batch
        assert held is not None
        if skipped:
            self.findings.append(Finding("blank_rows", [], f"Skipped {skipped:,} blank row(s) or repeated header(s)."))
        places = np.flatnonzero(~blank_rows(held))
        if footer := footer_length(held.iloc[places] if len(places) < len(held) else held):
            self.findings.append(Finding("footer_rows", [], f"Left out the last {footer} row(s): totals or notes."))
        end = places[-1 - footer] + 1 if len(places) > footer else 0
        yield with_dtypes(held.iloc[:end], self._is_verbatim)


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _json_batches(path: Path, lines: bool) -> Iterator[pd.DataFrame]:
    names: dict[Any, None] = {}
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as text:
        records = (json.loads(line) for line in text if line.strip()) if lines else iter(json.load(text))
        while batch := list(islice(records, _JSON_BATCH_ROWS)):
            frame = pd.DataFrame(batch, dtype=object)
            names |= dict.fromkeys(frame.columns)  # a key may be absent from a whole batch
            yield frame.reindex(columns=list(names))
    if not names:
        raise TunerError(f"{path.name} is empty. It needs one JSON object a row.")
