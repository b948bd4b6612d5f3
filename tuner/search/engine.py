"""The search loop: one job is one fold of one trial, and a worker is never left waiting for the next."""

import math
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

from tuner.backends.base import Params
from tuner.errors import TunerError, one_line
from tuner.search.attempt import FOLD_STEP, Attempt
from tuner.search.proposer import Proposer
from tuner.search.race import Race
from tuner.search.setup import Setup
from tuner.search.shipping import Shipping
from tuner.search.timetable import Timetable
from tuner.store.cards import Card
from tuner.training.fitting import Fit, Job, fit
from tuner.training.recipe import stores_rows
from tuner.training.trial import OUT_OF_TIME, Trial

_FAILURES_IN_A_ROW = 8
_STOPPING_SETTINGS = ("patience", "tolerance", "max_rounds")


def _is_fair_to(trial: Trial, rounds: int) -> bool:
    """Whether a trial shows what a champion's member of this many rounds can do."""
    return not trial.was_cut_by_time or max(trial.fold_rounds) >= rounds


class Search:
    def __init__(
        self,
        setup: Setup,
        history: list[Trial],
        on_trial: Callable[[Trial, dict[int, float]], None],
        other_seconds: float,
    ) -> None:
        """`on_trial` gets each finished trial, numbered, and its staged losses."""
        self.setup, self.trials, self.on_trial = setup, history, on_trial
        self.config, self.problem, self.budget = setup.config, setup.problem, setup.budget
        self.n_folds = len(self.problem.splits.searches[0])
        self.shipping = Shipping(self.config, self.problem, setup.costs, setup.pool.size)
        self.proposer = Proposer(self.config, setup.space, setup.costs, self.shipping.train_rows, history)
        self.timetable = Timetable(setup, other_seconds)
        self.race = Race(self.problem, lambda trials: self.shipping.allows(trials, self.timetable.refit_seconds))
        self.checked: list[Trial] = []  # the reigning champion's members, on this run's folds
        self._to_check: deque[tuple[Params, int]] = deque()
        self._active: list[Attempt] = []
        self._jobs: dict[Future[Fit], tuple[Attempt, int]] = {}
        self._champions_stopping: dict[str, Any] = {}  # it is checked under the rules that it was made under
        self._counted = sum(trial.state != "failed" for trial in history)
        self._failures_in_a_row = 0
        setup.costs.observe(history, self.shipping.train_rows)

    def recall(self, restore: Callable[[Trial], None]) -> None:
        """Enter the complete trials of earlier runs, as far as `restore` can bring their predictions back."""
        for trial in self.trials:
            if trial.state != "complete" or self._is_retired(trial):
                continue
            restore(trial)
            if not trial.hides_rare_rows:
                trial.member = None  # it may be refitted, but never ship as it is
            if trial.valid is not None:
                self._enter(trial)
        if self.config.trials and not self.race.contenders and any(map(self._is_retired, self.trials)):
            self._counted = min(self._counted, self.config.trials - 1)

    def _is_retired(self, trial: Trial) -> bool:
        """Whether a trial of format 1 scored with training rows that its refit would not have."""
        if stores_rows(trial.params):
            return not self.setup.space.stores_rows
        return trial.params["derived"] == "kernel" and not trial.hides_rare_rows

    @property
    def _stops_like_champion(self) -> bool:
        return all(getattr(self.config, name) == value for name, value in self._champions_stopping.items())

    def adopt(self, trial: Trial) -> None:
        """Record a check of the champion as a trial of this study, because it is about to ship."""
        if trial.number < 0:
            trial.note = "a configuration of the reigning champion"
            self._record(trial, {})

    def _queue_checks(self, champion: Card) -> None:
        self._champions_stopping = {name: champion.settings[name] for name in _STOPPING_SETTINGS}
        for member in champion.members:
            params, rounds = member["params"], member["rounds"]
            known = [trial for trial in self.race.contenders if trial.params == params and _is_fair_to(trial, rounds)]
            if known and self._stops_like_champion:
                self.checked.append(replace(known[0]))  # a copy, which keeps its predictions if it leaves the race
            else:
                self._to_check.append((params, rounds))

    def run(self, champion: Card | None = None) -> None:
        """`champion`'s members are checked first."""
        if champion is not None:
            self._queue_checks(champion)
        self._fill()
        while self._jobs:
            # Without a clock, results are taken in the order of asking, so that the run can be repeated.
            awaited = list(self._jobs) if self.budget.timed else list(self._jobs)[:1]
            done = wait(awaited, timeout=0.1, return_when=FIRST_COMPLETED).done
            for future in done:
                self._take(future)
            if self.budget.interrupted.is_set() or self.timetable.is_overdue():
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
        if self.budget.interrupted.is_set() or self.timetable.can_replace_workers():
            self.setup.pool.abandon()
        self._jobs.clear()
        if self.budget.interrupted.is_set():
            self._active.clear()

    def _fill(self) -> None:
        while len(self._jobs) < self.setup.pool.size and self.timetable.takes_jobs():
            unfinished = [attempt for attempt in self._active if attempt.submitted < self.n_folds]
            waiting = [attempt for attempt in unfinished if attempt.submitted == len(attempt.fits)]
            # A trial's folds run one after another, so that each can end it, unless a worker would stand idle.
            attempt = waiting[0] if waiting else self._begin() or next(iter(unfinished), None)
            if attempt is None:
                return
            self._submit(attempt)

    def _begin(self) -> Attempt | None:
        begun = self._counted + sum(attempt.asked is not None for attempt in self._active)
        has_room = begun < (self.config.trials or math.inf)
        if self._to_check:
            params, rounds = self._to_check.popleft()
            # It is also a trial if this study could have proposed it, and no listed configuration is waiting.
            is_trial = has_room and self._stops_like_champion and not self.proposer.asked_for
            is_trial = is_trial and self.setup.space.contains(params) and self.proposer.is_new(params)
            attempt = Attempt(params, self.proposer.adopt(params) if is_trial else None, protected_rounds=rounds)
        else:
            is_open = has_room and self._failures_in_a_row < _FAILURES_IN_A_ROW and self.timetable.takes_trials()
            members = self.race.blend.trials if self.race.blend else []
            proposed = self.proposer.next(self.timetable.allowance(), members) if is_open else None
            if proposed is None:
                return None
            attempt = Attempt(proposed[1], proposed[0])
        self._active.append(attempt)
        return attempt

    def _submit(self, attempt: Attempt) -> None:
        fold, params, timetable = attempt.submitted, attempt.params, self.timetable
        attempt.submitted += 1
        if attempt.protected_rounds:
            stopping = self.setup.stopping(params, seconds=1.5 * timetable.allowance().most, deadline=timetable.ends)
            if stopping.early:
                rules = self._champions_stopping
                most_rounds = min(round(1.3 * attempt.protected_rounds) + 5, rules["max_rounds"])
                stopping = replace(
                    stopping, max_rounds=most_rounds, patience=rules["patience"], tolerance=rules["tolerance"]
                )
        else:
            expected = self.setup.costs.fit_seconds(params, self.shipping.train_rows)
            pruning = self.race.limits_within(fold) if self._may_prune(attempt, expected) else {}
            seconds = timetable.fit_seconds(self.n_folds - fold)
            stopping = self.setup.stopping(params, seconds=seconds, deadline=timetable.ends, **pruning)
        self._jobs[self.setup.pool.submit(fit, Job(params, stopping, fold, keep_model=fold == 0))] = attempt, fold

    def _take(self, future: Future[Fit]) -> None:
        attempt, fold = self._jobs.pop(future)
        if attempt not in self._active:
            return
        try:
            result = future.result()
        except Exception as error:
            self._finish(attempt, "failed", one_line(error))
            return
        attempt.add(fold, result)
        if result.ended in ("time", "deadline") and "n_estimators" in attempt.params:
            self._finish(attempt, "pruned", OUT_OF_TIME)
            return
        if result.ended == "hopeless":
            self._finish(attempt, "pruned", f"fold {fold + 1} could not catch up, at round {result.rounds_run}")
            return
        loss, bar = self.race.standing({number: fit.valid for number, fit in attempt.fits.items()})
        attempt.report(len(attempt.fits) * FOLD_STEP, loss)
        if len(attempt.fits) == self.n_folds:
            self._finish(attempt, "complete")
        elif self._may_prune(attempt) and self._is_pruned(attempt, bar):
            self._finish(attempt, "pruned", f"behind after {len(attempt.fits)} of {self.n_folds} folds")

    def _may_prune(self, attempt: Attempt, further_seconds: float = 0.0) -> bool:
        is_exempt = attempt.protected_rounds or not self.config.pruning
        return not is_exempt and self.timetable.is_worth_pruning(attempt.seconds + further_seconds)

    def _is_pruned(self, attempt: Attempt, bar: float) -> bool:
        assert attempt.asked is not None
        self.proposer.pruner.bars[attempt.asked.number] = bar
        return attempt.asked.should_prune()

    def _finish(self, attempt: Attempt, state: str, note: str = "") -> None:
        self._active.remove(attempt)
        trial = attempt.record(self.problem, state, note)
        if trial.member is not None:
            self.shipping.measure(trial, trial.member)
            if attempt.asked is not None and self.shipping.load([trial]) > 1:
                self.proposer.asked_for.appendleft(self.shipping.smaller(trial))
                trial = attempt.record(self.problem, "pruned", "its model would be over max_predict_ms or max_model_mb")
        if attempt.asked is not None:
            self._counted += trial.state != "failed"
            self._failures_in_a_row = self._failures_in_a_row + 1 if trial.state == "failed" else 0
            self.setup.costs.observe([trial], self.shipping.train_rows)
            self.proposer.tell(attempt.asked, trial)
            self._record(trial, attempt.stages)
        if attempt.protected_rounds and trial.state == "complete" and _is_fair_to(trial, attempt.protected_rounds):
            self.checked.append(replace(trial))
        if attempt.asked is not None and trial.state == "complete":
            self._enter(trial)
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW and self.config.trials:
            raise TunerError(f"{self._failures_in_a_row} trials in a row failed. {self._reasons()}")

    def _record(self, trial: Trial, stages: dict[int, float]) -> None:
        trial.number, trial.finished_at = len(self.trials), self.budget.elapsed
        self.trials.append(trial)
        self.on_trial(trial, stages)

    def _enter(self, trial: Trial) -> None:
        self.race.enter(trial)
        if self.budget.timed and self.race.blend:
            members = self.race.blend.trials
            self.timetable.reserve(self.shipping.wall_seconds(members), self.shipping.wall_seconds(members, math.inf))

    def _reasons(self) -> str:
        reasons = Counter(f"{trial.params['backend']}: {trial.note}" for trial in self.trials if trial.note)
        return " ".join(f"({count}×) {reason}." for reason, count in reasons.most_common(3))

    def _why_nothing(self) -> str:
        if self.budget.interrupted.is_set():
            return "Interrupted before any trial was complete, so there is no model. The same command resumes."
        if any(trial.note != OUT_OF_TIME for trial in self.trials):
            return f"No trial gave a usable model. {self._reasons()}"
        return f"A time_budget of {self.budget.total:g} s is too short for one trial on this table. Give it more."
