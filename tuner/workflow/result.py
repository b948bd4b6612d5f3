"""What `tuner.tune` returns."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import optuna
import pandas as pd

from tuner.data.findings import Finding
from tuner.errors import TunerError, warn
from tuner.evaluation.uncertainty import Score
from tuner.pasting.booster import Paste
from tuner.pasting.calls import built
from tuner.report.page import notebook_view
from tuner.runtime.model import Model
from tuner.store.home import Run, StudyFolder, read_json
from tuner.store.summary import summary, summary_text
from tuner.training.trial import Trial
from tuner.workflow.handover import no_plain_booster

_LEADING = [
    "number",
    "backend",
    "state",
    "score",
    "run_id",
    "model_uri",
    "learning_rate",
    "n_estimators",
    "max_depth",
    "subsample",
    "min_samples_leaf",
    "max_features",
    "loss",
]


def trial_table(folder: StudyFolder, run: Run, trials: list[Trial]) -> pd.DataFrame:
    run_ids = {
        number: run_id
        for other in folder.runs()
        if other.generation == run.generation
        for number, run_id in folder.mirrored(other).trial_runs.items()
    }
    rows = []
    for trial in trials:
        run_id = run_ids.get(str(trial.number))
        own = {"number": trial.number, "state": trial.state, "score": run.signs[0] * trial.loss, "run_id": run_id}
        own["model_uri"] = f"runs:/{run_id}/model" if run_id and trial.state == "complete" else None
        params = {"n_estimators": trial.rounds, "plain": False} | trial.params
        rows.append(own | params | {"seconds": trial.seconds, "note": trial.note})
    table = pd.DataFrame(rows)
    return table.reindex(columns=list(dict.fromkeys([*_LEADING, *table.columns])))


def _say_how_to_fit(lines: list[str]) -> None:
    if lines:
        warn("\n    ".join(["It takes more than fit(X, y):", *lines]))


@dataclass(repr=False)
class Result:
    """A finished run. In a notebook it shows the verdict, the leaderboard and the report's main plots.

    Attributes
    ----------
    model : Model
        The champion: the most accurate model found, usually an ensemble.
    single_model : Model
        The best plain booster, which its library can train without tuner.
    best_params : dict
        That booster's hyperparameters, under the names that all backends share.
    score : Score
        The champion's estimate for new rows: `metric`, `value`, and the 95% interval from `low` to `high`.
    verdict : str
        good, overfit, underfit, no_signal or suspect_leak.
    findings : list of Finding
        What was noticed about the table and the run, each with `kind`, `columns` and `message`.
    trials : DataFrame
        One row a trial, with its state, validation score, MLflow run and hyperparameters.
    report_path : Path
        The HTML report.
    name, run_id, model_uri : str
        The study, its MLflow run, and the champion's registered version.
    summary : dict
        What `tuner tune --json` prints.
    """

    model: Model
    single_model: Model
    trials: pd.DataFrame
    summary: dict[str, Any]
    timings: dict[str, float] = field(default_factory=dict)
    _pastes: dict[str, Paste] = field(default_factory=dict)
    _settings: dict[str, Any] = field(default_factory=dict)
    _study: optuna.Study | None = None

    @classmethod
    def of(
        cls,
        folder: StudyFolder,
        run: Run,
        trials: list[Trial],
        model: Model,
        single: Model,
        pastes: dict[str, Paste],
        study: optuna.Study,
        timings: dict[str, float],
    ) -> Result:
        table = trial_table(folder, run, trials)
        return cls(model, single, table, summary(folder, run), timings, pastes, run.settings, study)

    def native_params(self, backend: str | None = None) -> dict[str, Any]:
        """Keyword arguments for the library's own class, of that backend's best plain booster or the single model."""
        paste = self._paste(backend)
        _say_how_to_fit(paste.native_fitting_lines)
        return copy.deepcopy(paste.native_params)

    def estimator(self, backend: str | None = None) -> Any:
        """That class with them, unfitted. It is inside stock scikit-learn parts if columns or labels need them."""
        paste = self._paste(backend)
        if paste.target_lines:
            warn(
                f"The study cleaned its target, which no estimator can. Before fitting: {'; '.join(paste.target_lines)}"
            )
        _say_how_to_fit(paste.fitting_lines)
        return built(paste.estimator)

    def _paste(self, backend: str | None) -> Paste:
        if not self._pastes or (backend is not None and backend not in self._pastes):
            raise no_plain_booster(backend, list(self._pastes), self._settings)
        return self._pastes[backend or next(iter(self._pastes))]

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The champion, each backend's best plain booster and the baselines, scored on the same holdout."""
        return pd.DataFrame(self.summary["leaderboard"]).astype({"trial": "Int64"})

    @property
    def study(self) -> optuna.Study:
        """The stored Optuna study, with every trial of `trials`."""
        if self._study is None:
            raise TunerError("A copied or unpickled result has no open study. Use optuna.load_study on its storage.")
        return self._study

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_study": None}  # its storage's URL may hold a password

    @property
    def name(self) -> str:
        return self.summary["name"]

    @property
    def best_params(self) -> dict[str, Any]:
        return self.summary["best_params"]

    @property
    def score(self) -> Score:
        return Score(**self.summary["score"])

    @property
    def scores(self) -> dict[str, Score]:
        """By the rows that each is for: `random_rows`, `later_rows` or `new_<column>`. `score` is the first."""
        return {name: Score(**score) for name, score in self.summary["scores"].items()}

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    @cached_property
    def findings(self) -> list[Finding]:
        return [Finding(**finding) for finding in self.summary["findings"]]

    @property
    def report_path(self) -> Path:
        return Path(self.summary["report_path"])

    @property
    def run_id(self) -> str | None:
        return self.summary["run_id"]

    @property
    def model_uri(self) -> str | None:
        return self.summary["model_uri"]

    def __repr__(self) -> str:
        return summary_text(self.summary)

    def _repr_html_(self) -> str | None:
        """A notebook falls back on the text if the report's figures are gone."""
        facts = read_json(self.report_path.with_name("report.json"))
        return notebook_view(facts) if facts else None
