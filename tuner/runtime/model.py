"""The one model type: a schema and weighted members. A single booster is a model with one member."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .batches import in_batches
from .errors import TunerError, did_you_mean
from .member import Member
from .schema import Schema

SHARED, BASE = "(columns together)", "(base value)"


def to_probabilities(raw: np.ndarray) -> np.ndarray:
    """One column per class, from log-odds (one column) or unnormalised log-probabilities."""
    if raw.shape[1] == 1:
        positive = 1 / (1 + np.exp(-np.clip(raw[:, 0], -60, 60)))
        return np.column_stack([1 - positive, positive])
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def interval_bounds(intervals: dict[str, Any], predictions: np.ndarray, coverage: float) -> np.ndarray:
    """Lower and upper bounds, from the errors seen out of fold at that size of prediction."""
    if not 0 < coverage < 1:
        raise TunerError(f"An interval's coverage lies between 0 and 1, such as 0.9; got {coverage}.")
    tails = [(1 - coverage) / 2, (1 + coverage) / 2]
    offsets = np.array([np.interp(tails, intervals["levels"], errors) for errors in intervals["errors"]])
    offsets = np.column_stack([np.minimum(offsets[:, 0], 0), np.maximum(offsets[:, 1], 0)])
    return predictions[:, None] + offsets[np.searchsorted(intervals["edges"], predictions)]


def unseen_and_missing(schema: Schema, name: str, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, whether its level of a category is new or too rare to have been kept, and whether it has none."""
    place = schema.names.index(name)
    codes = matrix[:, schema.first_places[place]]
    return codes >= len(schema.columns[place].levels), np.isnan(codes)


@dataclass(frozen=True)
class Fallback:
    """The model for rows whose entity is unseen. One without members has the main model's, with its own intervals."""

    column: str
    model: "Model"
    serves_missing: bool


@dataclass(repr=False)
class Model:
    schema: Schema
    members: list[Member]
    classes: list[Any] | None = None
    class_tilt: list[float] | None = None  # multiplies the probabilities before a label is chosen
    intervals: dict[str, Any] | None = None
    floor: float | None = None  # regression: no prediction is lower
    about: dict[str, Any] = field(default_factory=dict)
    fallbacks: list[Fallback] = field(default_factory=list)  # if several apply to a row, the last one serves it

    def __repr__(self) -> str:
        return (
            f"<Model of {self.about.get('target')!r}: {len(self.schema.columns)} inputs, {len(self.members)} "
            "booster(s)>"
        )

    @property
    def all_members(self) -> list[Member]:
        return self.members + [member for fallback in self.fallbacks for member in fallback.model.members]

    @property
    def classes_(self) -> np.ndarray:
        if self.classes is None:
            raise AttributeError("A regression model has no classes.")
        if self.about.get("has_byte_labels"):
            return np.array([label.encode() for label in self.classes], dtype=object)
        return np.array(self.classes, dtype=object if isinstance(self.classes[0], str) else None)

    def predict(self, rows: Any) -> np.ndarray:
        """Values, the original labels, or scores to rank by. `rows` is a DataFrame, an array, a list or a dict."""
        matrix = self.schema.encode(rows)
        raw = self.raw_from_matrix(matrix)
        return self._values(raw) if self.classes is None else self._labels(matrix, raw)

    def predict_proba(self, rows: Any) -> np.ndarray:
        """One column per class, in the order of `classes_`."""
        self._require(self.classes is not None, "Probabilities are for classifiers")
        return to_probabilities(self.raw_output(rows))

    def predict_interval(self, rows: Any, coverage: float = 0.9) -> np.ndarray:
        """Two columns, lower and upper, meant to hold the true value for a share `coverage` of new rows."""
        return self.predict_table(rows, interval=coverage)[["lower", "upper"]].to_numpy()

    def predict_table(self, rows: Any, interval: float | None = None) -> pd.DataFrame:
        """`prediction`, with `probability_<label>` per class or, on request, `lower` and `upper`."""
        matrix = self.schema.encode(rows)
        raw = self.raw_from_matrix(matrix)
        if self.classes is None:
            table = {"prediction": self._values(raw)}
        else:
            table = {"prediction": self._labels(matrix, raw)}
            table |= zip((f"probability_{label}" for label in self.classes), to_probabilities(raw).T, strict=True)
        if interval is not None:
            self._require(self.intervals is not None, "Intervals are for a study's final regression models")
            bounds = self._routed(
                matrix, table["prediction"], lambda model, part: interval_bounds(model.intervals or {}, part, interval)
            )
            table["lower"], table["upper"] = self._values(bounds[:, :1]), bounds[:, 1]
            if self.schema.exposure:
                table["lower"] = np.maximum(table["lower"], 0)
        return pd.DataFrame(table)

    def raw_output(self, rows: Any) -> np.ndarray:
        """Rows × outputs: the value, the log-odds of the last class, or one log-probability per class."""
        return self.raw_from_matrix(self.schema.encode(rows))

    def raw_from_matrix(self, matrix: np.ndarray, threads: int | None = None) -> np.ndarray:
        return self._routed(matrix, matrix, lambda model, part: in_batches(model._blended, part, threads))

    def _routed(
        self, matrix: np.ndarray, values: np.ndarray, function: Callable[["Model", np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`function` of each row's values, with the model that serves that row of `matrix`."""
        if not self.fallbacks or not len(matrix):
            return function(self, values)
        models, server = [self], np.zeros(len(matrix), int)
        for fallback in self.fallbacks:
            is_unseen, is_missing = unseen_and_missing(self.schema, fallback.column, matrix)
            server[is_unseen | (is_missing & fallback.serves_missing)] = len(models)
            models.append(replace(fallback.model, members=fallback.model.members or self.members))
        parts = [function(models[place], values[server == place]) for place in np.unique(server)]
        by_server = np.concatenate(parts)
        result = np.empty_like(by_server)
        result[np.argsort(server, kind="stable")] = by_server
        return result

    def _blended(self, matrix: np.ndarray) -> np.ndarray:
        n_classes = len(self.classes or ())
        raw = np.zeros((len(matrix), n_classes if n_classes > 2 else 1))
        shared: dict[bytes, np.ndarray] = {}
        for member in self.members if len(matrix) else []:
            raw += member.weight * member.raw_output(matrix, shared)
        return raw

    def explain(self, rows: Any, label: Any = None) -> pd.DataFrame:
        """Each column's contribution to each row's raw output. A row of the result adds up to that output.

        A classifier explains `label`: by default the last of two classes, and of more, each row's predicted class.
        """
        matrix = self.schema.encode(rows)
        self._require(len(matrix) > 0, "Explanations need at least one row")
        parts = self._routed(matrix, matrix, lambda model, part: in_batches(model._contributions, part, None))
        outputs: Any = 0
        if parts.shape[1] > 1:
            outputs = (
                self._routed(matrix, parts.sum(axis=-1), Model._choose) if label is None else self._place_of(label)
            )
        elif label is not None:
            self._require(self.classes is not None, "`label` is for classifiers")
            if self._place_of(label) == 0:
                parts = -parts
        parts = parts[np.arange(len(matrix)), outputs]
        table = pd.DataFrame(self._by_column(parts[:, :-2]), columns=self.schema.names)
        extras = {SHARED: parts[:, -2]} if np.abs(parts[:, -2]).max() > 1e-6 * np.abs(parts[:, :-1]).max() else {}
        return pd.concat([table, pd.DataFrame(extras | {BASE: parts[:, -1]})], axis=1)

    def _contributions(self, matrix: np.ndarray) -> Any:
        return sum(member.weight * member.contributions(matrix) for member in self.members)

    def importances(self) -> pd.Series:
        """Each column's share of the gain made by all splits."""
        width = len(self.schema.sources)
        total = np.zeros(width)
        for member in self.members:
            gains = (member.booster.gains() @ member.ownership(width))[:-1]
            total += member.weight * gains / (gains.sum() or 1)
        return pd.Series(self._by_column(total) / (total.sum() or 1), index=self.schema.names)

    def _by_column(self, by_matrix_column: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_matrix_column, self.schema.first_places, axis=-1)

    def _values(self, raw: np.ndarray) -> np.ndarray:
        return raw[:, 0] if self.floor is None else np.maximum(raw[:, 0], self.floor)

    def _labels(self, matrix: np.ndarray, raw: np.ndarray) -> np.ndarray:
        return self.classes_[self._routed(matrix, raw, Model._choose)]

    def _choose(self, raw: np.ndarray) -> np.ndarray:
        return (to_probabilities(raw) * (self.class_tilt or 1)).argmax(axis=1)

    def _place_of(self, label: Any) -> int:
        classes, label = self.classes or [], label.decode() if isinstance(label, bytes) else label
        if label not in classes:
            raise TunerError(f"There is no class {label!r}. {did_you_mean(str(label), map(str, classes))}")
        return classes.index(label)

    def _require(self, condition: bool, rule: str) -> None:
        if not condition:
            kind = "classification" if self.classes else self.about.get("task", "regression")
            raise TunerError(f"{rule}; this is a {kind} model.")
