"""Columns that mark entities, such as customers, stores or countries, each of which has many rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed
from tuner.data.identifiers import PERSON_WORDS, could_be_codes, names_an_identifier
from tuner.data.quick_model import SAMPLE_ROWS, QuickModel, is_worse, random_sample, response_of
from tuner.data.spelling import words_of

_ENTITY_WORDS = PERSON_WORDS | {
    *("country", "state", "province", "county", "city", "town", "district", "site", "station"),
    *("store", "shop", "branch", "outlet", "firm", "company", "school", "hospital", "plant", "team"),
    *("product", "item", "sku", "machine", "sensor", "supplier", "vendor", "seller", "driver", "employee", "child"),
}
_NUMBERING_WORDS = {"id", "no", "nr", "nbr", "num", "number", "code", "key", "name"}
_MANY_LEVELS, _NAMED_LEVELS = 20, 8  # that an entity column has at least; fewer if its name says what it is
_REPEATED_SHARE = 0.3  # of the rows must share their entity with another
_CHECKED_COLUMNS = 3
_SAMPLED_ENTITIES = 500
_LEANING, _NAMED_LEANING = 1.15, 1.05  # times the squared error, without knowing the entity
_COMMON_ROWS, _COMMON_SHARE = 40, 0.02
_NESTED_SHARE = 0.95
_PANEL_FILL = 0.5  # of all pairs of an entity and a time must have a row


def names_an_entity(name: str) -> bool:
    """True of `store`, `storeid` and `Store No`, but not of `store_size` or `sales_per_store`."""
    words = words_of(name)
    things = [word for word in words if word not in _NUMBERING_WORDS]
    is_counted = words[:1] in (["no"], ["num"], ["number"])
    return len(things) == 1 and things[0].removesuffix("id") in _ENTITY_WORDS and not is_counted


def is_common(is_of_kind: np.ndarray) -> bool:
    """Whether rows of some kind, such as those of rare entities, are enough for a model to learn about."""
    return bool(is_of_kind.sum() >= max(_COMMON_ROWS, _COMMON_SHARE * len(is_of_kind)))


def forms_panel(entity: np.ndarray, time: np.ndarray) -> bool:
    """Whether there is one row for each entity at most times."""
    if len(pd.unique(entity[:SAMPLE_ROWS])) * len(pd.unique(time[:SAMPLE_ROWS])) * _PANEL_FILL > len(time):
        return False
    (entities, levels), (moments, times) = (pd.factorize(each, use_na_sentinel=False) for each in (entity, time))
    is_filled = len(levels) * len(times) * _PANEL_FILL <= len(time)
    return is_filled and len(pd.unique(entities * len(times) + moments)) == len(time)


def leaned_on(
    columns: list[Typed], inputs: list[Typed], target: np.ndarray, is_classification: bool, time: np.ndarray | None
) -> Iterator[Typed]:
    """Those of `columns` without which a model's errors fall to one side for each of its levels."""
    samples = [(typed, _rows_by_entity(typed, time)) for typed in columns]
    ranked: list[tuple[bool, float, int, Typed, np.ndarray]] = []
    for typed, rows in samples:
        if len(rows):
            response = response_of(target[rows], is_classification)
            response = response - response.mean()
            share_left = _without_levels(response, typed.numbers[rows]).var() / (response.var() or 1)
            ranked.append((not names_an_entity(typed.column.name), share_left, len(ranked), typed, rows))
    for *_, typed, rows in sorted(ranked)[:_CHECKED_COLUMNS]:
        model, entities = QuickModel.on(rows, inputs, target, is_classification), typed.numbers[rows]
        # A number stays in: if the model can place a new one between those that it knows, it is a measurement.
        without = [typed.column.name] if typed.column.kind == "category" else []
        errors = model.errors_out_of_fold(pd.factorize(entities)[0] % 2, without)
        ratio = _NAMED_LEANING if names_an_entity(typed.column.name) else _LEANING
        if is_worse(errors, _without_levels(errors, entities), ratio):
            yield typed


def lies_within(inner: Typed, outer: Typed) -> bool:
    """Whether each level of `inner` has one level of `outer`, as a pupil has one school."""
    rows = random_sample(len(inner.numbers))
    pairs = pd.DataFrame({"inner": inner.numbers[rows], "outer": outer.numbers[rows]}).dropna()
    repeats = pairs["inner"].duplicated().sum()  # a level that comes once shows nothing
    return bool(pairs.duplicated().sum() > _NESTED_SHARE * repeats)


def columns_within(entity: Typed, inputs: list[Typed]) -> list[str]:
    """The entity's column, and the other labels that are new whenever it is."""
    labels = [typed for typed in inputs if typed.column.kind == "category" or names_an_identifier(typed.column.name)]
    return [typed.column.name for typed in labels if lies_within(typed, entity)]


def _rows_by_entity(typed: Typed, time: np.ndarray | None) -> np.ndarray:
    """Several rows each of a sample of entities. None at all if the column cannot mark entities."""
    name, no_rows = typed.column.name, np.zeros(0, int)
    is_named = names_an_entity(name)
    if not could_be_codes(typed):
        return no_rows
    if len(pd.unique(typed.numbers[random_sample(len(typed.numbers))])) < (_NAMED_LEVELS if is_named else _MANY_LEVELS):
        return no_rows
    is_coded = typed.column.kind == "category" or is_named or names_an_identifier(name)
    if not (is_coded or (time is not None and forms_panel(typed.numbers, time))):
        return no_rows
    codes, rng = pd.factorize(typed.numbers)[0], np.random.default_rng(0)
    sizes = np.bincount(codes[codes >= 0])
    if sizes[sizes > 1].sum() < _REPEATED_SHARE * len(codes):
        return no_rows
    chosen = rng.permutation(np.flatnonzero(sizes > 1))[:_SAMPLED_ENTITIES]
    return rng.permutation(np.flatnonzero(np.isin(codes, chosen)))[:SAMPLE_ROWS]


def _without_levels(errors: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """Each error, less what the other rows of its entity would have told."""
    codes = pd.factorize(entities)[0]
    others = np.bincount(codes)[codes] - 1
    return errors - (np.bincount(codes, errors)[codes] - errors) / (others + 1)


def of_near_copies(columns: list[Typed]) -> Typed | None:
    """The column, if any, that marks entities whose rows are near-copies of each other."""
    rng = np.random.default_rng(0)
    n_rows = len(columns[0].numbers)
    compared = columns[:: max(1, len(columns) // 60)]
    strangers = rng.integers(n_rows, size=(2, 1000))
    found: list[tuple[bool, bool, float, int, Typed]] = []
    for typed in columns:
        pairs = _pairs_within(typed, rng) if could_be_codes(typed) else None
        if pairs is None:
            continue
        ratios = [_unlikeness(other, pairs, strangers) for other in compared if other is not typed]
        ratios = [ratio for ratio in ratios if np.isfinite(ratio)]
        name = typed.column.name
        is_named = names_an_identifier(name) or bool(PERSON_WORDS & set(words_of(name)[-1:]))
        names_a_person = is_named and any(word.removesuffix("id") in PERSON_WORDS for word in words_of(name))
        alike = float(np.mean(np.array(ratios) < 0.35)) if ratios else 0.0
        if alike >= (0.3 if names_a_person else 0.7) and (len(ratios) > 2 or is_named):
            found.append((is_named, typed.column.kind == "category", alike, len(found), typed))
    return max(found)[-1] if found else None


def _pairs_within(typed: Typed, rng: np.random.Generator) -> np.ndarray | None:
    """Pairs of rows with one value, if the column has many values with a modest number of rows each."""
    if len(pd.unique(typed.numbers[random_sample(len(typed.numbers))])) < _MANY_LEVELS:
        return None
    codes = pd.factorize(typed.numbers)[0]
    sizes = np.bincount(codes[codes >= 0])
    if sizes[sizes > 1].sum() < _REPEATED_SHARE * len(codes) or sizes.max() > 0.1 * len(codes):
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
