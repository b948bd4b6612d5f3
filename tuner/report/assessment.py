"""The champion's score, its gain over baselines, and the verdict that they support."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.report import probes
from tuner.report.uncertainty import Jackknife, Score
from tuner.search.nested import Judged
from tuner.training.blending import Blend
from tuner.training.problem import Problem

WIDE_GAP = 0.75  # training error as a share of validation error
_MATERIAL = 0.02  # a difference in error smaller than this share decides nothing


@dataclass(frozen=True)
class Assessment:
    score: Score
    verdict: str
    reason: str
    gap: dict[str, float]  # train, validation, untouched, ratio
    baselines: list[dict[str, Any]]  # name, score, gain, low, high
    without_suspects: float | None


def assess(
    problem: Problem, data: Dataset, blend: Blend, judged: Judged, baselines: dict[str, np.ndarray]
) -> Assessment:
    scorer, best = problem.scorer, min(blend.trials, key=lambda trial: trial.loss)
    metric, guide, jackknife = scorer.metric, scorer.guide.metric, Jackknife(problem, judged.rows, data.time)
    baselines = dict(baselines)
    hidden = baselines.pop(probes.WITHOUT_SUSPECTS, None)
    ours = jackknife.scores(metric, judged.predictions)
    theirs = {name: jackknife.scores(metric, scorer.predictions(raw)) for name, raw in baselines.items()}
    gains = []
    for name, rival_scores in theirs.items():
        gain = metric.as_loss(rival_scores - ours)
        half = jackknife.half_width(gain)
        gains.append(
            {"name": name, "score": rival_scores[0], "gain": gain[0], "low": gain[0] - half, "high": gain[0] + half}
        )

    train_loss = float(np.dot(blend.weights, [trial.train_loss for trial in blend.trials]))
    valid_loss = problem.loss(problem.validation_rows(), blend.valid())
    ratio = metric.shortfall(train_loss) / metric.shortfall(valid_loss) if metric.shortfall(valid_loss) else 1.0
    gap = {
        "train": metric.as_loss(train_loss),
        "validation": metric.as_loss(valid_loss),
        "untouched": ours[0],
        "ratio": ratio,
    }
    seen_share = len(problem.splits.searches[problem.splits.judged[0]][0].train) / len(problem.splits.refit)
    more_rows_gain = 0 if problem.splits.is_sampled else max(1 - ratio, 0.1) * (1 - min(seen_share, 1) ** 0.4)

    scores = theirs | {"champion": ours}
    if guide is not metric:
        scores = {
            name: jackknife.scores(guide, scorer.guide.predictions(raw))
            for name, raw in (baselines | {"champion": judged.raw}).items()
        }

    def beats(first: str, second: str, margin: float = 0.0) -> bool:
        gain = guide.as_loss(scores[second] - scores[first])
        return bool(
            gain[0] > max(jackknife.half_width(gain), margin * guide.shortfall(guide.as_loss(scores[second][0])))
        )

    rival = next((name for name in reversed(baselines) if beats(name, "champion", _MATERIAL)), None)
    rounds, curve = np.array(best.curve["rounds"]), np.array(best.curve["valid"])
    shipped = np.interp(best.rounds, rounds, curve)
    material = _MATERIAL * guide.shortfall(shipped)
    was_cut_short = best.fold_endings.count("converged") < len(best.fold_endings) / 2
    if data.suspects:
        verdict, reason = (
            "suspect_leak",
            f"{', '.join(map(repr, data.suspects))} nearly gives the target away, so the score may not hold "
            "in real use.",
        )
    elif not any(beats(name, probes.CONSTANT) for name in scores if name == "champion" or beats(name, "champion")):
        # Among several baselines one may pass by chance, so it counts only if it also beats the champion.
        verdict, reason = "no_signal", "On untouched rows, the model beats a constant guess by no more than noise."
    elif shipped - curve.min() > material and rounds[curve.argmin()] < best.rounds:
        verdict, reason = (
            "overfit",
            f"Validation error is lowest near round {rounds[curve.argmin()]:.0f}, and the model goes on to "
            f"round {best.rounds}.",
        )
    elif rival and ratio < WIDE_GAP:
        verdict, reason = (
            "overfit",
            f"The model fits its training rows far better than new ones, and the {rival} beats it on untouched rows.",
        )
    elif rival:
        verdict, reason = (
            "underfit",
            f"The model fits even its training rows only loosely, and the {rival} beats it.",
        )
    elif was_cut_short and np.interp(0.75 * best.rounds, rounds, curve) - shipped > 1.5 * material:
        verdict, reason = (
            "underfit",
            f"Validation error was still falling when boosting stopped at round {best.rounds}.",
        )
    else:
        verdict, reason = (
            "good",
            "On rows that no choice saw, it beats a constant guess and no baseline is 2% better.",
        )
    without = None if hidden is None else metric(jackknife.target, scorer.predictions(hidden), jackknife.weight)
    return Assessment(jackknife.interval(metric, ours, more_rows_gain), verdict, reason, gap, gains, without)
