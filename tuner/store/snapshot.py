"""A generation's encoded rows and folds on disk. Workers map them, and `tuner report` refits on them."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.data.findings import Finding
from tuner.data.source import Source
from tuner.evaluation.protocols import CrossValidation, FixedHoldout, Holdout
from tuner.evaluation.protocols.base import Scored
from tuner.runtime.schema import Schema
from tuner.store.home import read_json, write_json
from tuner.training.splits import Fold, Splits, no_rows

_PARTS = {"train": "train", "valid": "valid", "holdout": "untouched"}  # with their stored names
_SCORED = "judged.npz"


def exists(folder: Path) -> bool:
    return (folder / "snapshot.json").exists()


def matrix_path(folder: Path) -> Path:
    return folder / "matrix.npy"


def save_snapshot(folder: Path, data: Dataset, splits: Splits) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    values = {field.name: getattr(data, field.name) for field in fields(data)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    np.save(matrix_path(folder), arrays.pop("matrix"))
    np.savez(folder / "rows.npz", **arrays)  # type: ignore[arg-type]
    folds: dict[str, Any] = {
        f"fold{number}_{stored}": getattr(fold, part).astype(np.int32)
        for number, fold in enumerate(splits.folds)
        for part, stored in _PARTS.items()
    }
    np.savez(folder / "folds.npz", refit=splits.refit.astype(np.int32), drawn=splits.drawn, **folds)
    plain = {name: value for name, value in values.items() if not isinstance(value, np.ndarray)}
    plain |= {"schema": data.schema.stored(), "findings": [asdict(finding) for finding in data.findings]}
    plain["source"] = data.source and asdict(data.source)
    layout = {
        "protocol": splits.protocol,
        "folds": [len(splits.folds)],
        "thinning": splits.thinning,
        "method": splits.method,
        "is_sampled": splits.is_sampled,
    }
    write_json(folder / "snapshot.json", {"data": plain, "splits": layout})


def _folds(arrays: Any, count: int, prefix: str = "") -> list[Fold]:
    return [Fold(*(arrays[f"{prefix}fold{number}_{part}"] for part in _PARTS.values())) for number in range(count)]


def load_splits(folder: Path) -> Splits:
    layout = read_json(folder / "snapshot.json")["splits"]
    with np.load(folder / "folds.npz") as arrays:
        folds, refit, drawn = _folds(arrays, layout["folds"][0]), arrays["refit"], arrays.get("drawn", no_rows())
    protocol = layout.get("protocol")
    if protocol is None:  # format 1 did not name it
        holdout = folds[0].holdout
        protocol = CrossValidation.name if not len(holdout) else Holdout.name
        if len(holdout) and layout["is_sampled"]:
            protocol = FixedHoldout.name
    return Splits(protocol, layout["method"], folds, refit, layout["is_sampled"], layout.get("thinning", 1), drawn)


def is_current(folder: Path) -> bool:
    """False for format 1's splits by time or by the user, whose trials looked ahead or were scored on other rows."""
    layout = read_json(folder / "snapshot.json")["splits"]
    return "protocol" in layout or layout["method"] in ("stratified", "grouped")


def nested_parts(folder: Path, scored: Scored) -> list[Fold] | None:
    """The scoring folds of a run of format 1 on a small table, which searched again for each part of it."""
    counts = read_json(folder / "snapshot.json")["splits"]["folds"]
    with np.load(folder / "folds.npz") as arrays:
        searches = [_folds(arrays, counts[number], f"nested{number}_") for number in range(1, len(counts))]
    parts = [
        Fold(np.unique(np.concatenate([fold.train for fold in folds])), holdout=folds[0].holdout) for folds in searches
    ]
    if parts and np.array_equal(np.concatenate([part.holdout for part in parts]), scored.rows):
        return parts
    return None


def save_scored(run_folder: Path, scored: Scored) -> None:
    np.savez(run_folder / _SCORED, **vars(scored))


def load_scored(run_folder: Path) -> Scored:
    with np.load(run_folder / _SCORED) as arrays:
        return Scored(**arrays)


def load_data(folder: Path) -> Dataset:
    plain = read_json(folder / "snapshot.json")["data"]
    plain["schema"] = Schema.from_stored(plain["schema"])
    plain["findings"] = [Finding(**finding) for finding in plain["findings"]]
    plain["source"] = plain.get("source") and Source.from_stored(plain["source"])
    with np.load(folder / "rows.npz") as arrays:
        return Dataset(matrix=np.load(matrix_path(folder), mmap_mode="r"), **plain, **arrays)
