"""The search loop: one job is one fold of one trial, and a worker is never left waiting for the next."""

import math
from collections import Counter, deque
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import optuna

from tuner.backends.base import Params
from tuner.backends.natives import is_plain
from tuner.errors import TunerError, one_line
from tuner.features.recipes import stores_rows
from tuner.schedule.policy import POLICY
from tuner.schedule.timetable import Timetable
from tuner.search.asking import Asker
from tuner.search.attempt import Attempt
from tuner.search.history import History
from tuner.search.limits import member_bytes
from tuner.search.race import Race
from tuner.search.setup import Setup
from tuner.training.fitting import Fit, Job, fit
from tuner.training.stopping import Stopping
from tuner.training.trial import OUT_OF_TIME, Trial

_FAILURES_IN_A_ROW = 8
_CHECK_GROWTH, _CHECK_EXTRA = 1.3, 5  # a champion's member may need more rounds on these folds


@dataclass(frozen=True)
class Entrant:
    """The reigning champion, whose members are checked first, under the rules that they were made under."""

    members: list[tuple[Params, int]]  # with their rounds
    stopping: dict[str, Any]  # patience, tolerance and max_rounds


@dataclass(frozen=True)
class Searched:
    contenders: list[Trial]  # best first
    checked: list[Trial]  # the entrant's members, on this run's folds
    untried_backends: list[str]
    plain: dict[str, Trial]  # each backend's best plain booster, the best first
    sampler: optuna.samplers.BaseSampler
    pruner: optuna.pruners.BasePruner


def search(setup: Setup, history: History, entrant: Entrant | None = None) -> Searched:
    loop = _Search(setup, history)
    loop.recall()
    if entrant is not None:
        loop.queue_checks(entrant)
    loop.run()
    untried, study = [name for name in setup.space.backends if name not in loop.asker.tried], loop.asker.study
    loop.asker.release()
    return Searched(loop.race.contenders, loop.checked, untried, loop.race.plain, study.sampler, study.pruner)


def _is_fair_to(trial: Trial, rounds: int) -> bool:
    """Whether a trial shows what a champion's member of this many rounds can do."""
    return not trial.was_cut_by_time or max(trial.fold_rounds) >= rounds


class _Search:
    def __init__(self, setup: Setup, history: History) -> None:
        self.setup, self.history, self.trials = setup, history, history.trials
        self.config, self.problem, self.budget, self.clock = setup.config, setup.problem, setup.budget, setup.clock
        splits = self.problem.splits
        self.n_folds, self.rows = len(splits.folds), splits.trial_rows
        self.timetable = Timetable(
            self.budget,
            setup.pool.size,
            self.n_folds,
            splits.is_sampled,
            setup.space.is_length_stated,
            setup.probe_seconds,
        )
        self.race = Race(self.problem, self._can_ship, has_ensembles=self.config.most_members > 1)
        self.asker = Asker(setup, self.race, self.trials)
        self._may_try_twin = bool(setup.space.plain_backends)
        is_ours_to_pace = not (setup.space.is_length_stated or self.asker.is_users or self.config.trials)
        self._may_refine = setup.refits.is_exact and is_ours_to_pace
        self.checked: list[Trial] = []  # the reigning champion's members, on this run's folds
        self._to_check: deque[tuple[Params, int]] = deque()
        self._active: list[Attempt] = []
        self._jobs: dict[Future[Fit], tuple[Attempt, int]] = {}
        self._champions_stopping: dict[str, Any] = {}
        self._counted = sum(trial.state != "failed" for trial in self.trials)
        self._failures_in_a_row = 0
        setup.costs.observe(self.trials, self.rows)

    def _can_ship(self, trials: list[Trial]) -> bool:
        return self.setup.can_ship(trials, self.timetable.refit_seconds, self.race.single)

    def recall(self) -> None:
        """Enter the complete trials of earlier runs, as far as their predictions were kept."""
        is_any_unscored = False
        for trial in self.trials:
            if trial.state != "complete" or self._is_retired(trial):
                continue
            self.history.restore(trial)
            if trial.holdout is not None and not len(trial.holdout):
                is_any_unscored = True  # in format 1, a table without a holdout was scored by other searches
                continue
            if not trial.hides_rare_rows:
                trial.member = None  # it may be refitted, but never ship as it is
            if trial.valid is not None:
                self._enter(trial)
        if (
            self.config.trials
            and not self.race.contenders
            and (is_any_unscored or any(map(self._is_retired, self.trials)))
        ):
            self._counted = min(self._counted, self.config.trials - 1)

    def _is_retired(self, trial: Trial) -> bool:
        """Whether this run rules a trial out, or one of format 1 scored with rows that its refit would not have."""
        if self.config.plain and not trial.is_plain:
            return True
        if stores_rows(trial.params):
            return not self.setup.space.stores_rows
        return trial.params["derived"] == "kernel" and not trial.hides_rare_rows

    @property
    def _stops_like_champion(self) -> bool:
        return all(getattr(self.config, name) == value for name, value in self._champions_stopping.items())

    def queue_checks(self, entrant: Entrant) -> None:
        self._champions_stopping = entrant.stopping
        for params, rounds in entrant.members:
            known = [trial for trial in self.race.contenders if trial.params == params and _is_fair_to(trial, rounds)]
            if known and self._stops_like_champion:
                self.checked.append(replace(known[0]))  # a copy, which keeps its predictions if it leaves the race
            else:
                self._to_check.append((params, rounds))

    def run(self) -> None:
        self._fill()
        while self._jobs:
            # Without a clock, results are taken in the order of asking, so that the run can be repeated.
            awaited = list(self._jobs) if self.budget.timed else list(self._jobs)[:1]
            done = self.clock.glance(awaited)
            for future in done:
                self._take(future)
            if self.clock.interrupted.is_set() or self.timetable.is_overdue(self.clock.now()):
                self._abandon()
                break
            if done:
                self._fill()
        for attempt in list(self._active):
            self._finish(attempt, "pruned", OUT_OF_TIME)
        if not self.race.contenders:
            raise TunerError(self._why_nothing())

    def _abandon(self) -> None:
        for future in self._jobs:
            future.cancel()
        if self.clock.interrupted.is_set() or self.timetable.can_replace_workers(self.clock.now()):
            self.setup.pool.abandon()
        self._jobs.clear()
        if self.clock.interrupted.is_set():
            self._active.clear()

    def _fill(self) -> None:
        while len(self._jobs) < self.setup.pool.size and self.timetable.takes_jobs(self.clock.now()):
            unfinished = [attempt for attempt in self._active if attempt.submitted < self.n_folds]
            waiting = [attempt for attempt in unfinished if attempt.submitted == len(attempt.fits)]
            # A trial's folds run one after another, so that each can end it, unless a worker would stand idle.
            attempt = waiting[0] if waiting else self._begin() or next(iter(unfinished), None)
            if attempt is None:
                return
            self._submit(attempt)

    def _begin(self) -> Attempt | None:
        if any(attempt.is_refinement for attempt in self._active):
            return None
        # Under a clock, the twin cannot wait for the search's end.
        attempt = self._twin() if self.budget.timed else None
        attempt = attempt or self._refinement() or self._next() or (None if self._active else self._twin())
        if attempt is not None:
            self._active.append(attempt)
        return attempt

    def _next(self) -> Attempt | None:
        begun = self._counted + sum(attempt.asked is not None for attempt in self._active)
        has_room = begun < (self.config.trials or math.inf)
        if self._to_check:
            params, rounds = self._to_check.popleft()
            # It is also a trial if this study could have proposed it, and no listed configuration is waiting.
            is_trial = has_room and self._stops_like_champion and not self.asker.listed and not self.asker.is_users
            is_trial = is_trial and self.setup.space.contains(params) and self.asker.ours.is_new(params)
            attempt = Attempt(params, self.asker.adopt(params) if is_trial else None, protected_rounds=rounds)
        else:
            now = self.clock.now()
            is_open = has_room and self._failures_in_a_row < _FAILURES_IN_A_ROW and self.timetable.takes_trials(now)
            proposed = self.asker.next(self.timetable.allowance(now)) if is_open else None
            if proposed is None:
                return None
            attempt = Attempt(proposed[1], proposed[0])
        return attempt

    def _twin(self) -> Attempt | None:
        """If no trial is plain, the leader is fitted once more, without our features."""
        has_plain = self.race.plain or any(is_plain(attempt.params) for attempt in self._active)
        if has_plain or not self._may_try_twin or not self.race.contenders:
            return None
        self._may_try_twin, allowance = False, self.timetable.allowance(self.clock.now())
        return Attempt(self.asker.pricing.plain_twin(self.race.contenders[0].params, allowance), None)

    def _refinement(self) -> Attempt | None:
        """Where the last fit must repeat a trial, a trial has to lower the leader's rate, as a refit would."""
        now = self.clock.now()
        if not self._may_refine or not self.race.contenders or now < POLICY.refining_from * self.budget.total:
            return None
        self._may_refine, leader = False, self.race.contenders[0]
        rate = self.setup.refits.refined_rate(leader, self.budget.left(now))
        if rate is None:
            return None
        params = leader.params | {"learning_rate": rate}
        return Attempt(params, self.asker.adopt(params), is_refinement=True)

    def _submit(self, attempt: Attempt) -> None:
        fold = attempt.submitted
        attempt.submitted += 1
        job = Job(attempt.params, self._stopping(attempt, fold), fold, keep_model=fold == 0)
        self._jobs[self.setup.pool.submit(fit, job)] = attempt, fold

    def _stopping(self, attempt: Attempt, fold: int) -> Stopping:
        params, now, deadline = attempt.params, self.clock.now(), self.clock.time_of_day_at(self.timetable.ends)
        if attempt.is_refinement:
            return self.setup.stopping(params, deadline=deadline)
        if not attempt.protected_rounds:
            may_prune = self._may_prune(attempt, self.setup.costs.fit_seconds(params, self.rows))
            pruning = self.race.limits_within(fold, params) if may_prune and self.config.pruner is None else {}
            seconds = self.timetable.fit_seconds(now, self.n_folds - fold)
            return self.setup.stopping(params, seconds=seconds, deadline=deadline, **pruning)
        seconds = POLICY.champion_check * self.timetable.allowance(now).most
        stopping, rules = self.setup.stopping(params, seconds=seconds, deadline=deadline), self._champions_stopping
        if not stopping.early:
            return stopping
        most_rounds = min(round(_CHECK_GROWTH * attempt.protected_rounds) + _CHECK_EXTRA, rules["max_rounds"])
        return replace(stopping, patience=rules["patience"], tolerance=rules["tolerance"], max_rounds=most_rounds)

    def _take(self, future: Future[Fit]) -> None:
        attempt, fold = self._jobs.pop(future)
        if attempt not in self._active:
            return
        try:
            result = future.result()
        except Exception as error:
            self._finish(attempt, "failed", one_line(error))
            return
        attempt.add(fold, result, self._as_staged)
        if result.ended in ("time", "deadline") and "n_estimators" in attempt.params:
            self._finish(attempt, "pruned", OUT_OF_TIME)
            return
        if result.ended == "hopeless":
            self._finish(attempt, "pruned", f"fold {fold + 1} could not catch up, at round {result.rounds_run}")
            return
        attempt.report(self._as_staged(self.race.loss_so_far(attempt.valid)))
        if len(attempt.fits) == self.n_folds:
            self._finish(attempt, "complete")
        elif self._may_prune(attempt) and self._is_pruned(attempt):
            self._finish(attempt, "pruned", f"behind after {len(attempt.fits)} of {self.n_folds} folds")

    def _as_staged(self, loss: float) -> float:
        """In the study's direction, also where log loss guides a metric that is maximised."""
        return self.problem.scorer.metric.as_loss(loss)

    def _may_prune(self, attempt: Attempt, further_seconds: float = 0.0) -> bool:
        if attempt.asked is None or attempt.protected_rounds or attempt.is_refinement or not self.config.pruning:
            return False
        if self.config.pruner is not None:
            return bool(self.race.contenders)
        return self.timetable.is_worth_pruning(attempt.seconds + further_seconds)

    def _is_pruned(self, attempt: Attempt) -> bool:
        assert attempt.asked is not None
        self.asker.pruner.running = {attempt.asked.number: attempt}
        return attempt.asked.should_prune()

    def _finish(self, attempt: Attempt, state: str, note: str = "") -> None:
        self._active.remove(attempt)
        trial = attempt.record(self.problem, state, note)
        if trial.member is not None:
            limits = self.setup.limits
            trial.model_bytes, trial.predict_ms = member_bytes(trial.member), limits.milliseconds(trial.member)
            if attempt.asked is not None and limits.load([trial]) > 1:
                self.asker.listed.appendleft(limits.smaller(trial))
                trial = attempt.record(self.problem, "pruned", "its model would be over max_predict_ms or max_model_mb")
        if attempt.asked is not None:
            self._counted += trial.state != "failed"
            self._failures_in_a_row = self._failures_in_a_row + 1 if trial.state == "failed" else 0
            self.setup.costs.observe([trial], self.rows)
            self.asker.tell(attempt.asked, trial)
            self.history.add(trial, attempt.stages)
        if attempt.protected_rounds and trial.state == "complete" and _is_fair_to(trial, attempt.protected_rounds):
            self.checked.append(replace(trial))
        if attempt.asked is not None and trial.state == "complete":
            self._enter(trial)
        elif trial.state == "complete" and not attempt.protected_rounds:
            self.race.enter_plain(trial)
            self._reserve()
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW and self.config.trials:
            raise TunerError(f"{self._failures_in_a_row} trials in a row failed. {self._reasons()}")

    def _enter(self, trial: Trial) -> None:
        self.race.enter(trial)
        self._reserve()

    def _reserve(self) -> None:
        if self.budget.timed and self.race.ensemble:
            members, refits = self.race.ensemble.trials, self.setup.refits.beside(self.race.single)
            needed, useful = refits.wall_seconds(members), refits.wall_seconds(members, math.inf)
            self.timetable = self.timetable.reserving(needed, useful)

    def _reasons(self) -> str:
        reasons = Counter(f"{trial.params['backend']}: {trial.note}" for trial in self.trials if trial.note)
        return " ".join(f"({count}×) {reason}." for reason, count in reasons.most_common(3))

    def _why_nothing(self) -> str:
        if self.clock.interrupted.is_set():
            return "Interrupted before any trial was complete, so there is no model. The same command resumes."
        if any(trial.note != OUT_OF_TIME for trial in self.trials):
            return f"No trial gave a usable model. {self._reasons()}"
        return f"A time_budget of {self.budget.total:g} s is too short for one trial on this table. Give it more."
