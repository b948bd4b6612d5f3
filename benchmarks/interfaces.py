"""The time that each interface adds: commands, prediction, loading an export, and reading a file."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import tuner
from benchmarks.workloads import generated
from studies.generate import linear_deliveries
from tuner.config import Reading
from tuner.data.column_types import ColumnTyper
from tuner.data.reading import Table


def seconds(action: Callable[[], Any], repeats: int = 3) -> float:
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        timings.append(time.perf_counter() - started)
    return statistics.median(timings)


def python(*arguments: str) -> Callable[[], Any]:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def commands() -> None:
    linear_deliveries(8000).to_csv("orders.csv", index=False)
    tune = ("-m", "tuner", "tune", "orders.csv", "--target", "minutes", "--time-budget", "6", "--name")
    print(f"tuner --help: {seconds(python('-m', 'tuner', '--help')):.2f} s")
    print(f"tuner tune, over its budget, with a new store: {seconds(python(*tune, 'first'), 1) - 6:.1f} s")
    print(f"tuner tune, over its budget: {seconds(python(*tune, 'orders'), 1) - 6:.1f} s")
    for command in (
        "list",
        "show orders",
        "predict orders orders.csv",
        "report orders",
        "export orders orders_model --single",
    ):
        print(f"tuner {command}: {seconds(python('-m', 'tuner', *command.split()), 1):.2f} s")
    library = tuner.load("orders_model").members[0].booster.library
    loading = (
        f"import time, pandas, {library}; t = time.time(); import orders_model; "
        "orders_model.load().members[0].booster.native; print(time.time() - t)"
    )
    print(f"importing and loading an export, after its libraries: {float(python('-c', loading)().stdout):.3f} s")


def prediction() -> None:
    from tuner.store.pyfunc import mlflow
    from tuner.store.uris import local_uri

    mlflow.set_tracking_uri(local_uri())
    rows = linear_deliveries(100_000, seed=1).drop(columns="minutes")
    tuner.tune(generated(20_000, 20), "y", name="curved", time_budget=6, progress=False)
    for name, table in (("orders", rows), ("curved", generated(100_000, 20).drop(columns="y"))):
        for alias in ("single", "champion"):
            time_model(
                f"{name}@{alias}",
                tuner.load(name, alias == "single"),
                mlflow.pyfunc.load_model(f"models:/{name}@{alias}"),
                table,
            )


def time_model(label: str, model: Any, served: Any, table: pd.DataFrame) -> None:
    one, matrix = table[:1], model.schema.encode(table)
    inputs = [(member.booster, member.features.apply(matrix)[0]) for member in model.members]
    bare, whole = (
        seconds(lambda: [booster.margins(features) for booster, features in inputs]),
        seconds(lambda: model.predict(table)),
    )
    steps = sorted({type(step).__name__ for member in model.members for step in member.features.steps})
    print(
        f"{label} {steps}: one row {1000 * seconds(lambda: model.predict(one), 200):.2f} ms, through pyfunc "
        f"{1000 * seconds(lambda: served.predict(one), 200):.2f} ms; 100,000 rows {whole:.2f} s, "
        f"{whole / bare:.2f} × the bare boosters"
    )


def reading() -> None:
    def read_and_type() -> None:
        frame = Table("big.csv", Reading(), ["minutes"]).read()
        typer = ColumnTyper(frame, Reading())
        for name in frame:
            typer.type_of(name)

    for table in (linear_deliveries(200_000), linear_deliveries(2_050_000), generated(470_000, 19)):
        table.to_csv("big.csv", index=False)
        ours, theirs = seconds(read_and_type), seconds(lambda: pd.read_csv("big.csv"))
        print(
            f"reading and typing {Path('big.csv').stat().st_size / 1e6:.0f} MB of {table.shape[1]} columns: "
            f"{ours:.2f} s, {ours / theirs:.2f} × pandas.read_csv"
        )


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TUNER_HOME"] = str(Path(folder, "store"))
        for part in sys.argv[1:] or ("commands", "prediction", "reading"):
            {"commands": commands, "prediction": prediction, "reading": reading}[part]()


if __name__ == "__main__":
    main()
