"""The Optuna study that running trials are asked from and told to. It lives in memory."""

from collections import deque
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.backends.base import Params
from tuner.errors import TunerError, one_line
from tuner.losses import LOSSES
from tuner.schedule.timetable import Allowance
from tuner.search.portfolio import Portfolio
from tuner.search.pricing import RATES, Pricing
from tuner.search.race import Race, RacePruner
from tuner.search.recorded import recorded
from tuner.search.sampler import BudgetSampler
from tuner.search.setup import Setup
from tuner.training.trial import OPTUNA_STATES, Trial

Asked = tuple[optuna.Trial, Params]
_SHAPES = {loss.extra for loss in LOSSES.values()}


class Asker:
    """Listed configurations come first, and then those of our sampler or of the user's."""

    def __init__(self, setup: Setup, race: Race, history: list[Trial]) -> None:
        config, splits = setup.config, setup.problem.splits
        self.config, self.space, self.race, self.metric = config, setup.space, race, setup.problem.scorer.metric
        self.pricing = Pricing(self.space, setup.costs, splits.trial_rows)
        self.listed = deque(self.space.listed)
        portfolio = Portfolio.of(config, self.space, setup.costs, splits.is_time_ordered)
        self.ours = BudgetSampler(config, self.pricing, history, portfolio)
        self.is_users = not isinstance(config.sampler, str)
        self.pruner = RacePruner(race)
        self.study = optuna.create_study(
            study_name="search",  # Hyperband draws its brackets from the name
            direction="maximize" if self.metric.maximise else "minimize",
            sampler=config.sampler if self.is_users else self.ours,
            pruner=config.pruner or self.pruner,
        )
        self.tried = {trial.params["backend"] for trial in history}
        self._is_exhausted = False
        # A sampler of the user's sets the learning rate itself.
        self._dimensions = {name: each for name, each in self.space.dimensions.items() if name != "pace"}
        self._dimensions.setdefault("learning_rate", FloatDistribution(*RATES, log=True))
        for trial in history if self.is_users else ():
            self._recall(trial)

    def next(self, allowance: Allowance) -> Asked | None:
        """None if nothing new is left, or nothing fits in the time."""
        while self.listed:
            wanted = self.listed.popleft()
            proposal = self.space.locate(wanted) | wanted
            params = self.pricing.as_asked(proposal, allowance)
            if self.ours.is_worth_trying(params, proposal):
                return self.adopt(params), params
        if self.is_users:
            return None if self._is_exhausted else self._ask_theirs(allowance)
        planned = self.ours.plan(allowance, self.race)
        return None if planned is None else (self.adopt(planned), planned)

    def adopt(self, params: Params) -> optuna.Trial:
        self.tried.add(params["backend"])
        self.ours.expect(params)
        if not self.is_users:
            return self.study.ask(recorded(self.space, params, self.config.max_rounds)[1])
        located = self._located(params)
        self.study.enqueue_trial(located)
        return self.study.ask({name: self._dimensions[name] for name in located})

    def tell(self, asked: optuna.Trial, trial: Trial) -> None:
        self.ours.observe(trial)
        try:
            self.study.tell(asked, self._value(trial), OPTUNA_STATES[trial.state])
        except RuntimeError as error:
            if "Study.stop" not in str(error):
                raise
            self._is_exhausted = True  # a grid's way to say so, which works only inside `optimize`

    def release(self) -> None:
        """The result keeps the sampler and the pruner, which must not keep the table."""
        self.pruner.race, self.pruner.running = None, {}
        self.ours.draws.release()

    def _value(self, trial: Trial) -> float | None:
        return self.metric.as_loss(trial.loss) if trial.state == "complete" else None

    def _ask_theirs(self, allowance: Allowance) -> Asked:
        trial = self.study.ask()
        try:
            proposal = {name: _suggest(trial, name, self._dimensions[name]) for name in ("backend", "loss")}
            for name in self._names(proposal):
                proposal[name] = _suggest(trial, name, self._dimensions[name])
        except (ValueError, ImportError) as error:
            raise TunerError(
                f"The sampler cannot draw from this space ({one_line(error)}). It must choose every parameter that "
                '`space` does not fix. For a grid over a few, set sampler = "grid".'
            ) from None
        self.tried.add(proposal["backend"])
        return trial, self.pricing.as_asked(self.space.locate({}) | proposal, allowance)

    def _names(self, params: Params) -> list[str]:
        """Of the parameters that a trial of this backend and loss has."""
        unused = _SHAPES - {LOSSES[params["loss"]].extra} | {"pace"}
        names = [name for name in self.space.names_for(params["backend"]) if name not in unused]
        has_rate = "learning_rate" in self.space.resolve(self.space.locate({}) | {"backend": params["backend"]})
        return names if has_rate else ["learning_rate", *names]

    def _located(self, params: Params) -> Params:
        located = {"learning_rate": min(max(params["learning_rate"], RATES[0]), RATES[1])} | self.space.locate(params)
        return {name: located[name] for name in self._names(located)}

    def _recall(self, trial: Trial) -> None:
        located = self._located(trial.params)
        distributions = {name: self._dimensions[name] for name in located}
        self.study.add_trial(
            optuna.trial.create_trial(
                state=OPTUNA_STATES[trial.state], value=self._value(trial), params=located, distributions=distributions
            )
        )


def _suggest(trial: optuna.Trial, name: str, dimension: BaseDistribution) -> Any:
    if isinstance(dimension, IntDistribution):
        return trial.suggest_int(name, dimension.low, dimension.high, step=dimension.step, log=dimension.log)
    if isinstance(dimension, FloatDistribution):
        return trial.suggest_float(name, dimension.low, dimension.high, step=dimension.step, log=dimension.log)
    assert isinstance(dimension, CategoricalDistribution)
    return trial.suggest_categorical(name, dimension.choices)
