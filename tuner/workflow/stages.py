"""The stages of a run whose data, study and workers are ready."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tuner.data.dataset import Dataset
from tuner.data.findings import Finding
from tuner.errors import TunerError, warn
from tuner.report.diagnostics import Diagnostics, best_by_backend
from tuner.search.engine import Search
from tuner.search.finals import Finals, Winners, assembled
from tuner.search.nested import judged_holdout, judged_nested
from tuner.search.setup import Setup
from tuner.search.succession import Contest
from tuner.search.workers import core_count
from tuner.store.aliases import resolve
from tuner.store.cards import Card, Champion
from tuner.store.export import save_checked
from tuner.store.home import Run, StudyFolder
from tuner.store.mirror import Mirror
from tuner.store.syncing import sync_before
from tuner.store.trial_log import TrialLog
from tuner.training.blending import Blend, error_quantiles
from tuner.training.trial import Trial
from tuner.workflow.progress import Listener, Status
from tuner.workflow.reporting import Reporter, save_judged
from tuner.workflow.result import Result

_CATCH_UP_SECONDS = 2.0  # for trials that a slow tracking server still lacks, before a run and after its budget
_LAST_WORDS_SECONDS = 1.5  # to tell MLflow that a run was broken off
_STORES_ROWS = (
    "`neighbours` was asked for. A model with it stores up to 20,000 training rows and their targets, in a form that "
    "can be turned back. Share such models, their exports and the MLflow runs as you would the table."
)


class Stages:
    def __init__(self, setup: Setup, data: Dataset, study: StudyFolder, run: Run, listener: Listener) -> None:
        self.setup, self.data, self.study, self.run, self.listener = setup, data, study, run, listener
        study.save(run)
        self.log = TrialLog(study, run, setup.config.storage)
        self.trials = self.log.trials()
        self._stored = list(self.trials)  # the mirror may only see trials that are safely stored
        self.mirror = Mirror(study, run, self._stored)
        self._best = min((trial.loss for trial in self.trials if trial.state == "complete"), default=None)
        self._worth_keeping: set[int] = set()
        self._known_findings = list(data.findings)
        self.timings = {"storage": 0.0, "report": 0.0}  # processor seconds of the coordinator

    def carry_out(self) -> Result:
        if self.setup.space.stores_rows:
            self._known_findings.append(Finding("stores_rows", [], _STORES_ROWS))
            self.listener.say(f"Note: {_STORES_ROWS}")
        with self.setup.budget.paused():  # a slow tracking server must not use up the search's time
            champion = self._reigning_champion()
        self.mirror.start()
        try:
            winners = self._search_and_finish(Contest(champion, self.setup, self.data, self.run.data["fingerprint"]))
        except TunerError:
            self._close("running" if self.setup.budget.interrupted.is_set() else "failed")
            raise
        except BaseException:
            self.mirror.close(deadline=0, patience=_LAST_WORDS_SECONDS)
            raise
        finally:
            self.listener.done()
        self._close("finished")
        result = Result.of(self.study, self.run, self.trials, winners.champion, winners.single)
        result.timings = self.timings | {"mlflow": self.mirror.cpu_seconds, "clock": self.setup.budget.elapsed}
        return result

    def _reigning_champion(self) -> Champion | None:
        with suppress(TunerError):  # an outage that lasts is reported once, at the end
            sync_before(self.study, self.run, self.setup.config.storage, time.time() + _CATCH_UP_SECONDS)
        holder = resolve(self.study, retries=False).holder
        return None if holder is None else Champion.held_by(self.study, holder)

    def _search_and_finish(self, contest: Contest) -> Winners:
        setup, problem = self.setup, self.setup.problem
        diagnostics = Diagnostics(setup, self.data)
        diagnostics.start_baselines()
        judged = judged_nested(setup) if problem.splits.is_nested else None
        search = Search(setup, self.trials, self._keep, diagnostics.probe_seconds)
        search.recall(self.log.restore)
        search.run(contest.entrant)
        diagnostics.start_probes(self.trials, self.log.member)
        finals = Finals(search, diagnostics.probe_seconds, contest.rivals(search))
        winners = finals.winners(self.data)
        if judged and not self.data.classes:  # so few validation rows flatter the model that they chose
            errors = error_quantiles(problem.target[judged.rows], judged.predictions)
            winners.champion.intervals = winners.single.intervals = errors
        judged = judged or judged_holdout(problem, finals.blend, winners.champion, core_count(setup.config.n_jobs))
        self.run.outcome = self._outcome(search, finals, winners)

        measured, started = diagnostics.collect(), time.thread_time()
        save_judged(self.study, self.run, judged)
        reporter = Reporter(setup, self.data, self.study, self.run, finals.blend, judged, winners.champion, measured)
        self.run.outcome |= reporter.judgement()
        self.run.outcome |= self._succession(contest, search, finals, winners)
        self._save_models(winners)
        if failure := reporter.write_or_explain(self.trials):
            self.run.outcome["findings"].append(asdict(failure))
            self.listener.say(f"Note: {failure.message}")
        self.timings["report"] += time.thread_time() - started
        kept = [*search.race.contenders, *finals.blend.trials, *best_by_backend(self.trials).values()]
        self._worth_keeping = {trial.number for trial in kept}
        return winners

    def _outcome(self, search: Search, finals: Finals, winners: Winners) -> dict[str, Any]:
        models = {"champion": _members(finals.blend)}
        if len(finals.blend.trials) > 1:
            models["single"] = _members(Blend([finals.best], [1.0]))
        return {
            "findings": [asdict(finding) for finding in [*self._known_findings, *self._findings(search, winners)]],
            "best_params": winners.best_params,
            "best_trial": finals.best.number,
            "single_tilt": winners.single.class_tilt,
            "trials": dict(Counter(trial.state for trial in self.trials)),
            "models": models,
            "is_hurried": winners.is_hurried,
        }

    def _succession(self, contest: Contest, search: Search, finals: Finals, winners: Winners) -> dict[str, Any]:
        reigning = contest.champion.run_key if contest.champion else None
        if contest.is_same_model(winners.champion):
            reason = "this run made the same model again"
            return {"leaves_alias": True, "at_least_as_good_as": None, "comparison": reason, "same_model_as": reigning}
        decision = contest.decide(search, finals.blend, winners, self.run.outcome["verdict"])
        return {
            "leaves_alias": not decision.takes_alias,
            "at_least_as_good_as": reigning if decision.takes_alias else None,
            "comparison": decision.reason,
        }

    def _keep(self, trial: Trial, stages: dict[int, float]) -> None:
        started, budget, metric = time.thread_time(), self.setup.budget, self.setup.problem.scorer.metric
        trial.run = self.run.number
        blend = Blend([trial], [1.0])
        model = assembled(self.setup.problem, self.data, blend, {trial: trial.member}) if trial.member else None
        self.log.add(trial, stages, model)
        self._stored.append(trial)
        self.run.elapsed = budget.elapsed
        self.study.save(self.run)
        self.mirror.notify()
        self.timings["storage"] += time.thread_time() - started
        if trial.state == "complete":
            self._best = trial.loss if self._best is None else min(self._best, trial.loss)
        if trial.state == "failed":
            self.listener.say(f"Trial {trial.number} ({trial.params['backend']}) failed: {trial.note}")
        left = max(budget.total - budget.elapsed, 0) if budget.timed else None
        best = self._best and metric.as_loss(self._best)
        self.listener.status(Status(len(self.trials), metric.name, best, left, self.setup.config.trials))

    def _findings(self, search: Search, winners: Winners) -> list[Finding]:
        skipped = [f"The backend {name} got no trial: it {why}." for name, why in self.setup.space.unusable.items()]
        if untried := search.proposer.untried_backends():
            why = "the budget is too short" if self.setup.budget.timed else "too few trials were asked for"
            skipped.append(f"No trial went to {', '.join(untried)}: {why}.")
        findings = [Finding("backend_skipped", [], message) for message in skipped]
        if winners.not_refitted:
            findings.append(
                Finding(
                    "not_refitted",
                    [],
                    f"{winners.not_refitted} of the champion's boosters could not be refitted on all rows "
                    "within the limits, and ship as trained on one fold.",
                )
            )
        if self.setup.budget.interrupted.is_set():
            findings.append(Finding("interrupted", [], "The search was interrupted. The same command continues it."))
        for finding in findings:
            self.listener.say(f"Note: {finding.message}")
        return findings

    def _save_models(self, winners: Winners) -> None:
        run = self.run
        about = {"study": self.study.name, "run": run.number, "versions": run.versions}
        about |= {key: (run.data | run.outcome)[key] for key in ("target", "rows", "fingerprint", "score", "verdict")}
        for role, model in (("champion", winners.champion), ("single", winners.single)):
            model.about |= about | {"role": role, "card": asdict(Card.of(run, role))}
            if role in run.outcome["models"]:
                save_checked(model, self.study.run_path(run) / role, self.data.matrix[:20])

    def _close(self, state: str) -> None:
        budget = self.setup.budget
        self.run.state, self.run.elapsed = state, budget.elapsed
        self.study.save(self.run)
        ends = time.time() if budget.interrupted.is_set() else budget.started + budget.total
        is_level = self.mirror.close(ends + _CATCH_UP_SECONDS)
        if state != "finished":
            return
        if not is_level:
            what = "some trials" if self.mirror.state.versions else "this run's models"
            warn(f"{self.mirror.problem}. It lacks {what} until `tuner sync` or the next run; nothing is lost.")
        mirrored = set(self.mirror.state.trial_runs)
        self.log.drop_files(
            trial for trial in self.trials if str(trial.number) in mirrored and trial.number not in self._worth_keeping
        )


def _members(blend: Blend) -> list[dict[str, Any]]:
    pairs = zip(blend.trials, blend.weights, strict=True)
    return [
        {"trial": trial.number, "params": trial.params, "rounds": max(trial.fold_rounds), "weight": weight}
        for trial, weight in pairs
    ]
