"""A generation's encoded rows and folds on disk. Workers map them, and `tuner report` refits on them."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.data.findings import Finding
from tuner.data.splits import Fold, Splits
from tuner.runtime.schema import Column, Schema
from tuner.store.home import read_json, write_json

_PARTS = ("train", "valid", "untouched")


def _key(search: int, fold: int, part: str) -> str:
    return f"nested{search}_" * (search > 0) + f"fold{fold}_{part}"


def matrix_path(folder: Path) -> Path:
    return folder / "matrix.npy"


def save_snapshot(folder: Path, data: Dataset, splits: Splits) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    values = {field.name: getattr(data, field.name) for field in fields(data)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    np.save(matrix_path(folder), arrays.pop("matrix"))
    np.savez(folder / "rows.npz", **arrays)  # type: ignore[arg-type]
    folds: dict[str, Any] = {
        _key(search, number, part): getattr(fold, part).astype(np.int32)
        for search, search_folds in enumerate(splits.searches)
        for number, fold in enumerate(search_folds)
        for part in _PARTS
    }
    np.savez(folder / "folds.npz", refit=splits.refit.astype(np.int32), **folds)
    plain = {name: value for name, value in values.items() if not isinstance(value, np.ndarray)}
    plain |= {"schema": asdict(data.schema), "findings": [asdict(finding) for finding in data.findings]}
    layout = {
        "folds": [len(search) for search in splits.searches],
        "method": splits.method,
        "is_sampled": splits.is_sampled,
    }
    write_json(folder / "snapshot.json", {"data": plain, "splits": layout})


def load_splits(folder: Path) -> Splits:
    layout = read_json(folder / "snapshot.json")["splits"]
    with np.load(folder / "folds.npz") as arrays:
        searches = [
            [Fold(*(arrays[_key(search, number, part)] for part in _PARTS)) for number in range(count)]
            for search, count in enumerate(layout["folds"])
        ]
        return Splits(searches, arrays["refit"], layout["method"], layout["is_sampled"])


def load_data(folder: Path) -> Dataset:
    plain = read_json(folder / "snapshot.json")["data"]
    plain["schema"] = Schema(
        [Column(**column) for column in plain["schema"]["columns"]], plain["schema"]["table_names"]
    )
    plain["findings"] = [Finding(**finding) for finding in plain["findings"]]
    with np.load(folder / "rows.npz") as arrays:
        return Dataset(matrix=np.load(matrix_path(folder), mmap_mode="r"), **plain, **arrays)
