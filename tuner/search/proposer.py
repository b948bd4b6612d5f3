"""Which configuration to try next: those asked for, the portfolio, then the sampler, all within the budget."""

import json
import random
from collections import Counter, defaultdict, deque

import optuna
from optuna.trial import TrialState

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.schedule.costs import Costs
from tuner.schedule.policy import POLICY
from tuner.schedule.timetable import Allowance
from tuner.search.portfolio import starting_proposals
from tuner.search.race import RacePruner
from tuner.search.space import Space
from tuner.training.trial import OPTUNA_STATES, Trial

_REMEMBERED = 120  # the sampler sees this many best and latest trials, so that its cost does not climb
_OUTSIDER_SHARE = 0.05  # of the work may go to a backend that has no member in the ensemble
_ATTEMPTS = 12
_STARTUP = 7
_WHOLE_DRAW_SHARE = 0.3
_CHANGES = 4
_INSIDER_SHARE = 0.7  # and to one that has
_MOST_FAILURES = 3  # in a row, of one backend
_PORTFOLIO_OPENING = 4  # entries, before each other backend gets its first trial
_FASTEST_PACE = 1.2  # times the highest rate that a budget chooses
_SETUP_SHARE = 1 / 3  # of a fit's seconds, past which a cheaper recipe is tried
_WORTHWHILE_SHARE = 0.75  # a fit that is cut a little short is still worth having
_FINER = 0.6  # a longer run repeats a configuration if it can afford this share of its learning rate


def identity(params: Params) -> int:
    """Of a configuration, whatever its learning rate."""
    return hash(json.dumps(params | {"learning_rate": None}, sort_keys=True))


class Proposer:
    def __init__(
        self,
        config: StudyConfig,
        space: Space,
        costs: Costs,
        rows: int,
        history: list[Trial],
        is_time_ordered: bool = False,
    ) -> None:
        self.config, self.space, self.costs, self.rows = config, space, costs, rows
        self.pruner = RacePruner()
        self.asked_for = deque(space.listed)
        opening = 1 if config.trials else _PORTFOLIO_OPENING
        self.portfolio = deque(starting_proposals(space, opening, is_time_ordered) if config.sampler == "tpe" else [])
        self._rates: dict[int, set[float]] = defaultdict(set)  # at which each configuration was tried
        for trial in history:
            if trial.counts:
                self._rates[identity(trial.params)].add(trial.params["learning_rate"])
        self._tried = Counter(trial.params["backend"] for trial in history)
        self._work: dict[str, float] = defaultdict(float)
        self._failures: Counter[str] = Counter()
        self.history = history
        self._restart_sampler()

    def next(self, allowance: Allowance, members: list[Trial]) -> tuple[optuna.Trial, Params] | None:
        """None if nothing new is left, or nothing fits in the time. `members` are those of the current ensemble."""
        # Once the sampler has something to go on, it takes turns with the rest of the portfolio.
        samplers_turn = self._tried.total() >= _STARTUP and self._tried.total() % 2
        for queue in (self.asked_for,) if samplers_turn else (self.asked_for, self.portfolio):
            while queue:
                wanted = queue.popleft()
                proposal = self.space.locate(wanted) | wanted
                params = self._priced(proposal, allowance, insist=queue is self.asked_for)
                if params and (self.is_new(params) if "learning_rate" in proposal else self._is_finer(params)):
                    return self.adopt(params, proposal), params
        for _ in range(0 if self.config.sampler == "grid" else _ATTEMPTS):
            drawn = self._study.ask(self.space.dimensions)
            self._study.tell(drawn, state=TrialState.FAIL)  # the trial itself records what is really run
            proposal = self._near_a_member(drawn.params, members)
            proposal["backend"] = self._affordable_backend(proposal["backend"], members)
            params = self._priced(proposal, allowance, insist=False)
            if params and self.is_new(params):
                return self.adopt(params, proposal), params
        return None

    def is_new(self, params: Params) -> bool:
        return params["learning_rate"] not in self._rates[identity(params)]

    def _is_finer(self, params: Params) -> bool:
        """Whether it is untried, or was tried only as coarsely as a much shorter budget allowed."""
        rates = self._rates[identity(params)]
        return not rates or (self.costs.budget.timed and params["learning_rate"] <= _FINER * min(rates))

    def adopt(self, params: Params, proposal: Params | None = None) -> optuna.Trial:
        if self._asked > _REMEMBERED:
            self._restart_sampler()
        self._asked += 1
        self._rates[identity(params)].add(params["learning_rate"])
        self._tried[params["backend"]] += 1
        self._study.enqueue_trial(self.space.locate((proposal or {}) | params))
        return self._study.ask(self.space.dimensions)

    def tell(self, asked: optuna.Trial, trial: Trial) -> None:
        state = OPTUNA_STATES[trial.state]
        asked.study.tell(asked, trial.loss if trial.state == "complete" else None, state)
        backend = trial.params["backend"]
        self._failures[backend] = self._failures[backend] + 1 if trial.state == "failed" else 0
        self._work[backend] += len(trial.fold_rounds) * self.costs.fit_seconds(trial.params, self.rows)

    def untried_backends(self) -> list[str]:
        return [backend for backend in self.space.backends if not self._tried[backend]]

    def _near_a_member(self, drawn: Params, members: list[Trial]) -> Params:
        """With so many dimensions, a whole draw usually spoils one. Most of the time, take only a few of its values."""
        if self.config.sampler != "tpe" or not members or self._random.random() < _WHOLE_DRAW_SHARE:
            return drawn
        parent = self.space.locate(self._random.choice([members[0], *members]).params)
        changes = [name for name in drawn if drawn[name] != parent[name] and name != "pace"]
        taken = [*self._random.sample(changes, min(_CHANGES, len(changes))), "pace"]
        return parent | {name: value for name, value in drawn.items() if name in taken}

    def _affordable_backend(self, drawn: str, members: list[Trial]) -> str:
        working = [backend for backend in self.space.backends if self._failures[backend] < _MOST_FAILURES] or [drawn]
        inside = [trial.params["backend"] for trial in members]
        share = _INSIDER_SHARE if drawn in inside else _OUTSIDER_SHARE
        if drawn in working and (self.config.sampler != "tpe" or self._work[drawn] <= share * sum(self._work.values())):
            return drawn
        return min(
            set(inside) & set(working) or working,
            key=lambda backend: (self._work[backend] / self._tried.get(backend, 1), backend),
        )

    def _priced(self, proposal: Params, allowance: Allowance, insist: bool) -> Params | None:
        """The parameters, with the learning rate that the allowance buys; None if even a high one is too slow."""
        economies: list[Params] = [
            {},
            {"encoding": "target"},
            {"derived": "none"},
            {"derived": "none", "encoding": self.costs.cheapest_encoding},
        ]
        for economy in [{}] if insist else economies:
            params = self.space.resolve(self.space.locate(proposal | economy) if economy else proposal)
            if "learning_rate" not in params:
                rate = self.costs.rate(params, self.rows, allowance.aim) * proposal["pace"]
                params["learning_rate"] = float(
                    f"{min(max(rate, POLICY.lowest_rate), _FASTEST_PACE * POLICY.highest_rate):.3g}"
                )
            is_lean = (
                economy is economies[-1] or self.costs.setup_seconds(params, self.rows) <= _SETUP_SHARE * allowance.most
            )
            if is_lean and _WORTHWHILE_SHARE * self.costs.fit_seconds(params, self.rows) <= allowance.most:
                return params
        return params if insist or not self._tried else None

    def _restart_sampler(self) -> None:
        # The count is mixed into the seed, or a continued study would replay its first draws.
        seed = (self.config.seed + 7919 * len(self.history)) % 2**32
        sampler = (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=_STARTUP - 2)
            if self.config.sampler == "tpe"
            else optuna.samplers.RandomSampler(seed)
        )
        self._study = optuna.create_study(study_name="search", sampler=sampler, pruner=self.pruner)
        self._asked, self._random = 0, random.Random(seed)
        best = sorted((trial for trial in self.history if trial.state == "complete"), key=lambda trial: trial.loss)
        for trial in dict.fromkeys([*best[: _REMEMBERED // 4], *self.history[-_REMEMBERED // 2 :]]):
            if trial.state != "failed":
                state, value = OPTUNA_STATES[trial.state], trial.loss if trial.state == "complete" else None
                located = self.space.locate(trial.params)
                self._study.add_trial(
                    optuna.trial.create_trial(
                        state=state, value=value, params=located, distributions=self.space.dimensions
                    )
                )
