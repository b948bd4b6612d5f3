"""Choosing the few columns of a wide table that bear on the target."""

from dataclasses import replace

import numpy as np

from tuner.features.relevance import RELEVANCE_ROWS, relevance_of
from tuner.features.rows import Rows

SCREENED_COLUMNS = 100
_SHORT_LIST = 200
_CHANCE_STRIDE = 8


def screened(rows: Rows) -> Rows:
    """Blank all but the most relevant columns."""
    # Shuffled columns show how relevant chance can look. A column kept by chance is the worst kind: it fits these rows.
    sample, width = rows.sample(RELEVANCE_ROWS), rows.matrix.shape[1]
    sample = sample.widened(np.random.default_rng(0).permutation(sample.matrix[:, ::_CHANCE_STRIDE]))
    short_list = np.argsort(-association(sample), kind="stable")[:_SHORT_LIST]
    relevance = np.zeros(sample.matrix.shape[1])
    relevance[short_list] = relevance_of(replace(sample, matrix=sample.matrix[:, short_list]))
    above_chance = (relevance[:width] > relevance[width:].max()).sum()
    count = np.clip(above_chance, SCREENED_COLUMNS // _CHANCE_STRIDE, SCREENED_COLUMNS)
    return rows.without(np.argsort(-relevance[:width], kind="stable")[count:].tolist())


def screening_seconds(rows: int, n_columns: int) -> float:
    return 0.15 + min(rows, RELEVANCE_ROWS) * n_columns * 3e-8


def association(rows: Rows) -> np.ndarray:
    """For each column alone, how much the target differs between a few bins of it. Much quicker than trees."""
    responses = rows.responses()
    if not rows.n_classes:  # a column that acts only with another still shows in the target's spread
        responses = np.hstack([responses, np.abs(responses)])
    responses = (responses - responses.mean(axis=0)) / (responses.std(axis=0) + 1e-9)
    counted = np.column_stack([np.ones(len(responses)), responses]).astype(np.float32)
    is_missing = np.isnan(rows.matrix)
    values = np.clip(np.where(is_missing, 0, rows.matrix), -1e15, 1e15)
    values -= values.sum(axis=0) / np.maximum(len(values) - is_missing.sum(axis=0), 1)
    values[is_missing] = 0
    values /= np.abs(values).mean(axis=0) + 1e-20
    bins = np.where(is_missing, 4, np.clip(np.rint(values), -3, 3).astype(np.int8))
    sums = (counted.T @ (bins == level).astype(np.float32) for level in range(-3, 5))
    return np.sum([(each[1:] ** 2).sum(axis=0) / (each[0] + 5) for each in sums], axis=0)
