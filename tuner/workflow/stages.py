"""The stages of a run whose data, study and workers are ready."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tuner.data.dataset import Dataset
from tuner.data.findings import Finding
from tuner.errors import TunerError
from tuner.report.diagnostics import Diagnostics, best_by_backend
from tuner.search.engine import Search
from tuner.search.finals import Finals, Winners, assembled
from tuner.search.nested import Judged, judged_holdout, judged_nested
from tuner.search.setup import Setup
from tuner.search.succession import compare_with_champion
from tuner.search.workers import core_count
from tuner.store import upkeep
from tuner.store.export import save_checked
from tuner.store.home import Run, StudyFolder
from tuner.store.mirror import Mirror
from tuner.store.registry import Champion, reigning_champion
from tuner.store.trial_log import TrialLog
from tuner.training.blending import Blend, error_quantiles
from tuner.training.trial import Trial
from tuner.workflow.progress import Listener, Status
from tuner.workflow.reporting import report_on, save_judged
from tuner.workflow.result import Result


class Stages:
    def __init__(self, setup: Setup, data: Dataset, study: StudyFolder, run: Run, listener: Listener) -> None:
        self.setup, self.data, self.study, self.run, self.listener = setup, data, study, run, listener
        study.save(run)
        self.log = TrialLog(study, run, setup.config.storage)
        self.trials = self.log.trials()
        self._stored = list(self.trials)  # the mirror may only see trials that are safely stored
        self.mirror = Mirror(study, run, self._stored)
        self._best = min((trial.loss for trial in self.trials if trial.state == "complete"), default=None)
        self._worth_keeping: set[Trial] = set()
        self.timings = {"storage": 0.0, "report": 0.0}  # processor seconds of the coordinator

    def carry_out(self) -> Result:
        earlier = [run for run in self.study.runs() if run.number != self.run.number]
        with self.setup.budget.paused():  # a slow tracking server must not use up the search's time
            with suppress(TunerError):  # an outage that lasts is reported once, at the end
                upkeep.sync(self.study, self.setup.config.storage, earlier)
            champion = reigning_champion(self.study)
        self.mirror.start()
        try:
            winners = self._search_and_finish(champion)
        except TunerError:
            self._close("running" if self.setup.budget.interrupted.is_set() else "failed")
            raise
        except BaseException:
            self.mirror.stop()
            raise
        finally:
            self.listener.done()
        self._close("finished")
        result = Result.of(self.study, self.run, self.trials, winners.champion, winners.single)
        result.timings = self.timings | {"mlflow": self.mirror.cpu_seconds, "clock": self.setup.budget.elapsed}
        return result

    def _search_and_finish(self, champion: Champion | None) -> Winners:
        setup, problem = self.setup, self.setup.problem
        diagnostics = Diagnostics(setup, self.data)
        diagnostics.start_baselines()
        judged = judged_nested(setup) if problem.splits.is_nested else None
        search = Search(setup, self.trials, self._keep, diagnostics.probe_seconds)
        search.recall(self.log.restore)
        search.run([(member["params"], member["rounds"]) for member in (champion.members if champion else [])])
        diagnostics.start_probes(self.trials, self.log.member)
        finals = Finals(search, diagnostics.probe_seconds)
        winners = finals.winners(self.data)
        if judged and not self.data.classes:  # so few validation rows flatter the model that they chose
            errors = error_quantiles(problem.target[judged.rows], judged.predictions)
            winners.champion.intervals = winners.single.intervals = errors
        judged = judged or judged_holdout(problem, finals.blend, winners.champion, core_count(setup.config.n_jobs))
        self.run.outcome = self._outcome(search, finals, winners, champion)
        self._publish(winners, finals.blend, judged, diagnostics)
        self._worth_keeping = {*search.race.contenders, *best_by_backend(self.trials).values()}
        return winners

    def _outcome(self, search: Search, finals: Finals, winners: Winners, champion: Champion | None) -> dict[str, Any]:
        is_as_good, comparison = False, "another run took it meanwhile"
        if champion:
            is_as_good, comparison = compare_with_champion(search, finals.blend, champion.members, winners.is_hurried)
        models = {"champion": _members(finals.blend)}
        if len(finals.blend.trials) > 1:
            models["single"] = _members(Blend([finals.best], [1.0]))
        return {
            "findings": [asdict(finding) for finding in [*self.data.findings, *self._findings(search, winners)]],
            "best_params": winners.best_params,
            "best_trial": finals.best.number,
            "single_tilt": winners.single.class_tilt,
            "trials": dict(Counter(trial.state for trial in self.trials)),
            "models": models,
            "at_least_as_good_as": champion.run_key if champion and is_as_good else None,
            "comparison": comparison,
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

    def _publish(self, winners: Winners, blend: Blend, judged: Judged, diagnostics: Diagnostics) -> None:
        measured, started, run = diagnostics.collect(), time.thread_time(), self.run
        save_judged(self.study, run, judged)
        report_on(self.setup, self.data, self.study, run, self.trials, blend, judged, winners.champion, measured)
        self.timings["report"] += time.thread_time() - started
        about = {"study": self.study.name, "run": run.number, "versions": run.versions}
        about |= {key: (run.data | run.outcome)[key] for key in ("target", "rows", "fingerprint", "score", "verdict")}
        for role, model in (("champion", winners.champion), ("single", winners.single)):
            model.about = about | {"role": role}
            if role in run.outcome["models"]:
                save_checked(model, self.study.run_path(run) / role, self.data.matrix[:20])

    def _close(self, state: str) -> None:
        self.run.state, self.run.elapsed = state, self.setup.budget.elapsed
        self.study.save(self.run)
        if not self.mirror.close() and state == "finished":
            self.listener.say(
                f"MLflow is behind ({self.mirror.problem}). Nothing is lost: `tuner sync` or the next run "
                "catches it up."
            )
        elif state == "finished":  # MLflow now has every trial's model
            self.log.drop_files(
                trial for trial in self.trials if trial not in self._worth_keeping and trial.run == self.run.number
            )


def _members(blend: Blend) -> list[dict[str, Any]]:
    pairs = zip(blend.trials, blend.weights, strict=True)
    return [
        {"trial": trial.number, "params": trial.params, "rounds": max(trial.fold_rounds), "weight": weight}
        for trial, weight in pairs
    ]
