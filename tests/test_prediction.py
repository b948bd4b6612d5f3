import importlib
import json
import pickle
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
from support import cli, fit_once, mlflow_runs, table, tune

import tuner
from tuner import TunerError
from tuner.features.recipes import DERIVED
from tuner.store.uris import local_uri

NAMES = {"a": "a[0]", "b": "x:y", "c": "a b", "kind": "größe"}


def awkward(task="regression", seed=0):
    rng, frame = np.random.default_rng(seed), table(task, seed=seed).rename(columns=NAMES)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=700), "D")
    return frame.assign(
        **{
            "a_b": rng.integers(9, size=700),
            "Attendance_%": rng.choice(["007", "012"], 700),
            "day": days.strftime("%d/%m/%Y"),
        }
    )


@pytest.fixture(scope="module")
def study():
    return tune(awkward(), trials=6, backends=["lightgbm", "xgboost", "sklearn"], pruning=False)


@pytest.fixture
def pyfunc(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri())
    return mlflow.pyfunc.load_model


def test_rows_in_any_shape(study):
    rows = awkward(seed=1).head(30)
    expected = study.model.predict(rows)
    spellings = [
        rows[rows.columns[::-1]].assign(extra="x"),
        rows.astype({"a_b": str, "größe": "category"}),
        rows.astype({"a_b": "Int64", "Attendance_%": int}),
        rows.astype({"a_b": float}).assign(day=pd.to_datetime(rows["day"], dayfirst=True)),
        rows.assign(day=pd.to_datetime(rows["day"], dayfirst=True).dt.strftime("%Y-%m-%d")),
        rows.astype(object).where(rows.notna(), None).to_dict("records"),
        rows.drop(columns="y").to_numpy(),
    ]
    for spelling in spellings:
        np.testing.assert_allclose(study.model.predict(spelling), expected)
    assert [study.model.predict(row)[0] for row in rows.to_dict("records")] == pytest.approx(expected)
    assert study.model.predict(rows.head(0)).shape == (0,)


def test_an_unseen_category_counts_as_missing(study):
    rows = awkward().head(5)
    np.testing.assert_array_equal(
        study.model.predict(rows.assign(größe="mauve")), study.model.predict(rows.assign(größe=None))
    )


def test_bad_rows_name_the_column(study):
    with pytest.raises(TunerError, match="no column 'x:y'"):
        study.model.predict(awkward().drop(columns="x:y"))
    with pytest.raises(TunerError, match=r"'a_b' holds numbers.*'many'"):
        study.model.predict(awkward().assign(a_b="many"))


def test_every_way_of_loading_agrees(study, pyfunc, tmp_path, monkeypatch):
    rows, package = awkward(seed=1).astype({"größe": "category", "a_b": "Int64"}), f"{study.name}_model"
    assert cli("export", study.name, tmp_path / package).status == 0
    monkeypatch.syspath_prepend(tmp_path)
    models = [tuner.load(study.name), tuner.load(study.model_uri), tuner.load(tmp_path / package)]
    models += [
        importlib.import_module(package).load(),
        pyfunc(f"models:/{study.name}@champion"),
        pickle.loads(pickle.dumps(study.model)),
    ]
    for model in models:
        np.testing.assert_array_equal(model.predict(rows), study.model.predict(rows))
    np.testing.assert_array_equal(
        pyfunc(f"models:/{study.name}@single").predict(rows), study.single_model.predict(rows)
    )
    bounds = pyfunc(study.model_uri).predict(rows, params={"interval": 0.8})
    np.testing.assert_array_equal(bounds[["lower", "upper"]], study.model.predict_interval(rows, 0.8))


def test_every_complete_trial_loads(study, pyfunc):
    rows = awkward(seed=1)
    for uri in study.trials["model_uri"]:
        assert np.corrcoef(pyfunc(uri).predict(rows), rows["y"])[0, 1] > 0.85


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (1, 2), ("no", "yes"), (10, 2, 33)], ids=str)
@pytest.mark.slow
def test_labels_come_back_as_they_were(labels, pyfunc, tmp_path):
    frame = table()
    frame["y"] = np.array(labels)[pd.qcut(frame["y"], len(labels), labels=False)]
    frame.to_csv(tmp_path / "t.csv", index=False)
    result = tune(tmp_path / "t.csv", trials=1, task="multiclass")
    assert result.model.classes_.tolist() == sorted(labels)
    for model in (result.model, tuner.load(result.name), pyfunc(result.model_uri)):
        predicted = model.predict(frame)
        assert type(predicted.tolist()[0]) is type(labels[0])
        assert np.mean(predicted == frame["y"]) > 0.8
    shares = pyfunc(result.model_uri).predict(frame, params={"probabilities": True})
    assert list(shares) == ["prediction", *(f"probability_{label}" for label in sorted(labels))]


def test_explanations_add_up_by_the_users_columns(study):
    rows = awkward(seed=1).head(40)
    parts = study.model.explain(rows)
    np.testing.assert_allclose(parts.sum(axis=1), study.model.predict(rows), atol=1e-3)
    assert parts[study.model.schema.names].abs().mean().idxmax() == "a[0]"


def test_predict_reads_any_spelling_and_keeps_text_as_text(study, tmp_path):
    rows = awkward(seed=1).assign(id=["=1+1", *(f"{n:05}" for n in range(699))])
    rows.assign(day=pd.to_datetime(rows["day"], dayfirst=True)).to_csv(
        tmp_path / "new.csv", sep=";", decimal=",", index=False, date_format="%m/%d/%Y"
    )
    done = cli(
        "predict",
        study.name,
        tmp_path / "new.csv",
        "--carry",
        "id",
        "--interval",
        0.9,
        "--output",
        tmp_path / "out.csv",
    )
    assert done.status == 0, done.err
    scored = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert list(scored) == ["id", "prediction", "lower", "upper"]
    assert scored["id"][:2].tolist() == ["'=1+1", "00000"]
    np.testing.assert_allclose(scored["prediction"], study.model.predict(rows))


def test_predict_streams_and_a_failure_loses_nothing(study, tmp_path, monkeypatch):
    monkeypatch.setattr("tuner.data.reading._BATCH_CELLS", 1000)
    rows, source, output = awkward().astype({"a_b": object}), tmp_path / "new.csv", tmp_path / "out.csv"
    rows.to_csv(source, index=False)
    assert cli("predict", study.name, source, "--output", output).status == 0
    rows.loc[650, "a_b"] = "many"
    rows.to_csv(source, index=False)
    assert cli("predict", study.name, source, "--output", output).status == 2
    np.testing.assert_allclose(pd.read_csv(output)["prediction"], study.model.predict(awkward()))


def test_one_row_from_the_shell(study):
    row = awkward().dropna().drop(columns="y").iloc[0]
    for words in (list(row), [f"{name}={value}" for name, value in row.items()]):
        done = cli("predict", study.name, "--json", "--row", *words)
        assert json.loads(done.out)["predictions"][0]["prediction"] == pytest.approx(study.model.predict(row)[0])


def test_export_replaces_only_an_export(study, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "__init__.py").write_text("precious")
    assert cli("export", study.name, mine).status == 2
    assert (mine / "__init__.py").read_text() == "precious"
    assert (
        cli("export", study.name, tmp_path / "out").status
        == cli("export", study.name, tmp_path / "out", "--single").status
        == 0
    )
    assert len(tuner.load(tmp_path / "out").members) == 1
    assert not any(
        word in (tmp_path / "out" / "requirements.txt").read_text() for word in ("tuner", "optuna", "mlflow")
    )


@pytest.mark.parametrize("derived", ["none", "neighbours"])
@pytest.mark.slow
def test_an_export_says_whether_it_holds_training_rows(derived, tmp_path):
    done = cli("export", tune(table(), trials=1, space={"derived": derived}).name, tmp_path / "out")
    for text in (done.out, (tmp_path / "out" / "README.md").read_text()):
        assert ("training rows" in text) == (derived == "neighbours")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda text: text.replace(b'"format_version": 2', b'"format_version": 99'), "Upgrade"),
        ("model.json", lambda text: text.replace(b"green", b"greem"), "damaged"),
        ("member-0.npz", lambda text: text[:100], "damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(study, file, change, message, tmp_path):
    shutil.copytree(study.report_path.parents[1] / "champion", folder := tmp_path / "model")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(TunerError, match=message):
        tuner.load(folder)


def test_the_callers_mlflow_is_left_alone(pyfunc):
    mlflow.lightgbm.autolog()
    try:
        with mlflow.start_run(experiment_id=mlflow.create_experiment("mine", "unused")) as mine:
            result = tune(table())
            assert (mlflow.active_run().info.run_id, mlflow.get_tracking_uri()) == (mine.info.run_id, local_uri())
    finally:
        mlflow.lightgbm.autolog(disable=True)
    assert [len(runs) for runs in (*mlflow_runs("mine"), *mlflow_runs(result.name))] == [1, 0, 1, 2]


@pytest.mark.parametrize("derived", DERIVED)
def test_a_row_alone_scores_as_in_a_batch_with_derived_columns(derived):
    problem, result = fit_once(table(), "lightgbm", derived=derived, encoding="target")
    rows = problem.matrix[:300]
    np.testing.assert_allclose(result.member.raw_output(rows[:1]), result.member.raw_output(rows)[:1])
