"""Assessing a run and writing its report: as it ends, or later from what it stored."""

import html
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tuner.config import StudyConfig, validated
from tuner.data.dataset import Dataset
from tuner.data.findings import Finding
from tuner.errors import TunerError, one_line
from tuner.report.assessment import assess
from tuner.report.diagnostics import Diagnostics, Measured
from tuner.report.experiments import run_experiments
from tuner.report.facts import gather, plain
from tuner.report.page import write_report
from tuner.report.quality import quality
from tuner.runtime.files import load_model
from tuner.runtime.model import Model
from tuner.search.budget import Budget
from tuner.search.costs import Costs
from tuner.search.nested import Judged
from tuner.search.setup import Setup
from tuner.search.space import Space
from tuner.store import snapshot
from tuner.store.databases import storage_of
from tuner.store.home import Run, StudyFolder, read_json
from tuner.store.mirror import Mirror, is_behind
from tuner.store.trial_log import TrialLog
from tuner.training.blending import Blend
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.training.trial import Trial
from tuner.workflow.surroundings import open_pool, plain_failures

_REPORT_FAILED = "report_failed"


def save_judged(study: StudyFolder, run: Run, judged: Judged) -> None:
    np.savez(study.run_path(run) / "judged.npz", **vars(judged))


class Reporter:
    """Assesses a run as it is made. The page comes later, so that a failure to draw it costs no model."""

    def __init__(
        self,
        setup: Setup,
        data: Dataset,
        study: StudyFolder,
        run: Run,
        blend: Blend,
        judged: Judged,
        model: Model,
        measured: Measured,
    ) -> None:
        self.setup, self.data, self.study, self.run, self.measured = setup, data, study, run, measured
        self.assessment = assess(setup.problem, data, blend, judged, measured.baselines)
        self.quality = quality(data, judged, model, setup.problem.splits.is_nested)
        self.folder = study.run_path(run) / "report"

    def judgement(self) -> dict[str, Any]:
        """The score, the verdict and their figures, for `run.outcome`."""
        assessed = asdict(self.assessment)
        figures = self.quality["figures"] | {f"{side}_score": assessed["gap"][side] for side in ("train", "validation")}
        judgement = {key: assessed[key] for key in ("score", "verdict", "reason", "without_suspects")}
        return judgement | {"figures": plain(figures)}

    def write(self, trials: list[Trial], deep: bool = False) -> Path:
        facts = gather(self.setup, self.data, self.run, trials, self.assessment, self.measured, self.quality)
        if deep:
            facts["experiments"] = plain(run_experiments(self.setup, trials[self.run.outcome["best_trial"]]))
        elif earlier := read_json(self.folder / "report.json"):
            facts["experiments"] = earlier["experiments"]
        return write_report(self.study.name, facts, self.folder)

    def write_or_explain(self, trials: list[Trial]) -> Finding | None:
        """On a failure the page holds only the finding that is returned."""
        try:
            self.write(trials)
        except Exception as error:
            message = (
                f"The report could not be drawn ({one_line(error)}). The model, score and verdict are not affected, "
                "and `tuner report` tries again."
            )
            with suppress(OSError):
                self.folder.mkdir(exist_ok=True)
                page = f'<!doctype html><meta charset="utf-8"><title>No report</title><p>{html.escape(message)}</p>'
                (self.folder / "report.html").write_text(page, encoding="utf-8")
            return Finding(_REPORT_FAILED, [], message)
        return None


def stored_config(run: Run) -> StudyConfig:
    return validated(StudyConfig, run.settings | {"scheduler": None})


def rebuild_report(study: StudyFolder, deep: bool, storage: str | None) -> Path:
    with study.locked(), plain_failures():
        run = study.latest_finished()
        config, folder, report_folder = (
            stored_config(run),
            study.generation_path(run.generation),
            study.run_path(run) / "report",
        )
        data = snapshot.load_data(folder)
        try:
            scorer = make_scorer(config, data)
        except TunerError:  # a metric that was passed as a function, and has no import path
            if deep or not (report_folder / "report.json").exists():
                raise
            return write_report(study.name, read_json(report_folder / "report.json") | {"is_full": True}, report_folder)
        log = TrialLog(study, run, storage_of(run, storage))
        trials, members = log.trials()[: sum(run.outcome["trials"].values())], run.outcome["models"]["champion"]
        if len(trials) <= max(member["trial"] for member in members):
            raise TunerError(
                f"The trials of {study.name!r} are no longer in its Optuna storage, so its report cannot be rebuilt."
            )
        blend = Blend([trials[member["trial"]] for member in members], [member["weight"] for member in members])
        for trial in blend.trials:
            log.restore(trial)
        with open_pool(config) as pool, np.load(study.run_path(run) / "judged.npz") as judged:
            problem = Problem.of(data, scorer, snapshot.load_splits(folder), config.seed)
            pool.deliver(problem, snapshot.matrix_path(folder))
            setup = Setup(config, problem, Space(config, data, scorer), Costs(data, Budget(None)), Budget(None), pool)
            was_deep = bool((read_json(report_folder / "report.json") or {}).get("experiments"))
            diagnostics = Diagnostics(setup, data, deep or was_deep)
            diagnostics.start_baselines()
            diagnostics.start_probes(trials, log.member)
            model = load_model(study.run_path(run) / "champion")
            reporter = Reporter(setup, data, study, run, blend, Judged(**judged), model, diagnostics.collect())
            findings = [finding for finding in run.outcome["findings"] if finding["kind"] != _REPORT_FAILED]
            run.outcome |= reporter.judgement() | {"findings": findings}
            path = reporter.write(trials, deep)
        study.save(run)
        study.save_mirrored(run, replace(study.mirrored(run), complete=False))
        if is_behind(study, run):
            Mirror(study, run, trials).catch_up()
        return path
