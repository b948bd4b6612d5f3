import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import table

from tuner import TunedClassifier, TunedRegressor

QUICK = {"trials": 1, "backends": ["lightgbm"], "n_jobs": 1, "cv": 2}
# scikit-learn's own boosters do not meet these either: leaf sizes and row sampling count rows, not weights.
UNMET = {
    f"check_sample_weight_equivalence_on_{kind}_data": "its folds validate on copies of their training rows"
    for kind in ("dense", "sparse")
}


@pytest.mark.slow
@parametrize_with_checks([TunedRegressor(**QUICK), TunedClassifier(**QUICK)], expected_failed_checks=lambda _: UNMET)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_folds_never_share_a_study():
    frame = table("binary")
    pipeline = make_pipeline(FunctionTransformer(), TunedClassifier(**QUICK))
    scored = cross_validate(
        pipeline, frame.drop(columns="y"), frame["y"], cv=2, scoring="roc_auc", return_estimator=True
    )
    assert scored["test_score"].min() > 0.9
    assert len({fitted[-1].result_.name for fitted in scored["estimator"]}) == 2


def test_a_fitted_regressor_survives_joblib(tmp_path):
    inputs = table().drop(columns="y")
    fitted = clone(TunedRegressor(**QUICK)).fit(inputs, table()["y"])
    joblib.dump(fitted, tmp_path / "model")
    np.testing.assert_array_equal(joblib.load(tmp_path / "model").predict(inputs), fitted.predict(inputs))
    assert fitted.feature_importances_.shape == (4,)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert (fitted.best_params_["backend"], fitted.best_score_) == ("lightgbm", fitted.result_.score.value)
    assert "<table" in fitted.result_._repr_html_()
