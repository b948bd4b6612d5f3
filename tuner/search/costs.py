"""What a fit will cost, and from that the folds, rows and learning rate that a budget affords."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean, median

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.data.dataset import Dataset
from tuner.search.budget import Budget
from tuner.training.recipe import recipe_of
from tuner.training.screening import SCREENED_COLUMNS
from tuner.training.trial import Trial

MAX_RATE, MIN_RATE = 0.35, 0.01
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
_TYPICAL_ROUNDS = 300
_FIRST_PROGRESS = 30.0  # learning rate × rounds that a fit is expected to run, until one has
_ENOUGH_VALIDATION_ROWS = 30_000
_FEW_VALIDATION_ROWS = 2000
_SMALLEST_SAMPLE = 30_000
_MANY_LEVELS = 1000  # a tree sorts a category's levels at every split
_MOST_FOLDS = 20  # past five, the rows are dealt again, which steadies a small table's choices


@dataclass(frozen=True)
class Plan:
    n_folds: int
    max_train_rows: int | None


class Costs:
    """Estimates from the table's shape, corrected by measured fits unless the run may not read a clock."""

    def __init__(self, data: Dataset, budget: Budget) -> None:
        self.budget, self.timed = budget, budget.timed
        # Beyond this many rounds, a lower rate slows prediction more than it helps.
        self.most_rounds = 300 * min(budget.total, 600) ** 0.4 if budget.timed else 300
        self.outputs = len(data.classes) if data.classes and len(data.classes) > 2 else 1
        self.n_categories = len(data.schema.categorical)
        many_levels = any(len(column.levels) > _MANY_LEVELS for column in data.schema.columns)
        self.cheapest_encoding = "target" if many_levels else "native"
        sample = np.sort(data.matrix[:: len(data.matrix) // 2000 + 1], axis=0)
        self.distinct = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
        self._errors: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=6))
        self._setup_errors: dict[object, float] = {}
        self._progress: dict[object, deque[float]] = defaultdict(lambda: deque(maxlen=6))

    def plan(self, n_rows: int, workers: int) -> Plan:
        """As many folds as give enough validation rows, if the budget affords them."""
        fold_rows, train_rows = 0.18 * n_rows, int(0.72 * n_rows)
        if not self.timed:
            return Plan(min(5, math.ceil(_ENOUGH_VALIDATION_ROWS / fold_rows)), None)
        wanted = min(1200 * math.sqrt(self.budget.total * workers / 2), _ENOUGH_VALIDATION_ROWS) / fold_rows
        affordable = self.budget.trial_seconds(workers) / (_TYPICAL_ROUNDS * self.round_seconds(TYPICAL, train_rows))
        least = min(_FEW_VALIDATION_ROWS / fold_rows, 3, 5 * affordable)
        n_folds = int(np.clip(round(max(min(wanted, affordable), least)), 1, _MOST_FOLDS))
        n_folds -= n_folds % 5 if n_folds > 5 else 0
        return Plan(n_folds, max(int(2 * affordable * train_rows), _SMALLEST_SAMPLE) if affordable < 0.25 else None)

    def round_seconds(self, params: Params, rows: int) -> float:
        errors = self._errors[params["backend"]]
        return self._guessed_round(params, rows) * (geometric_mean(errors) if errors else 1)

    def setup_seconds(self, params: Params, rows: int) -> float:
        """Learning features and binning them."""
        return self._guessed_setup(params, rows) * self._setup_errors.get(_recipe(params), 1)

    def progress(self, params: Params) -> float:
        """Learning rate × rounds that this configuration is expected to run before it stops."""
        return self._usual_progress(params) / _tree_strength(params)

    def _usual_progress(self, params: Params) -> float:
        if seen := self._progress[_kind(params)]:
            return median(seen)
        # A linear start, and features that already predict the target, leave the trees less to do.
        from_constant = median(self._progress["constant"] or [_FIRST_PROGRESS])
        usual = median(self._progress[params["start"]] or [from_constant / (4 if params["start"] == "linear" else 1)])
        return usual / 2.5 if params["derived"] in ("neighbours", "kernel") else usual

    def fit_seconds(self, params: Params, rows: int) -> float:
        rounds = params.get("n_estimators") or max(self.progress(params) / params["learning_rate"], 12)
        return self.setup_seconds(params, rows) + rounds * self.round_seconds(params, rows)

    def rate(self, params: Params, rows: int, seconds: float) -> float:
        """The learning rate at which a fit takes about `seconds`."""
        rounds = max(seconds - self.setup_seconds(params, rows) / 2, seconds / 2) / self.round_seconds(params, rows)
        return float(np.clip(self.progress(params) / min(rounds, 0.7 * self.most_rounds), MIN_RATE * 2, MAX_RATE))

    def observe(self, trials: Iterable[Trial], rows: int) -> None:
        for trial in trials:
            params = trial.params
            if self.timed and trial.round_seconds > 0:
                self._errors[params["backend"]].append(trial.round_seconds / self._guessed_round(params, rows))
                error = trial.setup_seconds / self._guessed_setup(params, rows)
                self._setup_errors[_recipe(params)] = max(error, 0.95 * self._setup_errors.get(_recipe(params), 0.8))
            if (
                trial.fold_rounds
                and "n_estimators" not in params
                and not {"hopeless", "deadline"} & set(trial.fold_endings)
            ):
                cut_short = any(ending != "converged" for ending in trial.fold_endings)
                progress = max(params["learning_rate"] * trial.rounds * (1.6 if cut_short else 1.2), 1) + 0.5
                for kind in (params["start"], _kind(params)):
                    self._progress[kind].append(progress * _tree_strength(params))

    def _added_columns(self, params: Params) -> int:
        encoded = {
            "native": 0,
            "target": self.n_categories,
            "pairs": self.n_categories + (30 if self.outputs == 1 else 10),
        }
        derived = {
            "none": 0,
            "arithmetic": 30,
            "projections": 16,
            "neighbours": 2 * self.outputs + 2,
            "kernel": self.outputs,
        }
        return encoded[params["encoding"]] * (1 + min(self.outputs, 8)) + derived[params["derived"]]

    def _column_share(self, params: Params) -> float:
        return min(SCREENED_COLUMNS / len(self.distinct), 1) if params.get("columns") == "screened" else 1

    def _guessed_setup(self, params: Params, rows: int) -> float:
        added = self._added_columns(params)
        width = len(self.distinct) * (0.25 + 0.75 * self._column_share(params)) + added
        relevance = 0.02 + min(rows, 3000) * width * 1.2e-7 * math.sqrt(self.outputs)
        derived = {
            "neighbours": rows * (3e-6 + min(rows, 20_000) * (5e-10 + min(width, 32) * 1.8e-11)),
            "kernel": min(rows / 600, 1) ** 2 * (0.04 + rows * 1.8e-5),
        }
        seconds = 0.003 + rows * (width * 1.5e-8 + added * 6e-8) + min(rows, 40_000) * width * 4e-8
        seconds += relevance * ((params["derived"] != "none") + (params["encoding"] == "pairs"))
        seconds += (0.15 + min(rows, 3000) * len(self.distinct) * 3e-8) * (params.get("columns") == "screened")
        linear = min(rows, 30_000) * width * 2e-8 * math.sqrt(self.outputs)
        return seconds + derived.get(params["derived"], 0) + linear * (params["start"] == "linear")

    def _guessed_round(self, params: Params, rows: int) -> float:
        backend, added, share = get_backend(params["backend"]), self._added_columns(params), params["max_features"]
        leaves = max(min(_most_leaves(params), rows / params.get("min_samples_leaf", 1) / 2), 2)
        share *= self._column_share(params)
        most_bins = min(params.get("max_bins", 0), rows)
        bins = share * (np.minimum(self.distinct, most_bins).sum() + added * most_bins)
        cells = rows * share * (len(self.distinct) + added) * math.log2(leaves)
        return self.outputs * (
            4e-5 + rows * 2e-8 + cells * backend.cell_seconds + leaves * (backend.leaf_seconds + bins * 5e-9)
        )


def _most_leaves(params: Params) -> int:
    return min(params.get("max_leaves", 256), 2 ** min(params["max_depth"], 20))


def _tree_strength(params: Params) -> float:
    """How much of the way one tree goes, beside a typical one."""
    return math.sqrt(min(_most_leaves(params), 64) / TYPICAL["max_leaves"])


def _recipe(params: Params) -> object:
    return recipe_of(params), params["start"]


def _kind(params: Params) -> object:
    return params["start"], params["derived"], params.get("extra_trees", False)
