"""The spaces around a user's estimator: ours without what it fixes, or just the user's distributions."""

from optuna.distributions import BaseDistribution, CategoricalDistribution

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.backends.natives import key_of
from tuner.features.recipes import PLAIN_RECIPE
from tuner.search.space import Space
from tuner.training.scoring import Scorer


class EstimatorSpace(Space):
    is_users_estimator = True

    def _default_dimensions(self, scorer: Scorer) -> dict[str, BaseDistribution]:
        dimensions = super()._default_dimensions(scorer)
        [backend] = self._choices["backend"]
        library = get_backend(backend).library
        if library is not None and library.most_levels and self._has_categories:  # each level needs a bin
            dimensions["max_bins"] = CategoricalDistribution([library.most_levels])
        if library is not None and key_of(backend, library.objective) in self.stated:
            return dimensions | self._usual_loss()
        return dimensions

    def _usual_loss(self) -> dict[str, BaseDistribution]:
        """It has no parameter of its own, which could change the meaning of an objective that overrules it."""
        return {"loss": CategoricalDistribution(["squared" if self.task == "regression" else "log_loss"])}


class VerbatimSpace(EstimatorSpace):
    def _default_dimensions(self, scorer: Scorer) -> dict[str, BaseDistribution]:
        dimensions = super()._default_dimensions(scorer)
        return {
            name: each for name, each in dimensions.items() if name in ("backend", *PLAIN_RECIPE)
        } | self._usual_loss()

    def _fixed_natives(self, backend: str) -> Params:
        return {}

    def resolve(self, proposal: Params) -> Params:
        return {name: value for name, value in super().resolve(proposal).items() if name != "huber_delta"}
