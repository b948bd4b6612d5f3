import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error
from support import dataset, kinds, problem_of, table, tune

from tuner.features.recipes import DERIVED, learn_steps
from tuner.store import snapshot
from tuner.store.home import StudyFolder
from tuner.training.fitting import training_rows

PLAIN = {"start": "constant", "derived": "none", "extra_trees": False, "loss": "squared"}


def customers(count=300, seed=0):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(rng.normal(size=(count, 5)), columns=list("abcde"))
    people["y"] = (people["a"] + rng.normal(size=count) > 0).astype(int)
    rows = people.assign(who=[f"c{n}" for n in range(count)]).loc[np.repeat(range(count), 5)]
    rows[list("abcde")] += rng.normal(0, 0.02, (len(rows), 5))
    return rows.assign(city=rng.choice([f"city {n}" for n in range(30)], len(rows)))


def test_noise_has_no_signal():
    result = tune(table(rows=500).assign(y=np.random.default_rng(1).integers(2, size=500)), metric="roc_auc", trials=6)
    assert result.verdict == "no_signal"
    assert result.score.low < 0.5 < result.score.high


@pytest.mark.parametrize(
    ("task", "copy"), [("regression", lambda y: y * 60 + 3), ("binary", lambda y: y.map({"yes": 1, "no": 0}))]
)
def test_a_copy_of_the_target_is_left_out(task, copy):
    frame = table(task).assign(outcome=lambda rows: copy(rows["y"]))
    assert kinds(data := dataset(frame))["target_leak"] == ["outcome"]
    assert "outcome" not in data.schema.names
    assert dataset(frame, keep="outcome").suspects == ["outcome"]


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_a_near_copy_stays_and_is_suspect(task):
    frame = table(task).assign(outcome=lambda rows: rows["y"])
    frame.loc[:6, "outcome"] = frame["y"].to_numpy()[100:107]
    result = tune(frame)
    assert (result.verdict, kinds(result)["target_leak"]) == ("suspect_leak", ["outcome"])
    assert result.summary["without_suspects"] > result.score.value


def test_ids_go_but_unique_measurements_and_dates_stay():
    rng = np.random.default_rng(0)
    frame = table().sort_values("y").assign(n=range(700), ref=[f"A-{n}" for n in rng.permutation(700)])
    frame = frame.assign(income=rng.permutation(10**5)[:700], when=rng.permutation(pd.date_range("2020", periods=700)))
    assert dataset(frame).schema.names == ["a", "b", "c", "kind", "income", "when"]


def test_repeated_entities_drive_the_score():
    result = tune(customers(), metric="roc_auc")
    assert kinds(result)["repeated_groups"] == ["who"]
    assert 0.65 < result.score.value < 0.93
    assert dataset(customers(), group="none").group_column is None
    assert dataset(customers().drop(columns="who")).group_column is None


def test_duplicates_do_not_flatter():
    result = tune(pd.concat([table(rows=300, noise=3)] * 4))
    assert "duplicate_rows" in kinds(result)
    assert result.score.value > 2.5


def test_drift_over_time_is_named():
    frame = table().assign(day=pd.date_range("2020", periods=700))
    assert "time_order" not in kinds(dataset(frame))
    assert kinds(dataset(frame.assign(y=frame["y"] + np.arange(700) / 100)))["time_order"] == ["day"]


@pytest.mark.parametrize("derived", ["none", *DERIVED])
def test_no_feature_holds_its_own_rows_target(derived):
    rng = np.random.default_rng(1)
    frame = table(rows=1000).assign(y=rng.normal(size=1000), level=[f"l{n}" for n in rng.integers(400, size=1000)])
    problem, _ = problem_of(pd.concat([frame, frame]), group="none")
    _, rows = learn_steps(training_rows(problem, np.arange(2000)), "pairs", derived)
    columns = pd.DataFrame(rows.matrix).loc[:, lambda values: values.std() > 0]
    assert columns.corrwith(pd.Series(rows.target)).max() < 0.15


def test_the_score_equals_a_calculation_by_hand():
    rng = np.random.default_rng(0)
    frame = (
        table(rows=1500)
        .assign(g=rng.integers(300, size=1500), w=rng.uniform(0.1, 5, 1500))
        .set_axis(rng.permutation(1500))
    )
    result = tune(frame, group="g", weight="w", metric="mae")
    study = StudyFolder(result.name)
    judged = np.load(study.run_path(study.latest_finished()) / "judged.npz")
    rows = frame.iloc[judged["rows"]]
    assert result.score.value == pytest.approx(
        mean_absolute_error(rows["y"], judged["predictions"], sample_weight=rows["w"])
    )
    for fold in snapshot.load_splits(study.generation_path(1)).searches[0]:
        assert not set(frame["g"].iloc[np.append(fold.train, fold.valid)]) & set(rows["g"])


def test_holdout_rows_take_no_part_in_any_choice():
    test = table(rows=200, seed=1)
    first, second = (tune(table(), test=rows, trials=4) for rows in (test, test.assign(y=test["y"].to_numpy()[::-1])))
    np.testing.assert_array_equal(first.model.predict(test), second.model.predict(test))
    assert second.score.value > 3 * first.score.value


@pytest.mark.parametrize(
    ("verdict", "space"),
    [
        ("overfit", PLAIN | {"n_estimators": 300, "learning_rate": 0.5, "max_depth": 12, "min_samples_leaf": 1}),
        ("underfit", PLAIN | {"n_estimators": 5, "learning_rate": 0.02, "max_depth": 1}),
        ("good", {}),
    ],
)
def test_verdicts(verdict, space):
    assert tune(table(rows=2000, noise=2), space=space).verdict == verdict


def test_a_wide_gap_alone_is_not_overfitting():
    result = tune(table(rows=2000, noise=0.01), space={"max_depth": 12, "min_samples_leaf": 1}, trials=4)
    assert result.summary["figures"]["train_score"] < 0.75 * result.summary["figures"]["validation_score"]
    assert result.verdict == "good"


def test_a_column_that_only_one_class_has_is_suspect():
    frame = table("binary")
    assert dataset(frame.assign(refund=frame["b"].where(frame["y"] == "yes"))).suspects == ["refund"]


def test_a_copy_of_a_rare_class_is_found():
    frame = table(rows=60_000).assign(y=np.arange(60_000) % 3000 == 0)
    assert "flag" not in dataset(frame.assign(flag=frame["y"])).schema.names


def test_a_measurement_per_entity_is_no_id():
    assert "revenue_per_customer" in dataset(table().assign(revenue_per_customer=np.arange(700) * 37)).schema.names
