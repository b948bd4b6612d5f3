"""The manual's links, and what is generated from the settings."""

import doctest
import inspect
import re

import pytest
from sklearn import clone
from support import ROOT

import tuner
from docs.generate import generated
from tuner.config import StudyConfig

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")]


def test_the_reference_and_the_stub_are_up_to_date(monkeypatch):
    for name in ("COLUMNS", "NO_COLOR"):  # so that they are put back
        monkeypatch.setenv(name, "1")
    for path, text in generated().items():
        assert path.read_text() == text, "Run `make docs`."


def test_every_link_has_its_page_and_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall("^#+ (.*)", path.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page


def test_tune_has_every_setting_in_its_signature_and_its_docstring():
    parameters = inspect.signature(tuner.tune).parameters
    for name in set(StudyConfig.model_fields) - {"data", "target", "called_with"}:
        assert parameters[name].default == StudyConfig.model_fields[name].default
        assert f"\n{name} : " in tuner.tune.__doc__


def test_an_estimator_takes_settings_as_keywords():
    estimator = clone(tuner.TunedRegressor(5, monotone={"a": 1}))
    assert (estimator.time_budget, estimator.get_params()["monotone"], estimator.plain) == (5, {"a": 1}, None)
    with pytest.raises(TypeError, match="time_budgett"):
        tuner.TunedClassifier(time_budgett=5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tune", "TunedRegressor", "TunedClassifier"])
def test_the_docstrings_examples_run(name):
    examples = doctest.DocTestParser().get_doctest(getattr(tuner, name).__doc__, {}, name, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert (outcome.failed, outcome.attempted > 3) == (0, True)
