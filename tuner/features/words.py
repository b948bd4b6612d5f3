"""A text's columns for a booster: its commonest words, or a linear model of its terms with the most telling ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.features.rows import Rows, Text
from tuner.features.sparse_ridge import cross_fitted_ridge
from tuner.runtime.features import widened, without_spent
from tuner.runtime.schema import Schema
from tuner.runtime.words import Words, terms_of, tf_idf

_COMMON_WORDS, _FEWEST_COMMON_WORDS, _WORD_CELLS = 300, 30, 30_000_000
_TELLING_TERMS = 48
_MOST_TERMS = 60_000
_MOST_OUTPUTS = 24
_FEWEST_TELLING_ROWS = 10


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
    first, steps = rows.matrix.shape[1] - sum(text.width for text in rows.texts), []
    for text in rows.texts:
        step, columns = (_common_words if method == "words" else _linear_model)(rows, first, text)
        steps.append(step)
        rows = replace(rows, matrix=widened(without_spent(step, rows.matrix), columns))
    return steps, replace(rows, texts=(), blanked=tuple(place for place in rows.blanked if place < first))


def _common_words(rows: Rows, first: int, text: Text) -> tuple[Words, np.ndarray]:
    """The very columns that scikit-learn's CountVectorizer makes, ties included."""
    places, keys = terms_of(rows.matrix[:, first : first + text.width])
    is_word = (keys >= 0) & (keys < text.vocabulary)
    places, words, _ = tf_idf(places[is_word], keys[is_word], np.ones(text.vocabulary))
    counts = np.bincount(words, minlength=text.vocabulary)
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
    return step, step.occurrences(places[is_common], np.searchsorted(common, words[is_common]), len(rows.target))


def _linear_model(rows: Rows, first: int, text: Text) -> tuple[Words, np.ndarray]:
    places, keys = terms_of(rows.matrix[:, first : first + text.width])
    terms, keys = pd.factorize(keys, sort=True)
    counts = np.bincount(tf_idf(places, terms, np.ones(len(keys)))[1], minlength=len(keys))
    kept = np.sort(np.argsort(-counts, kind="stable")[: min((counts >= MIN_LEVEL_ROWS).sum(), _MOST_TERMS)])
    renumbered = np.full(len(keys), -1)
    renumbered[kept] = np.arange(len(kept))
    terms, n_rows = renumbered[terms], len(rows.target)
    weights = (1 + np.log((1 + n_rows) / (1 + counts[kept]))).astype(np.float32)
    places, terms, values = tf_idf(places[terms >= 0], terms[terms >= 0], weights)

    responses = rows.responses()
    responses = responses[:, np.sort(np.argsort(-responses.sum(axis=0), kind="stable")[:_MOST_OUTPUTS])]
    responses = responses - np.average(responses, axis=0, weights=rows.weight)
    design = sparse.csr_array((values.astype(np.float32), (places, terms)), shape=(n_rows, len(kept)))
    coefficients, scores = cross_fitted_ridge(design, responses, rows)

    slots = np.full(len(kept), -1, np.int16)
    telling = _most_telling(design, responses, counts[kept])
    slots[telling] = np.arange(len(telling))
    step = Words(
        np.array(first), np.array(text.width), keys[kept], weights, coefficients, slots, np.array(len(telling))
    )
    return step, np.hstack([scores, step.occurrences(places, terms, n_rows)])


def _most_telling(design: sparse.csr_array, responses: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The terms whose rows stray furthest from the average target, for trees to combine with other columns."""
    spread = counts * (1 - counts / len(responses)) + _FEWEST_TELLING_ROWS
    strength = (((design > 0).T @ responses) ** 2).sum(axis=1) / spread
    return np.argsort(-strength, kind="stable")[: min((counts >= _FEWEST_TELLING_ROWS).sum(), _TELLING_TERMS)]
