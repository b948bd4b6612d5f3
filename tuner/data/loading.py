"""From settings to a dataset: read, typed, audited and encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.config import StudyConfig
from tuner.data.audit import Audit, leaks_in
from tuner.data.column_types import ColumnTyper, Typed, describe
from tuner.data.dataset import GIVEN, Dataset
from tuner.data.entities import columns_within, is_common
from tuner.data.free_text import as_text, is_free_text
from tuner.data.identifiers import names_an_identifier
from tuner.data.joining import read_tables
from tuner.data.limits import MIN_ROWS, check_memory
from tuner.data.long_numbers import as_measurement
from tuner.data.quick_model import telling_sample
from tuner.data.reading import Table
from tuner.data.roles import by_query, read_exposure, read_weights
from tuner.data.row_keys import hash_column, hash_numbers, hash_texts, row_keys
from tuner.data.source import Source, headings_of, held_as
from tuner.data.structure import Structure, Survey, findings_about, grouped_keys
from tuner.data.target import Target, read_target
from tuner.data.time_columns import Timeline
from tuner.errors import TunerError, did_you_mean
from tuner.runtime.cells import matching_name, to_text
from tuner.runtime.schema import Schema


@dataclass
class _Builder:
    config: StudyConfig
    frame: pd.DataFrame
    separator: str
    audit: Audit

    def column(self, name: str, setting: str) -> str:
        found = matching_name(to_text(name), self.frame.columns)
        if found is None:
            raise TunerError(f"There is no column {name!r} ({setting}). {did_you_mean(name, self.frame.columns)}")
        return found

    def columns(self, setting: str) -> list[str]:
        return [self.column(name, setting) for name in getattr(self.config, setting)]

    def stated(self, setting: str) -> str | None:
        """The column that a setting names, if it does."""
        name = getattr(self.config, setting)
        if name in (None, False):
            return None
        if setting in ("group", "time_column") and name.lower() in ("none", "") and name not in self.frame:
            return None
        return self.column(name, setting)

    def named(self, setting: str) -> str | None:
        name = self.stated(setting)
        if name is None:
            return None
        if name in self.audit.roles:
            raise TunerError(f"Column {name!r} cannot be both the {self.audit.roles[name]} and the {setting}.")
        self.audit.roles[name] = setting
        return name

    def typer(self) -> ColumnTyper:
        marks = [to_text(mark) for mark in self.config.missing_values]
        return ColumnTyper(self.frame, self.config, self.separator, marks, self.audit.findings)


def load_dataset(config: StudyConfig) -> Dataset:
    frame, origin, table = read_tables(config)
    audit = Audit(table.findings)
    build = _Builder(config, frame, table.separator, audit)
    target_name = build.named("target") or ""
    weight_name, group_name, exposure_name = (build.named(role) for role in ("weight", "group", "exposure"))
    time_name = build.stated("time_column")
    keep, drop = build.columns("keep"), build.columns("drop")
    types = dict(zip(build.columns("types"), config.types.values(), strict=True))
    _check_rows(len(frame), "The table has")
    target = read_target(build.typer(), target_name, config, table.typed)
    weight = read_weights(build.typer(), weight_name) if weight_name else None
    exposure = read_exposure(build.typer(), exposure_name, target) if exposure_name else None
    usable = _usable_rows(build, target, weight, exposure)
    if target.task == "ranking":
        usable = by_query(build.typer(), config, group_name, target, usable)
    build.frame = frame if np.array_equal(usable, np.arange(len(frame))) else frame.iloc[usable]
    exposures = [Typed(exposure.column, exposure.numbers[usable])] if exposure else []
    y = target.values[usable].astype(int if target.classes else float)

    audit.roles |= {name: "left out: `drop`" for name in drop if name not in audit.roles}
    typer = build.typer()
    inputs = [
        _typed(typer, name, types) for name in frame if name not in audit.roles or (name == group_name and name in keep)
    ]
    texts = [typed.column.name for typed in inputs if _is_text(typed, types)]
    is_classification = bool(target.classes)
    sample = telling_sample(y, is_classification)
    leaks = leaks_in(inputs, texts, target, y, sample)
    inputs = audit.screened(inputs, leaks, [*keep, *filter(None, [time_name])], texts)

    stated = Structure(
        group=typer.type_of(group_name, "category") if group_name else None,
        timeline=_timeline(_typed(typer, time_name, types)) if time_name else None,
    )
    has_own_folds = not isinstance(config.cv, int | None)
    survey = Survey(
        inputs, y, is_classification, sample, _keys([*inputs, *exposures], target, y), origin[usable], has_own_folds
    )
    seeks_entities = (config.group is None or group_name is not None) and target.task != "ranking"
    found = survey.completed(stated, seeks_time=config.time_column is None, seeks_entities=seeks_entities)
    as_numbers = [name for name, kind in types.items() if kind != "category"] + build.columns("monotone") + texts
    found = replace(found, entities=tuple(typed for typed in found.entities if typed.column.name not in as_numbers))
    audit.findings += findings_about(found, stated)
    inputs, keys = _with_entities(build, found, inputs, keep), survey.keys
    if len(inputs) < len(survey.inputs):
        keys = _keys([*inputs, *exposures], target, y)
    audit.note_rows(target, y, target_name, len(keys) - len(pd.unique(keys)))
    if found.group:
        keys = grouped_keys(keys, found.group)

    # What a trend or a lasting entity tells is no leak, since later rows are what is scored.
    explained = [found.timeline.name, *(typed.column.name for typed in found.entities)] if found.timeline else []
    alone = [typed.column.name for typed in inputs if leaks[typed.column.name] and typed.column.name not in explained]
    suspects = audit.suspects(replace(survey, inputs=inputs), alone, keep)
    entities = {entity.column.name: columns_within(entity, inputs) for entity in found.entities}
    inputs = [*_as_models_read_them(typer, inputs, texts, found), *exposures]
    audit.roles |= {typed.column.name: describe(typed.column) for typed in inputs}

    table_names = [name for name in frame if name not in (target_name, weight_name)]
    schema = Schema([typed.column for typed in inputs], table_names, frame.shape[1])
    positive = target.place_of(config.positive_class)
    wanted_directions = dict(zip(build.columns("monotone"), config.monotone.values(), strict=True))
    return Dataset(
        schema=schema,
        target_name=target_name,
        task=target.task,
        classes=target.classes,
        positive=positive,
        matrix=schema.matrix((typed.numbers for typed in inputs), len(y)),
        target=y,
        weight=None if weight is None else weight[usable] / weight[usable].mean(),
        keys=keys,
        time=found.timeline.moments if found.timeline and found.runs_forward else None,
        origin=origin[usable],
        positions=usable,
        group_column=found.group.column.name if found.group else None,
        monotone=_directions(wanted_directions, schema, target.task, positive),
        suspects=suspects,
        roles={name: audit.roles[name] for name in frame},
        findings=audit.findings,
        time_column=found.timeline.name if found.timeline else None,
        time_cycle=found.timeline.cycle if found.timeline else None,
        entities=entities,
        table_rows=int((origin == GIVEN).sum()),
        mean_weight=1.0 if weight is None else float(weight[usable].mean()),
        source=_source(table, frame, build.frame, inputs, target, weight_name, group_name),
        has_byte_labels=target.are_bytes,
    )


def _usable_rows(build: _Builder, target: Target, weight: np.ndarray | None, exposure: Typed | None) -> np.ndarray:
    name, is_usable = target.column.name, ~np.isnan(target.values)
    if missing := int((~is_usable).sum()):
        marks = build.frame[name][~is_usable].dropna().astype(str).str.strip()
        shown = next((f", but a mark such as {mark!r}," for mark in marks if mark), "")
        build.audit.note("missing_target", [name], f"{missing:,} rows have no {name!r}{shown} and were left out.")
    if weight is not None:
        is_usable &= weight > 0
    if exposure is not None and (unexposed := int((is_usable & (exposure.numbers == 0)).sum())):
        build.audit.note(
            "no_exposure", [exposure.column.name], f"{unexposed:,} rows have no exposure and were left out."
        )
        is_usable &= exposure.numbers > 0
    _check_rows(int(is_usable.sum()), "With a target and a weight, the table has")
    check_memory(int(is_usable.sum()), build.frame.shape[1] // 2, len(target.classes or "1"))
    return np.flatnonzero(is_usable)


def _typed(typer: ColumnTyper, name: str, types: Mapping[str, str]) -> Typed:
    typed = typer.type_of(name, types.get(name))
    return typed if name in types else as_measurement(typer, typed)


def _is_text(typed: Typed, types: Mapping[str, str]) -> bool:
    stated = types.get(typed.column.name)
    return stated == "text" or (stated is None and is_free_text(typed))


def _as_models_read_them(typer: ColumnTyper, inputs: list[Typed], texts: list[str], found: Structure) -> list[Typed]:
    """With rare levels pooled and texts as words, which had to wait since the audit tells rare values apart."""
    # Without a pool a new level counts as missing, which says something else where many rows have no entity.
    often_missing = [typed.column.name for typed in found.entities if is_common(np.isnan(typed.numbers))]
    direct, worded = [], []
    for typed in inputs:
        name = typed.column.name
        if name in texts:
            worded.append(as_text(name, *typer.distinct(typer.frame[name])))
        else:
            direct.append(typer.pooled(typed, always=name in often_missing))
    return direct + worded


def _source(
    table: Table,
    whole: pd.DataFrame,
    usable: pd.DataFrame,
    inputs: list[Typed],
    target: Target,
    weight: str | None,
    group: str | None,
) -> Source:
    name = target.column.name
    headings = headings_of(list(whole.columns), table.headings, {name, *filter(None, [weight])})
    held = {}
    for each in inputs:
        own = each.column.name
        held[own] = held_as(headings[own], usable[own], each.column, each.numbers, table.typed)
    held[name] = held_as(headings[name], whole[name], target.column, target.read, table.typed)
    has_other_columns = len(held) < whole.shape[1]
    return Source(
        held,
        target.column,
        weight and headings[weight],
        has_other_columns,
        table.reader,
        table.options,
        group and headings[group],
    )


def _keys(inputs: list[Typed], target: Target, y: np.ndarray) -> np.ndarray:
    target_hashes = hash_texts([to_text(label) for label in target.classes])[y] if target.classes else hash_numbers(y)
    by_name = sorted(inputs, key=lambda typed: typed.column.name)
    return row_keys([*map(hash_column, by_name), target_hashes])


def _with_entities(build: _Builder, found: Structure, inputs: list[Typed], keep: list[str]) -> list[Typed]:
    """A group's own label is no input, since new groups have other ones. An entity's number is a label too."""
    if found.group:
        column = found.group.column
        if column.name not in keep and (column.kind == "category" or names_an_identifier(column.name)):
            build.audit.roles[column.name] = "group"
    entities = [typed.column.name for typed in found.entities]
    return [
        build.typer().type_of(typed.column.name, "category") if typed.column.name in entities else typed
        for typed in inputs
        if build.audit.roles.get(typed.column.name) != "group" or typed.column.name in keep
    ]


def _check_rows(count: int, subject: str) -> None:
    if count < MIN_ROWS:
        raise TunerError(
            f"{subject} {count or 'no'} row(s); tuning needs at least {MIN_ROWS}, and more than 1 sample per fold."
        )


def _timeline(typed: Typed) -> Timeline:
    name = typed.column.name
    if typed.column.kind == "category":
        raise TunerError(
            f"time_column {name!r} must hold dates or numbers, but holds text such as {typed.column.levels[0]!r}."
        )
    if blank := int(np.isnan(typed.numbers).sum()):
        raise TunerError(f"time_column {name!r} is missing in {blank:,} rows. Fill them in or remove them.")
    return Timeline(name, typed.numbers)


def _directions(wanted: dict[str, int], schema: Schema, task: str, positive: int) -> list[int]:
    if any(wanted.values()) and task == "multiclass":
        raise TunerError("Monotone constraints need one output, so they apply to regression and two classes only.")
    kinds = {column.name: column.kind for column in schema.columns}
    for name in wanted:
        if kinds.get(name) not in ("number", "boolean"):
            raise TunerError(f"monotone needs a numeric input, and {name!r} is {kinds.get(name, 'left out')}.")
    sign = -1 if task == "binary" and positive == 0 else 1  # boosters model the last class
    return [sign * wanted.get(schema.columns[source].name, 0) for source in schema.sources]
