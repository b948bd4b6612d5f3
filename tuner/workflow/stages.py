"""The stages of a run whose data, study and workers are ready."""

from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from tuner.data.findings import Finding
from tuner.errors import TunerError
from tuner.evaluation.development import Developed, develop
from tuner.evaluation.diagnostics import Diagnostics
from tuner.evaluation.evidence import Evidence, weigh
from tuner.evaluation.new_entities import from_a_search, from_rare_entities, needing_a_search
from tuner.evaluation.outcome import Outcome
from tuner.evaluation.promotion import Contest
from tuner.evaluation.protocols.base import Protocol
from tuner.metrics import Metric
from tuner.schedule.policy import POLICY
from tuner.search.engine import Searched, search
from tuner.search.refit import refit
from tuner.search.setup import Setup
from tuner.training.ensemble import Ensemble
from tuner.workflow import notes
from tuner.workflow.handover import LEADING_PARAMETERS, Handover, hand_over
from tuner.workflow.recording import Recorder
from tuner.workflow.reporting import write_or_explain
from tuner.workflow.result import Result


def carry_out(setup: Setup, protocol: Protocol, recorder: Recorder) -> Result:
    data, history, run = protocol.data, recorder.history, recorder.run
    findings = [*data.findings, *_told(recorder, notes.before_search(setup, data))]
    contest = Contest(recorder.reigning_champion(), setup, data, run.data["fingerprint"])
    with recorder.mirroring():
        diagnostics = Diagnostics(setup, protocol)
        searched = search(setup, history, contest.entrant)
        diagnostics.start_probes(history.trials, recorder.log.member)
        affordable = POLICY.ablation_stretch * setup.budget.ablation_seconds * setup.pool.size
        ablate = partial(diagnostics.start_ablation, worker_seconds=affordable)
        refitted = refit(setup, searched, contest.rivals(searched), meanwhile=ablate)
        history.adopt(refitted.ensemble.trials)
        measured = diagnostics.collect()
        developed = develop(setup, protocol, refitted)
        developed, fallback_findings = _with_fallbacks(setup, protocol, developed, recorder)
        findings += _told(recorder, [*notes.after_search(setup, searched, developed), *fallback_findings])

        with recorder.timing("report"):
            handover = hand_over(setup, protocol, searched, developed)
            evidence = weigh(protocol, refitted.ensemble, developed.scored, developed.champion, measured)
            outcome = _outcome(protocol, contest, searched, developed, evidence, handover, findings, recorder)
            recorder.save(developed, outcome)  # before the report, so that a failure to draw it costs no model
            if failure := write_or_explain(setup, data, recorder.study, run, history.trials, evidence):
                run.outcome = replace(outcome, findings=[*findings, *_told(recorder, [failure])]).stored()
    timings = recorder.timings | {"mlflow": recorder.mirror.cpu_seconds, "clock": setup.clock.now()}
    models, study = (developed.champion, developed.single), recorder.log.opened(searched.sampler, searched.pruner)
    return Result.of(recorder.study, run, history.trials, *models, handover.pastes, study, timings)


def _told(recorder: Recorder, findings: list[Finding]) -> list[Finding]:
    for finding in findings:
        recorder.listener.note(finding)
    return findings


def _with_fallbacks(
    setup: Setup, protocol: Protocol, developed: Developed, recorder: Recorder
) -> tuple[Developed, list[Finding]]:
    data, findings = protocol.data, []
    to_search = needing_a_search(data)
    for name in data.entities:
        try:
            if name in to_search:
                searches_left = len(to_search) - to_search.index(name)
                budget = recorder.budget.share_of_rest(setup.clock.now(), 1 / searches_left)
                found = from_a_search(setup, data, name, developed.champion, budget, recorder.matrix_path)
            else:
                found = from_rare_entities(protocol, developed, name)
        except TunerError as error:
            findings.append(notes.no_fallback(name, str(error)))
            continue
        champion = replace(developed.champion, fallbacks=[*developed.champion.fallbacks, found.fallback])
        developed = replace(developed, champion=champion, scores=developed.scores | found.scores)
    return developed, findings


def _outcome(
    protocol: Protocol,
    contest: Contest,
    searched: Searched,
    developed: Developed,
    evidence: Evidence,
    handover: Handover,
    findings: list[Finding],
    recorder: Recorder,
) -> Outcome:
    refitted, verdict = developed.refitted, evidence.assessment.verdict
    metric = protocol.problem.scorer.metric
    models = {"champion": members_of(refitted.ensemble, metric)}
    is_alone = len(developed.champion.all_members) == 1 and refitted.single is refitted.best
    if not is_alone or developed.single.class_tilt != developed.champion.class_tilt:
        models["single"] = members_of(Ensemble([refitted.single], [1.0]), metric)
    decision = contest.decide(searched, developed, verdict.name)
    reigning = contest.champion.run_key if contest.champion else None
    return Outcome(
        score=developed.scores[protocol.score_name],
        scores=developed.scores,
        scored_on=protocol.description,
        verdict=verdict.name,
        reason=verdict.reason,
        without_suspects=evidence.assessment.without_suspects,
        figures=evidence.figures,
        decision=evidence.quality.get("decision"),
        findings=findings,
        best_params=dict.fromkeys(LEADING_PARAMETERS) | refitted.fits[refitted.single].params,
        best_trial=refitted.best.number,
        single_tilt=developed.single.class_tilt,
        trials=dict(Counter(trial.state for trial in recorder.history.trials)),
        models=models,
        is_hurried=refitted.is_weakened,
        monotone=protocol.data.directions,
        comparison=decision.reason,
        leaves_alias=not decision.takes_alias,
        at_least_as_good_as=reigning if decision.takes_alias else None,
        same_model_as=reigning if decision.is_same_model else None,
        boosters=handover.boosters,
        baselines=[asdict(gain) for gain in evidence.assessment.baselines],
    )


def members_of(ensemble: Ensemble, metric: Metric) -> list[dict[str, Any]]:
    return [
        {
            "trial": trial.number,
            "params": trial.params,
            "rounds": trial.rounds,
            "most_fold_rounds": max(trial.fold_rounds),
            "validation_score": metric.as_loss(trial.loss),
            "weight": weight,
        }
        for trial, weight in zip(ensemble.trials, ensemble.weights, strict=True)
    ]
