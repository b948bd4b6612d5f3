"""Columns that a booster gets besides the table's own, and the margins that it starts from.

Each step is a record of plain arrays, learned on training rows, that maps a matrix to new columns.
"""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .words import Words

NEIGHBOURS = 32
_BLOCK_CELLS = 1_000_000  # values held at once, so that they stay in the processor's cache


def combination_keys(matrix: np.ndarray, combinations: np.ndarray) -> np.ndarray:
    """One integer per row and combination of columns. `combinations` is padded with -1."""
    keys = np.tile(np.arange(len(combinations), dtype=np.uint64), (len(matrix), 1))
    for columns in combinations.T:
        values = matrix[:, columns]
        bits = np.where(np.isnan(values) | (columns < 0), np.float32(-1e35), values + np.float32(0)).view(np.uint32)
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + bits
    return keys


@dataclass(frozen=True)
class Lookup:
    """Target and count encodings of columns, or of combinations of them."""

    combinations: np.ndarray
    keys: np.ndarray
    table: np.ndarray  # a row per key, and a last one for rare keys and those never seen

    @cached_property
    def _index(self) -> pd.Index:
        # pandas fills an index's hash table at first use, which is not safe among threads. Share it only once filled.
        index = pd.Index(self.keys)
        index.get_indexer(np.zeros(1, np.uint64))
        return index

    def __getstate__(self) -> dict[str, np.ndarray]:
        """Without the index, which would arrive unfilled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        places = self._index.get_indexer(combination_keys(matrix, self.combinations).ravel())
        return self.table[places].reshape(len(matrix), len(self.combinations) * self.table.shape[1])

    def inputs(self) -> list[list[int]]:
        return [columns[columns >= 0].tolist() for columns in self.combinations for _ in self.table.T]


@dataclass(frozen=True)
class Linear:
    """Linear functions of columns, which are held to the range seen in training. With no columns, a constant."""

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    coefficients: np.ndarray
    intercept: np.ndarray

    def centred(self, matrix: np.ndarray) -> np.ndarray:
        values = np.clip(matrix[:, self.columns], self.low, self.high) - self.centre
        values[np.isnan(values)] = 0
        return values

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        parts = np.array_split(matrix, len(matrix) * len(self.columns) // _BLOCK_CELLS + 1)
        return np.vstack([self.centred(part) @ self.coefficients for part in parts]) + self.intercept

    def inputs(self) -> list[list[int]]:
        return [[] for _ in self.intercept]


@dataclass(frozen=True)
class Arithmetic:
    """Differences and ratios of pairs of columns."""

    pairs: np.ndarray

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        first, second = matrix[:, self.pairs[:, 0]].astype(float), matrix[:, self.pairs[:, 1]].astype(float)
        return np.clip(np.hstack([first - second, first / np.where(second == 0, np.nan, second)]), -1e30, 1e30)

    def inputs(self) -> list[list[int]]:
        return self.pairs.tolist() * 2


@dataclass(frozen=True)
class Coordinates:
    """Rows as points, in coordinates where a short distance means a like target."""

    columns: np.ndarray
    centre: np.ndarray
    knee: np.ndarray  # beyond this, differences count logarithmically
    stretch: np.ndarray

    def locate(self, matrix: np.ndarray) -> np.ndarray:
        # Whole numbers make 32-bit distances exact, so a row scores the same alone as in a batch.
        bent = np.arcsinh((matrix[:, self.columns] - self.centre) / self.knee)
        return np.rint(np.clip(np.nan_to_num(bent), -4, 4) * self.stretch).astype(np.float32)


def squared_distances(points: np.ndarray, others: np.ndarray) -> Any:
    """Yields slices of `points`, each with its squared distances to all `others`."""
    left = np.column_stack([points, np.ones(len(points), np.float32), (points**2).sum(axis=1)])
    right = np.vstack([-2 * others.T, (others**2).sum(axis=1), np.ones(len(others), np.float32)])
    block = max(_BLOCK_CELLS // len(others), 16)
    for start in range(0, len(points), block):
        yield slice(start, start + block), left[start : start + block] @ right


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's smallest values. Only the least of each handful competes, which rarely misses one."""
    handful = max(min(values.shape[1] // (16 * count), 32), 1)
    width, rows = values.shape[1] // handful, np.arange(len(values))[:, None]
    piles = values[:, : handful * width].reshape(len(values), handful, width)
    chosen = np.argpartition(piles.min(axis=1), count - 1, axis=1)[:, :count]
    return piles[rows, :, chosen].argmin(axis=2) * width + chosen


@dataclass(frozen=True)
class Kernel(Coordinates):
    """The prediction of a kernel ridge regression: a smooth function, which trees draw poorly."""

    centres: np.ndarray
    width: np.ndarray
    coefficients: np.ndarray

    def basis(self, points: np.ndarray) -> np.ndarray:
        basis = np.empty((len(points), len(self.centres)), np.float32)
        for rows, squares in squared_distances(points, self.centres):
            reach = np.sqrt(squares, out=squares)
            reach *= np.float32(-1 / self.width)
            np.multiply(np.exp(reach), 1 - reach, out=basis[rows])
        return basis

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        parts = np.array_split(self.locate(matrix), len(matrix) // 2000 + 1)
        return np.vstack([self.basis(points) @ self.coefficients for points in parts])

    def inputs(self) -> list[list[int]]:
        return [[] for _ in self.coefficients.T]


@dataclass(frozen=True)
class Neighbours(Coordinates):
    """The average target of the nearest training rows, weighted sharply and broadly, and how near they are."""

    points: np.ndarray
    targets: np.ndarray  # a row per point: its value, or its class as zeros and a one
    are_shares: np.ndarray

    def apply(self, matrix: np.ndarray, hidden: Any = None) -> np.ndarray:
        """`hidden` gives, for a slice of the rows, the (row, point) pairs that may not be neighbours."""
        count = min(NEIGHBOURS, len(self.points))
        nearest, distance = np.empty((len(matrix), count), int), np.empty((len(matrix), count))
        for rows, squares in squared_distances(self.locate(matrix), self.points):
            if hidden is not None:
                squares[hidden(rows)] = 1e12
            nearest[rows] = _smallest(squares, count)
            distance[rows] = np.sqrt(np.take_along_axis(squares, nearest[rows], axis=1)) + 1
        closest, mean = distance.min(axis=1, keepdims=True), distance.mean(axis=1, keepdims=True)
        columns = []
        for weights in (((closest + 0.1 * mean) / (distance + 0.1 * mean)) ** 8, 1 / (distance + 0.1 * mean)):
            weights = (weights / weights.sum(axis=1, keepdims=True))[:, None, :]
            votes = (weights @ self.targets[nearest])[:, 0]
            if self.are_shares:
                votes = np.log(votes + 0.01) - np.log(1.01 - votes)
            columns.append(votes)
        return np.hstack([*columns, np.log(closest), np.log(mean)])

    def inputs(self) -> list[list[int]]:
        return [[] for _ in range(2 * self.targets.shape[1] + 2)]


STEPS: dict[str, Any] = {step.__name__: step for step in (Lookup, Linear, Arithmetic, Kernel, Neighbours, Words)}


def widened(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.hstack([matrix, columns.astype(np.float32)])


def apply_steps(steps: list[Any], matrix: np.ndarray) -> np.ndarray:
    for step in steps:
        kept = np.delete(matrix, step.spent, axis=1) if isinstance(step, Words) else matrix
        matrix = widened(kept, step.apply(matrix))
    return matrix


@dataclass(frozen=True)
class Features:
    steps: list[Any]
    start: Linear

    def apply(self, matrix: np.ndarray, shared: dict[bytes, np.ndarray] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The booster's features, and the margins that it adds to. With one `shared`, like steps run once."""
        shared = {} if shared is None else shared
        for step, digest in zip(self.steps, self._digests, strict=True):
            if digest not in shared:
                shared[digest] = apply_steps([step], matrix)
            matrix = shared[digest]
        return matrix, self.start.apply(matrix)

    @cached_property
    def _digests(self) -> list[bytes]:
        """For each step, a name for it and those before it."""
        running, digests = hashlib.sha256(), []
        for step in self.steps:
            running.update(b"".join(np.asarray(getattr(step, field.name)).tobytes() for field in fields(step)))
            digests.append(running.digest())
        return digests

    def ownership(self, width: int) -> np.ndarray:
        """Features × (`width` matrix columns + 1): each feature's share in them. The last stands for all together."""
        shares = list(np.eye(width, width + 1))
        together = np.eye(1, width + 1, width)[0]
        for step in self.steps:
            shares += [np.mean([shares[i] for i in inputs], axis=0) if inputs else together for inputs in step.inputs()]
            if isinstance(step, Words):
                del shares[step.spent]
        return np.array(shares)

    def start_contributions(self, features: np.ndarray) -> np.ndarray:
        """Rows × outputs × features. With the start's intercept they add up to the start."""
        parts = np.zeros((len(features), len(self.start.intercept), features.shape[1]))
        parts[..., self.start.columns] = self.start.centred(features)[:, None, :] * self.start.coefficients.T
        return parts
