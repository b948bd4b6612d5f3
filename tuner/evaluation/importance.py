"""Which columns drive a trial's model, and how, on its validation rows. A worker runs this."""

import heapq
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from tuner.runtime.member import Member
from tuner.runtime.model import to_probabilities
from tuner.runtime.schema import Schema
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache

MOST_COLUMNS, MOST_EFFECTS = 20, 3
_FIRST_BLOCKS, _SPLIT_WAYS = 32, 4
_FEWEST_ROWS, _MOST_ROWS, _MOST_REPEATS = 100, 3000, 5
_SCREENING_ROWS = 100
_FEWEST_EFFECT_ROWS, _MOST_EFFECT_ROWS, _EFFECT_SHARE = 40, 400, 0.1  # of the rows that are shuffled
_BINS, _MOST_VALUES, _MOST_CATEGORIES, _MOST_BINNED_ROWS = 16, 24, 40, 20_000
_LEAST_BIN_ROWS = 5  # so that no point of a published plot is one row's


@dataclass(frozen=True)
class Effect:
    """Partial dependence."""

    encoded: list[float]  # each bin's mean value in the matrix
    predictions: list[list[float]]  # for each bin, the mean value, or each class's mean probability


@dataclass(frozen=True)
class Importance:
    rises: dict[str, float] = field(default_factory=dict)  # in the stopping loss, by column, the greatest first
    effects: dict[str, Effect] = field(default_factory=dict)
    is_cut_short: bool = False


@dataclass(frozen=True)
class Input:
    name: str
    places: list[int]  # in the matrix
    kind: str


def inputs_of(schema: Schema) -> list[Input]:
    bounds = [*schema.first_places, len(schema.sources)]
    return [
        Input(column.name, list(range(bounds[place], bounds[place + 1])), column.kind)
        for place, column in enumerate(schema.columns)
    ]


def importance(
    cache: FoldCache, member: Member, further: list[Job], inputs: list[Input], affordable: int, deadline: float
) -> Importance:
    """`member` is the first fold's model, and `further` fits the next folds', where one has too few rows to tell.

    `affordable` is how many rows may be predicted, over all shuffled columns.
    """
    n_rows = int(np.clip(affordable / min(len(inputs), MOST_COLUMNS), _FEWEST_ROWS, _MOST_ROWS))
    members = [member, *filter(None, (fit(cache, job).member for job in further))]
    probes = [_Probe(cache, each, fold, n_rows // len(members), deadline) for fold, each in enumerate(members)]
    probe = probes[0]
    chosen = inputs if len(inputs) <= MOST_COLUMNS else probe.strongest(inputs)
    rises = {each.name: fmean(fold.rise(each) for fold in probes) for each in chosen if not probe.is_late()}
    rises = dict(sorted(rises.items(), key=lambda pair: -pair[1]))
    by_name = {each.name: each for each in chosen}
    top = [by_name[name] for name, rise in rises.items() if rise > 0 and by_name[name].kind != "text"]
    effects = {each.name: probe.effect(each) for each in top[:MOST_EFFECTS] if not probe.is_late()}
    shown = {name: effect for name, effect in effects.items() if effect is not None}
    return Importance(rises, shown, is_cut_short=len(rises) < min(len(inputs), MOST_COLUMNS))


class _Probe:
    def __init__(self, cache: FoldCache, member: Member, fold_number: int, n_rows: int, deadline: float) -> None:
        self.cache, self.problem, self.member, self.deadline = cache, cache.problem, member, deadline
        self.n_rows, self.rng = max(n_rows, _FEWEST_ROWS), np.random.default_rng(0)
        fold = self.problem.splits.folds[fold_number]
        self.rows = fold.valid[self.problem.some_of(fold.valid, self.n_rows)]
        self.matrix = self.problem.matrix[self.rows]
        self.output = member.raw_output(self.matrix)
        self.loss = self.problem.stopping_loss(self.rows, self.output)
        self.binned_rows = np.sort(self.rng.permutation(fold.train)[:_MOST_BINNED_ROWS])

    def is_late(self) -> bool:
        return self.cache.time_of_day() > self.deadline

    def _shuffled_output(self, matrix: np.ndarray, places: list[int]) -> np.ndarray:
        shuffled = matrix.copy()
        shuffled[:, places] = self.rng.permutation(matrix[:, places])
        return self.member.raw_output(shuffled)

    def strongest(self, inputs: list[Input]) -> list[Input]:
        """The columns that move predictions most. Blocks of them are shuffled, and the strongest block is split.

        Split gain would be quicker, and would miss what a linear start or a derived column reads.
        """
        some = self.rng.permutation(len(self.rows))[:_SCREENING_ROWS]
        matrix, output = self.matrix[some], self.output[some]
        found: list[Input] = []
        halfway = (self.cache.time_of_day() + self.deadline) / 2
        blocks: list[tuple[float, list[int]]] = []  # a heap, with the greatest movement first

        def split(block: list[int], ways: int) -> None:
            for part in np.array_split(block, min(ways, len(block))):
                places = [place for number in part for place in inputs[number].places]
                movement = np.abs(self._shuffled_output(matrix, places) - output).mean()
                heapq.heappush(blocks, (-movement, part.tolist()))

        split(list(range(len(inputs))), _FIRST_BLOCKS)
        while blocks and len(found) < MOST_COLUMNS:
            _, block = heapq.heappop(blocks)
            if len(block) == 1:
                found.append(inputs[block[0]])
            elif found and self.cache.time_of_day() > halfway:
                break
            else:
                split(block, _SPLIT_WAYS)
        return found

    def rise(self, column: Input) -> float:
        repeats = int(np.clip(self.n_rows // len(self.rows), 1, _MOST_REPEATS))
        outputs = (self._shuffled_output(self.matrix, column.places) for _ in range(repeats))
        return float(np.mean([self.problem.stopping_loss(self.rows, output) for output in outputs]) - self.loss)

    def effect(self, column: Input) -> Effect | None:
        """For each bin, the same rows take the column from random training rows of that bin."""
        values = self.problem.matrix[np.ix_(self.binned_rows, column.places)]
        bins = _bins(values[:, 0], column.kind == "category")
        if len(bins) < 2:
            return None
        count = int(np.clip(_EFFECT_SHARE * self.n_rows, _FEWEST_EFFECT_ROWS, _MOST_EFFECT_ROWS))
        matrix, predictions = self.rng.permutation(self.matrix)[:count], []
        for donors in bins:
            matrix[:, column.places] = values[self.rng.choice(donors, len(matrix))]
            raw = self.member.raw_output(matrix)
            predictions.append((to_probabilities(raw) if self.problem.n_classes else raw).mean(axis=0).tolist())
        return Effect([float(values[donors, 0].mean(dtype=float)) for donors in bins], predictions)


def _bins(values: np.ndarray, is_category: bool) -> list[np.ndarray]:
    """The places of each bin's rows: by value where values are few, and otherwise by quantile."""
    present = values[~np.isnan(values)]
    distinct, counts = np.unique(present, return_counts=True)
    if is_category:
        distinct = distinct[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
    if is_category or (len(distinct) <= _MOST_VALUES and len(present) >= _LEAST_BIN_ROWS * len(distinct)):
        bins = [np.flatnonzero(values == value) for value in distinct]
    else:
        shares = np.linspace(0, 1, min(_BINS, len(present) // (_LEAST_BIN_ROWS + 1)) + 1)[1:-1]
        # A value that most rows share is an edge on both sides, and so gets a bin of its own.
        edges = np.quantile(present, shares)
        tied = edges[1:][np.diff(edges) == 0]
        numbers = np.where(np.isnan(values), -1, 2 * np.searchsorted(edges, values) + np.isin(values, tied))
        bins = [np.flatnonzero(numbers == number) for number in np.unique(numbers[numbers >= 0])]
    return [rows for rows in bins if len(rows) >= _LEAST_BIN_ROWS]
