"""What every stage of a run works with."""

from dataclasses import dataclass

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.search.budget import Budget
from tuner.search.costs import Costs
from tuner.search.space import Space
from tuner.search.workers import Pool
from tuner.training.problem import Problem
from tuner.training.stopping import Stopping


@dataclass
class Setup:
    config: StudyConfig
    problem: Problem
    space: Space
    costs: Costs
    budget: Budget
    pool: Pool

    def stopping(self, params: Params, **limits: float) -> Stopping:
        fixed, config = params.get("n_estimators"), self.config
        return Stopping(fixed or config.max_rounds, not fixed, config.patience, config.tolerance, **limits)
