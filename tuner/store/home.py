"""The folder that holds the studies. Reading it needs no heavy import, so `tuner list` is quick."""

import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock

from tuner.config import check_name
from tuner.errors import TunerError, did_you_mean

FORMAT_VERSION = 2
PARENT = "parent"  # among trial numbers, it stands for the run itself


def home() -> Path:
    return Path(os.environ.get("TUNER_HOME") or "mlflow").expanduser().resolve()


def write_json(path: Path, content: Any) -> None:
    """Whole or not at all, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        draft.write_text(json.dumps(content), encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else None
    except ValueError:
        raise TunerError(f"{path} is damaged. Restore it, or remove the study with `tuner delete`.") from None


def folder_bytes(folder: Path) -> int:
    return sum(os.path.getsize(os.path.join(root, name)) for root, _, names in os.walk(folder) for name in names)


@dataclass
class Run:
    """One tuning run: a parent run in MLflow."""

    number: int
    generation: int  # runs on the same data and settings share one, and its trials
    settings: dict[str, Any]
    data: dict[str, Any]  # target, task, columns, rows, fingerprint, call
    metric: dict[str, Any]  # name, guide, maximise, guide_maximise
    budget: float | None
    tracking_uri: str | None  # without its password; None for the store under TUNER_HOME
    versions: dict[str, str]
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.time)
    elapsed: float = 0.0
    state: str = "running"  # then finished, failed or killed
    outcome: dict[str, Any] = field(default_factory=dict)

    @property
    def signs(self) -> tuple[int, int]:
        """What turns a loss back into a score: for the metric, and for its guide."""
        return -1 if self.metric["maximise"] else 1, -1 if self.metric["guide_maximise"] else 1

    @property
    def comparable(self) -> str:
        """Equal for runs whose validation scores may be compared."""
        return f"{self.data['generation_key'][:8]}-{self.generation}"

    @property
    def ended_ms(self) -> int:
        return int(1000 * (self.started + self.elapsed))

    def takes_alias_from(self, run_key: str | None) -> bool:
        """Whether this finished run displaces that run's model, or with None, takes a free alias."""
        if self.outcome.get("leaves_alias"):
            return False
        return run_key in (None, self.key, self.outcome["at_least_as_good_as"])


@dataclass
class Mirrored:
    """How far MLflow has caught up with a run."""

    experiment_id: str | None = None
    run_id: str | None = None
    trial_runs: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # champion, single
    promoted: bool = False
    complete: bool = False
    registry_uri: str | None = None  # without its password, and only if it is not the tracking store
    lost_runs: dict[str, str] = field(default_factory=dict)  # ids that MLflow forgot, whose artifacts may remain
    is_restoring: bool = False  # MLflow had its versions, and lost them
    model_ids: list[str] = field(default_factory=list)  # of its logged models, with any that MLflow forgot

    @property
    def was_registered(self) -> bool:
        return bool(self.versions) or self.is_restoring


@dataclass(frozen=True)
class StudyFolder:
    name: str
    root: Path = field(default_factory=home)

    @classmethod
    def existing(cls, name: str) -> StudyFolder:
        study = cls(name)
        if name not in (names := study_names()):
            raise TunerError(f"There is no study {name!r} under {study.root}. {did_you_mean(name, names)}")
        return study

    @property
    def path(self) -> Path:
        return self.root / "studies" / self.name

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts" / self.name

    @property
    def wrappers(self) -> Path:
        return self.path / "wrappers"

    def generation_path(self, generation: int) -> Path:
        return self.path / "generations" / str(generation)

    def trial_path(self, generation: int, number: int) -> Path:
        return self.generation_path(generation) / "trials" / str(number)

    def run_path(self, run: Run) -> Path:
        return self.path / "runs" / str(run.number)

    def runs(self) -> list[Run]:
        records = [read_json(path) for path in self.path.glob("runs/*/run.json")]
        if any(record.pop("format_version") > FORMAT_VERSION for record in records):
            raise TunerError(f"The study {self.name!r} was written by a newer release. Upgrade tuner.")
        return sorted((Run(**record) for record in records), key=lambda run: run.number)

    def latest_finished(self) -> Run:
        for run in reversed(self.runs()):
            if run.state == "finished":
                return run
        raise TunerError(f"The study {self.name!r} has no finished run. Run the same `tuner tune` command again.")

    def save(self, run: Run) -> None:
        write_json(self.run_path(run) / "run.json", {"format_version": FORMAT_VERSION} | asdict(run))

    def mirrored(self, run: Run) -> Mirrored:
        return Mirrored(**read_json(self.run_path(run) / "mlflow.json") or {})

    def save_mirrored(self, run: Run, mirrored: Mirrored) -> None:
        write_json(self.run_path(run) / "mlflow.json", asdict(mirrored))

    def remembered_champion(self) -> str | None:
        """The key of the run that last held the alias. `aliases.resolve` is the place to ask which does now."""
        return read_json(self.path / "champion.json")

    def remember_champion(self, key: str) -> None:
        if self.path.exists() and key != self.remembered_champion():
            write_json(self.path / "champion.json", key)

    def disk_bytes(self) -> int:
        return folder_bytes(self.path) + folder_bytes(self.artifacts)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system releases the lock when its holder dies."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.root / "locks" / f"{check_name(self.name)}.lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise TunerError(
                f"Another command is working on the study {self.name!r}. Wait for it, or use another `name`."
            ) from None
        try:
            yield
        finally:
            lock.release()


def study_names() -> list[str]:
    return sorted({path.parents[2].name for path in home().glob("studies/*/runs/*/run.json")})


def store_lock() -> filelock.FileLock:
    """Held while a database is created or repaired, which two processes must not do at once."""
    (home() / "locks").mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(home() / "locks" / ".store.lock")
