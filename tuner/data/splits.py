"""Which rows train, which validate, and which stay untouched for the final score."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.dataset import GIVEN, TEST, VALIDATION, Dataset
from tuner.data.row_keys import scramble
from tuner.errors import TunerError, one_line

_HOLDOUT_NEEDS_ROWS = 600
_HOLDOUT_NEEDS_GROUPS = 60
_HOLDOUT_NEEDS_MINORITY = 50
_PARTS = 5
_INNER_FOLDS = 3
_NO_ROWS = np.array([], int)


@dataclass(frozen=True)
class Fold:
    train: np.ndarray
    valid: np.ndarray
    untouched: np.ndarray


@dataclass(frozen=True)
class Splits:
    """`searches[0]` holds the study's folds. On a table too small to keep rows back, each further entry holds
    the folds of a short search of its own, which leaves one part of the table untouched."""

    searches: list[list[Fold]]
    refit: np.ndarray  # the rows of the final fit
    method: str
    is_sampled: bool = False  # trials train on a sample, so the final model itself is scored

    @property
    def is_nested(self) -> bool:
        return len(self.searches) > 1

    @property
    def judged(self) -> range:
        """The searches whose untouched rows make the score."""
        return range(1, len(self.searches)) if self.is_nested else range(1)


def holdout_share(n_rows: int) -> float:
    """Never rises with the rows, so that appended data moves no searched row into the holdout."""
    return min(0.2, max(1500 / n_rows, 0.1), 20_000 / n_rows)


def make_splits(data: Dataset, cv: Any, n_folds: int, max_train_rows: int | None, seed: int) -> Splits:
    """`cv` is the user's fold count or splitter. Without one, `n_folds` fifths of the rows validate."""
    splitter = _Splitter(data, cv, n_folds, seed)
    rows = np.flatnonzero(data.origin != TEST)
    untouched = np.flatnonzero(data.origin == TEST)
    if not len(untouched):
        untouched = splitter.holdout(np.flatnonzero(data.origin == GIVEN))
    searched = np.setdiff1d(rows, untouched, assume_unique=True)
    folds = splitter.folds(searched, untouched)
    searches = [folds]
    if not len(untouched):
        outer = splitter.rotations(rows, _PARTS, _PARTS) if splitter.given is None else splitter.given
        searches += [
            [Fold(*pair, part) for pair in splitter.rotations(splitter.apart(rest, part), _PARTS, _INNER_FOLDS)]
            for rest, part in outer
            if len(part)
        ]
        searches = [search for search in searches if search]
    if not folds or not any(len(search[0].untouched) for search in searches):
        raise TunerError(
            "There are too few distinct rows, groups or times to both train and validate. "
            "Add data, or choose another `group`, `time_column` or `cv`."
        )
    if max_train_rows and len(untouched) and len(folds[0].train) > 1.3 * max_train_rows:
        return Splits([[splitter.sampled(fold, max_train_rows) for fold in folds]], searched, splitter.method, True)
    return Splits(searches, rows, splitter.method)


class _Splitter:
    def __init__(self, data: Dataset, cv: Any, n_folds: int, seed: int) -> None:
        self.data, self.seed, self.time = data, seed, data.time
        self.parts, self.n_folds = (cv, cv) if isinstance(cv, int) else (_PARTS, n_folds)
        self.given = None if cv is None or isinstance(cv, int) else _ask_splitter(cv, data)
        if self.parts < 2:
            raise TunerError(f"cv must be at least 2 folds; got {cv}.")
        self.method = "grouped" if data.group_column else "stratified"
        if (
            self.given
            and len(self.given) > 1
            and all(np.all(train < valid.min(initial=len(data.target))) for train, valid in self.given)
        ):
            self.time = np.arange(len(data.target))
        if self.time is not None:
            self.method = "time-ordered"
        if self.given or (data.origin == VALIDATION).any():
            self.method = "given"

    def holdout(self, rows: np.ndarray) -> np.ndarray:
        share, keys = holdout_share(len(rows)), self.data.keys[rows]
        if self.time is not None:
            chosen = self.time[rows] > np.quantile(self.time[rows], 1 - share, method="lower")
        else:
            chosen = scramble(keys) < np.uint64(share * 2**64)
        minority = (
            np.sort(np.bincount(self.data.target[rows], minlength=2))[:-1].sum() if self.data.classes else len(rows)
        )
        enough = (
            len(rows) >= _HOLDOUT_NEEDS_ROWS
            and minority >= _HOLDOUT_NEEDS_MINORITY
            and len(pd.unique(keys)) >= _HOLDOUT_NEEDS_GROUPS
        )
        return rows[chosen] if enough and share / 4 < chosen.mean() < 0.5 else _NO_ROWS

    def folds(self, rows: np.ndarray, untouched: np.ndarray) -> list[Fold]:
        rows = self.apart(rows, untouched)
        validating = self.data.origin[rows] == VALIDATION
        if validating.any():
            pairs = [(rows[~validating], rows[validating])]
        elif self.given is not None:
            pairs = [(np.intersect1d(train, rows), np.intersect1d(valid, rows)) for train, valid in self.given]
            pairs = pairs[::-1] if self.time is not None else pairs
        else:
            pairs = self.rotations(rows, self.parts, self.n_folds)
        folds = [Fold(self.apart(train, valid), valid, untouched) for train, valid in pairs]
        return [fold for fold in folds if len(fold.train) and len(fold.valid)]

    def apart(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """`rows` without the copies and groups of `others`, which a split by time or by the user may cut through."""
        if self.method in ("stratified", "grouped") and not self.data.origin.any():
            return rows
        return rows[~np.isin(self.data.keys[rows], self.data.keys[others])]

    def rotations(self, rows: np.ndarray, parts: int, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """`count` pairs of training and validation rows. Past `parts`, the rows are dealt again."""
        if not len(rows):
            return []
        if self.time is not None:
            pairs = self._forward(rows, parts)[:count]
        else:
            deals = [self._dealt(rows, parts, repeat) for repeat in range(-(-count // parts))]
            pairs = [(rows[deal != part], rows[deal == part]) for deal in deals for part in range(parts)][:count]
        return [(train, valid) for train, valid in pairs if len(train) and len(valid)]

    def sampled(self, fold: Fold, size: int) -> Fold:
        rng = np.random.default_rng(self.seed)
        train, valid = (
            np.sort(rng.permutation(rows)[:limit])
            for rows, limit in ((fold.train, size), (fold.valid, max(size // 3, 5000)))
        )
        return Fold(train, valid, fold.untouched)

    def _dealt(self, rows: np.ndarray, parts: int, repeat: int) -> np.ndarray:
        """Each row's part. Groups are sorted by class or size of target, shuffled within that, and dealt in turn."""
        groups, keys = pd.factorize(self.data.keys[rows])
        strata: np.ndarray = np.bincount(groups, self.data.target[rows]) / np.bincount(groups)
        if not self.data.classes:
            strata = np.searchsorted(np.quantile(strata, np.linspace(0, 1, min(len(keys) // 20, 10) + 1)[1:-1]), strata)
        shuffled = np.argsort(scramble(keys + np.uint64(1 + self.seed * 1000 + repeat)))
        part = np.empty(len(keys), int)
        part[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(keys)) % parts
        return part[groups]

    def _forward(self, rows: np.ndarray, parts: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The later half in blocks, newest first, each trained on everything before it."""
        assert self.time is not None
        time = self.time[rows]
        edges = np.quantile(time, np.linspace(1, 0.5, parts + 1), method="lower")
        blocks = [((time > start) & (time <= end), time <= start) for end, start in pairwise(edges)]
        return [(self.apart(rows[before], rows[block]), rows[block]) for block, before in blocks if block.any()]


def _ask_splitter(cv: Any, data: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, list | tuple)):
        raise TunerError(f"cv must be a number of folds, a scikit-learn splitter or a list of index pairs; got {cv!r}.")
    rows = np.flatnonzero(data.origin == GIVEN)
    groups = pd.factorize(data.keys[rows])[0] if data.group_column else None
    try:
        if isinstance(cv, list | tuple) or hasattr(cv, "test_fold"):  # these name rows of the table as it was given
            pairs = cv if isinstance(cv, list | tuple) else cv.split()
            return [
                (rows[np.isin(data.positions[rows], train)], rows[np.isin(data.positions[rows], valid)])
                for train, valid in pairs
            ]
        return [(rows[train], rows[valid]) for train, valid in cv.split(data.matrix[rows], data.target[rows], groups)]
    except (ValueError, IndexError, TypeError) as error:
        raise TunerError(f"The splitter {type(cv).__name__} cannot split these rows ({one_line(error)}).") from None
