"""MLflow as a mirror of the study folder. Every step can be repeated, so an outage or a kill loses nothing."""

import json
import math
import re
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from tuner.errors import one_line
from tuner.store.client import MlflowClient, connect
from tuner.store.home import Run, StudyFolder
from tuner.store.pyfunc import log_model
from tuner.store.registry import register
from tuner.store.uris import recorded_uri, tracking_uri
from tuner.training.trial import Trial

# isort: split
from mlflow import MlflowException
from mlflow.entities import Metric, Param, RunInfo, RunTag

_STATUS = {"finished": "FINISHED", "failed": "FAILED", "killed": "KILLED"}
_RETRY_SECONDS = 2
_STALL_SECONDS = 10


class Mirror:
    """Copies one run to MLflow. `trials` may grow meanwhile."""

    def __init__(self, study: StudyFolder, run: Run, trials: Sequence[Trial]) -> None:
        self.study, self.run, self.trials = study, run, trials
        self.state = study.mirrored(run)
        self.problem = "it does not answer"
        self.cpu_seconds = 0.0
        self._unfinished: dict[str, RunInfo] | None = None  # child runs that a failure cut short; None until looked up
        self._copied = 0
        self._wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._last_progress = time.time()

    def start(self) -> None:
        self._thread.start()

    def notify(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """Have the thread copy what is left and end."""
        self._closing, self._last_progress = True, time.time()
        self._wake.set()

    def close(self) -> bool:
        """Wait for the copy while it makes progress. True if MLflow has everything."""
        self.stop()
        while self._thread.is_alive() and time.time() - self._last_progress < _STALL_SECONDS:
            self._thread.join(0.2)
        return self.state.complete

    def _follow(self) -> None:
        while True:
            self._wake.clear()
            is_last = self._closing
            is_level = self.catch_up(finish=is_last)
            self.cpu_seconds = time.thread_time()
            if is_last:
                return
            self._wake.wait(None if is_level else _RETRY_SECONDS)
            while not (is_level or self._closing) and time.time() - self._last_progress < _RETRY_SECONDS:
                time.sleep(0.1)

    def catch_up(self, finish: bool = True) -> bool:
        try:
            client = connect()
            unfinished = self._unfinished = self._open(client) if self._unfinished is None else self._unfinished
            while self._copied < len(self.trials):
                trial = self.trials[self._copied]
                if trial.run == self.run.number and str(trial.number) not in self.state.trial_runs:
                    self.state.trial_runs[str(trial.number)] = self._log_trial(
                        client, trial, unfinished.get(str(trial.number))
                    )
                self._copied, self._last_progress = self._copied + 1, time.time()
            if finish and self.run.state != "running":
                self._finish(client)
            if finish:
                self.study.save_mirrored(self.run, self.state)
        except Exception as error:
            self.problem, self._unfinished, self._last_progress = one_line(error), None, time.time()
            return False
        return True

    def _open(self, client: MlflowClient) -> dict[str, RunInfo]:
        run, state = self.run, self.state
        state.experiment_id = _experiment(client, self.study)
        found = client.search_runs([state.experiment_id], f"tags.`tuner.run` = '{run.key}'", max_results=1000)
        known = list(found)
        while found.token:
            found = client.search_runs(
                [state.experiment_id], f"tags.`tuner.run` = '{run.key}'", max_results=1000, page_token=found.token
            )
            known += found
        by_trial = {other.data.tags.get("tuner.trial"): other.info for other in known}
        tags = {"tuner.run": run.key, "data_fingerprint": run.data["fingerprint"]} | {
            f"version.{k}": v for k, v in run.versions.items()
        }
        parent = (
            by_trial.pop(None, None)
            or client.create_run(
                state.experiment_id, _ms(run.started), tags, f"{self.study.name} run {run.number}"
            ).info
        )
        state.run_id = parent.run_id
        stated = {key: value for key, value in run.settings.items() if value not in (None, [], {})}
        client.log_batch(
            parent.run_id,
            params=_params(stated | {"task": run.data["task"], "metric": run.metric["name"], "rows": run.data["rows"]}),
        )
        state.trial_runs |= {str(number): info.run_id for number, info in by_trial.items() if info.status != "RUNNING"}
        self.study.save_mirrored(run, state)
        return {str(number): info for number, info in by_trial.items() if info.status == "RUNNING"}

    def _log_trial(self, client: MlflowClient, trial: Trial, child: RunInfo | None) -> str:
        ended = _ms(self.run.started + trial.finished_at)
        if child is None:
            tags = {
                "mlflow.parentRunId": self.state.run_id,
                "tuner.run": self.run.key,
                "tuner.trial": str(trial.number),
                "state": trial.state,
            }
            name = f"trial {trial.number} {trial.params['backend']}" + f" ({trial.state})" * (trial.state != "complete")
            notes = {"mlflow.note.content": trial.note} if trial.note else {}
            child = client.create_run(
                str(self.state.experiment_id), ended - _ms(trial.seconds), tags | notes, name
            ).info
        metric = self.run.metric
        sign, guide_sign = self.run.signs
        figures = {"score": sign * trial.loss, "train_score": sign * trial.train_loss, "seconds": trial.seconds}
        metrics = _metrics(figures | {"validation_score": figures["score"]}, ended)  # ranks trials and parents alike
        for side, key in (("train", "train"), ("valid", "validation")):
            points = zip(trial.curve.get("rounds", []), trial.curve.get(side, []), strict=True)
            metrics += [
                Metric(_key(f"{key}_{metric['guide']}"), guide_sign * loss, ended, int(step)) for step, loss in points
            ]
        rounds = {"n_estimators": trial.rounds, "fold_rounds": trial.fold_rounds} if trial.fold_rounds else {}
        client.log_batch(child.run_id, metrics, _params(rounds | trial.params))
        folder = self.study.trial_path(self.run.generation, trial.number) / "model"
        if trial.state == "complete" and folder.exists():
            log_model(child, "model", folder, self.study.path / "wrappers")
        client.set_terminated(child.run_id, "FAILED" if trial.state == "failed" else "FINISHED", ended)
        return child.run_id

    def _finish(self, client: MlflowClient) -> None:
        run, run_id, folder = self.run, str(self.state.run_id), self.study.run_path(self.run)
        ended = _ms(run.started + run.elapsed)
        if run.state == "finished":
            outcome = run.outcome
            figures = {
                "score": outcome["score"]["value"],
                "score_low": outcome["score"]["low"],
                "score_high": outcome["score"]["high"],
            }
            tags = [RunTag("verdict", outcome["verdict"]), RunTag("mlflow.note.content", _description(run))]
            best = {f"best.{key}": value for key, value in outcome["best_params"].items()}
            client.log_batch(run_id, _metrics(figures | outcome["figures"], ended), _params(best), tags)
            client.log_artifacts(run_id, str(folder / "report"))
            client.log_artifact(run_id, str(self.study.generation_path(run.generation) / "folds.npz"))
            if not self.state.versions:
                for role in outcome["models"]:
                    log_model(client.get_run(run_id).info, role, folder / role, self.study.path / "wrappers")
                    self._last_progress = time.time()
                register(client, self.study, run, self.state)
        client.set_terminated(run_id, _STATUS[run.state], ended)
        self.state.complete = True


def _experiment(client: MlflowClient, study: StudyFolder) -> str:
    experiment = client.get_experiment_by_name(study.name)
    if experiment is None:
        # A server keeps artifacts itself. A bare database has no place for them but ours.
        location = None if tracking_uri().startswith(("http", "databricks")) else study.artifacts.as_uri()
        try:
            return client.create_experiment(study.name, location, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return _experiment(client, study)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def is_behind(study: StudyFolder, run: Run) -> bool:
    return run.tracking_uri == recorded_uri() and not study.mirrored(run).complete


def _description(run: Run) -> str:
    score = run.outcome["score"]
    return (
        f"**{run.outcome['verdict']}**: score {score['value']:.4g} ({score['low']:.4g} to {score['high']:.4g}) on "
        "untouched rows. Open `report.html` under Artifacts."
    )


def _ms(seconds: float) -> int:
    return int(seconds * 1000)


def _key(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:250]


def _params(values: dict[str, Any]) -> list[Param]:
    return [
        Param(
            _key(key), (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))[:6000]
        )
        for key, value in values.items()
    ]


def _metrics(values: Mapping[str, float | None], timestamp: int) -> list[Metric]:
    return [
        Metric(_key(key), value, timestamp, 0)
        for key, value in values.items()
        if value is not None and math.isfinite(value)
    ]
