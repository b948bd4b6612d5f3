"""Free text: its words as codes in the matrix, and the step that turns those codes into a booster's columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"  # Thai, Japanese and Chinese, read a character at a time
# Vowel signs and accents, which `\w` lacks: Latin, Hebrew, Arabic, the scripts of India, Myanmar and Khmer.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0df3\u102b-\u103e\u17b6-\u17d3"
WORD = rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+"
UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
FIRST_PAIR = 1 << 24  # the keys of single words are their codes, which lie below it
_WORD, _ASCII_WORD = re.compile(WORD), re.compile(r"\w+", re.ASCII)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def words_in(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text.lower())


def word_codes(texts: Sequence[list[str]], codes: dict[str, int], width: int) -> np.ndarray:
    """The first `width` words of each text, then NaN. A word that has no code takes the one after the last."""
    lengths = np.array([min(len(words), width) for words in texts], dtype=int)
    matrix = np.full((len(texts), width), np.nan, np.float32)
    words = chain.from_iterable(words[:width] for words in texts)
    matrix[np.arange(width) < lengths[:, None]] = np.fromiter(map(codes.get, words, repeat(len(codes))), np.float32)
    return matrix


def terms_of(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row number and a key for each word, each pair of neighbours, and each whole text, whose key is negative."""
    is_word = ~np.isnan(codes)
    (rows, places), words = np.nonzero(is_word), codes[is_word].astype(np.int64)
    if not len(rows):
        return rows, words
    follows, firsts = rows[1:] == rows[:-1], np.flatnonzero(np.diff(rows, prepend=-1))
    pairs = (words[:-1] + 1) * FIRST_PAIR + words[1:]
    wholes = -1 - _sums_of_hashes(words + FIRST_PAIR * places, firsts)
    return np.concatenate([rows, rows[1:][follows], rows[firsts]]), np.concatenate([words, pairs[follows], wholes])


def _sums_of_hashes(numbers: Any, firsts: np.ndarray) -> np.ndarray:
    """Of each run that starts at one of `firsts`, in 63 bits."""
    mixed = (numbers + 1).astype(np.uint64) * _MIXER
    mixed ^= mixed >> np.uint64(29)
    sums = np.add.reduceat(mixed * _MIXER, firsts)
    return (sums >> np.uint64(1)).astype(np.int64)


def tf_idf(rows: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From a row and a term for each occurrence to one entry for each pair, by row. A row's values have length one."""
    cells, counts = np.unique(rows * len(weights) + terms, return_counts=True)
    rows, terms = np.divmod(cells, max(len(weights), 1))
    return rows, terms, unit_rows(rows, counts * weights[terms].astype(float))


def unit_rows(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.bincount(rows, values**2))[rows]


@dataclass(frozen=True)
class Words:
    """Replaces a text's codes by a linear model's outputs, and by whether each of some terms occurs."""

    first: np.ndarray  # the matrix columns that hold the codes
    width: np.ndarray
    keys: np.ndarray  # of the terms, sorted
    weights: np.ndarray
    coefficients: np.ndarray  # terms × outputs; there may be no outputs
    slots: np.ndarray  # each term's place among the columns of occurrences, or -1
    n_slots: np.ndarray

    @property
    def spent(self) -> slice:
        return slice(int(self.first), int(self.first + self.width))

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        rows, keys = terms_of(matrix[:, self.spent])
        terms = np.searchsorted(self.keys, keys)
        is_known = terms < len(self.keys)
        nearest: np.ndarray = self.keys.take(terms[is_known])
        is_known[is_known] = nearest == keys[is_known]
        rows, terms, values = tf_idf(rows[is_known], terms[is_known], self.weights)
        scores = [np.bincount(rows, values * each[terms], len(matrix)) for each in self.coefficients.T]
        return np.column_stack([*scores, self.occurrences(rows, terms, len(matrix))])

    def occurrences(self, rows: np.ndarray, terms: np.ndarray, n_rows: int) -> np.ndarray:
        columns = np.zeros((n_rows, int(self.n_slots)), np.float32)
        has_slot = self.slots[terms] >= 0
        columns[rows[has_slot], self.slots[terms[has_slot]]] = 1
        return columns

    def inputs(self) -> list[list[int]]:
        return [[int(self.first)]] * (self.coefficients.shape[1] + int(self.n_slots))
