"""A run's dealings with its study: trials as they end, then the models, the outcome, and MLflow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from tuner.config import StudyConfig
from tuner.data.values import example_row
from tuner.errors import TunerError, warn
from tuner.evaluation.cards import Champion
from tuner.evaluation.development import Developed, assembled
from tuner.evaluation.outcome import Outcome
from tuner.evaluation.protocols.base import Protocol
from tuner.execution.clock import Clock
from tuner.schedule.budget import Budget
from tuner.search.history import History, Stages
from tuner.search.recorded import recorded
from tuner.search.space import Space
from tuner.store import snapshot
from tuner.store.aliases import resolve
from tuner.store.cards import card_of, champion_held_by
from tuner.store.export import save_checked
from tuner.store.home import Run, StudyFolder
from tuner.store.mirror import Mirror
from tuner.store.syncing import sync_before
from tuner.store.trial_log import TrialLog
from tuner.training.trial import Trial, best_by_backend
from tuner.workflow.progress import Listener, Status

_CATCH_UP_SECONDS = 2.0  # for trials that a slow tracking server still lacks, before a run and after its budget
_LAST_WORDS_SECONDS = 1.5  # to tell MLflow that a run was broken off
_CHECKED_ROWS = 20


class Recorder:
    def __init__(
        self,
        study: StudyFolder,
        run: Run,
        config: StudyConfig,
        protocol: Protocol,
        space: Space,
        budget: Budget,
        clock: Clock,
        listener: Listener,
    ) -> None:
        self.study, self.run, self.config, self.clock, self.listener = study, run, config, clock, listener
        self.data, self.problem, self.space, self.budget = protocol.data, protocol.problem, space, budget
        self.matrix_path = snapshot.matrix_path(study.generation_path(run.generation))
        study.save(run)
        self.log = TrialLog(study, run, config.storage)
        self.history = History(self.log.trials(), self._keep, self.log.restore)
        self._stored = list(self.history.trials)  # the mirror may only see trials that are safely stored
        self.mirror = Mirror(study, run, self._stored)
        self._best = min((trial.loss for trial in self._stored if trial.state == "complete"), default=None)
        self._worth_keeping: set[int] = set()
        self.timings = {"storage": 0.0, "report": 0.0}  # processor seconds of the coordinator
        clock.on_glance = self._show_status

    def reigning_champion(self) -> Champion | None:
        with self.clock.paused():  # a slow tracking server must not use up the search's time
            with suppress(TunerError):  # an outage that lasts is reported once, at the end
                sync_before(self.study, self.run, self.config.storage, time.time() + _CATCH_UP_SECONDS)
            holder = resolve(self.study, retries=False).holder
            return None if holder is None else champion_held_by(self.study, holder)

    @contextmanager
    def mirroring(self) -> Iterator[None]:
        """However the run ends, its record and MLflow say so."""
        self.mirror.start()
        try:
            yield
        except TunerError:
            self._close("running" if self.clock.interrupted.is_set() else "failed")
            raise
        except BaseException:
            self.mirror.close(deadline=0, patience=_LAST_WORDS_SECONDS)
            raise
        finally:
            self.listener.done()
        self._close("finished")

    @contextmanager
    def timing(self, work: str) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.timings[work] += time.thread_time() - started

    def _keep(self, trial: Trial, stages: Stages) -> None:
        trial.run, trial.finished_at = self.run.number, self.clock.now()
        with self.timing("storage"):
            model = None
            if trial.member is not None and trial.valid is not None:
                model = assembled(self.problem, self.data, [trial.member], trial.valid)
            params = ({"n_estimators": trial.rounds} if trial.rounds else {}) | trial.params
            self.log.add(trial, *recorded(self.space, params, self.config.max_rounds), stages, model)
            self._stored.append(trial)
            self.run.elapsed = self.clock.now()
            self.study.save(self.run)
            self.mirror.notify()
        if trial.state == "complete":
            self._best = trial.loss if self._best is None else min(self._best, trial.loss)
        if trial.state == "failed":
            self.listener.say(f"Trial {trial.number} ({trial.params['backend']}) failed: {trial.note}")
        self._show_status()

    def _show_status(self) -> None:
        metric = self.problem.scorer.metric
        left = max(self.budget.total - self.clock.now(), 0) if self.budget.timed else None
        best = None if self._best is None else metric.as_loss(self._best)
        self.listener.status(Status(len(self._stored), metric.name, best, left, self.config.trials))

    def save(self, developed: Developed, outcome: Outcome) -> None:
        run, trials = self.run, self.history.trials
        run.outcome = outcome.stored()
        snapshot.save_scored(self.study.run_path(run), developed.scored)
        about = {"study": self.study.name, "run": run.number, "versions": run.versions}
        about["example"] = example_row(self.data)
        about |= {key: run.data[key] for key in ("target", "rows", "fingerprint")}
        about |= {key: run.outcome[key] for key in ("score", "scores", "verdict")}
        for role, model in (("champion", developed.champion), ("single", developed.single)):
            model.about |= about | {"role": role, "card": asdict(card_of(run, role))}
            if role in outcome.models:
                save_checked(model, self.study.run_path(run) / role, self.data.matrix[:_CHECKED_ROWS])
        plain = best_by_backend([trial for trial in trials if trial.is_plain])
        kept = [*developed.refitted.candidates, *best_by_backend(trials).values(), *plain.values()]
        self._worth_keeping = {trial.number for trial in kept}

    def _close(self, state: str) -> None:
        self.run.state, self.run.elapsed = state, self.clock.now()
        self.study.save(self.run)
        seconds_left = 0 if self.clock.interrupted.is_set() else self.budget.total - self.clock.now()
        is_level = self.mirror.close(time.time() + seconds_left + _CATCH_UP_SECONDS)
        if state != "finished":
            return
        if not is_level:
            what = "some trials" if self.mirror.state.versions else "this run's models"
            warn(f"{self.mirror.problem}. It lacks {what} until `tuner sync` or the next run; nothing is lost.")
        mirrored = set(self.mirror.state.trial_runs)
        self.log.drop_files(
            trial for trial in self._stored if str(trial.number) in mirrored and trial.number not in self._worth_keeping
        )
