"""Whether a new blend is at least as good as the reigning champion's configuration, on this run's own folds."""

from typing import Any

from tuner.search.engine import Search
from tuner.training.blending import Blend

_HURRY_MARGIN = 0.01  # a hurried final fit is worse than its folds say


def compare_with_champion(
    search: Search, blend: Blend, members: list[dict[str, Any]], is_hurried: bool
) -> tuple[bool, str]:
    """The answer, and the evidence in words."""
    checked = [trial for member in members for trial in search.checked if trial.params == member["params"]]
    if len(checked) != len(members):
        return False, "its configuration could not be fitted on this run's folds within the budget"
    problem, metric = search.problem, search.problem.scorer.metric
    reigning = Blend(checked, [member["weight"] for member in members])
    new, old = (problem.loss(search.race.rows, each.valid()) for each in (blend, reigning))
    scores = (
        f"its configuration scores {metric.as_loss(old):.5g} on this run's folds, and the new one "
        f"{metric.as_loss(new):.5g}"
    )
    if is_hurried:
        return new < old - _HURRY_MARGIN * metric.shortfall(old), f"{scores}, with too little time for its final fit"
    return new <= old + 1e-9 * abs(old), scores
