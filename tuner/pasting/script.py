"""`tuner show --code`: a short script that trains a plain booster from a file."""

from dataclasses import replace
from functools import cache
from typing import Any

import jinja2

from tuner.backends.base import rounded
from tuner.data.source import PANDAS_MISSING, Held, Source
from tuner.pasting.booster import PlainBooster, argument_prefix
from tuner.pasting.calls import NAN, Name, import_lines, source
from tuner.pasting.columns import decorations
from tuner.runtime.cells import loosely, to_number, to_text

_GUESSING_READERS = ("read_csv", "read_excel")  # which take NA for missing, and 007 for a number


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("tuner.pasting", ".")
    environment = jinja2.Environment(loader=loader, trim_blocks=True, lstrip_blocks=True)
    environment.filters["code"] = source
    return environment.get_template("script.py.jinja")


def training_script(booster: PlainBooster, floor: float | None) -> str:
    data, given = booster.data, booster.source
    target, classes = given.columns[data.target_name], data.classes or []
    has_text_labels = bool(classes) and isinstance(classes[0], str | bool)
    levels = {
        column.name: column.levels
        for column in data.schema.columns
        if column.kind == "category" and not given.columns[column.name].levels_are_numbers
    }
    options = _reading_options(booster, levels | ({data.target_name: classes} if has_text_labels else {}))
    tidied = replace(booster, source=_as_tidied(booster, list(levels), "na_values" in options))
    model, exposure = tidied.on_class_codes(), data.schema.exposure
    prefix = argument_prefix(model)

    marks: list[Any] = [spelling for spelling, usual in target.respellings if usual is None]
    marks += [] if classes else given.target.missing_numbers
    spells, weights = bool(levels) or has_text_labels, booster.decision_weights
    needs = [Name("sys"), Name("pandas.to_numeric"), model]
    needs += [Name("unicodedata")] if spells else []
    needs += [NAN] if spells or classes or marks else []
    return _template().render(
        imports=import_lines(needs),
        estimator=booster.library.class_path(data.task).rpartition(".")[2],
        target=data.target_name,
        classes=classes,
        has_text_labels=has_text_labels,
        marks=marks,
        is_duration=given.target.kind == "duration" and target.dtype not in ("number", "nullable"),
        has_strays=target.has_strays or "na_values" in options,
        decorations=decorations(given.target) if target.is_decorated and not has_text_labels else None,
        texts=list(levels),
        spells=spells,
        columns=None if prefix else data.schema.names,
        model=model,
        weight=given.weight and to_text(given.weight),
        prefix=prefix,
        group=to_text(given.group) if data.task == "ranking" else None,
        exposure=exposure and tidied.exposure_of("rows", exposure),
        decision_weights=[rounded(weight) for weight in weights] if weights and len(set(weights)) > 1 else None,
        floor=None if exposure else floor,
        reading=Name(f"pandas.{given.reader}")(Name("path"), **options),
    )


def _reading_options(booster: PlainBooster, levels: dict[str, list[Any]]) -> dict[str, Any]:
    given, options = booster.source, dict(booster.source.options)
    if given.reader not in _GUESSING_READERS:
        return options
    texts = {name: {level for level in values if isinstance(level, str)} for name, values in levels.items()}
    if coded := [name for name, values in texts.items() if any(to_number(level) is not None for level in values)]:
        options["dtype"] = {given.columns[name].heading: "str" for name in coded}
    if any(loosely(level) in map(loosely, PANDAS_MISSING) for values in texts.values() for level in values):
        options |= {"keep_default_na": False, "na_values": [""]}
    return options


def _as_tidied(booster: PlainBooster, texts: list[str], keeps_marks: bool) -> Source:
    """The table as the script has it: under our names, and with one spelling of each level, whatever the file has."""
    held = {name: replace(each, heading=name) for name, each in booster.source.columns.items()}
    for column in booster.data.schema.columns:
        own = held[column.name]
        if column.name in texts:
            marks = {loosely(to_text(spelling)) for spelling, usual in own.respellings if usual is None}
            held[column.name] = Held(column.name, "text", [[mark, None] for mark in sorted(marks) if mark])
        elif keeps_marks and column.kind == "number" and own.dtype == "number":
            held[column.name] = Held(column.name, "text", has_strays=True)
    return replace(booster.source, columns=held, has_other_columns=False)
