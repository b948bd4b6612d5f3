"""The time that a run, or a part of it, has. A moment is a number of seconds into the run."""

import math
from dataclasses import dataclass, replace

from tuner.schedule.policy import POLICY


@dataclass(frozen=True)
class Budget:
    total: float  # infinite if no decision may read a clock
    fitting_ends: float  # leaves enough to save, log and report
    has_full_report: bool

    @classmethod
    def of(cls, seconds: float | None, n_columns: int = 0) -> Budget:
        if seconds is None:
            return cls(math.inf, math.inf, has_full_report=True)
        has_full_report = seconds >= POLICY.full_report_seconds
        closing = POLICY.short_closing_seconds
        if has_full_report:
            closing = min(POLICY.full_closing_share * seconds, POLICY.full_closing_seconds)
        closing += POLICY.closing_seconds_per_column * n_columns
        return cls(seconds, seconds - min(closing, POLICY.closing_share * seconds), has_full_report)

    @property
    def timed(self) -> bool:
        return math.isfinite(self.total)

    @property
    def probe_seconds(self) -> float:
        """Of one worker, for the report's measurements."""
        return min(POLICY.probe_seconds, POLICY.probe_share * self.total) if self.has_full_report else 0.0

    @property
    def ablation_seconds(self) -> float:
        """Of all workers. A run without a clock leaves it to `tuner report`."""
        return POLICY.ablation_share * self.total if self.timed and self.total >= POLICY.ablation_budget else 0.0

    @property
    def drawing_ends(self) -> float:
        """After this, the report draws only its key plots."""
        if not self.has_full_report:
            return -math.inf
        return self.total + POLICY.drawing_share * (self.total - POLICY.full_report_seconds)

    def left(self, now: float) -> float:
        return self.fitting_ends - now

    def without(self, share: float) -> Budget:
        """What remains if a share at the end is kept for other fits."""
        if not self.timed:
            return self
        kept = share * self.total
        return replace(self, total=self.total - kept, fitting_ends=self.fitting_ends - kept)

    def share_of_rest(self, now: float, share: float) -> Budget:
        seconds = share * max(self.left(now), 0)
        return replace(self, total=seconds, fitting_ends=now + seconds)

    def trial_seconds(self, workers: int) -> float:
        """The processor time to aim at for one trial."""
        return POLICY.trial_scale * self.total**POLICY.trial_exponent * math.sqrt(workers)

    @property
    def most_rounds(self) -> float:
        if not self.timed:
            return POLICY.rounds_scale
        return POLICY.rounds_scale * min(self.total, POLICY.longest_rounds_budget) ** POLICY.rounds_exponent
