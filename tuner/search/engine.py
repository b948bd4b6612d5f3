"""The search loop: one job is one fold of one trial, and a worker is never left waiting for the next."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.errors import TunerError, one_line
from tuner.search.attempt import FOLD_STEP, Attempt
from tuner.search.budget import Budget
from tuner.search.costs import Costs
from tuner.search.proposer import Allowance, Proposer
from tuner.search.race import Race
from tuner.search.shipping import Shipping
from tuner.search.space import Space
from tuner.search.workers import Pool
from tuner.training.fitting import Fit, Job, fit
from tuner.training.problem import Problem
from tuner.training.stopping import Stopping
from tuner.training.trial import Trial

_FAILURES_IN_A_ROW = 8
_REFIT_SHARE, _SAMPLED_REFIT_SHARE = 0.3, 0.55  # of the budget
_OVERDUE_SECONDS = 0.5


@dataclass
class Setup:
    """What every stage of a run works with."""

    config: StudyConfig
    problem: Problem
    space: Space
    costs: Costs
    budget: Budget
    pool: Pool

    def stopping(self, params: Params, **limits: float) -> Stopping:
        fixed = params.get("n_estimators")
        return Stopping(
            fixed or self.config.max_rounds, not fixed, self.config.patience, self.config.tolerance, **limits
        )


class Search:
    def __init__(self, setup: Setup, history: list[Trial], on_trial: Callable[[Trial, dict[int, float]], None]) -> None:
        """`on_trial` gets each finished trial, numbered, and its staged losses."""
        self.setup, self.trials, self.on_trial = setup, history, on_trial
        self.config, self.problem, self.budget = setup.config, setup.problem, setup.budget
        self.n_folds = len(self.problem.splits.searches[0])
        self.shipping = Shipping(self.config, self.problem, setup.costs, setup.pool.size)
        self.proposer = Proposer(self.config, setup.space, setup.costs, self.shipping.train_rows, history)
        self._refit_seconds = self.budget.total * (
            _SAMPLED_REFIT_SHARE if self.problem.splits.is_sampled else _REFIT_SHARE
        )
        self.race = Race(self.problem, lambda trials: self.shipping.allows(trials, self._refit_seconds))
        self.checked: list[Trial] = []  # the reigning champion's members, on this run's folds
        self._to_check: deque[tuple[Params, int]] = deque()
        self._active: list[Attempt] = []
        self._jobs: dict[Future[Fit], tuple[Attempt, int]] = {}
        self._counted = sum(trial.state != "failed" for trial in history)
        self._failures_in_a_row = 0
        self._reserve = self._other_seconds = 0.0
        setup.costs.observe(history, self.shipping.train_rows)

    def recall(self, restore: Callable[[Trial], None]) -> None:
        """Enter the complete trials of earlier runs, as far as `restore` can bring their predictions back."""
        for trial in self.trials:
            if trial.state == "complete":
                restore(trial)
                if trial.valid is not None:
                    self._enter(trial)

    def run(self, champion: list[tuple[Params, int]], other_seconds: float = 0.0) -> None:
        """`champion`'s members, with their rounds, are checked first. `other_seconds` are kept free for diagnostics."""
        self._other_seconds = other_seconds
        known = [trial for trial in self.race.contenders if any(trial.params == params for params, _ in champion)]
        self.checked += [replace(trial) for trial in known]
        self._to_check.extend(member for member in champion if all(trial.params != member[0] for trial in known))
        self._fill()
        while self._jobs:
            # Without a clock, results are taken in the order of asking, so that the run can be repeated.
            awaited = list(self._jobs) if self.budget.timed else list(self._jobs)[:1]
            done = wait(awaited, timeout=0.1, return_when=FIRST_COMPLETED).done
            for future in done:
                self._take(future)
            if self._must_stop():
                self._abandon()
                break
            if done:
                self._fill()
        for attempt in list(self._active):
            self._finish(attempt, "pruned", "the time ran out")
        if not self.race.contenders:
            raise TunerError(self._why_nothing())

    @property
    def _ends(self) -> float:
        return self.budget.fitting_ends - self._reserve - self._other_seconds

    def _must_stop(self) -> bool:
        if self.budget.interrupted.is_set():
            return True
        if not self.race.contenders:
            return -self.budget.left() > 2 + 0.1 * self.budget.total
        return time.time() > self._ends + _OVERDUE_SECONDS + 0.02 * self.budget.total

    def _abandon(self) -> None:
        for future in self._jobs:
            future.cancel()
        self.setup.pool.abandon()
        self._jobs.clear()
        if self.budget.interrupted.is_set():
            self._active.clear()

    def _fill(self) -> None:
        while len(self._jobs) < self.setup.pool.size and (time.time() < self._ends or not self.race.contenders):
            unfinished = [attempt for attempt in self._active if attempt.submitted < self.n_folds]
            waiting = [attempt for attempt in unfinished if attempt.submitted == len(attempt.fits)]
            # A trial's folds run one after another, so that each can end it, unless a worker would stand idle.
            attempt = waiting[0] if waiting else self._begin() or next(iter(unfinished), None)
            if attempt is None:
                return
            self._submit(attempt)

    def _allowance(self) -> Allowance:
        if not self.budget.timed:
            return Allowance()
        left = self._ends - time.time()
        if not self.race.contenders:
            left = min(left, self.budget.total - self._refit_seconds) * 0.6  # its own refit must fit too
        aim = min(self.budget.trial_seconds(self.setup.pool.size), 0.7 * left) / self.n_folds
        most = min(3 * self.budget.trial_seconds(self.setup.pool.size), left) / self.n_folds
        return Allowance(max(aim, 1e-3), max(most, 1e-3))

    def _begin(self) -> Attempt | None:
        has_room = (
            self.config.trials is None
            or self._counted + sum(a.asked is not None for a in self._active) < self.config.trials
        )
        if self._to_check:
            params, rounds = self._to_check.popleft()
            asked = (
                self.proposer.adopt(params)
                if has_room and self.setup.space.contains(params) and self.proposer.is_new(params)
                else None
            )
            attempt = Attempt(params, asked, protected_rounds=rounds)
        else:
            members = self.race.blend.trials if self.race.blend else []
            is_failing = self._failures_in_a_row >= _FAILURES_IN_A_ROW
            # A trial squeezed into the last moments only loses. The final fits use that time better.
            is_late = members and self._ends - time.time() < 0.4 * self.budget.trial_seconds(self.setup.pool.size)
            is_open = has_room and not is_failing and not (self.budget.timed and is_late)
            proposed = self.proposer.next(self._allowance(), members) if is_open else None
            if proposed is None:
                return None
            attempt = Attempt(proposed[1], proposed[0])
        self._active.append(attempt)
        return attempt

    def _submit(self, attempt: Attempt) -> None:
        fold, params = attempt.submitted, attempt.params
        attempt.submitted += 1
        if attempt.protected_rounds:
            stopping = self.setup.stopping(params, seconds=1.5 * self._allowance().most, deadline=self._ends)
            if stopping.early:
                stopping = replace(stopping, max_rounds=round(1.3 * attempt.protected_rounds) + 5)
        else:
            pruning = self.race.limits_within(fold) if self.config.pruning else {}
            stopping = self.setup.stopping(params, seconds=self._fit_seconds(attempt), deadline=self._ends, **pruning)
        self._jobs[self.setup.pool.submit(fit, Job(params, stopping, fold, keep_model=fold == 0))] = attempt, fold

    def _fit_seconds(self, attempt: Attempt) -> float:
        """The most that this fold may take, if the trial's other folds are to end in time."""
        if not self.budget.timed:
            return math.inf
        left = (
            (self._ends - time.time())
            * (0.95 if self.race.contenders else 0.5)
            / (self.n_folds - attempt.submitted + 1)
        )
        is_stated = "learning_rate" in self.setup.space.dimensions or self.config.candidates
        return left if is_stated else min(left, 3 * self.budget.trial_seconds(self.setup.pool.size) / self.n_folds)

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
        if result.ended == "hopeless":
            self._finish(attempt, "pruned", f"fold {fold + 1} could not catch up, at round {result.rounds_run}")
            return
        loss, bar = self.race.standing({number: fit.valid for number, fit in attempt.fits.items()})
        attempt.report(len(attempt.fits) * FOLD_STEP, loss)
        if len(attempt.fits) == self.n_folds:
            self._finish(attempt, "complete")
        elif self.config.pruning and not attempt.protected_rounds and self._is_pruned(attempt, bar):
            self._finish(attempt, "pruned", f"behind after {len(attempt.fits)} of {self.n_folds} folds")

    def _is_pruned(self, attempt: Attempt, bar: float) -> bool:
        assert attempt.asked is not None
        self.proposer.pruner.bars[attempt.asked.number] = bar
        return attempt.asked.should_prune()

    def _finish(self, attempt: Attempt, state: str, note: str = "") -> None:
        self._active.remove(attempt)
        trial = attempt.record(self.problem, state, note)
        if attempt.protected_rounds and state == "complete" and not {"time", "deadline"} & set(trial.fold_endings):
            self.checked.append(replace(trial, member=None))
        if attempt.asked is None:
            return
        if trial.member is not None:
            self.shipping.measure(trial, trial.member)
            if self.shipping.load([trial]) > 1:
                self.proposer.asked_for.appendleft(self.shipping.smaller(trial))
                trial = attempt.record(self.problem, "pruned", "its model would be over max_predict_ms or max_model_mb")
        trial.number, trial.finished_at = len(self.trials), self.budget.elapsed
        self.trials.append(trial)
        self._counted += trial.state != "failed"
        self._failures_in_a_row = self._failures_in_a_row + 1 if trial.state == "failed" else 0
        self.setup.costs.observe([trial], self.shipping.train_rows)
        self.proposer.tell(attempt.asked, trial)
        self.on_trial(trial, attempt.stages)
        if trial.state == "complete":
            self._enter(trial)
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW and self.config.trials:
            raise TunerError(f"{self._failures_in_a_row} trials in a row failed. {self._reasons()}")

    def _enter(self, trial: Trial) -> None:
        self.race.enter(trial)
        if self.budget.timed and self.race.blend:
            members = self.race.blend.trials
            needed, useful = self.shipping.wall_seconds(members), self.shipping.wall_seconds(members, math.inf)
            self._reserve = min(
                max(needed, min(useful, self._refit_seconds)), max(self._refit_seconds, 0.4 * self.budget.total)
            )

    def _reasons(self) -> str:
        reasons = Counter(f"{trial.params['backend']}: {trial.note}" for trial in self.trials if trial.note)
        return " ".join(f"({count}×) {reason}." for reason, count in reasons.most_common(3))

    def _why_nothing(self) -> str:
        if self.budget.interrupted.is_set():
            return "Interrupted before any trial was complete, so there is no model. The same command resumes."
        if any(trial.note != "the time ran out" for trial in self.trials):
            return f"No trial gave a usable model. {self._reasons()}"
        return f"A time_budget of {self.budget.total:g} s is too short for one trial on this table. Give it more."
