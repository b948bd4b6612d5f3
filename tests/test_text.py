"""Columns of sentences."""

import io
import sys
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import cli, dataset, kinds, model_of, problem_of, shell, table, tune
from test_pasting import assert_alike, assert_pastes, every_backend, run_script

import tuner
from studies.generate import tickets
from tuner import TunerError
from tuner.features.words import without_texts
from tuner.pasting.script import training_script
from tuner.training.folds import training_rows

RNG = np.random.default_rng(0)
SECRET = "zyzzyva"


def rows(count=900, seed=0):
    frame = tickets(count, seed).rename(columns={"escalated": "y"})
    return frame.assign(message=frame["message"].mask(frame.index % 40 == 0))


@pytest.fixture(scope="module")
def study():
    frame = rows(2000)
    frame.loc[1:2, "message"] += f" {SECRET} {SECRET}"
    return tune(frame)


def test_sentences_are_used_and_ids_are_not(study):
    fresh = rows(2000, seed=1)
    assert kinds(study)["id_column"] == ["ticket"]
    assert roc_auc_score(fresh["y"], study.model.predict_proba(fresh)[:, 1]) > 0.86
    loss = -np.log(study.model.predict_proba(fresh)[np.arange(2000), (fresh["y"] == "yes").astype(int)]).mean()
    assert study.score.low < loss < study.score.high


def test_explanations_credit_the_column(study):
    parts = study.model.explain(rows())
    np.testing.assert_allclose(parts.sum(axis=1), study.model.raw_output(rows())[:, 0], atol=1e-4)
    assert parts.std().idxmax() == study.model.importances().idxmax() == "message"


def test_no_rare_word_is_stored(study, shared_home):
    assert "charger" in study.model.schema.texts[0].levels
    files = [file for file in shared_home.rglob("*") if file.is_file() and study.name in file.parts]
    assert files
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]


def test_an_export_and_the_command_agree_without_scikit_learn(study, tmp_path):
    rows(50).to_csv(tmp_path / "new.csv", index=False)
    assert cli("export", study.name, tmp_path / "tickets_model").status == 0
    code = (
        "import sys, pandas; sys.modules.update(sklearn=None, tuner=None); import tickets_model; "
        "print(tickets_model.load().predict_table(pandas.read_csv('new.csv')).to_csv(index=False))"
    )
    for text in (shell(sys.executable, "-c", code, cwd=tmp_path), cli("predict", study.name, tmp_path / "new.csv").out):
        np.testing.assert_allclose(pd.read_csv(io.StringIO(text)).iloc[:, 1:], study.model.predict_proba(rows(50)))


@settings(max_examples=15)
@given(st.one_of(st.none(), st.integers(), st.text(), st.just("the app is late " * 5000)))
def test_any_text_scores_alone_as_in_a_batch(study, text):
    batch = rows(5).astype({"message": object})
    batch.loc[2, "message"] = text
    np.testing.assert_allclose(study.model.predict_proba(batch.iloc[[2]]), study.model.predict_proba(batch)[[2]])


FIRST, LAST = (["".join(RNG.choice(list("aeiklmnost"), 6)).title() for _ in range(60)] for _ in range(2))


@pytest.mark.parametrize(
    "make",
    [
        lambda n: str(uuid.UUID(int=n * 3**70 % 2**128)),
        lambda n: f"Order number {n:06} of 2024",
        lambda n: f"{FIRST[n % 60]} {LAST[n // 60]}",
        lambda n: f"{FIRST[n % 60]}.{LAST[n // 60]}@example.org".lower(),
        lambda n: f"{n} {LAST[n % 60]} Street",
        lambda n: f"https://example.org/{FIRST[n % 60]}/{n}",
    ],
    ids=["uuid", "phrase", "name", "email", "address", "url"],
)
def test_real_ids_are_still_left_out(make):
    assert dataset(table().assign(x=list(map(make, range(700))))).roles["x"] == "left out: a row id"


def test_types_overrule_and_repeated_phrases_stay_levels():
    frame = table().assign(x=RNG.choice(["the app is late", "no hurry at all"], 700))
    assert dataset(frame).roles["x"] == "category, 2 levels"
    assert dataset(frame, types={"x": "text"}).roles["x"].startswith("text, 8 words")
    with pytest.raises(TunerError, match="No word of 'x'"):
        dataset(frame.assign(x=[f"n{number}" for number in range(700)]), types={"x": "text"})


def test_a_text_that_spells_the_label_is_a_suspect():
    frame = rows().assign(y=lambda frame: frame["y"].map({"yes": "escalated", "no": "solved"}))
    assert not dataset(frame).suspects
    assert dataset(frame.assign(message=frame["message"] + " Marked as " + frame["y"])).suspects == ["message"]


@pytest.mark.parametrize(
    ("letters", "separator"), [("abcdef", "|"), (["का", "कि", "मी", "मु", "रे", "रो"], " ")], ids=["tags", "Hindi"]
)
def test_whole_words_are_found(letters, separator):
    words = {"".join(each) for each in RNG.choice(list(letters), (60, 3))}
    frame = table().assign(x=[separator.join(each) for each in RNG.choice(sorted(words), (700, 5))])
    assert set(dataset(frame).schema.texts[0].levels) == words


def test_what_other_columns_explain_is_no_noise_to_a_text():
    words = np.array(["".join(each) for each in RNG.choice(list("abcdefgh"), (200, 6))])
    chosen, effects, frame = RNG.integers(200, size=(2, 700, 6)), RNG.normal(size=200), table()
    parts = effects[chosen].sum(axis=2)
    frame = frame.assign(first=list(map(" ".join, words[chosen[0]])), second=list(map(" ".join, words[chosen[1]])))
    problem, _ = problem_of(frame.assign(y=parts.sum(axis=0) + 3 * frame["y"]), keep=["a"])
    steps, learned = without_texts(training_rows(problem, np.arange(700)), "linear")
    assert np.corrcoef(learned.matrix[:, int(steps[0].first)], parts[0])[0, 1] > 0.6


def test_a_script_without_spaces():
    texts = ["".join(each) for each in RNG.choice(list("好坏快慢大小新旧的是很不了我你他们货"), (700, 9))]
    frame = pd.DataFrame({"x": texts, "y": [text.count("好") + RNG.normal(0, 0.1) for text in texts]})
    assert np.corrcoef(model_of(frame).predict(frame), frame["y"])[0, 1] > 0.9


@pytest.mark.parametrize("settings", [{}, {"time_column": "hours_open"}], ids=["random", "in time order"])
def test_a_rows_own_target_does_not_reach_its_features(settings):
    words = np.array(["".join(each) for each in RNG.choice(list("abcdefgh"), (1500, 5))])
    frame = rows().assign(message=[" ".join(each) for each in RNG.choice(words, (900, 12))])
    problem, _ = problem_of(frame, **settings)
    (step,), learned = without_texts(training_rows(problem, np.arange(900)), "linear")
    in_sample, cross_fitted = step.apply(problem.matrix)[:, 0], np.nan_to_num(learned.matrix[:, int(step.first)])
    assert np.corrcoef(in_sample, problem.target)[0, 1] > 0.6
    assert abs(np.corrcoef(cross_fitted, problem.target)[0, 1]) < 0.12


@every_backend
def test_a_plain_booster_pastes_with_a_stock_vectoriser(backend, tmp_path):
    frame, fresh = (rows(400, seed).assign(again=lambda frame: frame["message"][::-1].to_numpy()) for seed in (0, 1))
    model, booster, _ = assert_pastes(
        frame, fresh, backend, {"monotone": {"hours_open": 1}} if backend != "sklearn" else {}
    )
    predict = run_script(training_script(booster, None), tmp_path)["fit"](frame)
    assert_alike(model.predict_proba(fresh), predict(fresh, True))


@pytest.mark.slow
def test_a_table_of_text_alone_with_every_backend_and_a_deep_report():
    frame = rows()[["message", "y"]]
    result = tune(frame, trials=8, backends=["lightgbm", "xgboost", "histgb", "sklearn", "reference"], max_rounds=60)
    assert "failed" not in set(result.trials["state"])
    assert cli("report", result.name, "--deep").status == 0
    fitted = result.estimator().fit(frame[["message"]], frame["y"])
    assert_alike(tuner.load(result.name, single=True).predict_proba(frame), fitted.predict_proba(frame))
