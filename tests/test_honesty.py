import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error
from support import ROOT, dataset, kinds, problem_of, rare, rmse, table, tune

import tuner
from tuner.features.recipes import DERIVED, learn_steps
from tuner.store import snapshot
from tuner.store.home import StudyFolder
from tuner.training.folds import training_rows

PLAIN = {"start": "constant", "derived": "none", "extra_trees": False, "loss": "squared"}


def customers(count=300, seed=0):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(rng.normal(size=(count, 5)), columns=list("abcde"))
    people["y"] = (people["a"] + rng.normal(size=count) > 0).astype(int)
    rows = people.assign(who=[f"c{n}" for n in range(count)]).loc[np.repeat(range(count), 5)]
    rows[list("abcde")] += rng.normal(0, 0.02, (len(rows), 5))
    return rows.assign(city=rng.choice([f"city {n}" for n in range(30)], len(rows)))


def baselines_of(result):
    facts = json.loads(result.report_path.with_name("report.json").read_text())
    return {row["name"]: row for row in facts["baselines"]}


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.slow
def test_noise_has_no_signal(seed):
    noise = np.random.default_rng(seed).integers(2, size=300)
    result = tune(table(rows=300).assign(y=noise), metric="roc_auc", trials=4)
    assert result.verdict == "no_signal"
    assert result.score.low < 0.5 < result.score.high


@pytest.mark.parametrize(
    ("task", "copy"), [("regression", lambda y: y * 60 + 3), ("binary", lambda y: y.map({"yes": 1, "no": 0}))]
)
def test_a_copy_of_the_target_is_left_out(task, copy):
    frame = table(task).assign(outcome=lambda rows: copy(rows["y"]))
    assert kinds(data := dataset(frame))["target_leak"] == ["outcome"]
    assert "outcome" not in data.schema.names
    assert dataset(frame, keep="outcome").schema.names[-1] == "outcome"


@pytest.mark.parametrize("task", ["regression", "multiclass"])
@pytest.mark.slow
def test_a_near_copy_stays_and_is_suspect(task):
    frame = table(task).assign(outcome=lambda rows: rows["y"])
    frame.loc[:6, "outcome"] = frame["y"].to_numpy()[100:107]
    result = tune(frame, max_rounds=200)
    assert (result.verdict, kinds(result)["target_leak"]) == ("suspect_leak", ["outcome"])
    assert result.summary["without_suspects"] > result.score.value


@pytest.mark.slow
def test_keep_vouches_for_a_suspect():
    frame = table().assign(cost=lambda rows: rows["y"] + np.random.default_rng(1).normal(0, 0.1, 700))
    assert "`keep`" in tune(frame).summary["reason"]
    assert tune(frame, keep="cost").verdict == "good"
    assert tuner.tune(ROOT / "studies" / "product_price.toml", trials=2, progress=False).verdict != "suspect_leak"


def test_a_leak_spread_over_several_columns_is_named():
    rng, frame = np.random.default_rng(1), table("multiclass", rows=2000, noise=1.5)
    cause = rng.integers(2, size=2000)
    flags = {f"{label}_{n}": (frame["y"] == label) & (cause == n) for label in ("low", "high") for n in (0, 1)}
    result = tune(frame.assign(**flags), max_rounds=50)
    assert (result.verdict, set(kinds(result)["target_leak"])) == ("suspect_leak", set(flags))

    frame, tax = table(rows=2000), rng.normal(0, 3, 2000)
    assert set(dataset(frame.assign(tax=tax, net=frame["y"] - tax)).suspects) == {"tax", "net"}


def test_a_product_with_a_discount_is_a_leak():
    rng, frame = np.random.default_rng(0), table(rows=2000)
    parts = {"units": frame["y"], "price": rng.uniform(5, 6, 2000), "discount": rng.choice([0, 0.1, 0.25], 2000)}
    sales = frame.assign(**parts, y=parts["units"] * parts["price"] * (1 - parts["discount"]))
    assert set(dataset(sales).suspects) == set(parts)


def test_a_strong_predictor_of_a_rare_class_is_no_leak_but_a_sure_one_is():
    frame = rare(100_000, 40)
    assert dataset(frame).suspects == []
    assert dataset(frame.assign(refund=frame["y"] * (20 + frame["a"]))).suspects == ["refund"]


def test_a_small_tables_score_is_the_winners_wherever_it_stands_in_a_grid():
    bad = [PLAIN | {"n_estimators": 2, "learning_rate": 0.01, "max_depth": depth} for depth in (1, 2, 3, 4)]
    result = tune(table(rows=400), candidates=[*bad, {"learning_rate": 0.1}], trials=5, cv=None)
    fresh = table(rows=5000, seed=1)
    lower, upper = result.model.predict_interval(fresh, 0.9).T
    assert result.verdict == "good"
    assert 0.95 * result.score.low < rmse(result.model, fresh) < result.score.high < 1
    assert 0.85 < fresh["y"].between(lower, upper).mean() < 0.97


def test_rows_shared_with_the_test_table_train_no_model():
    frame = table(rows=1000, noise=3)
    space = PLAIN | {"n_estimators": 100, "learning_rate": 0.3, "min_samples_leaf": 1}
    with pytest.warns(UserWarning, match="400 rows are also in `test`"):
        result = tune(frame, test=frame[:400], space=space)
    assert result.score.value == pytest.approx(rmse(result.model, frame[:400]))
    assert result.score.low < rmse(result.model, table(rows=5000, seed=1, noise=3)) < result.score.high


def test_baselines_get_a_threshold_of_their_own():
    frame = table(rows=6000, noise=4)
    baselines = baselines_of(tune(frame.assign(y=frame["y"] > 26), metric="f1"))
    assert baselines["constant"]["score"] > 0.1
    assert abs(baselines["linear model"]["gain"]) < 0.04
    assert baselines["untuned LightGBM"]["gain"] < 0.08


def test_baselines_aim_at_the_quantile():
    frame = table(rows=3000, noise=2)
    result = tune(frame, metric="pinball", quantile=0.9)
    scores = {name: row["score"] for name, row in baselines_of(result).items()}
    assert scores["constant"] < 0.2 * frame["y"].std()
    assert max(scores["linear model"], scores["untuned LightGBM"]) < 1.2 * result.score.value


def test_without_progress_a_dropped_column_is_a_warning():
    with pytest.warns(UserWarning, match="'ref'"):
        tune(table().assign(ref=[f"A-{number}" for number in range(700)]), trials=1)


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


@pytest.mark.parametrize("derived", ["none", *DERIVED])
def test_no_feature_holds_its_own_rows_target(derived):
    rng = np.random.default_rng(1)
    frame = table(rows=1000).assign(y=rng.normal(size=1000), level=[f"l{n}" for n in rng.integers(400, size=1000)])
    problem, _ = problem_of(pd.concat([frame, frame]), group="none")
    _, rows = learn_steps(training_rows(problem, np.arange(2000)), "pairs", derived)
    columns = pd.DataFrame(rows.matrix).loc[:, lambda values: values.std() > 0]
    assert columns.corrwith(pd.Series(rows.target)).abs().max() < 0.15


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
    for fold in snapshot.load_splits(study.generation_path(1)).folds:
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


@pytest.mark.slow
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
