"""Fitting a proposal to the time that it is allowed: by its learning rate, and by cheaper features."""

from dataclasses import dataclass

from tuner.backends.base import Params
from tuner.backends.natives import is_plain
from tuner.schedule.costs import Costs
from tuner.schedule.policy import POLICY
from tuner.schedule.timetable import Allowance
from tuner.search.space import Space

_FASTEST_PACE = 1.2  # times the highest rate that a budget chooses
_SETUP_SHARE = 1 / 3  # of a fit's seconds, past which a cheaper recipe is tried
_WORTHWHILE_SHARE = 0.75  # a fit that is cut a little short is still worth having
RATES = POLICY.lowest_rate, _FASTEST_PACE * POLICY.highest_rate


@dataclass(frozen=True)
class Pricing:
    space: Space
    costs: Costs
    rows: int

    def as_asked(self, proposal: Params, allowance: Allowance) -> Params:
        """With the learning rate that the allowance buys, unless it has one."""
        params = self.space.resolve(proposal)
        if "learning_rate" not in params:
            rate = self.costs.rate(params, self.rows, allowance.aim) * proposal["pace"]
            params["learning_rate"] = float(f"{min(max(rate, RATES[0]), RATES[1]):.3g}")
        return params

    def within(self, proposal: Params, allowance: Allowance, or_cheapest: bool) -> Params | None:
        """None if even a high rate and the cheapest features are too slow."""
        economies: list[Params] = [
            {"encoding": "target"},
            {"derived": "none"},
            {"derived": "none", "encoding": self.costs.cheapest_encoding},
        ]
        options = [proposal, *(self.space.locate(proposal | each) for each in economies if not is_plain(proposal))]
        for option in options:
            params = self.as_asked(option, allowance)
            setup_seconds = self.costs.setup_seconds(params, self.rows)
            is_lean = option is options[-1] or setup_seconds <= _SETUP_SHARE * allowance.most
            if is_lean and _WORTHWHILE_SHARE * self.costs.fit_seconds(params, self.rows) <= allowance.most:
                return params
        return params if or_cheapest else None

    def plain_twin(self, params: Params, allowance: Allowance) -> Params:
        """The nearest plain booster, whether or not the space holds it."""
        backends = self.space.plain_backends
        backend = params["backend"] if params["backend"] in backends else backends[0]
        kept = {name: value for name, value in params.items() if name != "learning_rate" or self.space.is_length_stated}
        return self.as_asked(self.space.as_plain(self.space.locate(params) | kept | {"backend": backend}), allowance)
