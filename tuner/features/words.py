"""A text's columns for a booster: its commonest words, or a linear model of its terms with the most telling ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.features.relevance import RELEVANCE_ROWS
from tuner.features.rows import Rows, Text, standardising
from tuner.features.screening import association
from tuner.features.sparse_ridge import Block, cross_fitted_ridge
from tuner.runtime.schema import Schema
from tuner.runtime.words import FIRST_PAIR, Words, terms_of, unit_rows

_COMMON_WORDS, _FEWEST_COMMON_WORDS, _WORD_CELLS = 300, 30, 30_000_000
_TELLING_TERMS = 48
_MOST_TERMS = 60_000
_MOST_OUTPUTS = 24
_FEWEST_TELLING_ROWS = 10
_PAIR_SCALE = 0.4  # most pairs say nothing beyond their words
_MOST_OTHERS = 16
_NUMBER_LENGTH, _LEVEL_VALUE = 8, 0.5  # long enough to escape the penalty, and no longer, which would slow the solver


def texts_of(schema: Schema, n_rows: int) -> tuple[Text, ...]:
    most_words = min(_COMMON_WORDS, max(_WORD_CELLS // (n_rows * len(schema.texts) or 1), _FEWEST_COMMON_WORDS))
    return tuple(Text(len(each.parts), len(each.levels), min(len(each.levels), most_words)) for each in schema.texts)


def text_columns(method: str, texts: tuple[Text, ...], outputs: int) -> int:
    if method == "words":
        return sum(text.common_words for text in texts)
    return len(texts) * (_TELLING_TERMS + min(outputs, _MOST_OUTPUTS))


def text_seconds(method: str, words: float, outputs: int) -> float:
    """A first guess, for training rows with this many words in all."""
    return words * (1e-7 if method == "words" else 3e-7 + 3e-7 * min(outputs, _MOST_OUTPUTS))


def without_texts(rows: Rows, method: str) -> tuple[list[Words], Rows]:
    """The steps for new rows, and these rows with each text's codes replaced."""
    if not rows.texts:
        return [], rows
    first = rows.matrix.shape[1] - sum(text.width for text in rows.texts)
    direct, *codes = np.split(rows.matrix, first + np.cumsum([0, *(text.width for text in rows.texts[:-1])]), axis=1)
    others = replace(rows, matrix=direct, texts=(), blanked=tuple(place for place in rows.blanked if place < first))
    if method == "words":
        learned = [_common_words(each, first, text) for each, text in zip(codes, rows.texts, strict=True)]
    else:
        learned = _linear_model(codes, others)
    return [step for step, _ in learned], others.widened(np.hstack([columns for _, columns in learned]))


def _tallied(places: np.ndarray, terms: np.ndarray, shape: tuple[int, int]) -> tuple[sparse.csr_array, np.ndarray]:
    """How often each row has each term, and how many rows have it."""
    occurrences = sparse.csr_array((np.ones(len(terms), np.float32), (places, terms)), shape)
    return occurrences, np.bincount(occurrences.indices, minlength=shape[1])


def _common_words(codes: np.ndarray, first: int, text: Text) -> tuple[Words, np.ndarray]:
    """The very columns that scikit-learn's CountVectorizer makes, ties included."""
    is_known = codes < text.vocabulary
    places, words = np.nonzero(is_known)[0], codes[is_known].astype(int)
    _, counts = _tallied(places, words, (len(codes), text.vocabulary))
    common = np.flatnonzero(counts >= MIN_LEVEL_ROWS)
    common = np.sort(common[(-counts[common]).argsort()[: text.common_words]])
    step = Words(
        first=np.array(first),
        width=np.array(text.width),
        keys=common,
        weights=np.ones(len(common), np.float32),
        coefficients=np.zeros((len(common), 0), np.float32),
        slots=np.arange(len(common)),
        n_slots=np.array(text.common_words),
    )
    is_common = np.isin(words, common)
    return step, step.occurrences(places[is_common], np.searchsorted(common, words[is_common]), len(codes))


@dataclass(frozen=True)
class _Terms:
    keys: np.ndarray
    counts: np.ndarray  # of the rows that have each
    weights: np.ndarray
    design: sparse.csr_array  # rows × terms

    @classmethod
    def of(cls, codes: np.ndarray) -> _Terms:
        places, keys = terms_of(codes)
        terms, keys = pd.factorize(keys)
        occurrences, counts = _tallied(places, terms, (len(codes), len(keys)))
        kept = np.argsort(-counts, kind="stable")[: min((counts >= MIN_LEVEL_ROWS).sum(), _MOST_TERMS)]
        kept = kept[np.argsort(keys[kept])]
        weights = (1 + np.log((1 + len(codes)) / (1 + counts[kept]))).astype(np.float32)
        design = occurrences[:, kept]
        places = np.repeat(np.arange(len(codes)), np.diff(design.indptr))
        design.data = unit_rows(places, design.data * weights[design.indices]).astype(np.float32)
        return cls(keys[kept], counts[kept], weights, design)


def _linear_model(codes: list[np.ndarray], others: Rows) -> list[tuple[Words, np.ndarray]]:
    """One model of all texts and the other columns, since what those explain would be noise to a text alone."""
    responses = others.commonest_responses(_MOST_OUTPUTS)
    responses = responses - np.average(responses, axis=0, weights=others.weight)
    texts = [_Terms.of(each) for each in codes]
    blocks = [Block(each.design, np.where(each.keys >= FIRST_PAIR, _PAIR_SCALE, 1)) for each in texts]
    fits, learned = cross_fitted_ridge(blocks, _design_of(others), responses, others), []
    for terms, (coefficients, scores), text in zip(texts, fits, codes, strict=True):
        slots, telling = np.full(len(terms.keys), -1, np.int16), _most_telling(terms.design, responses, terms.counts)
        slots[telling] = np.arange(len(telling))
        place = np.array(others.matrix.shape[1]), np.array(text.shape[1])
        step = Words(*place, terms.keys, terms.weights, coefficients, slots, np.array(len(telling)))
        learned.append((step, np.hstack([scores, (terms.design[:, telling] > 0).toarray()])))
    return learned


def _design_of(rows: Rows) -> Block:
    """The strongest of the other columns: numbers standardised, and a column for each level of a category."""
    n_rows, usable = len(rows.target), np.union1d(rows.numeric, rows.categorical).astype(int)
    if len(usable) > _MOST_OTHERS:
        usable = usable[np.argsort(-association(rows.sample(RELEVANCE_ROWS))[usable])[:_MOST_OTHERS]]
    numbers = standardising(rows.matrix, np.intersect1d(usable, rows.numeric)).apply(rows.matrix)
    parts = [sparse.csr_array(numbers * _NUMBER_LENGTH / np.sqrt(n_rows))]
    for column in np.intersect1d(usable, rows.categorical).astype(int):
        levels = pd.factorize(rows.matrix[:, column], use_na_sentinel=False)[0]
        values = np.minimum(_NUMBER_LENGTH / np.sqrt(np.bincount(levels)), _LEVEL_VALUE)[levels]
        parts.append(sparse.csr_array((values, (np.arange(n_rows), levels))))
    design = sparse.hstack(parts, "csr", np.float32)
    return Block(design, np.ones(design.shape[1]))


def _most_telling(design: sparse.csr_array, responses: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The terms whose rows stray furthest from the average target, for trees to combine with other columns.

    These very rows chose them, so one that chance could have chosen would be learned as if it were true.
    """
    spread = counts * (1 - counts / len(responses)) + _FEWEST_TELLING_ROWS
    variances = responses.var(axis=0) + 1 / len(responses)
    squared_z = (((design > 0).T @ responses) ** 2 / variances).max(axis=1, initial=0) / spread
    beyond_chance = (squared_z > 2 * np.log(2 + len(counts) * responses.shape[1])).sum()
    return np.argsort(-squared_z, kind="stable")[: min(beyond_chance, _TELLING_TERMS)]
