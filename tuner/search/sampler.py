"""Our Optuna sampler: the portfolio, then TPE's changes to the leaders, all within the budget."""

import json
import random
from collections import Counter, defaultdict, deque
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from tuner.backends.base import Params
from tuner.backends.natives import is_plain
from tuner.config import StudyConfig
from tuner.features.recipes import RECIPE_CHOICES
from tuner.schedule.policy import POLICY
from tuner.schedule.timetable import Allowance
from tuner.search.draws import Draws
from tuner.search.portfolio import Portfolio, twins
from tuner.search.pricing import Pricing
from tuner.search.race import Race
from tuner.training.trial import Trial, label_of

_OUTSIDER_SHARE = 0.05  # of the work may go to a backend that has no leader
_INSIDER_SHARE = 0.7  # and to one that has
_ATTEMPTS = 12
_STARTUP = 7
_WHOLE_DRAW_SHARE = 0.3
_CHANGES = 4
_PLAIN_PARENTS = 3
_MOST_FAILURES = 3  # in a row, of one backend
_FINER = 0.6  # a longer run repeats a configuration if it can afford this share of its learning rate


def identity(params: Params) -> int:
    """Of a configuration, whatever its learning rate."""
    return hash(json.dumps(params | {"learning_rate": None}, sort_keys=True))


class BudgetSampler(optuna.samplers.BaseSampler):
    """A configuration is priced as a whole, so `plan` chooses one, and the next trial's suggestions are its values."""

    def __init__(self, config: StudyConfig, pricing: Pricing, history: list[Trial], portfolio: Portfolio) -> None:
        self.pricing, self.space, self.portfolio, self.kind = pricing, pricing.space, portfolio, config.sampler
        # The count is mixed into the seed, or a continued study would replay its first draws.
        seed = (config.seed + 7919 * len(history)) % 2**32
        self.draws, self._random = Draws(self.space, self.kind != "tpe", seed, history), random.Random(seed)
        self._rates: dict[int, set[float]] = defaultdict(set)  # at which each configuration was tried
        for trial in history:
            if trial.counts:
                self._rates[identity(trial.params)].add(trial.params["learning_rate"])
        self._trials: Counter[str] = Counter()  # of this run, by backend
        self._work: dict[str, float] = defaultdict(float)  # seconds a fold, by backend
        self._lane_work = {False: 0.0, True: 0.0}  # by whether the trial is plain, counted as it starts
        self._lane_trials: Counter[bool] = Counter(trial.is_plain for trial in history)
        self._failures: Counter[str] = Counter()
        self._paces: dict[int, float] = {}
        self._planned: Params = {}

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        if param_name in self._planned:
            return label_of(self._planned.pop(param_name))
        return self.draws.sampler.sample_independent(study, trial, param_name, param_distribution)

    def plan(self, allowance: Allowance, race: Race) -> Params | None:
        """None if nothing new is left, or nothing fits in the time."""
        if params := self._from_queue(self.portfolio.opening, allowance):
            return params
        for plain in self._lanes():
            # Once TPE has something to go on, it takes turns with the rest of the portfolio.
            is_tpes_turn = self._lane_trials.total() >= _STARTUP and self._lane_trials[plain] % 2
            queue = self.portfolio.plain if plain else self.portfolio.full
            params = None if is_tpes_turn else self._from_queue(queue, allowance)
            if params := params or self._drawn(allowance, race, plain):
                return params
        return None

    def expect(self, params: Params) -> None:
        """The next trial has these parameters."""
        self._planned = {"plain": False} | params
        self._rates[identity(params)].add(params["learning_rate"])
        self._trials[params["backend"]] += 1
        self._lane_trials[is_plain(params)] += 1
        self._lane_work[is_plain(params)] += self._fold_seconds(params)

    def observe(self, trial: Trial) -> None:
        backend = trial.params["backend"]
        self._failures[backend] = self._failures[backend] + 1 if trial.state == "failed" else 0
        self._work[backend] += len(trial.fold_rounds) * self._fold_seconds(trial.params)
        self.draws.remember(trial, self._paces.pop(identity(trial.params), None))

    def is_new(self, params: Params) -> bool:
        return params["learning_rate"] not in self._rates[identity(params)]

    def _fold_seconds(self, params: Params) -> float:
        return self.pricing.costs.fit_seconds(params, self.pricing.rows)

    def _lanes(self) -> list[bool]:
        """Whether to propose a plain booster, or any: the kind whose turn it is comes first."""
        if self.space.only_plain:
            return [True]
        if not any(map(self.space.proposes_plain, self.space.backends)):
            return [False]
        is_plains_turn = self._lane_work[True] <= POLICY.plain_share * sum(self._lane_work.values())
        return [is_plains_turn, not is_plains_turn]

    def _from_queue(self, queue: deque[Params], allowance: Allowance) -> Params | None:
        while queue:
            proposal = queue.popleft()
            # The portfolio knows nothing of most parameters that the study has opened.
            if opened := [name for name in self.space.stated if "." in name and name not in twins(self.space)]:
                drawn = self.draws.draw()
                proposal = proposal | {name: drawn[name] for name in opened}
            params = self._priced(proposal, allowance)
            if params and self.is_worth_trying(params, proposal):
                return params
        return None

    def is_worth_trying(self, params: Params, proposal: Params) -> bool:
        """Whether it is untried, or was tried only as coarsely as a much shorter budget allowed."""
        if "learning_rate" in self.space.resolve(proposal):
            return self.is_new(params)
        rates = self._rates[identity(params)]
        return not rates or (self.pricing.costs.budget.timed and params["learning_rate"] <= _FINER * min(rates))

    def _drawn(self, allowance: Allowance, race: Race, plain: bool) -> Params | None:
        leaders = race.ensemble.trials if race.ensemble else []
        backends = self.space.backends
        if plain:
            leaders = race.plain_leaders(_PLAIN_PARENTS)
            backends = list(filter(self.space.proposes_plain, backends))
        for _ in range(0 if self.kind == "grid" else _ATTEMPTS):
            proposal = self._near_a_leader(self.draws.draw(), leaders, plain)
            proposal["backend"] = self._affordable_backend(proposal["backend"], leaders, backends)
            params = self._priced(self.space.as_plain(proposal) if plain else proposal, allowance)
            if params and self.is_new(params):
                return params
        return None

    def _priced(self, proposal: Params, allowance: Allowance) -> Params | None:
        params = self.pricing.within(proposal, allowance, or_cheapest=not self._lane_trials.total())
        if params and "pace" in proposal:
            self._paces[identity(params)] = proposal["pace"]
        return params

    def _near_a_leader(self, drawn: Params, leaders: list[Trial], plain: bool) -> Params:
        """With so many dimensions, a whole draw usually spoils one. Most of the time, take only a few of its values."""
        if self.kind != "tpe" or not leaders or self._random.random() < _WHOLE_DRAW_SHARE:
            return drawn
        params = self._random.choice([leaders[0], *leaders]).params
        parent, bearing = self.space.locate(params), self.space.names_for(params["backend"])
        fixed = {"pace", *(RECIPE_CHOICES if plain else ())}
        changes = [name for name in bearing if drawn[name] != parent[name] and name not in fixed]
        taken = self._random.sample(changes, min(_CHANGES, len(changes)))
        return drawn | {name: parent[name] for name in changes if name not in taken}

    def _affordable_backend(self, drawn: str, leaders: list[Trial], backends: list[str]) -> str:
        working = [backend for backend in backends if self._failures[backend] < _MOST_FAILURES] or backends
        inside = [trial.params["backend"] for trial in leaders]
        share = _INSIDER_SHARE if drawn in inside else _OUTSIDER_SHARE
        if drawn in working and (self.kind != "tpe" or self._work[drawn] <= share * sum(self._work.values())):
            return drawn
        return min(
            set(inside) & set(working) or working,
            key=lambda backend: (self._work[backend] / self._trials.get(backend, 1), backend),
        )
