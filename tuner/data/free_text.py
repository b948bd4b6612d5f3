"""Columns of sentences: telling them from ids and categories, and choosing the words that a model may know."""

import math
import re
from collections import Counter
from itertools import chain

import numpy as np

from tuner.data.column_types import Typed
from tuner.data.identifiers import names_an_identifier
from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.data.spelling import spread_sample
from tuner.errors import TunerError
from tuner.runtime.column import Column
from tuner.runtime.words import UNSPACED_CHARACTER, words_in

_RARE_SHARE = 0.15  # of the rows, below which the texts repeat enough to be levels
_FEWEST_WORDS = 1.8  # in the average text
_CHARACTERS_A_WORD = 2  # in a script without spaces
_LONGEST_NAME, _NAMES_SHARE = 4, 0.95
_SHARED_WORDS = 8  # that recur, though not in nearly every text
_NEARLY_EVERY = 0.9
_MOST_WORDS = 100_000
_ROOM = 1.5  # times the length of all but the longest texts
_LONGEST, _LEAST_CUT, _MOST_CELLS = 2000, 32, 60_000_000


def is_free_text(typed: Typed) -> bool:
    """Of a category: whether its levels are mostly rare, and are made of words that recur."""
    column = typed.column
    if column.kind != "category" or len(column.levels) < _SHARED_WORDS or names_an_identifier(column.name):
        return False
    counts = np.bincount(typed.numbers[~np.isnan(typed.numbers)].astype(int))
    if counts[counts < MIN_LEVEL_ROWS].sum() < _RARE_SHARE * counts.sum():
        return False
    sample = spread_sample(column.levels)
    spelled = [_spelled_words(text) for text in sample]
    unspaced = sum(len(UNSPACED_CHARACTER.findall(text)) for text in sample) / _CHARACTERS_A_WORD
    if max(sum(map(len, spelled)), unspaced) < _FEWEST_WORDS * len(sample):
        return False
    are_names = [len(words) <= _LONGEST_NAME and all(word[0].isupper() for word in words) for words in spelled]
    if np.mean(are_names) > _NAMES_SHARE:  # of people or streets
        return False
    texts_by_word = Counter(word for text in sample for word in set(words_in(text)) if word[0].isalpha())
    return sum(MIN_LEVEL_ROWS <= n < _NEARLY_EVERY * len(sample) for n in texts_by_word.values()) >= _SHARED_WORDS


def _spelled_words(text: str) -> list[str]:
    """Those between spaces, or in a list of tags, that are no codes."""
    parts = (part.strip("\"'()[].:!?") for part in re.split(r"[\s|,;]", text))
    return [part for part in parts if part[:1].isalpha() and "@" not in part and not any(map(str.isdigit, part))]


def as_text(name: str, places: np.ndarray, texts: list[str]) -> Typed:
    """`places` are the rows' among the distinct `texts`. No word of fewer rows than a level needs is kept."""
    words, counts = [words_in(text) for text in texts], np.bincount(places + 1, minlength=len(texts) + 1)[1:]
    rows_by_word = Counter(chain.from_iterable(map(set, words)))
    for place in np.flatnonzero(counts > 1):
        rows_by_word.update(dict.fromkeys(words[place], counts[place] - 1))
    common = [word for word, rows in rows_by_word.items() if rows >= MIN_LEVEL_ROWS]
    if not common:
        raise TunerError(f"No word of {name!r} occurs in {MIN_LEVEL_ROWS} rows, so it is useless as text. Drop it.")
    common = sorted(common, key=lambda word: (-rows_by_word[word], word))[:_MOST_WORDS]
    wanted = math.ceil(_ROOM * np.quantile([len(each) for each in words if each], 0.99))
    width = min(wanted, _LONGEST, max(_MOST_CELLS // len(places), _LEAST_CUT))
    column = Column(name, "text", sorted(common), parts=list(range(width)))
    return Typed(column, column.coded(words, places))
