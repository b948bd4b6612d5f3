"""The benchmark's tables, their fixed splits, and the loss that every contestant is judged by."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

WORK = Path(__file__).resolve().parent / ".work"


@dataclass(frozen=True)
class Table:
    name: str
    task: str
    rows: int
    path: Path
    judged: bool  # False for the tables that starting configurations may be learned from

    def split(self) -> Path:
        """The folder with the training rows, the test rows and, apart from them, the test rows' targets."""
        folder = WORK / "splits" / self.name
        if not (folder / "truth.parquet").exists():
            folder.mkdir(parents=True, exist_ok=True)
            rows = pd.read_parquet(self.path)
            classes = None if self.task == "regression" else rows["target"]
            train, test = train_test_split(rows, test_size=0.25, random_state=0, stratify=classes)
            train.to_parquet(folder / "train.parquet", index=False)
            test.drop(columns="target").to_parquet(folder / "test.parquet", index=False)
            test[["target"]].to_parquet(folder / "truth.parquet", index=False)
        return folder

    def loss(self, predictions: np.ndarray) -> float:
        truth = pd.read_parquet(self.split() / "truth.parquet")["target"]
        if self.task == "regression":
            return float(root_mean_squared_error(truth, predictions))
        probabilities = predictions / predictions.sum(axis=1, keepdims=True)
        return float(log_loss(pd.factorize(truth, sort=True)[0], probabilities))


def read_tables(folder: Path) -> list[Table]:
    """Within each task, every other table in order of size is set aside for judging."""
    manifest = json.loads((folder / "manifest.json").read_text())
    tables = []
    for task in ("regression", "binary", "multiclass"):
        entries = sorted((entry for entry in manifest if entry["task"] == task), key=lambda entry: entry["rows"])
        for place, entry in enumerate(entries):
            path = folder / f"{entry['name']}.parquet"
            tables.append(Table(entry["name"], task, entry["rows"], path, judged=place % 2 == 0))
    return tables
