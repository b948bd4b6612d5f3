"""Each backend's best plain booster, ready to be pasted: as a run ends, or later from what it stored."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tuner.backends import get_backend
from tuner.backends.base import Params
from tuner.data.source import Source
from tuner.errors import TunerError
from tuner.evaluation.assessment import gains_over
from tuner.evaluation.development import Developed
from tuner.evaluation.protocols.base import Protocol
from tuner.features.recipes import has_plain_recipe
from tuner.metrics import METRICS
from tuner.pasting.booster import Paste, PlainBooster
from tuner.pasting.script import training_script
from tuner.runtime.column import Column
from tuner.search.engine import Searched
from tuner.search.setup import Setup
from tuner.store import snapshot
from tuner.store.aliases import current_holder
from tuner.store.home import Run, StudyFolder
from tuner.training.problem import Problem
from tuner.training.scoring import Scorer, usual_metric

LEADING_PARAMETERS = ("backend", "loss", "learning_rate", "n_estimators")
_RECORDED = ("params", "loss", "train_loss", "fold_rounds", "fold_endings", "curve")


@dataclass(frozen=True)
class Handover:
    boosters: list[dict[str, Any]]  # as the outcome stores them
    pastes: dict[str, Paste]  # by backend; in both, the single model's comes first


def hand_over(setup: Setup, protocol: Protocol, searched: Searched, developed: Developed) -> Handover:
    refitted, problem, data = developed.refitted, protocol.problem, protocol.data
    if not refitted.single.is_plain:
        return Handover([], {})
    first = {refitted.single.params["backend"]: refitted.single}
    trials = first | searched.plain | first
    scored = {backend: protocol.score_alone(trial, refitted) for backend, trial in trials.items()}
    if problem.scorer.tilts_classes:
        scored = {
            name: replace(each, predictions=problem.scorer.predictions(each.raw)) for name, each in scored.items()
        }
    elif refitted.ensemble.trials == [refitted.single]:
        scored[next(iter(first))] = developed.scored
    boosters, pastes = [], {}
    for gain, (backend, trial) in zip(gains_over(protocol, developed.scored, scored), trials.items(), strict=True):
        params = refitted.fits[trial].params if trial is refitted.single else setup.refits.params(trial)
        weights = problem.decision_weights(problem.splits.validation_rows, np.asarray(trial.valid))
        weights = None if problem.scorer.tilts_classes else weights
        assert data.source is not None
        pastes[backend] = PlainBooster(params, problem, data, data.source, weights).paste()
        own = {
            "trial": trial.number if trial.number >= 0 else None,
            "params": dict.fromkeys(LEADING_PARAMETERS) | params,
            "decision_weights": weights,
            "validation_score": problem.scorer.metric.as_loss(trial.loss),
            "code": pastes[backend].code,
        }
        if trial.number < 0:  # no storage has it, and the report draws its curve
            own["record"] = {name: getattr(trial, name) for name in _RECORDED}
        boosters.append(asdict(gain) | own)
    return Handover(boosters, pastes)


def no_plain_booster(backend: str | None, others: list[str], settings: dict[str, Any]) -> TunerError:
    if backend is not None and get_backend(backend).library is None:
        return TunerError(f"The backend {backend} boosts in a way that no library's class repeats.")
    if not any(get_backend(name).library for name in settings["backends"]):
        return TunerError("No library's class repeats this study's backends. Add one, such as lightgbm, to `backends`.")
    if others:
        return TunerError(
            f"The study has no plain booster of {backend}, only of {', '.join(others)}. Tune again with {backend} in "
            "`backends`, and enough budget to reach it."
        )
    return TunerError(
        "The study's single model uses tuner's engineered features, so no library can train it alone. Run the study "
        "again, with a larger budget or with `plain = true`."
    )


def stored_booster(study: StudyFolder, backend: str | None) -> PlainBooster:
    """Of the champion's run or, if that has none, of the latest run."""
    holder = current_holder(study)
    run = holder.run if holder else study.latest_finished()
    if run is None:
        raise TunerError(f"The champion of {study.name!r} was not tuned under {study.root}. Ask where it was.")
    if run.outcome.get("is_users_estimator"):
        raise TunerError(f"TunedSearchCV made this study. `tuner show {study.name}` prints its best parameters.")
    if not _boosters_of(run):
        run = study.latest_finished()
    boosters = _boosters_of(run)
    if not boosters or (backend is not None and backend not in boosters):
        raise no_plain_booster(backend, list(boosters), run.settings)
    params, weights = boosters[backend or next(iter(boosters))]

    folder = study.generation_path(run.generation)
    data = snapshot.load_data(folder)
    scorer = Scorer(METRICS.get(run.metric["name"], METRICS[usual_metric(data)]), len(data.classes or ()))
    problem = Problem.of(data, scorer, snapshot.load_splits(folder), run.settings["seed"])
    target = Column(data.target_name, "number", missing=run.settings["missing_values"])
    source = data.source or Source.guessed(data.schema.columns, target, run.settings["weight"])
    return PlainBooster(params, problem, data, source, weights)


def stored_script(study: StudyFolder, backend: str | None) -> str:
    booster = stored_booster(study, backend)
    return training_script(booster, booster.problem.scorer.metric.floor)


def _boosters_of(run: Run) -> dict[str, tuple[Params, list[float] | None]]:
    if boosters := run.outcome.get("boosters"):
        return {each["name"]: (each["params"], each["decision_weights"]) for each in boosters}
    params = run.outcome["best_params"]  # of a run that sought no plain booster, and may have met one
    has_own_target = run.metric["name"] not in ("rmsle", "mape")
    backend = get_backend(params["backend"])
    if backend.library and has_plain_recipe(params) and has_own_target and params["loss"] in backend.losses:
        return {params["backend"]: (params | {"plain": True}, run.outcome["single_tilt"])}
    return {}
