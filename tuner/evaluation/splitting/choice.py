"""Which protocol a table gets, and its splits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuner.data.dataset import TEST, Dataset
from tuner.data.row_keys import scramble
from tuner.errors import TunerError
from tuner.evaluation.protocols import CrossValidation, FixedHoldout, Forward, Holdout
from tuner.evaluation.splitting.given import given_folds, run_forward
from tuner.evaluation.splitting.parts import Pair, apart, sample, training_sample
from tuner.evaluation.splitting.random_rows import MOST_HOLDOUT_ROWS, random_folds, random_holdout
from tuner.evaluation.splitting.thinning import thin
from tuner.evaluation.splitting.time_order import forward_folds, latest
from tuner.schedule.plan import PARTS, Plan
from tuner.training.splits import Fold, Splits, no_rows

Planner = Callable[[int, int], Plan]  # from the number of rows, and the least number of folds

_WORTH_SAMPLING = 1.3  # times the affordable rows
_TRAINING_PER_VALIDATION, _FEWEST_VALIDATION_ROWS = 3, 5000  # in a sample
_LARGE_TABLE_ROWS = 50_000  # of which a sample for cross-validation would be a small part
_FORWARD_FOLDS = 2  # the fewest that show how one period differs from the next
_AS_LARGE = 0.75  # stored splits with this share of the rows serve as well as new ones
_AS_MANY_VALIDATION_ROWS = 0.5


def choose_splits(data: Dataset, cv: Any, planner: Planner, seed: int, rows: np.ndarray | None = None) -> Splits:
    """`cv` is the user's fold count or splitter. `rows` are those to use, by default all."""
    if isinstance(cv, int) and cv < 2:
        raise TunerError(f"cv must be at least 2 folds; got {cv}.")
    test, given = np.flatnonzero(data.origin == TEST), given_folds(data, cv)
    rows = apart(data, np.arange(len(data.target)) if rows is None else rows, test)
    if not len(rows):
        raise TunerError("Every row of the table is also in `test`, or shares its group with a row there.")
    time, row_order = data.time, np.arange(len(data.target))
    if time is None and len(given) > 1 and run_forward(given, row_order):
        time = row_order
    thinned = thin(data, rows, planner(len(rows), PARTS).max_train_rows, seed)
    splitter = _Splitter(data, thinned.rows, time, given, cv if isinstance(cv, int) else None, planner, seed)
    return replace(splitter.splits(test), thinning=thinned.factor, drawn=thinned.drawn)


def serves_as(stored: Splits, fresh: Splits) -> bool:
    """Whether a run may keep an earlier run's splits, and so its trials, without being held back by them."""
    is_unsampled = stored.protocol == Holdout.name and fresh.protocol == FixedHoldout.name and fresh.is_sampled
    return (
        (stored.protocol == fresh.protocol or is_unsampled)
        and stored.trial_rows >= _AS_LARGE * fresh.trial_rows
        and len(stored.holdout) >= _AS_LARGE * len(fresh.holdout)
        and len(np.unique(stored.validation_rows)) > _AS_MANY_VALIDATION_ROWS * len(np.unique(fresh.validation_rows))
    )


@dataclass(frozen=True)
class _Splitter:
    data: Dataset
    rows: np.ndarray
    time: np.ndarray | None
    given: list[Pair]
    stated_folds: int | None
    planner: Planner
    seed: int

    def splits(self, test: np.ndarray) -> Splits:
        data, (protocol, held) = self.data, self._holdout(test)
        searched = apart(data, self.rows, held)
        if protocol != FixedHoldout.name:
            held = sample(data, held, MOST_HOLDOUT_ROWS, self.seed)
        plan = self.planner(len(self.rows), self._least_folds(protocol))
        pairs = self._pairs(searched, self.stated_folds or plan.n_folds) if len(searched) else []
        folds = [Fold(apart(data, train, valid), valid, held) for train, valid in pairs]
        folds = [fold for fold in folds if len(fold.train) and len(fold.valid)]
        if not folds or not (len(held) or len(folds) > 1):
            raise TunerError(
                "There are too few distinct rows, groups or times to both train and validate. "
                "Add data, or choose another `group`, `time_column` or `cv`."
            )
        splits = Splits(protocol, self._method(), folds, self.rows)
        if plan.max_train_rows is None or len(folds[0].train) <= _WORTH_SAMPLING * plan.max_train_rows:
            return splits
        splits = replace(splits, folds=[self._sampled(fold, plan.max_train_rows) for fold in folds], is_sampled=True)
        if protocol == Holdout.name:  # models of a sample cannot stand for the one that ships
            return replace(splits, protocol=FixedHoldout.name, refit=searched)
        return splits

    def _holdout(self, test: np.ndarray) -> tuple[str, np.ndarray]:
        if len(test):
            return FixedHoldout.name, test
        if len(self.given) == 1:  # rows like the user's validation rows are what the score should be for
            keys = scramble(self.data.keys[self.given[0][1]])
            is_held = keys > np.sort(keys)[(len(keys) - 1) // 2] if len(keys) else np.zeros(0, bool)
            return Holdout.name, np.intersect1d(self.given[0][1][is_held], self.rows)
        if self.time is not None:
            return Forward.name, latest(self.time, self.rows)
        if self.given:
            return CrossValidation.name, no_rows()
        is_large = self.planner(len(self.rows), PARTS).max_train_rows is not None
        held = random_holdout(self.data, self.rows, is_large and len(self.rows) > _LARGE_TABLE_ROWS)
        return (Holdout.name if len(held) else CrossValidation.name), held

    def _least_folds(self, protocol: str) -> int:
        if self.given or self.stated_folds:
            return len(self.given) or self.stated_folds or 1
        if self.time is not None:
            return _FORWARD_FOLDS
        return PARTS if protocol == CrossValidation.name else 1

    def _pairs(self, rows: np.ndarray, count: int) -> list[Pair]:
        if self.given:
            pairs = [(np.intersect1d(train, rows), np.intersect1d(valid, rows)) for train, valid in self.given]
            return pairs[::-1] if self._method() == "time-ordered" else pairs
        if self.time is not None:
            return forward_folds(self.time, rows, self.stated_folds or min(count, PARTS))
        return random_folds(self.data, rows, self.stated_folds or PARTS, count, self.seed)

    def _method(self) -> str:
        if self.time is not None and run_forward(self.given, self.time):
            return "time-ordered"
        if self.given:
            return "given"
        return "grouped" if self.data.group_column else "stratified"

    def _sampled(self, fold: Fold, size: int) -> Fold:
        valid_size = max(size // _TRAINING_PER_VALIDATION, _FEWEST_VALIDATION_ROWS)
        train = training_sample(self.data, fold.train, size, self.seed)
        return Fold(train, sample(self.data, fold.valid, valid_size, self.seed), fold.holdout)
