"""A table as the search sees it: encoded rows, and what is known about them."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.data.findings import Finding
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
    time: np.ndarray | None
    origin: np.ndarray
    positions: np.ndarray  # in the user's table, from which rows without a target or weight have gone
    group_column: str | None
    monotone: list[int]  # per matrix column
    suspects: list[str]  # columns that nearly give the target away, or copy it and were kept
    roles: dict[str, str]  # how each column was read
    findings: list[Finding]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.schema.columns, self.target_name, self.classes)).encode())
        for array in (self.matrix, self.target, self.weight, self.keys, self.time, self.origin):
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
