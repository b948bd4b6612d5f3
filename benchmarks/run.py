"""Run contestants one at a time on the same splits. A finished run is kept, so the command resumes."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tables import WORK, Table, read_tables

CONTESTANTS = Path(__file__).resolve().parent / "contestants"
PEER_PYTHON = os.environ.get("PEER_PYTHON", "python3.13")  # the latest that AutoGluon runs on
PEER_PACKAGES = {
    "autogluon": ["autogluon.tabular[lightgbm,xgboost,catboost]==1.6.3", "torch==2.13.0"],  # it calibrates with torch
    "flaml": ["flaml==2.8.0", "lightgbm", "xgboost-cpu<3", "pandas", "scikit-learn", "pyarrow"],
    "optuna": ["optuna", "lightgbm", "pandas", "scikit-learn", "pyarrow"],
}
DEFAULT_ENTRIES = [
    "autogluon@60",
    "flaml@60",
    "optuna@60",
    "lightgbm@0",
    "tuner@6",
    "tuner-plain@6",
    "tuner@15",
    "tuner@60",
    "tuner@240",
]


def interpreter(contestant: str) -> str:
    if contestant not in PEER_PACKAGES:
        return sys.executable
    folder = WORK / "envs" / contestant
    python = str(folder / "bin" / "python")
    if not (folder / "installed").exists():
        subprocess.run([PEER_PYTHON, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEER_PACKAGES[contestant]], check=True)
        (folder / "installed").touch()
    return python


def run_entry(entry: str, table: Table, results: Path) -> None:
    """`entry` is CONTESTANT[-VARIANT]@SECONDS."""
    destination = results / entry / f"{table.name}.json"
    if destination.exists():
        return
    name, budget = entry.split("@")
    contestant, _, variant = name.partition("-")
    script = CONTESTANTS / f"with_{contestant}.py"
    with tempfile.TemporaryDirectory() as scratch:
        command = [interpreter(contestant), str(script), str(table.split()), scratch, table.task, budget, variant]
        subprocess.run(command, cwd=scratch, check=True)
        record = json.loads(Path(scratch, "record.json").read_text())
        record["loss"] = {model: table.loss(np.load(f"{scratch}/{model}.npy")) for model in record["predict_seconds"]}
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_text(json.dumps(record))
    print(f"{entry:22} {table.name:22} loss {record['loss']['model']:.5g} in {record['fit_seconds']:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of Parquet tables with a manifest.json")
    parser.add_argument("--entries", nargs="+", default=DEFAULT_ENTRIES, help="such as flaml@60 or tuner-unpruned@15")
    parser.add_argument("--tables", nargs="+", help="default: the tables set aside for judging")
    parser.add_argument("--results", type=Path, default=WORK / "results")
    parser.add_argument("--again", action="store_true", help="discard these entries' kept results first")
    arguments = parser.parse_args()
    tables = [t for t in read_tables(arguments.data) if (t.name in arguments.tables if arguments.tables else t.judged)]
    for entry in arguments.entries if arguments.again else ():
        shutil.rmtree(arguments.results / entry, ignore_errors=True)
    for table in tables:  # outermost, so that a drift in the machine's speed meets all contestants alike
        for entry in arguments.entries:
            run_entry(entry, table, arguments.results)


if __name__ == "__main__":
    main()
