"""One booster, with the features that it reads and the scale of its output."""

from dataclasses import dataclass

import numpy as np

from .boosters import Booster
from .features import Features


@dataclass(frozen=True)
class Output:
    """From a booster's margins to the model's raw output: the target's own units, or log-odds."""

    link: str = "identity"  # identity, exp or expm1
    scale: float = 1.0
    shift: float = 0.0
    is_rate: bool = False  # to be multiplied by the exposure, which is the matrix's last column

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        scaled = np.asarray(margins, dtype=float) * self.scale + self.shift
        return scaled if self.link == "identity" else getattr(np, self.link)(np.minimum(scaled, 300))


@dataclass(frozen=True)
class Member:
    features: Features
    booster: Booster
    output: Output
    weight: float = 1.0

    def raw_output(self, matrix: np.ndarray, shared: dict[bytes, np.ndarray] | None = None) -> np.ndarray:
        features, start = self.features.apply(self._inputs(matrix), shared)
        output = self.output(start + self.booster.margins(features))
        return output * matrix[:, -1:] if self.output.is_rate else output

    def _inputs(self, matrix: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(matrix[:, :-1]) if self.output.is_rate else matrix

    def ownership(self, width: int) -> np.ndarray:
        """As `Features.ownership`, in which an exposure has no share."""
        if self.output.is_rate:
            return np.insert(self.features.ownership(width - 1), width - 1, 0, axis=1)
        return self.features.ownership(width)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Rows × outputs × (matrix columns + 2): the columns, what no one column owns, and the base value."""
        features, _ = self.features.apply(self._inputs(matrix))
        shap = self.booster.contributions(features).astype(float)
        parts = (shap[..., :-1] + self.features.start_contributions(features)) @ self.ownership(matrix.shape[1])
        base = shap[..., -1] + self.features.start.intercept
        # Through a curved link the parts keep their proportions and are stretched to add up again.
        moved = parts.sum(axis=-1)
        step = np.where(np.abs(moved) < 1e-6, 1e-6, moved)
        slope = (self.output(base + step) - self.output(base)) / step
        if self.output.link == "identity":  # beside a large shift, that difference would lose its digits
            slope = np.full_like(moved, self.output.scale)
        parts, base = parts * slope[..., None], self.output(base)
        if self.output.is_rate:  # the base value is that of one unit of exposure
            exposure = matrix[:, -1:].astype(float)
            parts = parts * exposure[..., None]
            parts[..., -2] = base * (exposure - 1)
        return np.concatenate([parts, base[..., None]], axis=-1)
