"""The numeric parameters, under names that all backends share."""

from dataclasses import dataclass

from tuner.config import USUAL_TWEEDIE_POWER


@dataclass(frozen=True)
class Number:
    default: float
    searched: tuple[float, float] | None  # None if it is searched only on request
    legal: tuple[float, float]
    log: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.default, int)


NUMBERS = {
    "learning_rate": Number(0.1, None, (1e-6, 1), log=True),
    "pace": Number(1.0, (0.6, 1.7), (0.01, 100), log=True),  # multiplies the learning rate that the budget affords
    "n_estimators": Number(100, None, (1, 100_000), log=True),
    "max_depth": Number(6, (1, 16), (1, 64), log=True),
    "max_leaves": Number(64, (4, 255), (2, 131_072), log=True),
    "subsample": Number(1.0, (0.5, 1.0), (0.01, 1)),
    "min_samples_leaf": Number(20, (1, 200), (1, 10**9), log=True),
    "max_features": Number(1.0, (0.15, 1.0), (0.001, 1)),
    "split_features": Number(1.0, (0.25, 1.0), (0.001, 1)),  # of the tree's features, drawn anew at each split
    "smoothing": Number(0.0, None, (0, 1e9)),  # the rows' worth of its parent's value in a leaf
    "l2": Number(1.0, (0.001, 50), (0, 1e9), log=True),
    "max_bins": Number(255, None, (4, 65_535)),
    "huber_delta": Number(1.35, (0.3, 5), (0.001, 1000), log=True),  # in standard deviations of the target
    "quantile": Number(0.5, (0.4, 0.6), (0.001, 0.999)),
    "tweedie_power": Number(USUAL_TWEEDIE_POWER, (1.1, 1.9), (1.001, 1.999)),
}
