"""A table as the search sees it: encoded rows, and what is known about them."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.findings import Finding
from tuner.data.source import Source
from tuner.runtime.schema import Schema

GIVEN, VALIDATION, TEST = range(3)  # which of the user's tables a row came from


@dataclass
class Dataset:
    schema: Schema
    target_name: str
    task: str
    classes: list[Any] | None
    positive: int
    matrix: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    keys: np.ndarray  # stable hashes, equal for rows that stay together
    time: np.ndarray | None  # each row's, if validation is to run forward in time
    origin: np.ndarray
    positions: np.ndarray  # in the user's table, from which rows without a target or weight have gone
    group_column: str | None
    monotone: list[int]  # per matrix column, for the value or for the last class
    suspects: list[str]  # columns that nearly give the target away, and that `keep` does not vouch for
    roles: dict[str, str]  # how each column was read
    findings: list[Finding]
    time_column: str | None = None  # named, or found to make later rows harder
    time_cycle: str | None = None  # the month, quarter or week, if that column is a year
    # Inputs whose unseen levels are harder, each with the columns that a model of such rows must not read.
    entities: dict[str, list[str]] = field(default_factory=dict)
    table_rows: int = 0  # in the user's table, with those that have gone
    mean_weight: float = 1.0  # by which `weight` was divided
    source: Source | None = None  # how the user's own table holds the columns; format 1 did not keep it
    has_byte_labels: bool = False

    @cached_property
    def groups(self) -> np.ndarray:
        """The keys, as numbers from 0."""
        return pd.factorize(self.keys)[0]

    @cached_property
    def is_commonest_class(self) -> np.ndarray:
        return self.target == np.bincount(self.target).argmax()

    @property
    def exposure(self) -> np.ndarray | None:
        return self.matrix[:, -1].astype(float) if self.schema.exposure else None

    @property
    def directions(self) -> dict[str, int]:
        """`monotone`, by the name of each column that has a constraint."""
        names = [self.schema.columns[source].name for source in self.schema.sources]
        return {name: direction for name, direction in zip(names, self.monotone, strict=True) if direction}

    def places(self, name: str | None) -> list[int]:
        """The matrix columns made from a column; none if it is no input."""
        if name not in self.schema.names:
            return []
        return np.flatnonzero(self.schema.sources == self.schema.names.index(name)).tolist()

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.schema.columns, self.target_name, self.classes)).encode())
        for array in (self.matrix, self.target, self.weight, self.keys, self.time, self.origin):
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
