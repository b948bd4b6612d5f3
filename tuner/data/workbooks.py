"""Excel and OpenDocument workbooks: which sheet holds the table, and its cells."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tuner.data.layout import FOOTER_ROWS, names_in
from tuner.data.limits import check_memory
from tuner.errors import TunerError, did_you_mean

SUFFIXES = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_LONG_GAP = 1000  # blank rows, after which a few cells are strays
_TOP_ROWS, _TELLING_ROWS = 30, 5
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_HEAD_BYTES, _SMALL_AREA = 4096, 2_000_000
_MARKUP_PER_CHARACTER = 4


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: list[Sequence[Any]]  # None where a cell is blank
    all_names: list[str]
    stray_rows: int  # left out, far below the table


def read_sheet(path: Path, wanted: str | None, expected: Collection[str]) -> Sheet:
    """By default, the visible sheet that has most of the `expected` column names."""
    with CalamineWorkbook.from_path(str(path)) as book:
        if wanted is not None and wanted not in book.sheet_names:
            raise TunerError(f"{path.name} has no sheet {wanted!r}. {did_you_mean(wanted, book.sheet_names)}")
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        visible = [each for each in sheets if each.visible == SheetVisibleEnum.Visible]
        names = [wanted] if wanted else [each.name for each in visible or sheets]

        def whole(name: str, count: int | None) -> Iterable[Sequence[Any]]:
            return book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=count, empty_as_none=True)

        read: Callable[[str, int | None], Iterable[Sequence[Any]]] = whole
        if _is_mostly_empty(path):
            read = partial(_row_by_row, path)

        def fit(name: str) -> tuple[int, int]:
            top = list(read(name, _TOP_ROWS))
            return max((names_in(row, expected) for row in top), default=0), min(len(top), _TELLING_ROWS)

        name = max(names, key=fit) if len(names) > 1 else names[0]
        rows, stray_rows = _without_strays(read(name, None))
        return Sheet(name, rows, book.sheet_names, stray_rows)


def _is_mostly_empty(path: Path) -> bool:
    """Calamine holds every cell up to the furthest, so one far from the table would fill the memory."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        check_memory(0, 0, text_bytes=sum(each.file_size for each in archive.infolist()) // _MARKUP_PER_CHARACTER)
        for member in archive.infolist():
            with archive.open(member) as file:
                corner = _DIMENSION.search(file.read(_HEAD_BYTES))
            if corner and _column_number(corner[1]) * int(corner[2]) > max(_SMALL_AREA, member.file_size):
                return True
    return False


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _row_by_row(path: Path, name: str, count: int | None) -> Iterable[Sequence[Any]]:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        sheet = book[name]
        sheet.reset_dimensions()
        yield from sheet.iter_rows(max_row=count, values_only=True)


def _without_strays(cells: Iterable[Sequence[Any]]) -> tuple[list[Sequence[Any]], int]:
    rows: list[Sequence[Any]] = []
    gap, after_gap = 0, None
    for row in cells:
        if row.count(None) == len(row):
            gap += 1
            continue
        if gap < _LONG_GAP:
            rows += [()] * gap
        elif rows and (after_gap is None or len(rows) - after_gap > FOOTER_ROWS):
            after_gap = len(rows)
        rows.append(row)
        gap = 0
    stray_rows = 0 if after_gap is None or len(rows) - after_gap > FOOTER_ROWS else len(rows) - after_gap
    rows = rows[: len(rows) - stray_rows]
    width = max(map(len, rows), default=0)
    return [row if len(row) == width else [*row, *[None] * (width - len(row))] for row in rows], stray_rows
