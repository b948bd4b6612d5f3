"""The boosting libraries, one file each."""

import pkgutil
from functools import cache

from tuner.backends.base import Backend
from tuner.errors import TunerError, did_you_mean

BACKENDS = {
    "lightgbm": "with_lightgbm:LightGBM",
    "xgboost": "with_xgboost:XGBoost",
    "histgb": "with_sklearn:Histogram",
    "sklearn": "with_sklearn:Exact",
    "catboost": "with_catboost:CatBoost",
    "reference": "reference:Reference",
}
WITH_CLASSES = ("lightgbm", "xgboost", "histgb", "sklearn")  # whose fits a library's own class repeats


@cache
def get_backend(name: str) -> Backend:
    if name not in BACKENDS:
        raise TunerError(f"There is no backend {name!r}. {did_you_mean(name, BACKENDS)}")
    try:
        return pkgutil.resolve_name(f"{__name__}.{BACKENDS[name]}")()
    except ModuleNotFoundError as error:
        raise TunerError(
            f"The backend {name} needs a library that is not installed: pip install {error.name}"
        ) from None
