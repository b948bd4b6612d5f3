"""The one reader, for tuning and for prediction: any supported file or frame, in batches of tidy rows."""

import csv
import io
import json
import lzma
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from tuner.config import Reading
from tuner.data.compression import open_bytes
from tuner.data.delimited import inspect_delimited
from tuner.data.findings import Finding
from tuner.data.layout import Layout, filled, find_layout, footer_length, name_columns, names_in, without_filler
from tuner.data.limits import check_memory
from tuner.errors import TunerError, did_you_mean, one_line

_BATCH_CELLS = 2_000_000
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_UNREADABLE = (
    OSError,
    ValueError,
    EOFError,
    LookupError,
    ImportError,
    csv.Error,
    CalamineError,
    lzma.LZMAError,
    zipfile.BadZipFile,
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
        batches = list(self.batches(whole=True))
        return (batches[0] if len(batches) == 1 else pd.concat(batches)).reset_index(drop=True)

    def batches(self, whole: bool = False) -> Iterator[pd.DataFrame]:
        """At least one frame. `whole` says that the caller will keep them all, so they must fit in memory."""
        if not isinstance(self.source, str | Path):
            yield self._from_memory()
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

    def _from_memory(self) -> pd.DataFrame:
        source = self.source.to_pandas() if hasattr(self.source, "to_pandas") else self.source
        if not isinstance(source, pd.DataFrame | np.ndarray | dict | list):
            raise TunerError(f"Cannot read a {type(source).__name__} as a table. Give a path, a DataFrame or an array.")
        try:
            frame = pd.DataFrame(source)
        except ValueError as error:
            raise TunerError(f"Cannot make a table of the data: {error}.") from None
        self.headings = frame.columns.tolist()
        return name_columns(frame, self.headings)

    def _from_file(self, path: Path, whole: bool) -> Iterator[pd.DataFrame]:
        suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        if path.suffix.lower() in (".parquet", ".pq"):
            self.reader, self.headings = "read_parquet", pyarrow.parquet.read_schema(path).names
            yield from _parquet_batches(path, whole)
        elif suffixes & {".jsonl", ".ndjson", ".json"}:
            self.reader, self.options = "read_json", {"lines": ".json" not in suffixes, "dtype": False}
            yield from _json_batches(path, self.options["lines"])
        else:
            self.typed = False
            yield from self._tidied(self._sheet(path) if suffixes & _WORKBOOKS else self._text(path, whole))

    def _text(self, path: Path, whole: bool) -> Iterator[pd.DataFrame]:
        file = inspect_delimited(path, self.reading, self.expected)
        self.separator = file.separator
        names = file.layout.names
        encoding = None if file.encoding in ("ascii", "utf_8", "utf_8_sig", "utf-8", "utf-8-sig") else file.encoding
        separator = None if file.separator == "," else file.separator
        self._note(file.layout, sep=separator, encoding=encoding, skipinitialspace=file.is_padded)
        if whole:
            check_memory(file.estimated_rows, len(names))
            with suppress(ValueError):  # pandas keeps the spaces before a heading
                self.headings = pd.read_csv(path, nrows=0, **self.options).columns.tolist()
        if not any(map(filled, file.sample)):
            yield name_columns(pd.DataFrame(columns=range(len(names))), names)
            return
        for batch in file.batches(None if whole else _BATCH_CELLS, self.as_text):
            yield name_columns(batch, names)

    def _sheet(self, path: Path) -> Iterator[pd.DataFrame]:
        book = CalamineWorkbook.from_path(str(path))
        wanted = self.reading.sheet
        if wanted is not None and wanted not in book.sheet_names:
            raise TunerError(f"{path.name} has no sheet {wanted!r}. {did_you_mean(wanted, book.sheet_names)}")

        def fit(name: str) -> tuple[int, int]:
            top = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=30)
            return max((names_in(row, self.expected) for row in top), default=0), min(len(top), 5)

        name = wanted or (max(book.sheet_names, key=fit) if len(book.sheet_names) > 1 else book.sheet_names[0])
        if wanted is None and len(book.sheet_names) > 1:
            self.findings.append(
                Finding("sheet", [], f"Read the sheet {name!r} of {book.sheet_names}; `sheet` names another.")
            )
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        layout = find_layout(rows[:100], self.expected, self.reading.header)
        self.reader = "read_excel"
        self._note(layout, sheet_name=name if len(book.sheet_names) > 1 else None)
        cells = [[None if cell == "" else cell for cell in row] for row in rows[layout.first_row :]]
        yield name_columns(pd.DataFrame(cells, columns=range(len(layout.names))), layout.names)

    def _note(self, layout: Layout, **options: Any) -> None:
        options["skiprows"] = layout.first_row - bool(layout.headings)
        options["names"] = None if layout.headings else layout.names
        self.options = {name: value for name, value in options.items() if value}
        self.headings = [str(heading) for heading in layout.headings]

    def _tidied(self, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        held, skipped = None, 0
        for batch in batches:
            if held is not None:
                yield held
            held = without_filler(batch)
            skipped += len(batch) - len(held)
        assert held is not None
        if skipped:
            self.findings.append(Finding("blank_rows", [], f"Skipped {skipped:,} blank row(s) or repeated header(s)."))
        if footer := footer_length(held):
            self.findings.append(Finding("footer_rows", [], f"Left out the last {footer} row(s): totals or notes."))
        yield held.iloc[: len(held) - footer].infer_objects()


def _parquet_batches(path: Path, whole: bool) -> Iterator[pd.DataFrame]:
    file = pyarrow.parquet.ParquetFile(path)
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    if whole:
        check_memory(rows, columns)
    for batch in [file.read()] if whole or not rows else file.iter_batches(max(_BATCH_CELLS // columns, 100)):
        frame = batch.to_pandas()
        frame = frame.reset_index(drop=not any(frame.index.names))
        yield name_columns(frame, list(frame.columns))


def _json_batches(path: Path, lines: bool) -> Iterator[pd.DataFrame]:
    names: dict[Any, None] = {}
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as text:
        records = (json.loads(line) for line in text if line.strip()) if lines else iter(json.load(text))
        while batch := list(islice(records, 50_000)):
            frame = pd.DataFrame(batch)
            names |= dict.fromkeys(frame.columns)  # a key may be absent from a whole batch
            yield name_columns(frame.reindex(columns=list(names)), list(names))
    if not names:
        raise TunerError(f"{path.name} is empty. It needs one JSON object a row.")
