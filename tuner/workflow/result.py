"""What `tuner.tune` returns."""

import html
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tuner.data.findings import Finding
from tuner.evaluation.uncertainty import Score
from tuner.runtime.model import Model
from tuner.store.home import Run, StudyFolder
from tuner.store.summary import summary, summary_text
from tuner.training.trial import Trial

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


@dataclass(repr=False)
class Result:
    model: Model
    single_model: Model
    trials: pd.DataFrame
    summary: dict[str, Any]  # what `tuner tune --json` prints
    timings: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, study: StudyFolder, run: Run, trials: list[Trial], model: Model, single: Model, timings: dict[str, float]
    ) -> Result:
        run_ids = {
            number: run_id
            for other in study.runs()
            if other.generation == run.generation
            for number, run_id in study.mirrored(other).trial_runs.items()
        }
        rows = []
        for trial in trials:
            run_id = run_ids.get(str(trial.number))
            own = {
                "number": trial.number,
                "state": trial.state,
                "score": run.signs[0] * trial.loss,
                "run_id": run_id,
            }
            own["model_uri"] = f"runs:/{run_id}/model" if run_id and trial.state == "complete" else None
            rows.append(
                own | {"n_estimators": trial.rounds} | trial.params | {"seconds": trial.seconds, "note": trial.note}
            )
        table = pd.DataFrame(rows)
        return cls(
            model,
            single,
            table.reindex(columns=list(dict.fromkeys([*_LEADING, *table.columns]))),
            summary(study, run),
            timings,
        )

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

    def _repr_html_(self) -> str:
        best = (
            self.trials[self.trials["state"] == "complete"]
            .sort_values("score", ascending=not self.summary["maximise"])
            .head(5)
        )
        table = best[[name for name in _LEADING if name not in ("state", "run_id", "model_uri")]].to_html(
            index=False, float_format="{:.4g}".format
        )
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>{table}'
