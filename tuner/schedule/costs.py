"""What a fit will cost, and from that the learning rate that its time affords."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from statistics import geometric_mean, median

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.data.dataset import Dataset
from tuner.features.recipes import added_columns, learning_seconds, predicts_target, recipe_of, text_method
from tuner.features.screening import SCREENED_COLUMNS
from tuner.features.words import text_columns, text_seconds, texts_of
from tuner.schedule.budget import Budget
from tuner.schedule.policy import POLICY
from tuner.training.trial import Trial

TYPICAL: Params = {
    "backend": "lightgbm",
    "max_depth": 8,
    "max_leaves": 31,
    "min_samples_leaf": 20,
    "max_features": 0.8,
    "max_bins": 255,
    "encoding": "native",
    "start": "constant",
    "derived": "none",
}
_MANY_LEVELS = 1000  # a tree sorts a category's levels at every split
_REMEMBERED = 6  # trials, for each correction
_SAMPLED_ROWS = 2000

# First guesses, in seconds, which measured fits correct.
_PER_FIT, _PER_CELL, _PER_ADDED_CELL, _PER_BINNED_CELL, _PER_LINEAR_CELL = 0.003, 1.5e-8, 6e-8, 4e-8, 2e-8
_PER_ROUND, _PER_ROW, _PER_BIN = 4e-5, 2e-8, 5e-9
_BINNED_ROWS, _LINEAR_ROWS = 40_000, 30_000
_BLANKED_COST, _SPARSE_COST = 0.25, 0.2  # of a column in use
_FIRST_SETUP_ERROR, _SETUP_MEMORY = 0.8, 0.95  # a cached fold needs no setup, so the correction falls only slowly

# Progress is learning rate × rounds.
_FIRST_PROGRESS = 30.0
_LINEAR_SAVING, _PREDICTION_SAVING = 4, 2.5  # a linear start, or a feature that predicts, leaves the trees less to do
_PAST_BEST, _PAST_CUT = 1.2, 1.6  # a fit runs beyond its best round, and one that was cut short wanted more
_SETTLING_PROGRESS = 0.5
_FEWEST_ROUNDS = 12


class Costs:
    """Estimates from the table's shape, corrected by measured fits unless the run may not read a clock."""

    def __init__(self, data: Dataset, budget: Budget) -> None:
        self.budget = budget
        self.outputs = len(data.classes) if data.classes and len(data.classes) > 2 else 1
        self.n_categories = len(data.schema.categorical)
        many_levels = any(len(column.levels) > _MANY_LEVELS for column in data.schema.direct_columns)
        self.cheapest_encoding = "target" if many_levels else "native"
        stride = len(data.matrix) // _SAMPLED_ROWS + 1
        direct, self.texts = data.schema.direct_width, texts_of(data.schema, len(data.target))
        sample = np.sort(data.matrix[::stride, :direct], axis=0)
        codes = data.matrix[::stride, direct : direct + sum(text.width for text in self.texts)]
        self.words_a_row = np.count_nonzero(~np.isnan(codes)) / len(codes)
        self.distinct = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
        self._errors: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        self._setup_errors: dict[object, float] = {}
        self._progress: dict[object, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def round_seconds(self, params: Params, rows: int) -> float:
        errors = self._errors[params["backend"]]
        return self._guessed_round(params, rows) * (geometric_mean(errors) if errors else 1)

    def setup_seconds(self, params: Params, rows: int) -> float:
        """Learning features and binning them."""
        return self._guessed_setup(params, rows) * self._setup_errors.get(_recipe(params), 1)

    def progress(self, params: Params) -> float:
        """How far this configuration is expected to run before it stops."""
        return self._usual_progress(params) / _tree_strength(params)

    def _usual_progress(self, params: Params) -> float:
        if seen := self._progress[_kind(params)]:
            return median(seen)
        if seen := self._progress[params["start"]]:
            usual = median(seen)
        else:
            usual = median(self._progress["constant"] or [_FIRST_PROGRESS])
            if params["start"] != "constant":
                usual /= _LINEAR_SAVING
        return usual / _PREDICTION_SAVING if predicts_target(params) else usual

    def fit_seconds(self, params: Params, rows: int) -> float:
        rounds = params.get("n_estimators") or max(self.progress(params) / params["learning_rate"], _FEWEST_ROUNDS)
        return self.setup_seconds(params, rows) + rounds * self.round_seconds(params, rows)

    def rate(self, params: Params, rows: int, seconds: float) -> float:
        """The learning rate at which a fit takes about `seconds`. Half of its setup is likely to be cached."""
        boosting = max(seconds - self.setup_seconds(params, rows) / 2, seconds / 2)
        rounds = min(boosting / self.round_seconds(params, rows), POLICY.trial_rounds_share * self.budget.most_rounds)
        return float(np.clip(self.progress(params) / rounds, POLICY.fine_rate, POLICY.highest_rate))

    def observe(self, trials: Iterable[Trial], rows: int) -> None:
        for trial in trials:
            if self.budget.timed and trial.round_seconds > 0:
                self._observe_seconds(trial, rows)
            was_ended = {"hopeless", "deadline"} & set(trial.fold_endings)
            if trial.fold_rounds and "n_estimators" not in trial.params and not was_ended:
                self._observe_progress(trial)

    def _observe_seconds(self, trial: Trial, rows: int) -> None:
        params, recipe = trial.params, _recipe(trial.params)
        self._errors[params["backend"]].append(trial.round_seconds / self._guessed_round(params, rows))
        remembered = _SETUP_MEMORY * self._setup_errors.get(recipe, _FIRST_SETUP_ERROR)
        self._setup_errors[recipe] = max(trial.setup_seconds / self._guessed_setup(params, rows), remembered)

    def _observe_progress(self, trial: Trial) -> None:
        params = trial.params
        beyond = _PAST_BEST if set(trial.fold_endings) == {"converged"} else _PAST_CUT
        progress = max(params["learning_rate"] * trial.rounds * beyond, 1) + _SETTLING_PROGRESS
        for kind in (params["start"], _kind(params)):
            self._progress[kind].append(progress * _tree_strength(params))

    def _column_share(self, params: Params) -> float:
        return (
            SCREENED_COLUMNS / max(len(self.distinct), SCREENED_COLUMNS) if params.get("columns") == "screened" else 1
        )

    def _word_columns(self, params: Params) -> float:
        """As so many ordinary columns."""
        count = text_columns(text_method(params), self.texts, self.outputs)
        return count * (_SPARSE_COST if get_backend(params["backend"]).skips_zeros else 1)

    def _guessed_setup(self, params: Params, rows: int) -> float:
        n_columns, added = len(self.distinct), added_columns(params, self.n_categories, self.outputs)
        width = n_columns * (_BLANKED_COST + (1 - _BLANKED_COST) * self._column_share(params)) + added
        width += self._word_columns(params)
        seconds = _PER_FIT + rows * (width * _PER_CELL + added * _PER_ADDED_CELL)
        seconds += min(rows, _BINNED_ROWS) * width * _PER_BINNED_CELL
        seconds += learning_seconds(params, rows, n_columns, width, self.outputs)
        seconds += text_seconds(text_method(params), rows * self.words_a_row, self.outputs)
        if params["start"] != "constant":
            seconds += min(rows, _LINEAR_ROWS) * width * _PER_LINEAR_CELL * math.sqrt(self.outputs)
        return seconds

    def _guessed_round(self, params: Params, rows: int) -> float:
        backend, added = get_backend(params["backend"]), added_columns(params, self.n_categories, self.outputs)
        leaves = max(min(_most_leaves(params), rows / params.get("min_samples_leaf", 1) / 2), 2)
        share = params.get("max_features", 1) * self._column_share(params)
        most_bins = min(params.get("max_bins", 0), rows)
        bins = share * (np.minimum(self.distinct, most_bins).sum() + added * most_bins)
        cells = rows * share * (len(self.distinct) + added + self._word_columns(params)) * math.log2(leaves)
        per_leaf = backend.leaf_seconds + bins * _PER_BIN
        return self.outputs * (_PER_ROUND + rows * _PER_ROW + cells * backend.cell_seconds + leaves * per_leaf)


def _most_leaves(params: Params) -> int:
    return min(params.get("max_leaves", 256), 2 ** min(params.get("max_depth", 6), 20))


def _tree_strength(params: Params) -> float:
    """How much of the way one tree goes, beside a typical one."""
    return math.sqrt(min(_most_leaves(params), 64) / TYPICAL["max_leaves"])


def _recipe(params: Params) -> object:
    return recipe_of(params), text_method(params), params["start"]


def _kind(params: Params) -> object:
    return params["start"], params["derived"], params.get("extra_trees", False), text_method(params)
