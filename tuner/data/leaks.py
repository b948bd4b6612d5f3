"""Columns that give the target away, alone or together."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from tuner.data.column_types import Typed
from tuner.data.quick_model import QuickModel
from tuner.runtime.words import words_in

_TELLING = 0.96  # balanced accuracy from one column
_LABELLED_ROWS = 30
_USUAL_RANGE = (0.05, 0.95)
_SWAMPING = 4  # other rows for each of the rare class
_JOINT_COLUMNS = 5  # the most that are taken for one leak
_JOINT_ROWS = 200  # fewer could be fitted exactly by chance
_JOINT_ERROR = 0.02  # the share of rows that a small tree may get wrong
_JOINT_RESIDUAL = 1e-3  # the share of the target's spread that a formula may leave
_TERM_SHARE = 0.005  # of that spread, below which a term is no part of the formula
_HONEST_SIGNAL = 0.9  # the other columns leave at most this share of the variance
_FAR_WORSE = 3  # times the small tree's error
_MOSTLY_FILLED = 0.9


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
        near = near and (is_category or not _is_swamped(x, y, np.bincount(target)))
    else:
        near = len(rows) >= 30 and _tracks(x, y, is_category)
    if (near or len(rows) < 30) and _is_copy(typed.numbers, target, is_classification or is_category):
        return "copy"
    return "near" if near else None


def spells_its_label(typed: Typed, target: np.ndarray, sample: np.ndarray, labels: list[str]) -> bool:
    """Whether a text names some class in nearly all of its rows and hardly any others, as a closing note would."""
    levels = [*typed.column.levels, ""]
    texts = [set(words_in(levels[code])) for code in np.nan_to_num(typed.numbers[sample], nan=-1).astype(int)]
    for code, label in enumerate(labels):
        is_of_class, words = target[sample] == code, set(words_in(label))
        if words and min(is_of_class.sum(), (~is_of_class).sum()) >= _LABELLED_ROWS:
            is_named = np.array([words <= text for text in texts])
            if (is_named[is_of_class].mean() + 1 - is_named[~is_of_class].mean()) / 2 >= _TELLING:
                return True
    return False


def _is_copy(x: np.ndarray, y: np.ndarray, by_level: bool) -> bool:
    x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    if np.array_equal(x, y):
        return True
    if len(x) < 20:  # so few rows can agree by chance, or by a teaching example's design
        return False
    if by_level:
        return len(pd.unique(x)) == len(pd.unique(y)) == len(pd.MultiIndex.from_arrays([x, y]).unique()) <= len(x) / 2
    return abs(_correlation(x, y)) > 1 - 1e-10


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    """At any scale, though the squares of the values may overflow or vanish."""
    return float(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1])


def _class_recall(x: np.ndarray, y: np.ndarray, is_category: bool) -> float:
    """Balanced accuracy of guessing each row's class from the other rows with a like value."""
    values, cells, repeats = np.unique(x, return_inverse=True, return_counts=True)
    if not is_category and (len(values) > 50 or np.median(repeats) == 1):
        cells = np.searchsorted(np.sort(x), x) * min(len(x) // 5, max(50, 4 * int(y.max()))) // len(x)
    sizes = np.bincount(y)
    counts = np.bincount(cells * len(sizes) + y, minlength=(cells.max() + 1) * len(sizes)).reshape(-1, len(sizes))
    votes = (counts[cells] - np.eye(len(sizes))[y]) / np.maximum(sizes, 1)
    right = (votes.argmax(axis=1) == y) & votes.any(axis=1)
    common = sizes >= 5
    return float(np.mean(np.bincount(y, right)[common] / sizes[common])) if common.sum() > 1 else 0.0


def _is_swamped(x: np.ndarray, y: np.ndarray, class_sizes: np.ndarray) -> bool:
    """Whether a rare class's usual values are mostly other rows' in the whole table, as an honest predictor's are."""
    if len(class_sizes) > 2:
        return False
    is_rare = y == class_sizes.argmin()
    low, high = np.quantile(x[is_rare], _USUAL_RANGE)
    share_within = np.mean((low <= x[~is_rare]) & (x[~is_rare] <= high))
    return bool(share_within * class_sizes.max() > _SWAMPING * class_sizes.min())


def _tracks(x: np.ndarray, y: np.ndarray, is_category: bool) -> bool:
    if is_category:
        cells = x.astype(int)
        sizes, sums = np.bincount(cells)[cells], np.bincount(cells, y)[cells]
        guess = np.where(sizes > 1, (sums - y) / np.maximum(sizes - 1, 1), y.mean())
        return bool(np.mean((y - guess) ** 2) < 0.02 * y.var())
    unusual = y != np.median(y)
    if np.mean(x[unusual] == y[unusual]) > 0.9:
        return True
    if abs(_correlation(x, y)) < 0.05:
        return False
    # Ranks, so that a logarithm of the target counts and a few wild values do not hide it.
    ranks = [pd.Series(values).rank().to_numpy() for values in (x, y)]
    return bool(abs(np.corrcoef(ranks)[0, 1]) > 0.98)


def joint_leak(inputs: list[Typed], target: np.ndarray, sample: np.ndarray, is_classification: bool) -> list[str]:
    """A few columns that fix the target between them, where the others predict it only as well as honest ones do.

    If the others tell nothing at all, the table is taken for one that a rule made.
    """
    if len(sample) < _JOINT_ROWS or len(inputs) < 3:
        return []
    model, y = QuickModel.on(sample, inputs, target, is_classification), target[sample]
    is_trained = np.arange(len(sample)) % 3 > 0
    places = _rule(model.matrix, y, is_trained) if is_classification else _formula(model, y)
    names = list(dict.fromkeys(model.names[places].tolist()))
    if not 1 < len(names) <= _JOINT_COLUMNS:
        return []
    unexplained = np.mean(model.errors(is_trained, without=names)[~is_trained] ** 2)
    return names if unexplained < _HONEST_SIGNAL * model.response.var() else []


def _rule(matrix: np.ndarray, y: np.ndarray, is_trained: np.ndarray) -> np.ndarray:
    """The columns of a small tree that is hardly ever wrong, if no tree of the other columns comes near it."""

    def fitted(columns: np.ndarray) -> tuple[np.ndarray, float]:
        tree = DecisionTreeClassifier(max_leaf_nodes=_JOINT_COLUMNS + 1, random_state=0)
        tree.fit(columns[is_trained], y[is_trained])
        return tree.feature_importances_, 1 - tree.score(columns[~is_trained], y[~is_trained])

    importance, error = fitted(matrix)
    guessing_error = 1 - np.bincount(y).max() / len(y)
    places = np.argsort(-importance, kind="stable")[: np.sum(importance > _JOINT_ERROR)]
    if error > min(_JOINT_ERROR, guessing_error / 10) or len(places) == matrix.shape[1]:
        return places[:0]
    error_without = fitted(np.delete(matrix, places, axis=1))[1]
    return places if error_without > max(_FAR_WORSE * error, guessing_error / 6) else places[:0]


def _formula(model: QuickModel, y: np.ndarray) -> np.ndarray:
    """The columns whose weighted sum or product is the target, if there are any."""
    columns = np.flatnonzero(~model.is_category)
    # A rate enters a product as a discount or a surcharge.
    rates = columns[~((model.matrix[:, columns] < 0) | (model.matrix[:, columns] >= 1)).any(axis=0)]
    factors = np.hstack([model.matrix[:, columns], 1 - model.matrix[:, rates], 1 + model.matrix[:, rates]])
    with np.errstate(divide="ignore", invalid="ignore"):
        forms = [
            (model.matrix[:, columns], y, columns),
            (np.log(factors), np.log(y), np.concatenate([columns, rates, rates])),
        ]
    for values, wanted, sources in forms:
        places = np.flatnonzero(np.isfinite(values).mean(axis=0) > _MOSTLY_FILLED)
        is_whole = np.isfinite(values[:, places]).all(axis=1) & np.isfinite(wanted)
        if not len(places) or is_whole.sum() < _JOINT_ROWS or not wanted[is_whole].std():
            continue
        design, wanted = _standardised(values[is_whole][:, places]), _standardised(wanted[is_whole])
        weights = np.linalg.lstsq(design, wanted)[0]
        if (wanted - design @ weights).std() < _JOINT_RESIDUAL:
            return sources[places[np.abs(weights) > _TERM_SHARE]]
    return np.zeros(0, int)


def _standardised(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
