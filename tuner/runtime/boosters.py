"""Trees in their library's own file format. A library is imported only when a model uses it."""

import json
import math
import re
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .errors import TunerError

_FEW_ROWS, _TREES_AT_ONCE = 64, 64
LEVEL_CODES = "level_codes"


def recoded(features: np.ndarray, codes: dict[int, np.ndarray]) -> np.ndarray:
    """With other codes for the levels of some columns."""
    if not codes:
        return features
    features = features.copy()
    for place, new_codes in codes.items():
        is_known = features[:, place] < len(new_codes)
        features[is_known, place] = new_codes[features[is_known, place].astype(int)]
    return features


class Booster(ABC):
    library: ClassVar[str]
    suffix: ClassVar[str]

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __getstate__(self) -> dict[str, bytes]:
        return {"content": self.content}

    def _stored_codes(self) -> str | None:
        return None

    @cached_property
    def _codes(self) -> dict[int, np.ndarray]:
        """A plain booster numbers levels in sorted order, as it would have from the user's own table."""
        return {int(place): np.array(codes) for place, codes in json.loads(self._stored_codes() or "{}").items()}

    @abstractmethod
    def margins(self, features: np.ndarray) -> np.ndarray:
        """The sum of the trees, as rows × outputs. It uses one core, and threads may call it side by side."""

    @abstractmethod
    def contributions(self, features: np.ndarray) -> np.ndarray:
        """The library's SHAP values, as rows × outputs × (features + 1), the expected value last. On one core too."""

    @abstractmethod
    def gains(self) -> np.ndarray:
        """How much the splits on each feature lowered the training loss."""


class LightGBMBooster(Booster):
    library, suffix = "lightgbm", "txt"

    @staticmethod
    def _parsed(text: str) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=text)

    @cached_property
    def native(self) -> Any:
        return self._parsed(self.content.decode())

    @cached_property
    def _slices(self) -> list[Any]:
        """LightGBM takes each row through all trees. A few trees at a time stay in the cache, which halves the time.

        Each is a model of its own, because `start_iteration` is not safe among threads.
        """
        header, *trees = self.content.decode().partition("end of trees")[0].split("\nTree=")
        stated = dict(line.split("=", 1) for line in header.splitlines() if "=" in line)
        outputs, width = int(stated["num_tree_per_iteration"]), int(stated["max_feature_idx"])
        step = outputs * math.ceil(max(_TREES_AT_ONCE, width) / outputs)
        header = re.sub(r"tree_sizes=.*\n", "", header)
        texts = ("\nTree=".join([header, *trees[first : first + step]]) for first in range(0, len(trees), step))
        return [self._parsed(f"{text}\nend of trees\n") for text in texts]

    def _stored_codes(self) -> str | None:
        _, found, rest = self.content.rpartition(f"\n{LEVEL_CODES}:".encode())
        return rest.partition(b"\n")[0].decode() if found else None

    def margins(self, features: np.ndarray) -> np.ndarray:
        models, features = [self.native] if len(features) < _FEW_ROWS else self._slices, recoded(features, self._codes)
        total = sum(model.predict(features, raw_score=True, num_threads=1) for model in models)
        return np.reshape(total, (len(features), -1))

    def contributions(self, features: np.ndarray) -> np.ndarray:
        if b"is_linear=1" in self.content:
            raise TunerError("LightGBM cannot explain a model with `linear_tree`. Tune without it.")
        # LightGBM's thread count is one variable for the process. A call that changes it crashes those under way.
        values = self.native.predict(recoded(features, self._codes), pred_contrib=True, num_threads=1)
        return values.reshape(len(features), -1, features.shape[1] + 1)

    def gains(self) -> np.ndarray:
        return self.native.feature_importance("gain")


class XGBoostBooster(Booster):
    library, suffix = "xgboost", "ubj"

    @cached_property
    def native(self) -> Any:
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.content))

    @cached_property
    def _on_one_core(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.content))

    @cached_property
    def _outputs(self) -> int:
        blank = np.zeros((1, self._on_one_core.num_features()), np.float32)
        return self._on_one_core.inplace_predict(blank, predict_type="margin").size

    def _stored_codes(self) -> str | None:
        return self._on_one_core.attr(LEVEL_CODES)

    def _no_margin(self, features: np.ndarray) -> np.ndarray:
        # Without a base margin XGBoost adds an intercept of its own, which training did not use.
        return np.zeros((len(features), self._outputs), np.float32)

    def margins(self, features: np.ndarray) -> np.ndarray:
        margins = self._on_one_core.inplace_predict(
            recoded(features, self._codes), predict_type="margin", base_margin=self._no_margin(features)
        )
        return margins.reshape(len(features), -1)

    def contributions(self, features: np.ndarray) -> np.ndarray:
        import xgboost

        types, features = self._on_one_core.feature_types, recoded(features, self._codes)
        rows = xgboost.DMatrix(
            features, base_margin=self._no_margin(features), feature_types=types, enable_categorical=True, nthread=1
        )
        return self._on_one_core.predict(rows, pred_contribs=True, strict_shape=True)

    def gains(self) -> np.ndarray:
        gains = self.native.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{place}", 0.0) for place in range(self.native.num_features())])


class CatBoostBooster(Booster):
    library, suffix = "catboost", "cbm"

    @cached_property
    def native(self) -> Any:
        import catboost

        return catboost.CatBoost().load_model(blob=self.content)

    def margins(self, features: np.ndarray) -> np.ndarray:
        return self.native.predict(features.copy(), "RawFormulaVal", thread_count=1).reshape(len(features), -1)

    def contributions(self, features: np.ndarray) -> np.ndarray:
        import catboost

        values = self.native.get_feature_importance(catboost.Pool(features.copy()), type="ShapValues", thread_count=1)
        return values.reshape(len(features), -1, features.shape[1] + 1)

    def gains(self) -> np.ndarray:
        return self.native.get_feature_importance(type="PredictionValuesChange")


BOOSTERS: dict[str, Any] = {kind.library: kind for kind in (LightGBMBooster, XGBoostBooster, CatBoostBooster)}
