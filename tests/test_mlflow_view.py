"""What a colleague finds in MLflow: scores by name, logged models, descriptions and the saved view."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from support import TUNER, chromium, cli, free_port, mlflow_runs, table, tune

import tuner
from tuner.store.client import connect
from tuner.store.descriptions import of_run
from tuner.store.uris import local_uri

HOSTILE = "<script>alert(1)</script>"


def orders():
    days = pd.Timestamp("2020") + pd.to_timedelta(np.arange(700) * 37 % 500, "D")
    return table().rename(columns={"a": " Avg Price ", "b": HOSTILE}).assign(built=days.strftime("%d/%m/%Y"))


@pytest.fixture(scope="module")
def study():
    """Its first run is by another metric."""
    first = tune(orders(), trials=1, metric="rmse", max_rounds=3)
    return tune(orders(), name=first.name, trials=3, metric="mae", pruning=False, encoding="utf-8")


@pytest.fixture
def tracked(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri())


def runs_of(study):
    parents, children = mlflow_runs(study.name)
    [parent] = [run for run in parents if run.info.run_id == study.run_id]
    return parent, [run for run in children if run.data.tags["mlflow.parentRunId"] == study.run_id]


def test_a_column_has_one_meaning(study):
    parent, children = runs_of(study)
    assert parent.data.metrics["holdout_mae"] == parent.data.metrics["score"] == study.score.value
    for child in children:
        assert set(child.data.metrics) & set(parent.data.metrics) == {"validation_mae", "train_mae", "validation_score"}
        assert not set(child.data.params) & set(parent.data.params)
        assert child.data.metrics["validation_mae"] == study.trials["score"][int(child.data.tags["tuner.trial"])]
    every = [run.info.run_name for runs in mlflow_runs(study.name) for run in runs]
    assert len(set(every)) == len(every)


def test_the_saved_view_has_only_comparable_runs(study):
    parent, children = runs_of(study)
    marks = connect().get_experiment(parent.info.experiment_id).tags
    views = [json.loads(value) for key, value in marks.items() if key.startswith("mlflow.sharedViewState.")]
    [state] = [json.loads(view["state"]) for view in views if " by mae" in view["name"]]
    shown = connect().search_runs([parent.info.experiment_id], state["searchFilter"])
    assert {run.info.run_id for run in shown} == {run.info.run_id for run in [parent, *children]}
    assert (state["orderByKey"], state["orderByAsc"]) == ("metrics.`validation_mae`", True)


def test_a_parent_says_whether_the_champion_moved_and_why(study):
    marks = runs_of(study)[0].data.tags
    assert marks["became_champion"] == "yes"
    assert f"became `@champion`: {study.summary['comparison']}" in marks["mlflow.note.content"]
    assert f"trial {study.summary['best_trial']['number']}, lightgbm" in marks["mlflow.note.content"]
    assert "trials (3 asked for)" in marks["mlflow.note.content"]


def test_a_name_stays_text_in_a_description(study):
    text = of_run(study.summary | {"reason": "![x](//example.test/x.png) <img src=x> @someone", "code": None})
    assert not re.search(r"!\[|<img|@someone", text)


def test_final_models_are_logged_models_with_their_own_scores(study):
    parent, _ = runs_of(study)
    found = connect().search_logged_models([parent.info.experiment_id], f"source_run_id = '{study.run_id}'")
    scores = {(model.name, metric.key): metric.value for model in found for metric in model.metrics}
    assert scores["champion", "holdout_mae"] == study.score.value
    assert scores["single", "single_holdout_mae"] == study.leaderboard["score"][1]


def test_a_versions_description_has_code_that_loads_it(study, tracked):
    version = connect().get_model_version_by_alias(study.name, "champion")
    assert version.description.startswith(str(study.score))
    assert f"**Verdict:** {study.verdict}" in version.description
    assert "champion" not in version.tags.values()
    code = "\n".join(re.findall("^    (?!mlflow.set_tracking_uri)(.*)", version.description, re.M))
    exec(code, variables := {"rows": orders()})
    assert f"mlflow.set_tracking_uri({local_uri()!r})" in version.description
    assert np.array_equal(variables["model"].predict(orders()), study.model.predict(orders()))


def test_a_model_has_a_schema_and_an_example_and_still_takes_raw_rows(study, tracked):
    model, rows = mlflow.pyfunc.load_model(study.model_uri), orders().drop(columns="y")
    assert model.metadata.get_input_schema().input_names() == study.model.schema.names
    assert np.array_equal(model.predict(model.input_example), study.model.predict(model.input_example))
    assert model.input_example.notna().all(axis=None)
    for raw in (rows, rows.rename(columns=str.upper), rows.astype({"kind": "category"}), rows.to_numpy()):
        assert np.array_equal(model.predict(raw), study.model.predict(rows))
    assert np.array_equal(tuner.load(f"runs:/{study.run_id}/champion").predict(rows), study.model.predict(rows))


@pytest.mark.slow
def test_other_models_in_the_process_still_have_their_schemas_enforced(study, tracked, tmp_path):
    from sklearn.linear_model import LinearRegression

    mlflow.pyfunc.load_model(study.model_uri)
    X = table()[["a", "b"]]
    theirs = {"signature": mlflow.models.infer_signature(X), "pip_requirements": []}
    mlflow.sklearn.save_model(LinearRegression().fit(X, X["a"]), tmp_path / "theirs", **theirs)
    with pytest.raises(mlflow.MlflowException, match="Failed to enforce schema"):
        mlflow.pyfunc.load_model(tmp_path / "theirs").predict(X[["a"]])


@pytest.mark.slow
def test_deleting_a_study_deletes_its_logged_models():
    result = tune(table(), trials=1)
    experiment_id = runs_of(result)[0].info.experiment_id
    artifacts = Path(connect().get_experiment(experiment_id).artifact_location.removeprefix("file://"))
    assert list(artifacts.glob("models/*"))
    assert cli("delete", result.name, "--yes").status == 0
    assert not artifacts.exists()
    assert not connect().search_logged_models([experiment_id])


@pytest.mark.parametrize("port", [99999, -1])
def test_a_port_that_cannot_exist_is_a_mistake(port):
    done = cli("ui", f"--port={port}")
    assert (done.status, f"There is no port {port}" in done.err) == (2, True)


@pytest.fixture
def page(study):
    server = subprocess.Popen([*TUNER, "ui", study.name, "--port", str(free_port())], stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 2400, "height": 1200})
            page.set_default_timeout(60_000)
            expect.set_options(timeout=60_000)
            page.goto(server.stdout.readline().strip())
            yield page
    finally:
        server.terminate()
        server.wait()


@pytest.mark.slow
@chromium
def test_a_colleague_finds_the_score_the_report_and_the_model_in_a_browser(study, page):
    def sees_the_view():
        for column in ("holdout_mae", "validation_mae", "learning_rate"):
            expect(page.get_by_role("columnheader", name=column).first).to_be_visible()
        expect(page.get_by_role("gridcell", name=study.verdict, exact=True)).to_be_visible()
        expect(page.get_by_text("4 matching runs")).to_be_visible()

    sees_the_view()
    page.get_by_role("link", name=f"{study.name} run 2").click()
    expect(page.get_by_text(re.compile(r"version \d became @champion"))).to_be_visible()
    page.go_back()
    sees_the_view()
    page.reload()
    sees_the_view()

    for row in (1, 2):
        page.locator(".ag-row input[type=checkbox]:visible").nth(row).click()
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("link", name="validation_mae_by_round").click()
    expect(page.locator(".scatterlayer .trace")).to_have_count(4)  # each curve, raw and smoothed

    page.get_by_role("link", name="Runs", exact=True).first.click()
    sees_the_view()
    page.get_by_role("link", name=f"{study.name} run 2").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("report.html", exact=True).first.click()
    report = page.frame_locator("iframe").first
    expect(report.get_by_text("Does it overfit?")).to_be_visible()
    expect(report.get_by_text(HOSTILE, exact=True).first).to_be_visible()

    page.get_by_role("link", name="Models", exact=True).click()
    expect(page.get_by_role("columnheader", name="holdout_mae").first).to_be_visible()
    page.locator(f"a[href$='/versions/{study.summary['version']}']").first.click()
    expect(page.get_by_text(str(study.score))).to_be_visible()
    expect(page.locator("pre", has_text=f"load_model('{study.model_uri}')")).to_be_visible()
    expect(page.get_by_text("Inputs (5)")).to_be_visible()
