"""Whole numbers of 16 digits or more, which are read as codes unless they prove to be measurements."""

from tuner.data.column_types import ColumnTyper, Typed, finished
from tuner.data.identifiers import names_an_identifier
from tuner.data.spelling import FEW_LEVELS, spread_sample
from tuner.runtime.column import Column

_DIGITS = 16
_LONG_SHARE = 0.9  # the rest may be sentinels, such as 0
_SPREAD = 0.2  # of their size. Ten years in nanoseconds lie this close, and card numbers do not


def as_measurement(typer: ColumnTyper, typed: Typed) -> Typed:
    """Counted from one of its values, so that every digit stays. Any other column is returned as it is."""
    name, levels = typed.column.name, typed.column.levels
    if len(levels) <= FEW_LEVELS or names_an_identifier(name) or not any(map(_is_long, levels[:FEW_LEVELS])):
        return typed
    texts = [level for level in levels if not typer.is_missing(level)]
    sample = spread_sample(texts)
    numbers = sorted(int(text) for text in sample if _is_long(text))
    if len(numbers) < _LONG_SHARE * len(sample) or not all(map(str.isdecimal, texts)):
        return typed
    if numbers[-1] - numbers[0] > _SPREAD * numbers[0]:
        return typed
    column = Column(name, "number", missing=typer.missing_values, origin=numbers[len(numbers) // 2])
    return finished(column, column.read(typer.frame[name], typer.distinct))


def _is_long(text: str) -> bool:
    return len(text) >= _DIGITS and text.isdecimal() and not text.startswith("0")
