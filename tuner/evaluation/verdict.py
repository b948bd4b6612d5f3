"""Whether the model holds up. The first rule that applies decides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuner.evaluation.baselines import CONSTANT
from tuner.metrics import Metric
from tuner.training.scoring import Scorer
from tuner.training.trial import Trial

CHAMPION = "champion"
WIDE_GAP = 0.75  # training error as a share of the error on other rows
MATERIAL = 0.02  # a difference in error smaller than this share decides nothing
LAST_STRETCH, _STILL_FALLING = 0.25, 0.03  # of a fit's rounds, and the share of its error that they removed

Beats = Callable[[str, str, float], bool]  # whether one model beats another by more than noise, and than a share


@dataclass(frozen=True)
class Verdict:
    name: str
    reason: str


def was_still_improving(trial: Trial, metric: Metric, share: float = _STILL_FALLING) -> bool:
    """Whether its folds were cut short while their loss was falling. `metric` is the one that stops fits."""
    reached = trial.stopping_loss_at(trial.rounds)
    late_gain = trial.stopping_loss_at((1 - LAST_STRETCH) * trial.rounds) - reached
    return not trial.has_converged and late_gain > share * metric.shortfall(reached)


def judge(
    suspects: list[str], baselines: list[str], beats: Beats, best: Trial, scorer: Scorer, is_gap_wide: bool
) -> Verdict:
    metric = scorer.stopping.metric
    by = "" if metric is scorer.metric else f" by {metric.name}"
    if suspects:
        names, give = ", ".join(map(repr, suspects)), "gives" if len(suspects) == 1 else "give"
        return Verdict(
            "suspect_leak",
            f"{names} nearly {give} the target away, so the score may not hold in real use. If that is no "
            "leak, because it is known before the outcome, `keep` vouches for it and clears this verdict.",
        )
    # Among several baselines one may pass by chance, so it counts only if it also beats the champion.
    leaders = [CHAMPION, *(name for name in baselines if beats(name, CHAMPION, 0))]
    if not any(beats(name, CONSTANT, 0) for name in leaders):
        return Verdict("no_signal", f"On new rows, the model is not measurably better than a constant guess{by}.")

    reached, lowest = best.stopping_loss_at(best.rounds), min(best.curve["valid"])
    lowest_at = best.curve["rounds"][int(np.argmin(best.curve["valid"]))]
    # Where each fold stopped early at its own best round, the lowest point of their mean is largely chance.
    if best.ending == "fixed" and reached - lowest > MATERIAL * metric.shortfall(reached) and lowest_at < best.rounds:
        return Verdict(
            "overfit",
            f"Its validation error is lowest near round {lowest_at:.0f}, but boosting goes on to round {best.rounds}.",
        )
    rival = next((name for name in reversed(baselines) if beats(name, CHAMPION, MATERIAL)), None)
    if rival and is_gap_wide:
        return Verdict(
            "overfit",
            f"It fits its training rows far better than new ones, and the {rival} beats it on new rows{by}.",
        )
    if rival:
        return Verdict(
            "underfit", f"It fits its training rows little better than new ones, and the {rival} beats it{by}."
        )
    if was_still_improving(best, metric):
        return Verdict("underfit", f"Validation error was still falling when boosting stopped at round {best.rounds}.")
    others = "no baseline is measurably better"
    if len(leaders) > 1:
        others = f"the {leaders[-1]} is better by under {MATERIAL:.0%}"
    return Verdict("good", f"On new rows{by}, it beats a constant guess, and {others}.")
