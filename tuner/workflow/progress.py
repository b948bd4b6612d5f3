"""What a run tells whoever is watching."""

import math
import sys
import time
from dataclasses import dataclass

from tuner.data.findings import Finding
from tuner.errors import warn

_PLAIN_SECONDS = 5
# Findings of these kinds change the rows, columns or folds that the caller gave, or what the score stands for.
_WARNED_KINDS = {
    "id_column",
    "missing_code",
    "missing_target",
    "no_exposure",
    "positive_class",
    "repeated_groups",
    "score_skipped",
    "shared_with_test",
    "target_leak",
    "thinned",
    "time_order",
    "unreadable_values",
}


@dataclass(frozen=True)
class Status:
    trials: int
    metric: str
    best: float | None
    seconds_left: float | None
    trials_wanted: int | None


class Listener:
    """Shows no progress. What a caller would not expect is a Python warning."""

    def note(self, finding: Finding) -> None:
        if finding.kind in _WARNED_KINDS:
            warn(finding.message)

    def say(self, message: str) -> None:
        pass

    def status(self, status: Status) -> None:
        pass

    def done(self) -> None:
        pass


class Progress(Listener):
    """One live line on a terminal or in a notebook, and a plain line every few seconds elsewhere."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._shown, self._shown_at = "", -math.inf

    def note(self, finding: Finding) -> None:
        self.say(f"Note: {finding.message}")

    def say(self, message: str) -> None:
        self.done()
        print(message, file=sys.stderr, flush=True)

    def status(self, status: Status) -> None:
        if time.monotonic() - self._shown_at < (0.1 if self._is_live else _PLAIN_SECONDS):
            return
        parts = [f"{status.trials}{f'/{status.trials_wanted}' if status.trials_wanted else ''} trials"]
        parts += [] if status.best is None else [f"best {status.metric} {status.best:.5g}"]
        parts += [] if status.seconds_left is None else [f"{status.seconds_left:.0f} s left"]
        line, self._shown_at = " | ".join(parts), time.monotonic()
        print(
            f"\r{line:{len(self._shown)}}" if self._is_live else line,
            end="" if self._is_live else "\n",
            file=sys.stderr,
            flush=True,
        )
        self._shown = line if self._is_live else ""

    def done(self) -> None:
        if self._shown:
            print(file=sys.stderr)
        self._shown = ""
