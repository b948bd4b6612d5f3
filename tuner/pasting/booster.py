"""A plain configuration as its library's own class, inside stock scikit-learn parts where the table needs them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Library, Params, rounded
from tuner.backends.tree_text import BELOW_EVERY_VALUE
from tuner.data.dataset import Dataset
from tuner.data.source import Source
from tuner.pasting.calls import Call, Name, import_lines, source
from tuner.pasting.columns import (
    FUNCTION,
    IMPUTER,
    PIPELINE,
    decorations,
    is_read_as_it_is,
    method,
    respellings,
    steps_for,
    word_steps,
)
from tuner.runtime.schema import LARGEST
from tuner.training.problem import Problem
from tuner.training.tasks import estimator_settings

_BY_COLUMN = Name("sklearn.compose.make_column_transformer")


@dataclass(frozen=True)
class Paste:
    """What is handed over. It holds nothing of the table but names."""

    native_params: Params
    estimator: Call
    code: str
    target_lines: list[str]  # that make the user's y ours
    fitting_lines: list[str]  # how to fit it and predict, if an exposure or groups must be passed
    native_fitting_lines: list[str]  # the same for the library's bare class


@dataclass(frozen=True)
class PlainBooster:
    params: Params  # under the shared names, with n_estimators
    problem: Problem
    data: Dataset
    source: Source
    decision_weights: list[float] | None = None

    @property
    def library(self) -> Library:
        library = get_backend(self.params["backend"]).library
        assert library is not None
        return library

    def paste(self) -> Paste:
        estimator = self._with_labels(self.on_codes())
        target_lines = self._target_lines()
        return Paste(
            self.native_params(),
            estimator,
            self._code(estimator, target_lines),
            target_lines,
            self.fitting_lines(argument_prefix(estimator)),
            self.fitting_lines(""),
        )

    @cached_property
    def _settings(self) -> Params:
        settings = estimator_settings(self.problem, self.params, self.problem.columns)
        return {self.library.rounds: self.params["n_estimators"]} | settings

    def native_params(self) -> Params:
        """For the columns in use, in the table's order, with categories as pandas' type or as codes."""
        backend, settings = get_backend(self.params["backend"]), dict(self._settings)
        if isinstance(settings.get("class_weight"), dict) and self.params["backend"] == "lightgbm":
            settings["class_weight"] = {self.problem.classes[code]: by for code, by in settings["class_weight"].items()}
        held = [self.source.columns[each.name] for each in self.data.schema.columns if each.kind == "category"]
        if any(each.dtype in ("number", "nullable") or not isinstance(each.heading, str) for each in held):
            return settings | self._categories_by_place()
        return settings | (backend.frame_settings([each.heading for each in held]) if held else {})

    def _categories_by_place(self) -> Params:
        places, backend = self.problem.categorical, get_backend(self.params["backend"])
        return backend.category_settings(places, len(self.problem.columns)) if places else {}

    def on_codes(self, settings: Params | None = None) -> Call:
        """Without what labels and thresholds need."""
        kind, settings = Name(self.library.class_path(self.data.task)), settings or self.native_params()
        after = self._steps_on_the_matrix()
        if not after and self._is_table_read_as_it_is():
            return kind(**settings)
        return PIPELINE(*self._input_steps(), *after, kind(**settings | self._categories_by_place()))

    def on_class_codes(self) -> Call:
        """For a target whose labels have been replaced by their places."""
        weights = {name: value for name, value in self._settings.items() if name == "class_weight"}
        return self.on_codes(self.native_params() | weights)

    def _is_table_read_as_it_is(self) -> bool:
        held, library = self.source.columns, self.library
        headings = [str(held[name].heading) for name in self.data.schema.names]
        has_bad_names = set("".join(headings)) & set(library.bad_name_characters)
        has_twins = len({heading.replace(" ", "_") for heading in headings}) < len(headings)
        if self.source.has_other_columns or self.data.schema.exposure or has_bad_names or has_twins:
            return False
        return all(is_read_as_it_is(column, held[column.name], library) for column in self.data.schema.columns)

    def _input_steps(self) -> list[Call]:
        schema, held = self.data.schema, self.source.columns
        steps = [] if isinstance(held[schema.names[0]].heading, str) else [FUNCTION(Name("pandas.DataFrame"))]
        texts = [
            (PIPELINE(*word_steps(held[column.name], text.common_words)), held[column.name].heading)
            for column, text in zip(schema.texts, self.problem.texts, strict=True)
        ]
        if not texts:
            return [*steps, *self._column_steps()]
        words = _BY_COLUMN(*texts, sparse_threshold=0)  # in a sparse matrix, XGBoost would take a zero for a blank
        if not schema.direct_columns:
            return [*steps, words]
        return [*steps, Name("sklearn.pipeline.make_union")(PIPELINE(*self._column_steps()), words)]

    def _column_steps(self) -> list[Call]:
        """Columns with the same steps share an entry, and are then put back in the table's order."""
        schema = self.data.schema
        entries: dict[int | str, tuple[list[Call], list[int]]] = {}
        for place, column in enumerate(schema.direct_columns):
            steps = steps_for(column, self.source.columns[column.name], self.library)
            key = place if column.kind in ("date", "time") else repr(steps)
            entries.setdefault(key, (steps, []))[1].append(place)
        transformers = []
        for key, (steps, places) in entries.items():
            headings = [self.source.columns[schema.columns[place].name].heading for place in places]
            transformer = PIPELINE(*steps) if len(steps) > 1 else next(iter(steps), "passthrough")
            transformers.append((transformer, headings[0] if isinstance(key, int) else headings))
        ranks = np.argsort([place for _, places in entries.values() for place in places])
        by_matrix_column: np.ndarray = ranks.take(schema.sources[: schema.direct_width])
        order = np.argsort(np.argsort(by_matrix_column, kind="stable")).tolist()
        steps = [_BY_COLUMN(*transformers)]
        if order != sorted(order):  # the order decides which columns a seed samples
            steps.append(method("take", order, axis=1))
        return steps

    def _steps_on_the_matrix(self) -> list[Call]:
        matrix, library, steps = self.data.matrix[:, : self.data.schema.direct_width], self.library, []
        largest = np.float32(LARGEST)
        if (
            np.fmax.reduce(matrix, axis=None, initial=0) >= largest
            or np.fmin.reduce(matrix, axis=None, initial=0) <= -largest
        ):
            steps.append(method("clip", -LARGEST, LARGEST))
        if not library.reads_missing and (self.problem.categorical or np.isnan(matrix).any()):
            steps.append(IMPUTER(strategy="constant", fill_value=BELOW_EVERY_VALUE, keep_empty_features=True))
        return steps

    def _with_labels(self, estimator: Call) -> Call:
        classes = self.data.classes
        if classes and not self.library.reads_labels and classes != list(range(len(classes))):
            # A vote of one is the stock way to number the labels, and to name them again.
            estimator = Name("sklearn.ensemble.VotingClassifier")([("booster", estimator)], voting="soft")
        if (threshold := self.threshold) is not None:
            estimator = Name("sklearn.model_selection.FixedThresholdClassifier")(estimator, threshold=threshold)
        return estimator

    @property
    def threshold(self) -> float | None:
        """On the probability of the last of two classes, if it is not a half."""
        weights = self.decision_weights
        if not weights or len(weights) != 2 or np.isclose(weights[0], weights[1]):
            return None
        return rounded(weights[0] / sum(weights))

    def _target_lines(self) -> list[str]:
        """No stock part can change y, or leave rows out."""
        lines, target = [], self.source.columns[self.data.target_name]
        if target.respellings:
            lines.append(f"y = y.replace({source(respellings(target))})")
        marks = self.source.target.missing_numbers
        lacks_some = any(finding.kind == "missing_target" for finding in self.data.findings)
        if marks and lacks_some:
            lines.append(f"y = y.mask(y.isin({marks}))")
        if lacks_some:
            lines.append("X, y = X[y.notna()], y[y.notna()]")
        if self.source.target.kind == "duration" and target.dtype not in ("number", "nullable"):
            lines.append("y = pd.to_timedelta(y).dt.total_seconds()")
        if target.is_decorated and not self.data.classes:
            lines.append(f"y = y.replace(regex={source(decorations(self.source.target))}).astype(float)")
        return lines

    def fitting_lines(self, prefix: str) -> list[str]:
        """`prefix` leads an argument of `fit` to the booster. A bare class gets only the `inputs` of X."""
        inputs = "" if prefix else "[inputs]"
        if self.data.task == "ranking":
            group = source(self.source.group)
            return [
                f"queries = X[{group}].factorize()[0]",
                'order = np.argsort(queries, kind="stable")  # each group\'s rows together',
                f"model.fit(X{inputs}.iloc[order], y.iloc[order], {prefix}group=np.bincount(queries))",
            ]
        if name := self.data.schema.exposure:
            weights = "" if self.source.weight is None else f" * X[{source(self.source.weight)}]"
            column = self.exposure_of("X", name)
            return [
                f"exposure = {column}  # above 0 in training",
                f"model.fit(X{inputs}, y / exposure, {prefix}sample_weight=exposure{weights})",
                f"predictions = model.predict(new{inputs}) * {self.exposure_of('new', name)}",
            ]
        return []

    def exposure_of(self, rows: str, name: str) -> str:
        """Code for the exposure of a frame, as numbers."""
        column, held = self.data.schema.columns[-1], self.source.columns[name]
        values = f"{rows}[{source(held.heading)}]"
        if column.kind == "duration":
            return f"pd.to_timedelta({values}).dt.total_seconds()"
        if held.is_decorated:
            values += f".replace(regex={decorations(column)!r})"
        return values if held.dtype == "number" else f"{values}.astype(float)"

    def _code(self, estimator: Call, target_lines: list[str]) -> str:
        lines = list(target_lines)
        if self.source.weight is not None:
            lines.append(f"# Fit it with the weights in {source(self.source.weight)}.")
        lines.append(f"model = {source(estimator, used=len('model = '))}")
        lines += [f"# {line}" for line in self.fitting_lines(argument_prefix(estimator))]
        needed: list[Any] = [estimator, respellings(self.source.columns[self.data.target_name])]
        has_duration = "duration" in (self.source.target.kind, self.data.schema.columns[-1].kind)
        needed += [Name("pandas.to_timedelta")] if has_duration else []
        needed += [Name("numpy.argsort")] if self.data.task == "ranking" else []
        return "\n".join([import_lines(needed), "", *lines])


def argument_prefix(estimator: Call) -> str:
    """What an argument of `fit` needs, to reach the booster."""
    if estimator.function != PIPELINE:
        return ""
    return estimator.args[-1].function.path.rpartition(".")[2].lower() + "__"
