"""From settings to a run that is ready for its stages: the table, its splits, the study and the workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from threadpoolctl import threadpool_limits

import tuner.backends.with_sklearn  # the default backends load here, since imports are off the clock
import tuner.backends.with_xgboost  # noqa: F401
from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.data.loading import load_dataset
from tuner.errors import TunerError
from tuner.evaluation.new_entities import budget_share
from tuner.evaluation.protocols import protocol_of
from tuner.evaluation.protocols.base import Protocol
from tuner.evaluation.splitting.choice import choose_splits
from tuner.evaluation.splitting.given import with_time_of_given_folds
from tuner.execution.clock import Clock
from tuner.execution.pool import Pool
from tuner.schedule.budget import Budget
from tuner.schedule.costs import Costs
from tuner.schedule.plan import Plan, plan_folds
from tuner.schedule.policy import POLICY
from tuner.search.rehearsal import check_natives
from tuner.search.setup import Setup
from tuner.search.space import Space
from tuner.store import snapshot
from tuner.store.client import open_tracking
from tuner.store.databases import open_storage
from tuner.store.home import Run, StudyFolder
from tuner.store.lineage import begin_run
from tuner.store.naming import find_study
from tuner.training.preprocessing import Preprocessing
from tuner.training.problem import Problem
from tuner.training.scoring import Scorer, make_scorer
from tuner.training.splits import Splits
from tuner.workflow.progress import Listener
from tuner.workflow.recording import Recorder
from tuner.workflow.result import Result
from tuner.workflow.stages import carry_out
from tuner.workflow.surroundings import open_pool, plain_failures, stopping_on_interrupt

_COLUMNS_SHOWN = 40
_PRUNED_FOLDS = 3


def run_study(config: StudyConfig, clock: Clock, listener: Listener) -> Result:
    with workers(config, clock) as pool:
        return run_on(pool, config, clock, listener)


@contextmanager
def workers(config: StudyConfig, clock: Clock) -> Iterator[Pool]:
    with clock.paused():
        opened = open_pool(config)
    with opened as pool, plain_failures(), threadpool_limits(1):
        yield pool


def run_on(pool: Pool, config: StudyConfig, clock: Clock, listener: Listener) -> Result:
    # Everything that the user could have got wrong is checked before anything is stored.
    cv = list(config.cv) if isinstance(config.cv, Iterator) else config.cv  # it is read twice
    data = load_dataset(config)
    if config.time_column is None:
        data = with_time_of_given_folds(data, cv)
    budget, scorer = Budget.of(config.seconds, len(data.schema.columns)), make_scorer(config, data)
    space, costs = Space(config, data, scorer), Costs(data, budget.without(budget_share(config, data)))
    check_natives(config, space, data)
    splits = choose_splits(data, cv, partial(_plan, config, costs, pool.size), config.seed)
    with running(Checked(config, data, scorer, space, costs, budget, splits), pool, clock, listener) as run:
        return carry_out(*run)


@dataclass(frozen=True)
class Checked:
    """A run that is ready to begin."""

    config: StudyConfig
    data: Dataset
    scorer: Scorer
    space: Space
    costs: Costs
    budget: Budget
    splits: Splits
    preprocessing: Preprocessing | None = None


@contextmanager
def running(
    checked: Checked, pool: Pool, clock: Clock, listener: Listener
) -> Iterator[tuple[Setup, Protocol, Recorder]]:
    config, data, scorer, budget = checked.config, checked.data, checked.scorer, checked.budget
    if budget.left(clock.now()) <= 0:
        raise TunerError(
            f"Reading the table took {clock.now():.2g} s, and time_budget is {budget.total:g} s. Give it more."
        )
    with clock.paused():
        open_storage(config.storage)
        open_tracking()
        study = find_study(config, data, scorer.metric.name)

    with study.locked(), stopping_on_interrupt(clock, listener):
        run = begin_run(study, config, data, scorer, checked.splits)
        problem = Problem.of(data, scorer, _kept_splits(study, run, data, checked.splits), config.seed)
        problem = replace(problem, preprocessing=checked.preprocessing)
        protocol = protocol_of(data, problem)
        _introduce(listener, study.name, data, scorer.metric.name)
        if run.elapsed:
            listener.say(f"Resuming run {run.number}, which was stopped after {run.elapsed:.1f} s.")
            clock.charge(min(run.elapsed, max(budget.total - POLICY.resumed_seconds, 0)))
        recorder = Recorder(study, run, config, protocol, checked.space, budget, clock, listener)
        pool.deliver(problem, recorder.matrix_path)
        probe_seconds = 0.0  # a user's estimator is not probed
        if checked.preprocessing is None:
            probe_seconds = budget.probe_seconds / pool.size
            probe_seconds += 0 if problem.splits.is_sampled else budget.ablation_seconds
        setup = Setup(config, problem, protocol.terms, checked.space, checked.costs, clock, pool, probe_seconds)
        yield setup, protocol, recorder


def _plan(config: StudyConfig, costs: Costs, workers: int, n_rows: int, least_folds: int) -> Plan:
    if config.pruner is not None:  # it is asked only between folds
        least_folds = max(least_folds, _PRUNED_FOLDS)
    return plan_folds(costs, workers, n_rows, least_folds)


def _kept_splits(study: StudyFolder, run: Run, data: Dataset, splits: Splits) -> Splits:
    """A generation's trials are comparable because its first run's splits are kept."""
    folder = study.generation_path(run.generation)
    if snapshot.exists(folder):
        return snapshot.load_splits(folder)
    snapshot.save_snapshot(folder, data, splits)
    return splits


def _introduce(listener: Listener, name: str, data: Dataset, metric: str) -> None:
    classes = f" ({len(data.classes)} classes)" if data.task == "multiclass" and data.classes else ""
    lines = [
        f"Study {name}: {data.task}{classes} of {data.target_name!r} by {metric}, {len(data.target):,} rows. Columns:"
    ]
    width = min(max(map(len, data.roles)), 40)
    lines += [f"  {column:{width}}  {role}" for column, role in list(data.roles.items())[:_COLUMNS_SHOWN]]
    if len(data.roles) > _COLUMNS_SHOWN:
        lines.append(f"  ... and {len(data.roles) - _COLUMNS_SHOWN:,} more, listed in the report")
    listener.say("\n".join(lines))
    for finding in data.findings:
        listener.note(finding)
