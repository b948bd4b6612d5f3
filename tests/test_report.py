import json
import shutil
import subprocess
import tomllib

import pytest
from playwright.sync_api import expect, sync_playwright
from support import TUNER, cli, table, tune

import tuner.report.plots

NAMES = {"a": "<b>x</b>", "b": "$a_b$", "c": "<script>alert(1)</script>"}


@pytest.fixture(scope="module")
def study():
    return tune(table("multiclass").rename(columns=NAMES), trials=5, pruning=False)


def facts_of(result):
    return json.loads(result.report_path.with_name("report.json").read_text())


def test_the_page_is_self_contained_and_escapes_names(study):
    page = study.report_path.read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<script" not in page
    assert "http" not in page.replace("http-equiv", "").split("base64,")[0]
    assert page.count("<img") == page.count('src="data:image/png') >= 8


def test_the_figures_match_the_result(study):
    facts = facts_of(study)
    assert facts["score"]["value"] == study.score.value
    assert next(iter(facts["importance"])) == "<b>x</b>"
    assert sum(map(sum, facts["quality"]["confusion"])) == facts["validation"]["scored_rows"]
    assert next(row["low"] for row in facts["baselines"] if row["name"] == "constant") > 0
    for item in facts["advice"]:
        assert set(tomllib.loads(item["paste"])) <= {"trials", "space"}


def test_a_short_budget_still_has_the_key_plots(study):
    assert set(tuner.report.plots.draw_all(facts_of(study) | {"is_full": False})) == {"gap", "convergence"}


@pytest.mark.slow
def test_deep_adds_the_experiments_and_keeps_the_score():
    result = tune(table(), trials=1, space={"max_depth": 3, "derived": "none"})
    done = cli("report", result.name, "--deep")
    assert done.out.strip() == str(result.report_path)
    facts = facts_of(result)
    assert facts["score"]["value"] == result.score.value
    assert [len(facts["experiments"][key]) for key in ("sweep", "levers", "losses", "rows")] == [5, 7, 7, 4]
    assert len(facts["baselines"]) == 4
    assert cli("report", result.name).status == 0
    assert len(facts_of(result)["baselines"]) == 4


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_opens_through_the_mlflow_ui(study):
    from support import free_port

    server = subprocess.Popen([*TUNER, "ui", study.name, "--port", str(free_port())], stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 2400, "height": 900})
            page.set_default_timeout(60_000)
            page.goto(server.stdout.readline().strip())
            expect(page.get_by_role("gridcell", name=study.verdict, exact=True)).to_be_visible(timeout=60_000)
            page.get_by_role("link", name=f"{study.name} run 1").click()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("report.html").first.click()
            report = page.frame_locator("iframe").first
            expect(report.locator("h1")).to_be_visible(timeout=60_000)
            for name in NAMES.values():
                expect(report.get_by_text(name, exact=True).first).to_be_visible()
            page.set_viewport_size({"width": 380, "height": 800})
            page.goto(study.report_path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
    finally:
        server.terminate()
        server.wait()
