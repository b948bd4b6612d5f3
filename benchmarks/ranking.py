"""NDCG@10 on new queries, beside FLAML's ranker at equal time. Finished runs are kept, so the command resumes."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import ndcg_score

import tuner
from benchmarks.run import CONTESTANTS, interpreter
from benchmarks.tables import WORK
from studies.generate import searches

GRADE_SHARES = [0.5, 0.75, 0.9, 0.97]
QUERY_ROWS = 20
TEST_SHARE = 0.3


def graded(values: pd.Series) -> np.ndarray:
    return np.searchsorted(np.unique(np.quantile(values, GRADE_SHARES)), values)


def many_signals(n_queries: int, seed: int) -> pd.DataFrame:
    """Forty signals, of which ten matter. Each query shifts them all, as in web search."""
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(n_queries), rng.integers(10, 60, n_queries))
    own = rng.normal(size=(len(query), 40))
    value = own[:, :6] @ np.linspace(1, 0.2, 6) + own[:, 6] * own[:, 7] + np.sin(2 * own[:, 8]) + (own[:, 9] > 1)
    rows = pd.DataFrame(own + rng.normal(0, 0.5, (n_queries, 40))[query]).add_prefix("signal_")
    return rows.assign(query=query, relevance=np.digitize(value + rng.normal(0, 1.5, len(query)), [1, 2.5, 4, 5]))


def problems(data: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    yield "searches", searches(400, seed=1), searches(4000, seed=2)
    yield "many_searches", searches(6000, seed=3), searches(4000, seed=4)
    yield "many_signals", many_signals(800, seed=0), many_signals(3000, seed=1)
    for name in ("california_housing", "king_county", "bike_sharing", "abalone", "aus_injury_claims"):
        rows = pd.read_parquet(data / f"{name}.parquet").sample(frac=1, random_state=0, ignore_index=True)
        rows = rows.assign(relevance=graded(rows.pop("target")), query=rows.index // QUERY_ROWS)
        is_test = rows["query"] < TEST_SHARE * rows["query"].max()
        yield name, rows[~is_test].reset_index(drop=True), rows[is_test]


def ndcg(test: pd.DataFrame, scores: np.ndarray) -> float:
    queries = [rows for _, rows in test.assign(score=scores).groupby("query") if rows["relevance"].any()]
    return float(np.mean([ndcg_score([rows["relevance"]], [rows["score"]], k=10) for rows in queries]))


def measure(contestant: str, seconds: float, train: pd.DataFrame, test: pd.DataFrame, folder: Path) -> dict[str, float]:
    started = time.monotonic()
    if contestant == "tuner":
        os.environ["TUNER_HOME"] = str(folder)
        result = tuner.tune(train, "relevance", task="ranking", group="query", time_budget=seconds, progress=False)
        return {
            "seconds": time.monotonic() - started,
            "ndcg": ndcg(test, result.model.predict(test)),
            "low": result.score.low,
            "high": result.score.high,
        }
    train.to_parquet(folder / "train.parquet")
    test.to_parquet(folder / "test.parquet")
    subprocess.run([interpreter("flaml"), CONTESTANTS / "rank_with_flaml.py", folder, str(seconds)], check=True)
    return {"seconds": time.monotonic() - started, "ndcg": ndcg(test, np.load(folder / "scores.npy"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the benchmark's tables")
    parser.add_argument("--entries", nargs="+", default=["flaml@10", "tuner@10", "flaml@60", "tuner@60"])
    parser.add_argument("--results", type=Path, default=WORK / "ranking")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    for name, train, test in problems(arguments.data):
        for entry in arguments.entries:
            (contestant, seconds), path = entry.split("@"), arguments.results / f"{name}-{entry}.json"
            if not path.exists():
                with tempfile.TemporaryDirectory() as folder:
                    path.write_text(json.dumps(measure(contestant, float(seconds), train, test, Path(folder))))
            figures = json.loads(path.read_text())
            print(f"{name:20} {entry:10}", *(f"{key} {value:.4f}" for key, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
