"""How new rows will differ from the table's: by coming later, or from other entities. What is not stated is sought."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed
from tuner.data.dataset import GIVEN
from tuner.data.entities import leaned_on, lies_within, names_an_entity, of_near_copies
from tuner.data.findings import Finding
from tuner.data.quick_model import QuickModel
from tuner.data.row_keys import hash_column, scramble
from tuner.data.time_columns import Timeline, hardest, timelines

_LATEST_SHARE = 0.2
_MOST_ENTITIES = 2
_MOST = 0.5
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Structure:
    group: Typed | None = None  # its rows stay on one side of every split
    timeline: Timeline | None = None  # along which later rows are scored
    runs_forward: bool = False  # or else the groups decide the folds, and later rows get a second score
    entities: tuple[Typed, ...] = ()  # inputs whose unseen levels get a model and a score each, finest first


@dataclass(frozen=True)
class Survey:
    inputs: list[Typed]
    target: np.ndarray
    is_classification: bool
    sample: np.ndarray  # row numbers
    keys: np.ndarray  # equal for copies
    origin: np.ndarray
    has_own_folds: bool

    def completed(self, stated: Structure, seeks_time: bool, seeks_entities: bool) -> Structure:
        seeks_entities = seeks_entities and len(self.inputs) > 1
        copies = of_near_copies(self.inputs) if seeks_entities and not stated.group else None
        candidates = timelines(self.inputs) if seeks_time else [stated.timeline] if stated.timeline else []
        entities = self._entities(copies, candidates) if seeks_entities else []

        group = stated.group or (copies if copies and self._is_new_in_own_tables(copies) else None)
        if not group and (self.origin != GIVEN).any():
            group = next((typed for typed in reversed(entities) if self._is_new_in_own_tables(typed)), None)
        timeline = stated.timeline or self._harder_timeline(candidates, group, entities)
        runs_forward = timeline is not None
        if timeline and group and _outlasts(group, timeline):  # no fold can keep both apart
            if stated.group:
                runs_forward = False
            else:
                group = None
        if group:  # the score is for new ones already
            entities = [typed for typed in entities if not lies_within(typed, group)]
        return Structure(group, timeline, runs_forward, tuple(entities))

    def _entities(self, copies: Typed | None, candidates: list[Timeline]) -> list[Typed]:
        found, times = [copies] if copies else [], [each.name for each in candidates]
        columns = [typed for typed in self.inputs if typed is not copies and typed.column.name not in times]
        moments = candidates[0].moments if candidates else None
        for typed in leaned_on(columns, self.inputs, self.target, self.is_classification, moments):
            is_alias = any(lies_within(typed, other) and lies_within(other, typed) for other in found)
            # A second one must say what it is, or any coarser category would pass for one.
            if not found or (names_an_entity(typed.column.name) and not is_alias):
                found.append(typed)
            if len(found) == _MOST_ENTITIES or not names_an_entity(typed.column.name):
                break
        return sorted(found, key=lambda typed: -len(pd.unique(typed.numbers)))

    def _is_new_in_own_tables(self, typed: Typed) -> bool:
        """Whether to hold its entities out. The user's own folds and tables show what new rows are like."""
        is_given = self.origin == GIVEN
        if self.has_own_folds or is_given.all():
            return not self.has_own_folds
        return pd.Index(typed.numbers[~is_given]).isin(typed.numbers[is_given]).mean() < _MOST

    def _harder_timeline(
        self, candidates: list[Timeline], group: Typed | None, entities: list[Typed]
    ) -> Timeline | None:
        is_given = self.origin == GIVEN
        if not is_given.all():
            candidates = [each for each in candidates if _follows(each.moments[~is_given], each.moments[is_given])]
        if self.has_own_folds or not candidates:
            return None
        rows, keys = self.sample[is_given[self.sample]], self.keys
        if group and not any(_outlasts(group, each) for each in candidates):  # near-copies would flatter random rows
            keys = grouped_keys(keys, group)
        model = QuickModel.on(rows, self.inputs, self.target, self.is_classification)
        if lasting := [typed for typed in entities if _outlasts(typed, candidates[0])]:
            # What entities differ by would drown out what time does.
            model = replace(model, levels=pd.factorize(lasting[-1].numbers[rows], use_na_sentinel=False)[0])
        return hardest(candidates, model, rows, keys)


def grouped_keys(keys: np.ndarray, group: Typed) -> np.ndarray:
    return np.where(np.isnan(group.numbers), keys, scramble(hash_column(group)))


def _follows(later: np.ndarray, earlier: np.ndarray) -> bool:
    return bool(np.mean(later >= np.quantile(earlier, _NEARLY_ALL)) > _NEARLY_ALL)


def _outlasts(group: Typed, timeline: Timeline) -> bool:
    """Whether most earlier rows are of groups that go on into the latest rows, as in a panel."""
    is_latest = timeline.moments >= np.quantile(timeline.moments, 1 - _LATEST_SHARE, method="higher")
    earlier, latest = group.numbers[~is_latest], group.numbers[is_latest]
    return pd.Index(earlier).isin(latest[~np.isnan(latest)]).sum() > _MOST * len(earlier)


def findings_about(found: Structure, stated: Structure) -> list[Finding]:
    findings = []
    if found.group and not stated.group:
        name = found.group.column.name
        message = (
            f"{name!r} has {len(pd.unique(found.group.numbers)):,} groups of near-duplicate rows. Each stays "
            "on one side of every split, so the score is for new ones; `group` names another column, or none."
        )
        findings.append(Finding("repeated_groups", [name], message))
    if found.timeline and not found.runs_forward:
        message = (
            f"The same groups recur throughout {found.timeline.name!r}. The folds and the score are for new groups, "
            "and later rows get a second score. Leave `group` out to tune for later rows."
        )
        findings.append(Finding("time_order", [found.timeline.name], message))
    elif found.timeline and not stated.timeline:
        message = (
            f"The target drifts over {found.timeline.name!r}, so later rows may not be like random ones. The folds "
            'and the score run forward in time. If new rows will be like random ones, set time_column = "none".'
        )
        findings.append(Finding("time_order", [found.timeline.name], message))
    for name in (typed.column.name for typed in found.entities):
        message = (
            f"Unseen values of {name!r} are harder to predict, and get a score and intervals of their own. If "
            'none will come, group = "none" turns that off.'
        )
        findings.append(Finding("entity_column", [name], message))
    return findings
