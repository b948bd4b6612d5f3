"""Whether a new blend is at least as good as the reigning champion's configuration, on this run's own folds."""

from typing import Any

from tuner.search.engine import Search
from tuner.training.blending import Blend


def compare_with_champion(search: Search, blend: Blend, members: list[dict[str, Any]]) -> tuple[bool, str]:
    """The answer, and the evidence in words."""
    checked = [trial for member in members for trial in search.checked if trial.params == member["params"]]
    if len(checked) != len(members):
        return False, "its configuration could not be fitted on this run's folds within the budget"
    problem, metric = search.problem, search.problem.scorer.metric
    reigning = Blend(checked, [member["weight"] for member in members])
    new, old = (problem.loss(search.race.rows, each.valid()) for each in (blend, reigning))
    return (
        new <= old + 1e-9 * abs(old),
        f"its configuration scores {metric.as_loss(old):.5g} on this run's folds, and the new one "
        f"{metric.as_loss(new):.5g}",
    )
