"""A few rounds of boosting on a sample: enough to see which rows are harder, and which columns are needed."""

from collections.abc import Collection
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd

from tuner.data.column_types import Typed

SAMPLE_ROWS = 5000
_MOST_COLUMNS = 60
_ROUNDS = 25
_SURE = 2.5  # standard errors
_SETTINGS = {
    "objective": "l2",
    "learning_rate": 0.25,
    "num_leaves": 15,
    "min_data_in_leaf": 5,
    "min_data_per_group": 5,
    "cat_smooth": 5,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}


def random_sample(length: int) -> np.ndarray:
    if length <= SAMPLE_ROWS:
        return np.arange(length)
    return np.random.default_rng(0).choice(length, SAMPLE_ROWS, replace=False)


def telling_sample(target: np.ndarray, is_classification: bool) -> np.ndarray:
    """Row numbers, with enough of even a rare class."""
    if not is_classification or len(target) <= SAMPLE_ROWS:
        return random_sample(len(target))
    shuffled = pd.Series(target).sample(frac=1, random_state=0)
    return shuffled.groupby(shuffled).head(SAMPLE_ROWS // (target.max() + 1)).index.to_numpy()


def response_of(target: np.ndarray, is_classification: bool) -> np.ndarray:
    """One number a row, which no wild value can sway: its rank, or whether it is of the commonest class."""
    if is_classification:
        return (target == np.bincount(target).argmax()).astype(float)
    return pd.Series(target).rank(pct=True).to_numpy()


@dataclass(frozen=True)
class QuickModel:
    matrix: np.ndarray
    names: np.ndarray  # of the input that each matrix column was made from
    is_category: np.ndarray
    response: np.ndarray
    levels: np.ndarray | None = None  # each row's entity, from whose own average boosting then starts

    @classmethod
    def on(cls, rows: np.ndarray, inputs: list[Typed], target: np.ndarray, is_classification: bool) -> QuickModel:
        response = response_of(target[rows], is_classification)
        if len(inputs) > _MOST_COLUMNS:
            inputs = sorted(inputs, key=lambda typed: -_promise(typed, rows, response))[:_MOST_COLUMNS]
        blocks = [typed.column.features(typed.numbers[rows]) for typed in inputs]
        widths = [block.shape[1] for block in blocks]
        names = np.repeat([typed.column.name for typed in inputs], widths)
        is_category = np.repeat([typed.column.kind == "category" for typed in inputs], widths)
        matrix = np.hstack(blocks)
        for place in np.flatnonzero(is_category):  # LightGBM wants small codes
            matrix[:, place] = pd.factorize(matrix[:, place], use_na_sentinel=False)[0]
        return cls(np.clip(matrix, -1e30, 1e30), names, is_category, response)

    def errors(self, is_trained: np.ndarray, without: Collection[str] = ()) -> np.ndarray:
        """For every row of the sample, by a model of those that the mask marks."""
        is_used = ~np.isin(self.names, list(without))
        matrix, left = self.matrix[:, is_used], self.response - self.response.mean()
        if not is_used.any() or is_trained.sum() < 2:
            return left
        if self.levels is not None:
            sums, counts = (np.bincount(self.levels, values * is_trained) for values in (left, 1.0))
            left = left - (sums / np.maximum(counts, 1))[self.levels]
        categorical = np.flatnonzero(self.is_category[is_used]).tolist()
        data = lightgbm.Dataset(matrix[is_trained], left[is_trained], categorical_feature=categorical)
        booster = lightgbm.train(_SETTINGS, data, _ROUNDS, keep_training_booster=True)
        return left - np.asarray(booster.predict(matrix, num_threads=1))

    def errors_out_of_fold(self, folds: np.ndarray, without: Collection[str] = ()) -> np.ndarray:
        errors = np.zeros(len(folds))
        for fold in np.unique(folds):
            errors[folds == fold] = self.errors(folds != fold, without)[folds == fold]
        return errors


def _promise(typed: Typed, rows: np.ndarray, response: np.ndarray) -> float:
    """How far the response differs between the column's upper and lower half. Dates and categories come first."""
    if typed.column.kind in ("date", "category"):
        return np.inf
    values = np.nan_to_num(typed.numbers[rows], posinf=0, neginf=0)
    return abs(float((response - response.mean()) @ (values > values.mean())))


def is_worse(errors: np.ndarray, others: np.ndarray, ratio: float) -> bool:
    """Whether, on the same rows, the squared errors are `ratio` times the others', by more than chance."""
    excess = np.abs(errors) - np.abs(others)  # which a few large errors cannot blur
    is_sure = excess.mean() > _SURE * excess.std() / np.sqrt(len(excess))
    return bool(is_sure and np.mean(errors**2) > ratio * np.mean(others**2))
