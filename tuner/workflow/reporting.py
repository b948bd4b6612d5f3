"""Writing a run's report: as it ends, or later from what it stored."""

import html
import math
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tuner.config import StudyConfig, validated
from tuner.data.dataset import Dataset
from tuner.data.findings import Finding
from tuner.errors import TunerError, one_line
from tuner.evaluation.baselines import FOREST
from tuner.evaluation.diagnostics import Diagnostics
from tuner.evaluation.evidence import Evidence, weigh
from tuner.evaluation.experiments import run_experiments
from tuner.evaluation.outcome import Outcome
from tuner.evaluation.protocols import protocol_of
from tuner.execution.clock import Clock
from tuner.report.facts import Subject, gather
from tuner.report.page import write_report
from tuner.report.rerun import Rerun
from tuner.runtime.files import load_model
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.schedule.policy import POLICY
from tuner.search.setup import Setup
from tuner.search.space import Space
from tuner.store import snapshot
from tuner.store.databases import storage_of
from tuner.store.home import Run, StudyFolder, read_json
from tuner.store.mirror import Mirror, is_behind
from tuner.store.summary import loading_code, tracking_uri_of
from tuner.store.trial_log import TrialLog
from tuner.store.uris import separate_registry_uri
from tuner.training.ensemble import Ensemble
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.training.trial import Trial
from tuner.workflow.surroundings import open_pool, plain_failures

_REPORT_FAILED = "report_failed"


def _write(
    setup: Setup,
    data: Dataset,
    study: StudyFolder,
    run: Run,
    trials: list[Trial],
    evidence: Evidence,
    experiments: dict[str, Any],
) -> Path:
    outcome = Outcome.from_stored(run.outcome)
    rerun = Rerun(study.name, run.settings, run.data.get("call", {}), outcome.is_users_estimator)
    loading = loading_code(f"models:/{study.name}@champion", tracking_uri_of(study, run), separate_registry_uri())
    subject = Subject(rerun, data, setup.problem, setup.space, loading)
    facts = gather(subject, outcome, evidence, trials, experiments)
    ends = Budget.of(setup.config.seconds).drawing_ends if setup.budget.timed else math.inf
    return write_report(facts, study.run_path(run) / "report", may_draw=lambda: setup.clock.now() < ends)


def write_or_explain(
    setup: Setup, data: Dataset, study: StudyFolder, run: Run, trials: list[Trial], evidence: Evidence
) -> Finding | None:
    """On a failure the page holds only the finding that is returned."""
    try:
        _write(setup, data, study, run, trials, evidence, experiments={})
    except Exception as error:
        message = (
            f"The report could not be drawn ({one_line(error)}). The model, score and verdict are not affected, "
            "and `tuner report` tries again."
        )
        with suppress(OSError):
            (folder := study.run_path(run) / "report").mkdir(exist_ok=True)
            page = f'<!doctype html><meta charset="utf-8"><title>No report</title><p>{html.escape(message)}</p>'
            (folder / "report.html").write_text(page, encoding="utf-8")
        return Finding(_REPORT_FAILED, [], message)
    return None


def rebuild_report(study: StudyFolder, deep: bool, storage: str | None) -> Path:
    """The scores stay as they are. The verdict may change, since every baseline now has time."""
    with study.locked(), plain_failures():
        run = study.latest_finished()
        if run.outcome.get("is_users_estimator"):
            if deep:
                raise TunerError("--deep needs the table and the estimator, which TunedSearchCV does not store.")
            return study.run_path(run) / "report" / "report.html"
        searchless = {"scheduler": None, "sampler": "tpe", "pruner": None}  # only the names of objects were kept
        config, outcome = validated(StudyConfig, run.settings | searchless), Outcome.from_stored(run.outcome)
        folder, run_folder = study.generation_path(run.generation), study.run_path(run)
        data, earlier = snapshot.load_data(folder), read_json(run_folder / "report" / "report.json")
        try:
            scorer = make_scorer(config, data)
        except TunerError:  # a metric that was passed as a function, and has no import path
            if deep or not earlier:
                raise
            if "best_member" not in earlier:  # the figures of an earlier release suit only the page that it drew
                return run_folder / "report" / "report.html"
            return write_report(earlier, run_folder / "report")
        log = TrialLog(study, run, storage_of(run, storage))
        trials = log.trials()[: sum(outcome.trials.values())]
        ensemble = _stored_ensemble(study, log, trials, outcome)
        problem = Problem.of(data, scorer, snapshot.load_splits(folder), config.seed)
        protocol, experiments = protocol_of(data, problem), earlier["experiments"] if earlier else {}
        with open_pool(config) as pool:
            pool.deliver(problem, snapshot.matrix_path(folder))
            space, costs = Space(config, data, scorer), Costs(data, Budget.of(None))
            setup = Setup(config, problem, protocol.terms, space, costs, Clock(), pool)
            scored = snapshot.load_scored(run_folder)
            has_forest = deep or bool(experiments) or any(row["name"] == FOREST for row in outcome.baselines)
            diagnostics = Diagnostics(setup, protocol, has_forest, snapshot.nested_parts(folder, scored))
            diagnostics.start_probes(trials, log.member)
            log.restore(varied := trials[_trial_to_vary(outcome)])
            ablation = {} if deep or not earlier else earlier.get("ablation", {})
            if not ablation:
                diagnostics.start_ablation(varied, math.inf if deep else POLICY.rebuilt_ablation_seconds)
            measured = diagnostics.collect()
            measured = replace(measured, ablation=ablation or measured.ablation)
            evidence = weigh(protocol, ensemble, scored, load_model(run_folder / "champion"), measured)
            if deep:
                experiments = run_experiments(setup, varied)
        run.outcome = _reassessed(outcome, evidence).stored()
        path = _write(setup, data, study, run, trials, evidence, experiments)
        study.save(run)
        study.save_mirrored(run, replace(study.mirrored(run), complete=False))
        if is_behind(study, run):
            Mirror(study, run, trials).catch_up()
        return path


def _trial_to_vary(outcome: Outcome) -> int:
    """The plain booster, since after a linear start the trees' hyperparameters change little."""
    number = outcome.boosters[0]["trial"] if outcome.boosters else None
    return outcome.best_trial if number is None else number


def _stored_ensemble(study: StudyFolder, log: TrialLog, trials: list[Trial], outcome: Outcome) -> Ensemble:
    members = outcome.models["champion"]
    if len(trials) <= max(member["trial"] for member in members):
        raise TunerError(
            f"The trials of {study.name!r} are no longer in its Optuna storage, so its report cannot be rebuilt."
        )
    ensemble = Ensemble([trials[member["trial"]] for member in members], [member["weight"] for member in members])
    for trial in ensemble.trials:
        log.restore(trial)
    return ensemble


def _reassessed(outcome: Outcome, evidence: Evidence) -> Outcome:
    return replace(
        outcome,
        verdict=evidence.assessment.verdict.name,
        reason=evidence.assessment.verdict.reason,
        without_suspects=evidence.assessment.without_suspects,
        figures=evidence.figures,
        decision=evidence.quality.get("decision"),
        baselines=[asdict(gain) for gain in evidence.assessment.baselines],
        findings=[finding for finding in outcome.findings if finding.kind != _REPORT_FAILED],
    )
