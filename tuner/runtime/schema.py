"""A model's columns: finding them among the rows to be scored, and encoding them as one matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import matching_name, to_text
from .column import Column
from .errors import TunerError, did_you_mean
from .frames import to_frame

LARGEST = 1e30  # stands in for infinity, which some libraries refuse
_FEW_ROWS, _FEW_COLUMNS = 2000, 10


@dataclass
class Schema:
    columns: list[Column]  # texts come after the others, and an exposure comes last
    table_names: list[str]  # the training table's inputs, used or not, for rows that come without names
    table_width: int = 0  # with its target and weights; format 1 did not keep it

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Schema":
        columns = [Column(**column) for column in stored["columns"]]
        return cls(columns, stored["table_names"], stored.get("table_width", 0))

    def stored(self) -> dict[str, Any]:
        # Not `asdict`, whose copy of every level would slow each trial's save.
        columns = [{field.name: getattr(column, field.name) for field in fields(column)} for column in self.columns]
        return {"columns": columns, "table_names": self.table_names, "table_width": self.table_width}

    @cached_property
    def sources(self) -> np.ndarray:
        """For each matrix column, the place in `columns` that it was made from."""
        return np.repeat(np.arange(len(self.columns)), [len(column.parts) for column in self.columns])

    @cached_property
    def first_places(self) -> np.ndarray:
        """For each of `columns`, the first matrix column that was made from it."""
        return np.searchsorted(self.sources, np.arange(len(self.columns)))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categorical(self) -> list[int]:
        return [place for place, source in enumerate(self.sources) if self.columns[source].kind == "category"]

    @property
    def direct_columns(self) -> list[Column]:
        """Those that a booster reads as the matrix has them."""
        return [column for column in self.columns if column.kind != "text" and not column.is_exposure]

    @property
    def direct_width(self) -> int:
        return sum(len(column.parts) for column in self.direct_columns)

    @property
    def texts(self) -> list[Column]:
        return [column for column in self.columns if column.kind == "text"]

    @property
    def exposure(self) -> str | None:
        return self.columns[-1].name if self.columns[-1].is_exposure else None

    def encode(self, rows: Any) -> np.ndarray:
        frame = self.as_frame(rows)
        return self.matrix(self._read(frame, self._places(frame)), len(frame))

    def _read(self, frame: pd.DataFrame, places: list[int]) -> Iterator[np.ndarray]:
        ready: dict[int, np.ndarray] = {}
        if len(frame) < _FEW_ROWS and len(places) > _FEW_COLUMNS:  # making a Series of each would take most of the time
            kinds = [dtype.kind for dtype in frame.dtypes]
            pairs = zip(self.columns, places, strict=True)
            numeric = [
                place
                for column, place in pairs
                if column.kind == "number" and kinds[place] in "iuf" and not column.origin
            ]
            ready = dict(zip(numeric, frame.take(numeric, axis=1).to_numpy(float, na_value=np.nan).T, strict=True))
        for column, place in zip(self.columns, places, strict=True):
            yield column.unmarked(ready[place]) if place in ready else column.read(frame.iloc[:, place])

    def _places(self, frame: pd.DataFrame) -> list[int]:
        """Where each column is in the frame."""
        found: dict[str, list[int]] = {}
        for place, name in enumerate(frame.columns.tolist()):
            found.setdefault(to_text(name), []).append(place)
        for name in set(self.names) - set(found):
            if alike := matching_name(name, set(found) - set(self.table_names)):
                found[name] = found.pop(alike)
        if absent := [name for name in self.names if name not in found]:
            others = [name for name in found if name not in self.names]
            hint = f" {did_you_mean(absent[0], others)}" if others else ""
            hint = hint if hint.endswith("?") else " Add every column that the model was trained on."
            raise TunerError(f"The rows have no column {', '.join(map(repr, absent))}.{hint}")
        if twice := [name for name in self.names if len(found[name]) > 1]:
            raise TunerError(f"Two columns are named {twice[0]!r}. Rename or remove one.")
        return [found[name][0] for name in self.names]

    def matrix(self, read_columns: Any, n_rows: int) -> np.ndarray:
        matrix = np.empty((len(self.sources), n_rows), dtype=np.float32)
        start = 0
        with np.errstate(over="ignore"):
            for column, numbers in zip(self.columns, read_columns, strict=True):
                matrix[start : start + len(column.parts)] = column.features(numbers).T
                start += len(column.parts)
        np.copyto(matrix, self._typical[:, None], where=np.isnan(matrix))
        return np.ascontiguousarray(np.clip(matrix, -LARGEST, LARGEST, out=matrix).T)

    @cached_property
    def _typical(self) -> np.ndarray:
        """What stands for a blank in each matrix column."""
        parts = [
            np.full(len(each.parts), np.nan) if each.typical is None else each.features(np.array([each.typical]))[0]
            for each in self.columns
        ]
        return np.clip(np.concatenate(parts), -LARGEST, LARGEST).astype(np.float32)

    def as_frame(self, rows: Any) -> pd.DataFrame:
        rows = to_frame(rows, flat_is_row=len(self.columns) > 1)
        width = rows.shape[1]
        if list(rows.columns) != list(range(width)):
            return rows
        # A table that had no names is read by its numbers only while the target still holds its place.
        is_whole = width >= (self.table_width or len(self.table_names) + 1)
        if is_whole and set(self.names) <= set(map(str, range(width))):
            return rows
        places = {name: place for place, name in enumerate(self.table_names)}
        used = sorted(self.names, key=lambda name: places.get(name, 0))
        for names in (used, self.table_names):
            if width == len(names):
                return rows.set_axis(names, axis=1)
        raise TunerError(f"A row without names needs {len(used)} values, in the order {used}; got {width}.")
