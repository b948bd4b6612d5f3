"""The stages of a search around a user's estimator. Its last fit is the estimator's own."""

import math
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import optuna
from sklearn import clone
from threadpoolctl import threadpool_limits

from tuner.backends.base import Params
from tuner.config import StudyConfig
from tuner.evaluation.assessment import score_of
from tuner.evaluation.diagnostics import Diagnostics
from tuner.evaluation.evidence import Evidence, weigh
from tuner.evaluation.outcome import Outcome
from tuner.evaluation.prediction_intervals import prediction_intervals
from tuner.evaluation.protocols.base import Protocol
from tuner.evaluation.uncertainty import Score
from tuner.execution.clock import Clock
from tuner.execution.pool import Pool
from tuner.pasting.calls import source
from tuner.pipelines.checking import Inputs, check
from tuner.pipelines.given import Given
from tuner.pipelines.results import params_of
from tuner.runtime.model import Model
from tuner.search.engine import search
from tuner.search.refit import Refitted
from tuner.store.estimators import save_estimator
from tuner.store.summary import summary
from tuner.training.ensemble import Ensemble
from tuner.training.trial import Trial
from tuner.workflow.handover import LEADING_PARAMETERS
from tuner.workflow.progress import Listener
from tuner.workflow.reporting import write_or_explain
from tuner.workflow.stages import members_of
from tuner.workflow.tuning import running


@dataclass(frozen=True)
class Found:
    trials: list[Trial]
    params: list[Params]  # of each, under the estimator's names
    best: Trial
    n_folds: int
    estimator: Any
    refit_seconds: float
    study: optuna.Study
    summary: dict[str, Any]


def search_around(
    given: Given,
    inputs: Inputs,
    fit_params: Params,
    config: StudyConfig,
    cv: Any,
    pool: Pool,
    clock: Clock,
    listener: Listener,
) -> Found:
    checked, columns = check(given, inputs, config, cv)
    with running(checked, pool, clock, listener) as (setup, protocol, recorder), recorder.mirroring():
        diagnostics, trials = Diagnostics(setup, protocol), recorder.history.trials
        searched = search(setup, recorder.history)
        best = min(searched.contenders, key=lambda trial: (trial.loss, trial.number))
        params = [params_of(trial, given, setup.problem, columns) for trial in trials]

        began = time.perf_counter()
        with threadpool_limits(pool.size):
            estimator = clone(given.estimator).set_params(**clone(params[best.number], safe=False))
            estimator.fit(inputs.table, inputs.labels, **fit_params)
        refit_seconds = time.perf_counter() - began

        ensemble = Ensemble([best], [1.0])
        chosen = Refitted(ensemble, best, best, {}, 1.0, {}, False, searched.contenders, math.inf)
        scored = protocol.score(setup, chosen)
        intervals = Model(protocol.data.schema, [], intervals=prediction_intervals(protocol, ensemble, scored))
        evidence = weigh(protocol, ensemble, scored, intervals, diagnostics.collect())
        outcome = _outcome(protocol, score_of(protocol, ensemble, scored), evidence, trials, best, params[best.number])

        study, run = recorder.study, recorder.run
        run.outcome = outcome.stored()
        save_estimator(estimator, _libraries(estimator), study.run_path(run) / "champion")
        if failure := write_or_explain(setup, protocol.data, study, run, trials, evidence):
            run.outcome = replace(outcome, findings=[failure]).stored()
    opened, n_folds = recorder.log.opened(searched.sampler, searched.pruner), len(checked.splits.folds)
    return Found(trials, params, best, n_folds, estimator, refit_seconds, opened, summary(study, run))


def _libraries(estimator: Any) -> set[str]:
    parts = [estimator, *estimator.get_params().values()]
    return {type(part).__module__.partition(".")[0] for part in parts} - {"builtins", "__main__"}


def _outcome(
    protocol: Protocol, score: Score, evidence: Evidence, trials: list[Trial], best: Trial, params: Params
) -> Outcome:
    booster = {
        "name": best.params["backend"],
        "trial": best.number,
        "code": f"estimator.set_params(**{source(params, used=23)})",
    }
    booster |= {"score": score.value, "gain": 0.0, "low": 0.0, "high": 0.0}
    return Outcome(
        score=score,
        scores={protocol.score_name: score},
        scored_on=protocol.description,
        verdict=evidence.assessment.verdict.name,
        reason=evidence.assessment.verdict.reason,
        without_suspects=None,
        figures=evidence.figures,
        decision=evidence.quality.get("decision"),
        findings=[],
        best_params=dict.fromkeys(LEADING_PARAMETERS) | {"n_estimators": best.rounds} | best.params,
        best_trial=best.number,
        single_tilt=None,
        trials=dict(Counter(trial.state for trial in trials)),
        models={"champion": members_of(Ensemble([best], [1.0]), protocol.problem.scorer.metric)},
        comparison="it is the study's first model",
        at_least_as_good_as=None,
        leaves_alias=False,
        boosters=[booster],
        baselines=[asdict(gain) for gain in evidence.assessment.baselines],
        is_users_estimator=True,
    )
