"""What released versions stored. The fixtures are never regenerated."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, cli

import tuner


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    def unpack(fixture):
        shutil.unpack_archive(ROOT / "tests" / "fixtures" / f"{fixture}.tar.gz", tmp_path, filter="data")
        monkeypatch.setenv("TUNER_HOME", str(tmp_path / "home"))
        monkeypatch.syspath_prepend(tmp_path)
        return json.loads((tmp_path / "expected.json").read_text())

    return unpack


def every_way_of_loading(name, folder):
    export = f"{name}_model"
    return [
        tuner.load(name),
        tuner.load(f"models:/{name}@champion"),
        tuner.load(f"runs:/{json.loads(cli('show', name, '--json').out)['run_id']}/champion"),
        tuner.load(folder / export),
        __import__(export).load(),
    ]


def test_a_study_and_an_export_of_format_1_open(unpack, tmp_path):
    stored = unpack("format-1")
    for model in every_way_of_loading("stored", tmp_path):
        np.testing.assert_allclose(model.predict(stored["rows"]), stored["predictions"], rtol=1e-6)
    for uri, expected in stored["trials"].items():
        np.testing.assert_allclose(tuner.load(uri).predict(stored["rows"]), expected, rtol=1e-6)
    assert [cli(command, "stored").status for command in ("show", "report")] == [0, 0]
    more = len(stored["trials"]) + 1
    assert "Run the study again" in cli("show", "stored", "--code").err
    assert len(tuner.tune(tmp_path / "stored.toml", trials=more, progress=False).trials) == more
    assert cli("show", "stored", "--code").status == 0


def test_a_champion_of_format_1_with_a_neighbours_member_opens(unpack, tmp_path):
    stored = unpack("format-1-neighbours")
    for model in every_way_of_loading("nearby", tmp_path):
        assert "Neighbours" in [type(step).__name__ for step in model.members[0].features.steps]
        np.testing.assert_allclose(model.predict_proba(stored["rows"]), stored["probabilities"], rtol=1e-6)
    for uri, expected in stored["trials"].items():
        np.testing.assert_allclose(tuner.load(uri).predict_proba(stored["rows"]), expected, rtol=1e-6)
    assert [cli(command, "nearby").status for command in ("show", "report", "sync")] == [0, 0, 0]
    assert "training rows" in cli("export", "nearby", tmp_path / "again").out


@pytest.mark.slow
def test_a_store_of_format_1_becomes_whole_files_and_can_be_rebuilt_and_deleted(unpack, tmp_path):
    stored = unpack("format-1")
    assert "0 run(s)" in cli("sync").out
    assert cli("report", "stored").status == 0
    assert not list((tmp_path / "home").glob("*-wal"))
    (tmp_path / "home" / "mlflow.db").unlink()
    assert cli("sync").status == 0
    np.testing.assert_allclose(tuner.load("models:/stored/1").predict(stored["rows"]), stored["predictions"], rtol=1e-6)
    assert cli("delete", "stored", "--yes").out == "Deleted stored.\n"
    assert not list((tmp_path / "home" / "artifacts").iterdir())
