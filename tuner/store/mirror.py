"""MLflow as a mirror of the study folder. Every step can be repeated, so an outage or a kill loses nothing."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tuner.errors import TunerError, one_line, redact
from tuner.store import descriptions, entries, tags
from tuner.store.client import MlflowClient, MlflowException, RunInfo, RunTag, connect
from tuner.store.experiments import logged_runs, open_experiment
from tuner.store.home import Run, StudyFolder
from tuner.store.logged_models import log_final_model
from tuner.store.outages import asking_mlflow
from tuner.store.pyfunc import log_folders, log_trial_model
from tuner.store.registry import describe_versions, register
from tuner.store.run_table import save_view
from tuner.store.summary import summary
from tuner.store.uris import is_tracked_here, local_uri, separate_registry_uri, tracking_uri
from tuner.training.trial import Trial

# A run that is still "running" when it is delivered has lost its process. The same command resumes it.
_STATUS = {"finished": "FINISHED", "failed": "FAILED", "killed": "KILLED", "running": "KILLED"}
_RETRY_SECONDS = 2
_STALL_SECONDS = 10


class Mirror:
    """Copies one run to MLflow. `trials` may grow meanwhile. Once the run has ended, its models go before any trial."""

    def __init__(self, study: StudyFolder, run: Run, trials: Sequence[Trial]) -> None:
        self.study, self.run, self.trials = study, run, trials
        self.state = study.mirrored(run)
        self.problem = f"MLflow at {redact(tracking_uri())} is slow to answer"
        self.cpu_seconds = 0.0
        self._unfinished: dict[str, RunInfo] | None = None  # child runs that a failure cut short; None until looked up
        self._client: MlflowClient
        self._parent: RunInfo
        self._copied = 0
        self._has_ended = self._is_delivered = False
        self._deadline = math.inf  # for trials, once the run has ended
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._last_progress = time.time()

    def start(self) -> None:
        self.state.complete = False
        self.study.save_mirrored(self.run, self.state)
        self._thread.start()

    def notify(self) -> None:
        self._wake.set()

    def close(self, deadline: float, patience: float = _STALL_SECONDS) -> bool:
        """Wait for the copy while it makes progress. True if MLflow has everything."""
        self._end(deadline)
        while self._thread.is_alive() and time.time() - self._last_progress < patience:
            self._thread.join(0.1)
        return self.state.complete

    def catch_up(self, deadline: float = math.inf) -> bool:
        """Copy a run that has ended, in this thread. False if MLflow failed."""
        self._end(deadline)
        return self._copy()

    def _end(self, deadline: float) -> None:
        # The local store is never so slow that leaving trials for later would be worth it.
        self._deadline = math.inf if tracking_uri() == local_uri() else deadline
        self._has_ended, self._last_progress = True, time.time()
        self._wake.set()

    def _follow(self) -> None:
        while True:
            self._wake.clear()
            is_last = self._has_ended
            is_level = self._copy()
            self.cpu_seconds = time.thread_time()
            if is_last:
                return
            self._wake.wait(None if is_level else _RETRY_SECONDS)
            while not (is_level or self._has_ended) and time.time() - self._last_progress < _RETRY_SECONDS:
                time.sleep(0.1)

    def _copy(self) -> bool:
        try:
            with asking_mlflow():
                if self._unfinished is None:
                    self._client = connect()
                    self._unfinished = self._open(self._client)
                self._copy_in_order(self._client, self._unfinished)
        except Exception as error:
            self.problem = str(error).rstrip(".") if isinstance(error, TunerError) else one_line(error)
            self._unfinished, self._last_progress = None, time.time()
            return False
        return True

    def _copy_in_order(self, client: MlflowClient, unfinished: dict[str, RunInfo]) -> None:
        while True:
            if self._has_ended and not self._is_delivered:
                self._deliver(client)
            if self._copied == len(self.trials) or (self._is_delivered and time.time() > self._deadline):
                break
            trial = self.trials[self._copied]
            number = str(trial.number)
            if trial.run == self.run.number and number not in self.state.trial_runs:
                self.state.trial_runs[number] = self._log_trial(client, trial, unfinished.get(number))
            self._copied, self._last_progress = self._copied + 1, time.time()
        if self._is_delivered:
            own = {str(trial.number) for trial in self.trials if trial.run == self.run.number}
            self.state.complete = own <= set(self.state.trial_runs)
            self.study.save_mirrored(self.run, self.state)

    def _open(self, client: MlflowClient) -> dict[str, RunInfo]:
        run, state = self.run, self.state
        state.experiment_id = open_experiment(client, self.study, run)
        parent, children = logged_runs(client, state.experiment_id, run)
        if parent is None:
            marks = {tags.RUN: run.key, "data_fingerprint": run.data["fingerprint"]}
            marks |= {f"version.{library}": version for library, version in run.versions.items()}
            name = f"{self.study.name} run {run.number}"
            parent = client.create_run(state.experiment_id, _ms(run.started), marks, name).info
        elif parent.lifecycle_stage == "deleted":
            client.restore_run(parent.run_id)
        if parent.status != "RUNNING" and not self._has_ended:
            client.update_run(parent.run_id, "RUNNING")
        self._parent, state.run_id = parent, parent.run_id
        client.log_batch(parent.run_id, params=entries.of_settings(run), tags=[RunTag(tags.COMPARABLE, run.comparable)])
        cut_short = {
            number: child
            for number, child in children.items()
            if child.status == "RUNNING" and child.lifecycle_stage == "active"
        }
        state.trial_runs |= {number: child.run_id for number, child in children.items() if number not in cut_short}
        self.study.save_mirrored(run, state)
        with suppress(MlflowException):  # a colleague may log runs to an experiment that is not theirs to change
            save_view(client, state.experiment_id, self.study, run)
        return cut_short

    def _log_trial(self, client: MlflowClient, trial: Trial, child: RunInfo | None) -> str:
        ended = _ms(self.run.started + trial.finished_at)
        if child is None:
            marks = {
                "mlflow.parentRunId": self.state.run_id,
                tags.RUN: self.run.key,
                tags.TRIAL: str(trial.number),
                tags.COMPARABLE: self.run.comparable,
                "state": trial.state,
                "fold_rounds": str(trial.fold_rounds),
            }
            name = f"run {self.run.number} trial {trial.number}"
            if trial.state != "complete":
                name += f" ({trial.state})"
            notes = {"mlflow.note.content": trial.note} if trial.note else {}
            child = client.create_run(
                str(self.state.experiment_id), ended - _ms(trial.seconds), marks | notes, name
            ).info
        if trial.state == "complete" and (folder := self._model_folder(trial)):
            log_trial_model(client, child, folder, self.study.wrappers)
        client.log_batch(child.run_id, *entries.of_trial(self.run, trial, ended))
        client.set_terminated(child.run_id, "FAILED" if trial.state == "failed" else "FINISHED", ended)
        return child.run_id

    def _model_folder(self, trial: Trial) -> Path | None:
        """In the study folder or, if MLflow has forgotten the trial's first run, among that run's artifacts."""
        folders = [self.study.trial_path(self.run.generation, trial.number) / "model"]
        if lost := self.state.lost_runs.get(str(trial.number)):
            folders.append(self.study.artifacts / lost / "artifacts" / "model" / "data")
        return next((folder for folder in folders if (folder / "model.json").exists()), None)

    def _deliver(self, client: MlflowClient) -> None:
        run, run_id, folder = self.run, str(self.state.run_id), self.study.run_path(self.run)
        if run.state == "finished":
            self._register(client)
            facts = summary(self.study, run)
            marks = {
                "verdict": facts["verdict"],
                "became_champion": "yes" if facts["promoted"] else "no",
                "mlflow.note.content": descriptions.of_run(facts),
            }
            client.log_batch(run_id, *entries.of_outcome(run, run.ended_ms), [RunTag(*mark) for mark in marks.items()])
            describe_versions(client, run, self.state.versions, facts)
            if (folder / "report").exists():
                log_folders(client.log_artifact, run_id, self._parent.artifact_uri, {"": folder / "report"})
            if (folds := self.study.generation_path(run.generation) / "folds.npz").exists():
                client.log_artifact(run_id, str(folds))
        client.set_terminated(run_id, _STATUS[run.state], run.ended_ms)
        self._is_delivered, self._last_progress = True, time.time()

    def _register(self, client: MlflowClient) -> None:
        # The alias passes from run to run, so those that ended during an outage come first.
        for earlier in filter(is_tracked_here, self.study.runs()):
            is_waiting = earlier.state == "finished" and not self.study.mirrored(earlier).versions
            if is_waiting and earlier.number < self.run.number:
                mirror = Mirror(self.study, earlier, [])
                mirror._open(client)
                mirror._register(client)
                self._last_progress = time.time()
        roles, logged = self.run.outcome["models"], {}
        if self.state.versions or not all((self.study.run_path(self.run) / role).exists() for role in roles):
            return
        for role in roles:
            logged[role] = log_final_model(client, self.study, self.run, self._parent, role)
            self._last_progress = time.time()
        self.state.model_ids += [model.model_id for model in logged.values() if model.model_id]
        register(client, self.study, self.run, self.state, logged)
        self.state.registry_uri = separate_registry_uri()
        self.study.save_mirrored(self.run, self.state)
        self._last_progress = time.time()


def is_behind(study: StudyFolder, run: Run) -> bool:
    return is_tracked_here(run) and not study.mirrored(run).complete


def _ms(seconds: float) -> int:
    return int(seconds * 1000)
