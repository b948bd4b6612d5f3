import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit
from support import dataset, table
from tuner.data.splits import make_splits


def splits_of(frame, cv=None, **settings):
    return make_splits(dataset(frame, **settings), cv, 5, None, 0)


def all_folds(splits):
    return [fold for search in splits.searches for fold in search]


@given(st.integers(10, 1500), st.sampled_from(["regression", "binary", "multiclass"]), st.integers(1, 3))
def test_no_row_or_copy_is_on_two_sides(rows, task, copies):
    splits = splits_of(pd.concat([table(task, rows)] * copies))
    for fold in all_folds(splits):
        train, valid, holdout = (set(part % rows) for part in (fold.train, fold.valid, fold.holdout))
        assert train
        assert valid
        assert not (train & valid or train & holdout or valid & holdout)
    assert len(splits.refit) == rows * copies


@given(st.integers(800, 3000), st.integers(1, 9000))
def test_appending_never_moves_a_searched_row_into_the_holdout(rows, appended):
    frame = table(rows=rows + appended)
    before, after = (splits_of(part).searches[0][0].holdout for part in (frame[:rows], frame))
    assert len(before)
    assert set(after[after < rows]) <= set(before)


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(2, size=2000), "y": rng.integers(2, size=2000)})
    assert len(set(dataset(frame).keys)) == 2000


def test_folds_are_stratified():
    frame = table(rows=1000).assign(y=np.arange(1000) % 10 == 0)
    counts = [frame["y"].iloc[fold.valid].sum() for fold in splits_of(frame).searches[0]]
    assert np.ptp(counts) <= 1


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
@pytest.mark.parametrize("rows", [200, 2000])
def test_groups_stay_together(rows, cv):
    groups = np.arange(rows) // 5
    for fold in all_folds(splits_of(table(rows=rows).assign(g=groups), cv, group="g")):
        assert not set(groups[fold.train]) & set(groups[np.append(fold.valid, fold.holdout)])


@pytest.mark.parametrize("rows", [100, 2000])
def test_the_past_predicts_the_future(rows):
    time = np.random.default_rng(0).permutation(rows) // 3
    for fold in all_folds(splits_of(table(rows=rows).assign(t=time), time_column="t")):
        assert time[fold.train].max() < time[fold.valid].min()
        assert time[fold.valid].max() < time[fold.holdout].min(initial=rows)


def test_an_ordered_splitter_keeps_the_last_rows_back():
    assert splits_of(table(rows=1000), TimeSeriesSplit(3)).searches[0][0].holdout.tolist() == list(range(800, 1000))


def test_predefined_folds_name_the_rows_as_given():
    frame, parts = table(rows=300), np.arange(300) % 3
    frame.loc[:9, "y"] = np.nan
    for part, fold in enumerate(splits_of(frame, PredefinedSplit(parts)).searches[0]):
        assert set(parts[10:][fold.valid]) == {part}


def test_the_users_own_tables():
    splits = splits_of(table(rows=300), validation=table(rows=100, seed=1), test=table(rows=50, seed=2))
    [[fold]] = splits.searches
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
        for fold in all_folds(splits):
            assert not set(fold.train % rows) & set(np.append(fold.valid, fold.holdout) % rows)
