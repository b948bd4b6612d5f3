"""Quick checks, before the search, for columns that would flatter the score."""

import re

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed

_SAMPLE_ROWS = 5000
_TELLING = 0.96  # balanced accuracy from one column
_ID_WORDS = {
    "id",
    "uid",
    "uuid",
    "guid",
    "key",
    "no",
    "nr",
    "index",
    "idx",
    "row",
    "rownum",
    "serial",
    "unnamed",
    "ref",
}
_ENTITY_WORDS = {"customer", "client", "patient", "user", "subject", "account", "person", "member", "student", "device"}
_TIME_WORDS = {"year", "month", "week", "day", "days", "hour", "hours", "minute", "time", "date", "period", "age", "t"}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def names_an_identifier(name: str) -> bool:
    words = words_of(name) or [""]
    if len(words) > 1 and words[-1] == "index":  # a price index is a measurement
        return words[0] in _ID_WORDS
    is_numbered = words[-1] in ("number", "num", "code") and len(words) <= 2
    return (
        words[-1] in _ID_WORDS
        or words[0] in ("id", "unnamed")
        or is_numbered
        or "".join(words).removesuffix("id") in _ENTITY_WORDS
    )


def _sample(length: int) -> np.ndarray:
    return (
        np.arange(length)
        if length <= _SAMPLE_ROWS
        else np.random.default_rng(0).choice(length, _SAMPLE_ROWS, replace=False)
    )


def _could_be_codes(typed: Typed) -> bool:
    return typed.column.kind == "category" or (
        typed.column.kind == "number" and not np.nansum(np.modf(typed.numbers[:1000])[0] != 0)
    )


def is_row_id(typed: Typed) -> bool:
    """Text that never repeats, or whole numbers that never repeat and count the rows or are named as an id."""
    if not _could_be_codes(typed):
        return False
    name, numbers = typed.column.name, typed.numbers
    head = numbers[:_SAMPLE_ROWS]
    if len(pd.unique(head)) < 0.9 * len(head):
        return False
    distinct = len(pd.unique(numbers))
    if distinct < 0.9 * len(numbers):
        return False
    if typed.column.kind == "category":
        return distinct >= (0.95 if len(numbers) >= 20 else 1) * len(numbers)
    if names_an_identifier(name):
        return distinct >= 0.95 * len(numbers)
    counts_rows = distinct >= 0.99 * len(numbers) and np.ptp(numbers) < 1.1 * len(numbers)
    from_the_start = numbers.min() in (0, 1) and len(numbers) >= 50
    return bool(counts_rows and (from_the_start or len(numbers) >= 500)) and not _TIME_WORDS & set(words_of(name))


def leak_sample(target: np.ndarray, is_classification: bool) -> np.ndarray:
    """The rows that `leak_of` looks at, with enough of even a rare class."""
    if not is_classification or len(target) <= _SAMPLE_ROWS:
        return _sample(len(target))
    shuffled = pd.Series(target).sample(frac=1, random_state=0)
    return shuffled.groupby(shuffled).head(_SAMPLE_ROWS // (target.max() + 1)).index.to_numpy()


def leak_of(typed: Typed, target: np.ndarray, sample: np.ndarray, is_classification: bool) -> str | None:
    """Gives "copy" if the column is the target in other words or units, and "near" if it nearly gives it away."""
    is_filled = np.isfinite(typed.numbers[sample])
    if (
        is_classification
        and len(sample) >= 30
        and not is_filled.all()
        and _class_recall(is_filled, target[sample], True) >= _TELLING
    ):
        return "near"  # such as a cancellation date, which only those who left have
    rows = sample[is_filled]
    x, y = typed.numbers[rows], target[rows]
    if len(rows) < max(len(sample) / 2, 4) or np.ptp(x) == 0 or np.ptp(y) == 0:
        return None
    is_category = typed.column.kind == "category"
    if is_classification:
        near = len(rows) >= 30 and _class_recall(x, y.astype(int), is_category) >= _TELLING
    else:
        near = len(rows) >= 30 and _tracks(x, y, is_category)
    if (near or len(rows) < 30) and _is_copy(typed.numbers, target, is_classification or is_category):
        return "copy"
    return "near" if near else None


def _is_copy(x: np.ndarray, y: np.ndarray, by_level: bool) -> bool:
    x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    if np.array_equal(x, y):
        return True
    if len(x) < 20:  # so few rows can agree by chance, or by a teaching example's design
        return False
    if by_level:
        return len(pd.unique(x)) == len(pd.unique(y)) == len(pd.MultiIndex.from_arrays([x, y]).unique()) <= len(x) / 2
    return abs(np.corrcoef(x, y)[0, 1]) > 1 - 1e-10


def _class_recall(x: np.ndarray, y: np.ndarray, is_category: bool) -> float:
    """Balanced accuracy of guessing each row's class from the other rows with a like value."""
    values, cells = np.unique(x, return_inverse=True)
    if not is_category and len(values) > 50:
        cells = np.searchsorted(np.sort(x), x) * min(len(x) // 5, max(50, 4 * int(y.max()))) // len(x)
    sizes = np.bincount(y)
    counts = np.bincount(cells * len(sizes) + y, minlength=(cells.max() + 1) * len(sizes)).reshape(-1, len(sizes))
    votes = (counts[cells] - np.eye(len(sizes))[y]) / np.maximum(sizes, 1)
    right = (votes.argmax(axis=1) == y) & votes.any(axis=1)
    common = sizes >= 5
    return float(np.mean(np.bincount(y, right)[common] / sizes[common])) if common.sum() > 1 else 0.0


def _tracks(x: np.ndarray, y: np.ndarray, is_category: bool) -> bool:
    if is_category:
        cells = x.astype(int)
        sizes, sums = np.bincount(cells)[cells], np.bincount(cells, y)[cells]
        guess = np.where(sizes > 1, (sums - y) / np.maximum(sizes - 1, 1), y.mean())
        return bool(np.mean((y - guess) ** 2) < 0.02 * y.var())
    unusual = y != np.median(y)
    if np.mean(x[unusual] == y[unusual]) > 0.9:
        return True
    if abs(np.corrcoef(np.clip(x, -1e100, 1e100), y)[0, 1]) < 0.05:
        return False
    # Ranks, so that a logarithm of the target counts and a few wild values do not hide it.
    ranks = [pd.Series(values).rank().to_numpy() for values in (x, y)]
    return bool(abs(np.corrcoef(ranks)[0, 1]) > 0.98)


def find_entity(columns: list[Typed]) -> Typed | None:
    """The column, if any, that marks entities whose rows are near-copies of each other."""
    rng = np.random.default_rng(0)
    n_rows = len(columns[0].numbers)
    compared = columns[:: max(1, len(columns) // 60)]
    strangers = rng.integers(n_rows, size=(2, 1000))
    found: list[tuple[bool, bool, float, int, Typed]] = []
    for typed in columns:
        pairs = _pairs_within(typed, rng) if _could_be_codes(typed) else None
        if pairs is None:
            continue
        ratios = [_unlikeness(other, pairs, strangers) for other in compared if other is not typed]
        ratios = [ratio for ratio in ratios if np.isfinite(ratio)]
        name = typed.column.name
        is_named = names_an_identifier(name) or bool(_ENTITY_WORDS & set(words_of(name)[-1:]))
        names_an_entity = is_named and any(word.removesuffix("id") in _ENTITY_WORDS for word in words_of(name))
        alike = float(np.mean(np.array(ratios) < 0.35)) if ratios else 0.0
        if alike >= (0.3 if names_an_entity else 0.7) and (len(ratios) > 2 or is_named):
            found.append((is_named, typed.column.kind == "category", alike, len(found), typed))
    return max(found)[-1] if found else None


def _pairs_within(typed: Typed, rng: np.random.Generator) -> np.ndarray | None:
    """Pairs of rows with one value, if the column has many values with a modest number of rows each."""
    if len(pd.unique(typed.numbers[_sample(len(typed.numbers))])) < 20:
        return None
    codes = pd.factorize(typed.numbers)[0]
    sizes = np.bincount(codes[codes >= 0])
    if sizes[sizes > 1].sum() < 0.3 * len(codes) or sizes.max() > 0.1 * len(codes):
        return None
    rows = rng.permutation(np.flatnonzero(np.isin(codes, rng.permutation(np.flatnonzero(sizes > 1))[:300])))[:20_000]
    rows = rows[np.argsort(codes[rows], kind="stable")]
    pairs = np.stack([rows[:-1], rows[1:]])[:, codes[rows[:-1]] == codes[rows[1:]]]
    return pairs[:, :: max(1, pairs.shape[1] // 1000)]


def _unlikeness(typed: Typed, pairs: np.ndarray, strangers: np.ndarray) -> float:
    """How far apart paired rows are in this column, as a share of how far apart strangers are."""
    values = [np.clip(np.nan_to_num(typed.numbers[rows], nan=-1), -1e100, 1e100) for rows in (pairs, strangers)]
    gaps = [np.abs(first - second) for first, second in values]
    limit = 1 if typed.column.kind == "category" else np.sort(gaps[1])[-100] or 1
    within, between = (np.minimum(gap, limit).mean() for gap in gaps)
    return within / between if between else np.nan


def drifts_with(days: np.ndarray, target: np.ndarray, is_classification: bool) -> bool:
    """Whether the target in one stretch of time differs from the next by far more than chance."""
    rows = _sample(len(target))
    rows = rows[np.argsort(days[rows], kind="stable")][: np.isfinite(days[rows]).sum()]
    if len(rows) < 100 or len(np.unique(days[rows])) < 10:
        return False
    y = target[rows] == np.median(target[rows]) if is_classification else pd.Series(target[rows]).rank().to_numpy()
    means = np.array([block.mean() for block in np.array_split(y, min(len(y) // 20, 50))])
    return bool(means.var() > y.var() * (0.05 + 3 * len(means) / len(y)))
