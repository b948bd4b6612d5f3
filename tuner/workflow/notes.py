"""Findings about a run, beside those about its table."""

import numpy as np

from tuner.data.dataset import TEST, Dataset
from tuner.data.findings import Finding
from tuner.evaluation.development import Developed
from tuner.evaluation.doubts import doubts
from tuner.evaluation.splitting.parts import apart
from tuner.search.engine import Searched
from tuner.search.setup import Setup

_STORES_ROWS = (
    "`neighbours` was asked for. A model with it stores up to 20,000 training rows and their targets, in a form from "
    "which they can be recovered. Share such models, their exports and the MLflow runs as you would the table."
)


def before_search(setup: Setup, data: Dataset) -> list[Finding]:
    findings = [Finding("stores_rows", [], _STORES_ROWS)] if setup.space.stores_rows else []
    findings += [each.finding for each in doubts(data, setup.problem.scorer.metric.name, setup.config.public())]
    rows, test = np.flatnonzero(data.origin != TEST), np.flatnonzero(data.origin == TEST)
    if shared := len(rows) - len(apart(data, rows, test)):
        how = f"share a value of {data.group_column!r} with" if data.group_column else "are also in"
        findings.append(Finding("shared_with_test", [], f"{shared:,} rows {how} `test`. No model trains on them."))
    if (factor := setup.problem.splits.thinning) > 1:
        message = (
            f"To keep the budget and every row of the rare classes, one in {factor} rows of the commonest class is "
            "used, with that weight, beside those that look like rare ones. A larger time_budget uses more."
        )
        findings.append(Finding("thinned", [data.target_name], message))
    return findings


def after_search(setup: Setup, searched: Searched, developed: Developed) -> list[Finding]:
    skipped = [f"The backend {name} got no trial: it {why}." for name, why in setup.space.unusable.items()]
    if setup.problem.is_ranking and "backends" not in setup.config.model_fields_set:
        skipped = []  # that scikit-learn cannot rank is no news about this table
    if searched.untried_backends:
        why = "the budget is too short" if setup.budget.timed else "too few trials were asked for"
        skipped.append(f"No trial went to {', '.join(searched.untried_backends)}: {why}.")
    findings = [Finding("backend_skipped", [], message) for message in skipped]

    if setup.space.plain_backends and not developed.refitted.single.is_plain:
        message = "There was no time for a plain booster, and so none to paste. Raise time_budget, or set `plain`."
        findings.append(Finding("no_plain_booster", [], message))

    members = developed.refitted.members.values()
    if count := sum(not fitted.is_refitted for fitted in members):
        message = (
            f"{count} of the champion's boosters could not be refitted on all rows within the limits, and are kept as "
            "trained on one fold. The score is that of the saved model."
        )
        if setup.problem.splits.is_time_ordered:
            message += " They have not seen the latest rows, and will do worse further ahead. Give it more time."
        findings.append(Finding("not_refitted", [], message))
    if developed.refitted.is_coarse or any(fitted.is_cut_short for fitted in members):
        message = (
            "Time was short, so the refit had fewer rounds than its trials called for. The score is that of the saved "
            "model, and a larger time_budget would improve it."
        )
        findings.append(Finding("short_refit", [], message))
    if missing := [name for name in setup.terms.backtests if name not in developed.scores]:
        findings.append(
            Finding("score_skipped", [], f"Time was too short for the score on {missing[0].replace('_', ' ')}.")
        )
    if setup.clock.interrupted.is_set():
        findings.append(Finding("interrupted", [], "The search was interrupted. The same command continues it."))
    return findings


def no_fallback(column: str, reason: str) -> Finding:
    message = (
        f"The champion has no model of its own for unseen values of {column!r}, and its score and intervals do not "
        f"hold for them. {reason}"
    )
    return Finding("score_skipped", [column], message)
