"""All that was measured about a champion besides its scores. The verdict and the report rest on it."""

import math
from dataclasses import dataclass
from typing import Any

from tuner.evaluation.assessment import Assessment, assess
from tuner.evaluation.diagnostics import Measured
from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.evaluation.quality import quality
from tuner.runtime.model import Model
from tuner.training.ensemble import Ensemble


@dataclass(frozen=True)
class Evidence:
    assessment: Assessment
    measured: Measured
    quality: dict[str, Any]
    scored_rows: int

    @property
    def figures(self) -> dict[str, float | None]:
        gap = self.assessment.gap
        figures = self.quality["figures"] | {"train_score": gap.train, "validation_score": gap.validation}
        return {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}


def weigh(protocol: Protocol, ensemble: Ensemble, scored: Scored, champion: Model, measured: Measured) -> Evidence:
    assessment = assess(protocol, ensemble, scored, measured.baselines)
    return Evidence(assessment, measured, quality(protocol, scored, champion), len(scored.rows))
