"""No model, trial model, export or report holds a training row, unless `neighbours` was asked for."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from support import cli, dataset, kinds, table, tune

import tuner
from tuner.features.centres import random_centres
from tuner.features.rows import Rows
from tuner.features.target_encoding import target_encoding
from tuner.runtime.features import Coordinates, Lookup, apply_steps, combination_keys
from tuner.runtime.files import load_model

FREQUENT = [f"regular{number}@example.com" for number in range(25)]


def customers(rows=900, seed=0):
    """Six continuous columns, so that no random point meets a row by chance."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)).round(6), columns=list("abcdef"))
    rare = [f"rare{seed}x{number // 2}@example.com" for number in range(rows // 2)]
    frame["email"] = rng.permutation([*rare, *rng.choice(FREQUENT, rows - len(rare))])
    frame["shop"] = rng.choice([f"shop {number}" for number in range(15)], rows)
    signal = np.sin(2 * frame["a"]) * frame["b"] + frame["c"] + frame["email"].str.startswith("rare")
    return frame.assign(y=(1000 + 10 * signal + rng.normal(size=rows)).round(6))


def recovered_share(model, frame):
    """The share of the rows that some stored array holds as a point."""
    share = 0.0
    for member in model.all_members:
        matrix = model.schema.encode(frame)
        for step in member.features.steps:
            if isinstance(step, Coordinates):
                plain = step.columns < len(model.schema.sources)  # encodings differ between training and prediction
                rows = step.locate(matrix)[:, plain]
                for stored in vars(step).values():
                    if stored.ndim == 2 and stored.shape[1] == len(plain):
                        distances, _ = cKDTree(stored[:, plain]).query(rows, p=np.inf)
                        share = max(share, np.mean(distances <= 1))
            matrix = apply_steps([step], matrix)
    return share


def numbers_in(path):
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return np.concatenate([np.zeros(0), *(array.astype(float).ravel() for array in arrays.values())])
    return np.array(re.findall(rb"-?\d+\.\d{3,}", path.read_bytes()), float)


def test_a_default_study_publishes_none_of_its_rows(own_home, tmp_path):
    frame = customers()
    quick = {"cv": 2, "max_rounds": 100, "n_jobs": 1, "progress": False}
    result = tuner.tune(frame, "y", name="orders", trials=14, pruning=False, **quick)
    assert {"kernel", "none"} <= set(result.trials["derived"]) and "neighbours" not in set(result.trials["derived"])
    assert "pairs" in set(result.trials["encoding"])
    assert "training rows" not in cli("export", "orders", tmp_path / "orders_model").out
    published = [own_home / "artifacts", tmp_path / "orders_model", result.report_path.parent]
    files = [path for folder in published for path in folder.rglob("*") if path.is_file()]

    models = [load_model(path.parent) for path in files if path.name == "model.json"]
    assert len(models) >= 14 + 2
    assert max(recovered_share(model, frame) for model in models) < 0.005
    for path in [*files, own_home / "mlflow.db", own_home / "optuna.db"]:
        assert not re.search(rb"rare0x\d+@", path.read_bytes()), path
    for path in (path for path in files if path.suffix in (".npz", ".json", ".html", ".md")):
        stored = numbers_in(path)
        for column in ("a", "y"):  # a median or an extreme is some row's value, but a column is many
            is_found = np.isin(frame[column], stored) | np.isin(frame[column].astype(np.float32), stored)
            assert is_found.sum() <= 5, (path, column)
    assert "stores_rows" not in kinds(result)


def test_neighbours_are_stored_only_on_request_and_tune_says_so(capsys):
    frame = customers()
    result = tune(frame, space={"derived": "neighbours"}, max_rounds=50, progress=True)
    assert recovered_share(result.model, frame) > 0.99  # which shows that the search above would find rows
    assert "stores_rows" in kinds(result)
    assert "training rows and their targets" in capsys.readouterr().err


@pytest.mark.slow
def test_a_champion_with_neighbours_gives_way_when_they_are_no_longer_asked_for():
    first = tune(customers(), space={"derived": "neighbours"}, max_rounds=50)
    second = tune(customers(seed=1), name=first.name, max_rounds=50)
    assert second.summary["promoted"]
    assert "neighbours" not in set(second.trials["derived"])


def test_rare_and_unseen_levels_share_one_code_that_is_not_missing():
    [column] = [each for each in dataset(customers(), missing_values=["?"]).schema.columns if each.name == "email"]
    assert sorted(column.levels) == sorted(FREQUENT)
    codes = column.read(pd.Series(["rare0x1@example.com", "new@example.com", FREQUENT[0], None, "", "?"]))
    np.testing.assert_array_equal(codes, [25, 25, column.levels.index(FREQUENT[0]), np.nan, np.nan, np.nan])


def test_the_pooled_level_is_learned_and_saved():
    result = tune(customers(), drop=list("abcdef"), group="none")
    rows = pd.DataFrame({"email": ["new@example.com", FREQUENT[0]], "shop": "shop 1"})
    new, regular = tuner.load(result.name).predict(rows)
    assert new - regular > 3
    saved = json.loads((result.report_path.parents[1] / "champion" / "model.json").read_text())
    assert len(saved["columns"][0]["levels"]) == len(FREQUENT)


def test_many_stray_texts_among_numbers_are_not_kept():
    frame = table().astype({"b": object})
    frame.loc[:24, "b"] = [f"ask person{number}" for number in range(25)]
    schema = dataset(frame).schema
    assert "person" not in repr(schema)
    assert np.isnan(schema.encode(frame)[:, 1]).sum() == 25


def test_a_column_of_few_levels_keeps_a_rare_one_but_not_a_dozen():
    frame = table()
    frame.loc[0, "kind"] = "violet"
    assert "violet" in dataset(frame).schema.columns[-1].levels
    frame.loc[:11, "kind"] = [f"person{number}@example.com" for number in range(12)]
    assert sorted(dataset(frame).schema.columns[-1].levels) == ["blue", "green", "grey", "red"]


@given(st.integers(0, 1000), st.integers(3, 60), st.booleans())
def test_an_encoding_stores_only_levels_and_pairs_of_three_rows(seed, levels, with_pairs):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(levels, size=(120, 2)).astype(np.float32)
    rows = Rows(matrix, rng.normal(size=120), None, np.arange(120), [0, 1], 0)
    step, _ = target_encoding(rows, np.ones(2) if with_pairs else None)
    assert isinstance(step, Lookup) and len(step.table) == len(step.keys) + 1
    counts = pd.Series(combination_keys(matrix, step.combinations).ravel()).value_counts()
    assert set(step.keys) == set(counts.index[counts >= 3])


@pytest.mark.parametrize("rows", [4, 11, 13, 40, 3000])
def test_centres_avoid_the_rows_even_outliers_and_copies(rows):
    points = np.random.default_rng(0).normal(0, 80, (rows, 6)).round()
    points[0] = 900
    points = np.vstack([points, *[points[:2]] * 20]).astype(np.float32)
    distances, _ = cKDTree(random_centres(points, 600)).query(points, p=np.inf)
    assert distances.min() > 2
