"""What every stage of a run works with."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.execution.clock import Clock
from tuner.execution.pool import Pool
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.schedule.refits import Refits
from tuner.search.limits import Limits
from tuner.search.space import Space
from tuner.training.problem import Problem
from tuner.training.splits import Fold
from tuner.training.stopping import Stopping
from tuner.training.trial import Trial


@dataclass(frozen=True)
class RefitTerms:
    """What a protocol asks of the refit, so that its score is that of the model that ships."""

    coarse_rows: np.ndarray | None  # that a coarse refit trains on; None if one could not be scored
    backtests: dict[str, Fold] = field(default_factory=dict)  # further fits of each member, by the score's name
    main_backtest: str | None = None  # the one that gives the main score, which the single model needs too


@dataclass(frozen=True)
class Setup:
    config: StudyConfig
    problem: Problem
    terms: RefitTerms
    space: Space
    costs: Costs
    clock: Clock
    pool: Pool
    probe_seconds: float = 0.0  # kept free for the report's measurements

    @property
    def budget(self) -> Budget:
        return self.costs.budget

    @cached_property
    def refits(self) -> Refits:
        splits, sizes = self.problem.splits, {name: len(fold.train) for name, fold in self.terms.backtests.items()}
        return Refits(
            self.config,
            self.costs,
            self.pool.size,
            splits.trial_rows,
            len(splits.refit),
            tuple(sizes.values()),
            splits.is_sampled,
            self.space.is_length_stated,
            is_exact=self.problem.preprocessing is not None,
            single_backtest_rows=(sizes[self.terms.main_backtest],) if self.terms.main_backtest else (),
        )

    @cached_property
    def limits(self) -> Limits:
        return Limits(self.config, self.problem.matrix, self.refits)

    def can_ship(self, trials: list[Trial], seconds: float, single: Trial | None = None) -> bool:
        """Whether an ensemble of these keeps the study's limits, and can be refitted in `seconds` beside `single`."""
        is_small = len(trials) <= self.config.most_members and self.limits.load(trials) <= 1
        return is_small and self.refits.beside(single).fit_within(trials, seconds)

    def stopping(self, params: Params, **limits: float) -> Stopping:
        fixed, config = params.get("n_estimators"), self.config
        return Stopping(fixed or config.max_rounds, not fixed, config.patience, config.tolerance, **limits)
