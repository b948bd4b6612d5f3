"""The report: what it says, and that it never contradicts itself."""

import copy
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from sklearn.metrics import precision_score, recall_score
from support import ROOT, chromium, cli, facts_of, table, text_of, tune

import tuner
from tuner.report import answers
from tuner.report.charts import charts_of
from tuner.report.page import write_report

NAMES = {"a": "<b>x</b>", "b": "$a_b$", "c": "<script>alert(1)</script>", "kind": "種類"}
QUESTIONS = ["Does it overfit?", "How good is it?", "What do I do next?", "How do I use it?"]


@pytest.fixture(scope="module")
def study():
    return tune(table("multiclass").rename(columns=NAMES), trials=5, pruning=False)


@pytest.fixture(scope="module")
def overfitted():
    space = {"learning_rate": 0.3, "n_estimators": 300, "max_depth": 3, "smoothing": 0, "extra_trees": False}
    return tune(table(noise=3), trials=1, plain=True, space=space)


def drawn(chart):
    axes = Figure().add_subplot()
    chart.draw(axes)
    return axes


def test_the_page_answers_its_questions_in_order(study):
    assert re.findall("<h2>(.*?)</h2>", study.report_path.read_text())[:4] == QUESTIONS


def test_the_page_is_self_contained_and_escapes_names(study):
    page = study.report_path.read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not re.search("<script|<b>|<link|https?://|`", re.sub('base64,[^"]*', "", page))
    assert page.count("<img") == page.count('src="data:image/png') >= 8


def test_the_figures_match_the_result(study):
    facts = facts_of(study)
    assert facts["score"]["value"] == study.score.value
    assert sum(map(sum, facts["quality"]["confusion"])) == facts["validation"]["scored_rows"]
    assert next(row["low"] for row in facts["baselines"] if row["name"] == "constant") > 0


def test_every_chart_has_labelled_axes_and_a_conclusion(study, overfitted):
    for result in (study, overfitted):
        for chart in charts_of(facts_of(result)).values():
            assert chart.conclusion in text_of(result)
            assert not re.search(r"\bnan\b|None", chart.conclusion)
            if chart.draw:
                axes = drawn(chart)
                assert axes.get_xlabel()
                assert axes.get_ylabel()


def test_a_trial_has_one_set_of_numbers(study):
    facts = facts_of(study)
    best, row = facts["best_member"], study.trials.iloc[facts["best_trial"]]
    assert (best["learning_rate"], best["n_estimators"], best["validation"]) == tuple(
        row[["learning_rate", "n_estimators", "score"]]
    )
    member = next(each for each in study.model.about["card"]["members"] if each["trial"] == row["number"])
    assert member["rounds"] == row["n_estimators"]
    chart = charts_of(facts)["convergence"]
    assert f"round {row['n_estimators']}" in chart.conclusion
    assert f"stop: round {row['n_estimators']}" in drawn(chart).get_legend_handles_labels()[1]


def test_the_plain_booster_has_its_own_curve_beside_a_linear_start():
    result = tune(table(), trials=1, space={"start": "linear", "derived": "none"})
    charts = charts_of(facts_of(result))
    assert "starts from a linear model" in charts["convergence"].conclusion
    axes, curve = drawn(charts["convergence_plain"]), facts_of(result)["single"]["curve"]
    assert axes.get_ylim()[0] < min(curve["valid"]) < axes.get_ylim()[1]


def test_fixed_rounds_mark_the_true_best_and_the_words_agree(overfitted):
    facts, text = facts_of(overfitted), text_of(overfitted)
    curve = facts["best_member"]["curve"]
    lowest = int(curve["rounds"][np.argmin(curve["valid"])])
    assert overfitted.verdict == "overfit"
    assert f"lowest near round {lowest}," in overfitted.summary["reason"]
    assert f"best: round {lowest}" in drawn(charts_of(facts)["convergence"]).get_legend_handles_labels()[1]
    assert "n_estimators is fixed at 300" in text
    assert not re.search("harmless|ready to use|holds up", text)


@pytest.mark.parametrize("verdict", answers.HEADLINES)
def test_only_a_good_model_has_a_harmless_gap(overfitted, verdict):
    assert ("harmless" in answers.gap_sentence(facts_of(overfitted) | {"verdict": verdict})) == (verdict == "good")


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_classifier_states_the_threshold_that_it_uses(positive):
    rows, test = (table("binary", 900, seed, noise=2) for seed in (0, 1))
    result = tune(rows, test=test, metric="f1", positive_class=positive, trials=1)
    decision, predicted = result.summary["decision"], result.model.predict(test)
    probabilities = result.model.predict_proba(test)[:, list(result.model.classes_).index(positive)]
    assert decision["threshold"] != 0.5
    assert np.array_equal(predicted == positive, probabilities > decision["threshold"])
    precision, recall = (score(test["y"], predicted, pos_label=positive) for score in (precision_score, recall_score))
    assert f"positive class is {positive!r}" in text_of(result)
    assert f"above {decision['threshold']:.3g} (tuned for f1)" in text_of(result)
    assert f"precision {precision:.0%} and recall {recall:.0%}" in text_of(result)


def test_importance_finds_what_no_tree_splits_on_and_the_shape_of_its_effect():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1500, 70))).add_prefix("x")
    rows["x69"] += 10**9
    rows["y"] = 5 * (rows["x69"] - 10**9) - 3 * rows["x41"] + 2 * np.cos(1.5 * rows["x7"]) + rng.normal(0, 3, 1500)
    facts = facts_of(tune(rows, trials=1, space={"start": "linear", "derived": "none"}))
    assert list(facts["importance"])[:3] == ["x69", "x41", "x7"]
    assert len(facts["importance"]) == 20
    rising, falling, peaked = (charts_of(facts)[f"column_{number}"].conclusion for number in (1, 2, 3))
    assert ("rises" in rising, "falls" in falling, "peaks at" in peaked) == (True, True, True)
    effect = facts["effects"][0]
    assert np.polyfit(np.array(effect["values"]) - 10**9, effect["predictions"], 1)[0] == pytest.approx(5, rel=0.1)


def test_a_trend_among_trials_is_claimed_only_where_there_is_one(study):
    facts = copy.deepcopy(facts_of(study))
    rng, first = np.random.default_rng(0), facts["trials"][0]
    facts["trials"] = [
        first | {"number": depth, "max_depth": depth, "subsample": rng.random(), "validation": 1 + depth / 10}
        for depth in range(1, 13)
    ]
    charts = charts_of(facts)
    assert "lower values did better" in charts["effect_max_depth"].conclusion
    assert "No trend" in charts["effect_subsample"].conclusion


def test_without_time_to_draw_the_conclusions_stay(study, tmp_path):
    page = write_report(facts_of(study), tmp_path, may_draw=lambda: False).read_text()
    assert {path.stem for path in tmp_path.glob("plots/*")} <= {"convergence", "convergence_plain"}
    assert "Learning rate against n_estimators." in page
    assert f"tuner report {study.name}</pre>" in page


def test_a_notebook_shows_the_verdict_the_leaderboard_and_the_plots(study):
    view = study._repr_html_()
    assert answers.HEADLINES[study.verdict] in view
    assert all(name in view for name in study.leaderboard["model"])
    assert {"convergence", "rate_and_rounds", "effect_max_depth", "column_1"} <= set(re.findall(r'id="(\w+)"', view))
    assert "<script" not in view


@pytest.mark.slow
def test_the_ablation_finds_what_one_hyperparameter_does():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(3000, 4))).add_prefix("x")
    rows["y"] = (rows > 0).prod(axis=1) * 5 + rng.normal(0, 0.1, 3000)  # which takes four splits
    result = tune(rows, trials=1, plain=True, space={"max_depth": 6, "extra_trees": False, "max_features": 1.0})
    assert cli("report", result.name).status == 0
    charts = charts_of(facts := facts_of(result))
    assert re.search(r"tuned value is 6. Against that, 3 has \d+% more error", charts["effect_max_depth"].conclusion)
    rates = sorted(facts["ablation"]["effects"]["learning_rate"], key=lambda row: row["value"])
    assert rates[0]["rounds"] > rates[-1]["rounds"]
    assert len(facts["ablation"]["effects"]) == 6


@pytest.mark.slow
def test_deep_adds_the_experiments_and_keeps_the_score():
    result = tune(table(), trials=1, space={"max_depth": 3, "derived": "none"})
    done = cli("report", result.name, "--deep")
    assert done.out.strip() == str(result.report_path)
    facts = facts_of(result)
    assert facts["score"]["value"] == result.score.value
    assert [len(facts["experiments"][key]) for key in ("sweep", "levers", "losses", "rows")] == [5, 7, 7, 4]
    assert facts["experiments"]["tuned"][0]["validation"] == result.trials["score"][0]
    assert drawn(charts_of(facts)["experiment_rows"]).get_xlabel() == "training rows"
    assert len(facts["baselines"]) == 4
    assert cli("report", result.name).status == 0
    assert len(facts_of(result)["baselines"]) == 4


@pytest.mark.slow
def test_the_examples_show_what_they_say(own_home):
    default, linear, overfitting = (
        tuner.tune(ROOT / "studies" / f"{name}.toml", trials=trials, backends=["lightgbm"], progress=False)
        for name, trials in (("delivery_time", 2), ("linear_delivery", 3), ("overfitting", 1))
    )
    scores = default.leaderboard.set_index("model")["score"]
    assert scores["champion"] < scores["untuned LightGBM"] < 0.7 * scores["linear model"]
    assert "A linear model does about as well" in text_of(linear)
    assert "A linear model does about as well" not in text_of(default)
    assert overfitting.verdict == "overfit"


@pytest.mark.slow
@chromium
def test_the_page_fits_a_phone_and_a_sheet_of_paper(study):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.context.set_offline(True)
        page.goto(study.report_path.as_uri())
        for media, width in (("screen", 360), ("screen", 1000), ("print", 700)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            edges = "[...document.querySelectorAll('td, pre, img')].map(each => each.getBoundingClientRect().right)"
            assert max(page.evaluate(edges)) <= width
        assert page.evaluate("getComputedStyle(document.querySelector('.bar')).borderTopWidth") == "10px"
