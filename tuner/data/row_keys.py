"""A stable hash per row, equal for rows that must stay on one side of every split."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed
from tuner.runtime.cells import EXACT_WHOLE_NUMBERS, MISSING_MARKS

_LONG_CODE = 2**40  # from here on, a whole number needs its last bits


def scramble(keys: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser. Spelled out because stored studies rely on it never changing."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def hash_numbers(numbers: np.ndarray) -> np.ndarray:
    # The last bits go, because readers of text differ in them.
    bits = np.where(np.isnan(numbers), -1.2345e300, numbers + 0.0).astype(float).view(np.uint64)
    is_long_code = (
        (np.abs(numbers) >= _LONG_CODE) & (np.abs(numbers) < EXACT_WHOLE_NUMBERS) & (numbers == np.floor(numbers))
    )
    return np.where(is_long_code, bits, (bits + np.uint64(1 << 11)) >> np.uint64(12))


def hash_texts(texts: list[str]) -> np.ndarray:
    digests = (
        hashlib.blake2b(b"" if text.lower() in MISSING_MARKS else text.encode(errors="replace"), digest_size=8)
        for text in texts
    )
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")


def hash_column(typed: Typed) -> np.ndarray:
    if typed.column.kind != "category":
        return hash_numbers(typed.numbers)
    return hash_texts([*typed.column.levels, ""])[np.nan_to_num(typed.numbers, nan=-1).astype(int)]


def row_keys(hashed_columns: Sequence[np.ndarray]) -> np.ndarray:
    """Copies of a row share its key, unless the columns have so few values that chance alone repeats it."""
    keys = np.zeros(len(hashed_columns[0]), np.uint64)
    for hashed in hashed_columns:
        keys = scramble(keys + hashed + np.uint64(1))
    repeated = np.flatnonzero(pd.Index(keys).duplicated())
    expected = np.full(len(repeated), float(len(keys)))
    for hashed in hashed_columns:
        if not len(repeated):
            return keys
        codes = pd.factorize(hashed)[0]
        expected *= np.bincount(codes)[codes[repeated]] / len(keys)
        repeated, expected = repeated[expected >= 1], expected[expected >= 1]
    occurrence = pd.Series(repeated).groupby(keys[repeated]).cumcount().to_numpy(np.uint64)
    keys[repeated] = scramble(keys[repeated] + occurrence + np.uint64(1))
    return keys
