"""Generated problems for every protocol, each with fresh rows from the same source."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

FRESH_ROWS, FRESH_POSITIVES = 20_000, 800
METRICS = ("rmse", "roc_auc", "mae", "log_loss", "rmse", "accuracy")
RARE_METRICS = ("roc_auc", "average_precision", "log_loss", "f1")


@dataclass(frozen=True)
class Generated:
    train: pd.DataFrame
    fresh: pd.DataFrame
    settings: dict[str, Any] = field(default_factory=dict)


def _size(rng: np.random.Generator, least: int, most: int) -> int:
    return int(np.exp(rng.uniform(np.log(least), np.log(most))))


def _rows(rng: np.random.Generator, count: int, entity: np.ndarray | None = None) -> pd.DataFrame:
    """With a noisy target of about unit spread. An entity's rows share part of their inputs and of their noise."""
    inputs = rng.normal(size=(count, rng.integers(4, 12)))
    noise = rng.standard_t(rng.choice([6, 50]), count)
    if entity is not None:
        shared = rng.uniform(0.3, 0.9)
        inputs = np.sqrt(shared) * rng.normal(size=inputs.shape)[entity] + np.sqrt(1 - shared) * inputs
        noise = np.sqrt(shared) * rng.normal(size=count)[entity] + np.sqrt(1 - shared) * noise
    level = rng.integers(8, size=count)
    signal = inputs[:, :4] @ rng.normal(size=4) + rng.normal() * np.sin(2 * inputs[:, 0])
    signal += rng.normal() * inputs[:, 1] * (inputs[:, 2] > 0) + rng.normal(0, 0.5, 8)[level]
    target = signal / signal.std() + rng.uniform(0.2, 1.5) * noise
    return pd.DataFrame(inputs).add_prefix("x").assign(level=np.char.add("l", level.astype(str)), y=target)


def _posed(rows: pd.DataFrame, n_rows: int, metric: str, **settings: Any) -> Generated:
    labels = {"roc_auc": rows["y"] > 0.5, "accuracy": rows["y"] > 0, "log_loss": np.digitize(rows["y"], [-0.5, 0.5])}
    rows = rows.assign(y=labels.get(metric, rows["y"]))
    return Generated(rows[:n_rows], rows[n_rows:], {"metric": metric} | settings)


def _independent(least: int, most: int) -> Callable[[np.random.Generator, str], Generated]:
    def generate(rng: np.random.Generator, metric: str) -> Generated:
        n_rows = _size(rng, least, most)
        return _posed(_rows(rng, n_rows + FRESH_ROWS), n_rows, metric)

    return generate


def _in_groups(rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, int]:
    n_groups, size = _size(rng, 25, 500), _size(rng, 3, 25)
    entity = np.append(np.arange(n_groups * size) // size, n_groups + np.arange(FRESH_ROWS) // 4)
    return _rows(rng, len(entity), entity), entity, n_groups * size


def grouped(rng: np.random.Generator, metric: str) -> Generated:
    rows, entity, n_rows = _in_groups(rng)
    return _posed(rows.assign(customer=entity), n_rows, metric, group="customer")


def own_folds(rng: np.random.Generator, metric: str) -> Generated:
    """Only the folds know the groups, whose rows stand together in half the tables."""
    rows, entity, n_rows = _in_groups(rng)
    if rng.random() < 0.5:
        order = np.append(rng.permutation(n_rows), np.arange(n_rows, len(rows)))
        rows, entity = rows.iloc[order].reset_index(drop=True), entity[order]
    folds = list(GroupKFold(int(rng.choice([3, 5]))).split(rows[:n_rows], groups=entity[:n_rows]))
    return _posed(rows, n_rows, metric, cv=folds)


def own_test(rng: np.random.Generator, metric: str) -> Generated:
    n_rows, n_test = _size(rng, 300, 5000), _size(rng, 100, 2000)
    posed = _posed(_rows(rng, n_rows + n_test + FRESH_ROWS), n_rows, metric)
    return Generated(posed.train, posed.fresh[n_test:], posed.settings | {"test": posed.fresh[:n_test]})


def time_ordered(rng: np.random.Generator, metric: str) -> Generated:
    """The level and one effect wander, on a trend. The fresh rows are the next fifth of the table's span."""
    n_rows, n_days = _size(rng, 400, 8000), _size(rng, 60, 1000)
    horizon = n_days // 5
    day = np.append(np.sort(rng.integers(n_days, size=n_rows)), n_days + rng.integers(horizon, size=FRESH_ROWS))
    rows = _rows(rng, len(day))
    level, slope = (rng.uniform(0, 0.8) * rng.normal(size=n_days + horizon).cumsum() / np.sqrt(n_days) for _ in "ab")
    rows["y"] += level[day] + slope[day] * rows["x0"] + rng.normal(0, 0.7) * (day / n_days - 0.5)
    rows["date"] = pd.Timestamp("2022") + pd.to_timedelta(day, "D")
    return _posed(rows, n_rows, metric)


def rare_class(rng: np.random.Generator, metric: str) -> Generated:
    n_positive, one_in = _size(rng, 20, 200), _size(rng, 50, 1000)
    n_rows = n_positive * one_in
    rows = _rows(rng, n_rows + FRESH_POSITIVES * one_in)
    rows["y"] = rows["y"] > rows["y"].quantile(1 - 1 / one_in)
    return Generated(rows[:n_rows], rows[n_rows:], {"metric": str(rng.choice(RARE_METRICS))})


def sampled(rng: np.random.Generator, metric: str) -> Generated:
    n_rows = _size(rng, 100_000, 200_000)
    return _posed(_rows(rng, n_rows + 10 * FRESH_ROWS), n_rows, metric)


def noise(rng: np.random.Generator, metric: str) -> Generated:
    n_rows = _size(rng, 100, 5000)
    rows = _rows(rng, n_rows + FRESH_ROWS)
    rows["y"] = rng.random(len(rows)) < rng.uniform(0.25, 0.5)
    return Generated(rows[:n_rows], rows[n_rows:], {"metric": "roc_auc"})


KINDS = {
    "tiny": _independent(40, 500),
    "independent": _independent(600, 10_000),
    "grouped": grouped,
    "time-ordered": time_ordered,
    "rare-class": rare_class,
    "sampled": sampled,
    "own-folds": own_folds,
    "own-test": own_test,
    "noise": noise,
}


def generate(kind: str, number: int) -> Generated:
    rng = np.random.default_rng([list(KINDS).index(kind), number])
    return KINDS[kind](rng, METRICS[number % len(METRICS)])
