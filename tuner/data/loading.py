"""From settings to a dataset: read, typed, audited and encoded."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tuner.config import TABLE_SETTINGS, StudyConfig
from tuner.data import audit
from tuner.data.column_types import ColumnTyper, Typed, describe
from tuner.data.dataset import GIVEN, Dataset
from tuner.data.findings import Finding
from tuner.data.limits import MIN_ROWS, check_memory
from tuner.data.reading import Table
from tuner.data.row_keys import hash_column, hash_numbers, hash_texts, row_keys, scramble
from tuner.data.target import Target, read_target
from tuner.errors import TunerError, did_you_mean
from tuner.runtime.cells import matching_name, to_text
from tuner.runtime.schema import Schema

_RARE_CLASS_ROWS = 10
_FEW_ROWS = 100


@dataclass
class _Builder:
    config: StudyConfig
    frame: pd.DataFrame
    separator: str
    roles: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def column(self, name: str, setting: str) -> str:
        found = matching_name(to_text(name), self.frame.columns)
        if found is None:
            raise TunerError(f"There is no column {name!r} ({setting}). {did_you_mean(name, self.frame.columns)}")
        return found

    def columns(self, setting: str) -> list[str]:
        return [self.column(name, setting) for name in getattr(self.config, setting)]

    def named(self, setting: str) -> str | None:
        name = getattr(self.config, setting)
        if name in (None, False) or (setting == "group" and name.lower() in ("none", "") and name not in self.frame):
            return None
        name = self.column(name, setting)
        if name in self.roles:
            raise TunerError(f"Column {name!r} cannot be both the {self.roles[name]} and the {setting}.")
        self.roles[name] = setting
        return name

    def typer(self) -> ColumnTyper:
        marks = [to_text(mark) for mark in self.config.missing_values]
        return ColumnTyper(self.frame, self.config, self.separator, marks, self.findings)

    def note(self, kind: str, columns: list[str], message: str) -> None:
        self.findings.append(Finding(kind, columns, message))

    def weights(self, name: str | None) -> np.ndarray | None:
        weight = None if name is None else self.typer().type_of(name, "number").numbers
        if weight is not None and not (np.isfinite(weight) & (weight >= 0)).all():
            row = int(np.argmin(np.isfinite(weight) & (weight >= 0)))
            raise TunerError(
                f"Weights must be numbers of 0 or more, but {name!r} is {weight[row]} in data row {row + 1}."
            )
        if weight is not None and not weight.any():
            raise TunerError(f"Every weight in {name!r} is zero. Give some rows a positive weight.")
        return weight

    def screened(self, inputs: list[Typed], y: np.ndarray, task: str, keep: list[str]) -> tuple[list[Typed], list[str]]:
        """The inputs without row ids and target copies, and the names of those that remain suspect."""
        kept, suspects, sample = [], [], audit.leak_sample(y, task != "regression")
        for typed in inputs:
            name = typed.column.name
            leak = audit.leak_of(typed, y, sample, task != "regression")
            if name not in keep and (leak == "copy" or audit.is_row_id(typed)):
                kind, what = ("target_leak", "a copy of the target") if leak == "copy" else ("id_column", "a row id")
                self.note(kind, [name], f"{name!r} is {what} and was left out; `keep` overrules that.")
                self.roles[name] = f"left out: {what}"
                continue
            kept.append(typed)
            if leak:
                suspects.append(name)
                self.note(
                    "target_leak",
                    [name],
                    f"{name!r} nearly gives the target away. It stays; `drop` it unless it is known before "
                    "the outcome.",
                )
        return kept, suspects

    def entity(self, inputs: list[Typed], keep: list[str]) -> Typed | None:
        typed = audit.find_entity(inputs) if len(inputs) > 1 else None
        if typed is not None:
            name = typed.column.name
            self.note(
                "repeated_groups",
                [name],
                f"{name!r} marks {len(pd.unique(typed.numbers)):,} entities whose rows are near-copies. Each stays on "
                "one side of every split, so the score is for new ones; `group` names another column, or none.",
            )
            if name not in keep and (typed.column.kind == "category" or audit.names_an_identifier(name)):
                self.roles[name] = "group"
        return typed

    def note_rows(self, target: Target, y: np.ndarray, name: str, copies: int) -> None:
        if copies:
            self.note(
                "duplicate_rows", [], f"{copies:,} rows repeat another exactly. Copies stay on one side of every split."
            )
        sizes = np.bincount(y, minlength=len(target.classes)).tolist() if target.classes else []
        if rare := [
            f"{label!r} ({size})"
            for label, size in zip(target.classes or [], sizes, strict=True)
            if size < _RARE_CLASS_ROWS
        ]:
            self.note(
                "rare_class", [name], f"Too few rows to learn or judge these classes well: {', '.join(rare[:10])}."
            )
        if len(y) < _FEW_ROWS:
            self.note("few_rows", [], f"{len(y)} rows can tell little: read the score's interval, not its value.")


def load_dataset(config: StudyConfig) -> Dataset:
    frame, origin, table = _read_tables(config)
    build = _Builder(config, frame, table.separator, findings=table.findings)
    target_name = build.named("target") or ""
    weight_name, group_name = build.named("weight"), build.named("group")
    time_name = config.time_column and build.column(config.time_column, "time_column")
    keep, drop = build.columns("keep"), build.columns("drop")
    types = dict(zip(build.columns("types"), config.types.values(), strict=True))
    _check_rows(len(frame), "The table has")
    target = read_target(build.typer(), target_name, config, table.typed)
    weight = build.weights(weight_name)
    if missing := int(np.isnan(target.values).sum()):
        build.note("missing_target", [target_name], f"{missing:,} rows have no {target_name!r} and were left out.")
    usable = ~np.isnan(target.values) & (True if weight is None else weight > 0)
    _check_rows(int(usable.sum()), "With a target and a weight, the table has")
    check_memory(int(usable.sum()), frame.shape[1] // 2, len(target.classes or "1"))
    build.frame = frame if usable.all() else frame[usable]
    y = target.values[usable].astype(int if target.classes else float)

    build.roles |= {name: "left out: `drop`" for name in drop if name not in build.roles}
    typer = build.typer()
    inputs = [
        typer.type_of(name, types.get(name))
        for name in frame
        if name not in build.roles or (name == group_name and name in keep)
    ]
    inputs, suspects = build.screened(inputs, y, target.task, [*keep, *filter(None, [time_name])])
    group = None if group_name is None else typer.type_of(group_name, "category")
    if config.group is None and config.cv.__class__ in (int, type(None)) and not (time_name or origin.any()):
        group = build.entity(inputs, keep)
    inputs = [typed for typed in inputs if typed.column.name not in build.roles or typed.column.name in keep]
    if not inputs:
        reasons = "; ".join(f"{name!r}: {role}" for name, role in build.roles.items())
        raise TunerError(f"No column is left to predict from ({reasons}). Add inputs, or name one in `keep`.")

    target_hashes = hash_texts([to_text(label) for label in target.classes])[y] if target.classes else hash_numbers(y)
    keys = row_keys(
        [*(hash_column(typed) for typed in sorted(inputs, key=lambda typed: typed.column.name)), target_hashes]
    )
    build.note_rows(target, y, target_name, len(keys) - len(pd.unique(keys)))
    if group is not None:
        keys = np.where(np.isnan(group.numbers), keys, scramble(hash_column(group)))
    inputs = [typer.pooled(typed) for typed in inputs]  # only now: the audit and the keys tell rare levels apart
    for typed in inputs:
        name = typed.column.name
        build.roles[name] = describe(typed.column)
        if typed.column.kind == "date" and not time_name and audit.drifts_with(typed.numbers, y, bool(target.classes)):
            build.note(
                "time_order",
                [name],
                f"The target changes over {name!r}. The score is for rows from the same period; to predict "
                f"later ones, set time_column = {name!r}.",
            )

    schema = Schema(
        [typed.column for typed in inputs], [name for name in frame if name not in (target_name, weight_name)]
    )
    return Dataset(
        schema=schema,
        target_name=target_name,
        task=target.task,
        classes=target.classes,
        positive=target.place_of(config.positive_class),
        matrix=schema.matrix((typed.numbers for typed in inputs), len(y)),
        target=y,
        weight=None if weight is None else weight[usable] / weight[usable].mean(),
        keys=keys,
        time=_times(typer.type_of(time_name, types.get(time_name))) if time_name else None,
        origin=origin[usable],
        positions=np.flatnonzero(usable),
        group_column=group.column.name if group else None,
        monotone=_directions(
            dict(zip(build.columns("monotone"), config.monotone.values(), strict=True)), schema, target.task
        ),
        suspects=[name for name in suspects if name in schema.names],
        roles={name: build.roles[name] for name in frame},
        findings=build.findings,
    )


def _read_tables(config: StudyConfig) -> tuple[pd.DataFrame, np.ndarray, Table]:
    as_text = [to_text(name) for name, kind in config.types.items() if kind == "category"]
    sources = {origin: getattr(config, setting) for origin, setting in enumerate(TABLE_SETTINGS)}
    tables = {
        origin: Table(source, config, [to_text(config.target)], as_text)
        for origin, source in sources.items()
        if source is not None
    }
    frames = {origin: table.read() for origin, table in tables.items()}
    for origin, frame in frames.items():
        absent = [name for name in frames[GIVEN] if name not in frame and name not in config.drop]
        if absent or (origin != GIVEN and frame.empty):
            raise TunerError(
                f"The {TABLE_SETTINGS[origin]} table needs rows, and the training table's columns; it lacks "
                f"{absent or 'rows'}."
            )
    joined = pd.concat(frames.values(), ignore_index=True)[frames[GIVEN].columns] if len(frames) > 1 else frames[GIVEN]
    return joined, np.repeat(np.array(list(frames), np.int8), [len(frame) for frame in frames.values()]), tables[GIVEN]


def _check_rows(count: int, subject: str) -> None:
    if count < MIN_ROWS:
        raise TunerError(
            f"{subject} {count or 'no'} row(s); tuning needs at least {MIN_ROWS}, and more than 1 sample per fold."
        )


def _times(typed: Typed) -> np.ndarray:
    name = typed.column.name
    if typed.column.kind == "category":
        raise TunerError(
            f"time_column {name!r} must hold dates or numbers, but holds text such as {typed.column.levels[0]!r}."
        )
    if blank := int(np.isnan(typed.numbers).sum()):
        raise TunerError(f"time_column {name!r} is missing in {blank:,} rows. Fill them in or remove them.")
    return typed.numbers


def _directions(wanted: dict[str, int], schema: Schema, task: str) -> list[int]:
    if any(wanted.values()) and task == "multiclass":
        raise TunerError("Monotone constraints need one output, so they apply to regression and two classes only.")
    kinds = {column.name: column.kind for column in schema.columns}
    for name in wanted:
        if kinds.get(name) not in ("number", "boolean"):
            raise TunerError(f"monotone needs a numeric input, and {name!r} is {kinds.get(name, 'left out')}.")
    return [wanted.get(schema.columns[source].name, 0) for source in schema.sources]
