from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit
from support import dataset, drifting, problem_of, rare, table

from tuner import TunerError
from tuner.evaluation.protocols import protocol_of
from tuner.evaluation.protocols.base import LeakError
from tuner.evaluation.splitting.choice import choose_splits
from tuner.schedule.plan import Plan
from tuner.training.problem import Problem


def splits_of(frame, cv=None, most_rows=None, **settings):
    return choose_splits(dataset(frame, cv=cv, **settings), cv, lambda rows, least: Plan(5, most_rows), 0)


@given(st.integers(10, 1500), st.sampled_from(["regression", "binary", "multiclass"]), st.integers(1, 3))
def test_no_row_or_copy_is_on_two_sides(rows, task, copies):
    splits = splits_of(pd.concat([table(task, rows)] * copies))
    for fold in splits.folds:
        train, valid, holdout = (set(part % rows) for part in (fold.train, fold.valid, fold.holdout))
        assert train
        assert valid
        assert not (train & valid or train & holdout or valid & holdout)
    assert len(splits.refit) == rows * copies


@given(st.integers(800, 3000), st.integers(1, 9000))
def test_appending_never_moves_a_searched_row_into_the_holdout(rows, appended):
    frame = table(rows=rows + appended)
    before, after = (splits_of(part).holdout for part in (frame[:rows], frame))
    assert len(before)
    assert set(after[after < rows]) <= set(before)


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(2, size=2000), "y": rng.integers(2, size=2000)})
    assert len(set(dataset(frame).keys)) == 2000


def test_folds_are_stratified():
    frame = table(rows=1000).assign(y=np.arange(1000) % 10 == 0)
    counts = [frame["y"].iloc[fold.valid].sum() for fold in splits_of(frame).folds]
    assert np.ptp(counts) <= 1


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
@pytest.mark.parametrize("rows", [200, 2000])
def test_groups_stay_together(rows, cv):
    groups = np.arange(rows) // 5
    for fold in splits_of(table(rows=rows).assign(g=groups), cv, group="g").folds:
        assert not set(groups[fold.train]) & set(groups[np.append(fold.valid, fold.holdout)])


@pytest.mark.parametrize("rows", [100, 2000])
def test_the_past_predicts_the_future(rows):
    time = np.random.default_rng(0).permutation(rows) // 3
    for fold in splits_of(table(rows=rows).assign(t=time), time_column="t").folds:
        assert time[fold.train].max() < time[fold.valid].min()
        assert time[fold.valid].max() < time[fold.holdout].min(initial=rows)


def test_an_ordered_splitter_keeps_the_last_rows_back():
    assert splits_of(table(rows=1000), TimeSeriesSplit(3)).holdout.tolist() == list(range(800, 1000))


def test_predefined_folds_name_the_rows_as_given():
    frame, parts = table(rows=300), np.arange(300) % 3
    frame.loc[:9, "y"] = np.nan
    for part, fold in enumerate(splits_of(frame, PredefinedSplit(parts)).folds):
        assert set(parts[10:][fold.valid]) == {part}


def test_the_users_own_tables():
    splits = splits_of(table(rows=300), validation=table(rows=100, seed=1), test=table(rows=50, seed=2))
    [fold] = splits.folds
    assert (fold.train.tolist(), fold.valid.tolist(), fold.holdout.tolist()) == (
        list(range(300)),
        list(range(300, 400)),
        list(range(400, 450)),
    )
    assert len(splits.refit) == 400


@pytest.mark.parametrize("rows", [200, 900])
def test_copies_do_not_cross_the_users_own_splits(rows):
    frame = table(rows=rows)
    for splits in (
        splits_of(pd.concat([frame] * 2), KFold(3, shuffle=True, random_state=0)),
        splits_of(frame, test=frame[:50]),
    ):
        for fold in splits.folds:
            assert not set(fold.train % rows) & set(np.append(fold.valid, fold.holdout) % rows)
        assert not set(splits.refit % rows) & set(splits.holdout % rows)


def test_index_pairs_and_masks_are_the_folds_that_are_scored():
    frame, parts = table(rows=3000), np.arange(3000) // 1000
    masks = [(parts != part, parts == part) for part in (1, 0, 2)]
    for cv in (masks, [tuple(map(np.flatnonzero, pair)) for pair in masks]):
        folds = protocol_of(dataset(frame), problem_of(frame, cv=cv)[0]).scoring_folds
        assert [(set(parts[fold.train]), set(parts[fold.holdout])) for fold in folds] == [
            ({0, 2}, {1}),
            ({1, 2}, {0}),
            ({0, 1}, {2}),
        ]


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([(np.arange(200), np.arange(200, 900))], "names row 300"),
        ([(np.arange(200), [-1])], "names row -1"),
        ([(np.ones(299, bool), np.zeros(299, bool))], "299 values"),
        ([([0.5], [1.5])], "row positions"),
        (iter([]), "no folds"),
    ],
)
def test_bad_folds_are_refused_by_name(cv, message):
    with pytest.raises(TunerError, match=message):
        splits_of(table(rows=300), cv)


def test_the_score_for_a_validation_table_is_on_rows_of_it():
    splits = splits_of(table(rows=1000), validation=table(rows=400, seed=1))
    assert sorted([*splits.holdout, *splits.validation_rows]) == list(range(1000, 1400))


@pytest.mark.parametrize("positives", [63, 400])
def test_every_part_of_a_large_table_has_its_share_of_a_rare_class(positives):
    frame = rare(300_000, positives)
    data = dataset(frame)
    splits = splits_of(frame, most_rows=15_000)
    assert data.target[splits.refit].sum() + data.target[np.setdiff1d(splits.holdout, splits.refit)].sum() == positives
    for fold in splits.folds:
        assert data.target[fold.train].sum() >= 45
        assert data.target[fold.valid].sum() >= 12
    assert data.target[splits.holdout].sum() >= 45 or not len(splits.holdout)
    weights = Problem.of(data, None, splits, 0).weight
    assert weights[np.union1d(splits.refit, splits.holdout)].sum() == pytest.approx(len(frame), rel=0.001)


@pytest.mark.parametrize(
    ("frame", "settings"),
    [(table(rows=200), {}), (table(), {}), (table(), {"test": table(seed=1)}), (drifting(), {})],
    ids=["cross_validation", "holdout", "fixed_holdout", "forward"],
)
def test_every_protocol_refuses_a_scored_row_that_trains(frame, settings):
    data, (problem, _) = dataset(frame, **settings), problem_of(frame, **settings)
    first, *others = problem.splits.folds
    scored = protocol_of(data, problem).scoring_folds[0].holdout[:1]
    leaking = replace(problem.splits, folds=[replace(first, train=np.append(first.train, scored)), *others])
    with pytest.raises(LeakError):
        protocol_of(data, replace(problem, splits=leaking))


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([(np.arange(700), np.arange(700))], "No fold in cv"),
        ((np.arange(500), np.arange(500, 700)), "Put it in a list"),
        ([(np.arange(700) % 2, 1 - np.arange(700) % 2)], "make it boolean"),
        (GroupKFold(3), "Name the column of groups"),
    ],
)
def test_a_mistake_in_cv_is_named(cv, message):
    with pytest.raises(TunerError, match=message):
        splits_of(table(), cv)
