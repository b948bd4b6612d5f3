"""A tuning run: table → typed columns and splits → trials → champion → assessment → report and MLflow."""

from threadpoolctl import threadpool_limits

import tuner.backends.with_sklearn  # the default backends load here, since imports are off the clock
import tuner.backends.with_xgboost  # noqa: F401
from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.data.loading import load_dataset
from tuner.data.splits import make_splits
from tuner.errors import TunerError
from tuner.search.budget import Budget
from tuner.search.costs import Costs
from tuner.search.setup import Setup
from tuner.search.space import Space
from tuner.store import snapshot
from tuner.store.client import open_tracking
from tuner.store.databases import open_storage
from tuner.store.lineage import begin_run
from tuner.store.naming import find_study
from tuner.training.problem import Problem
from tuner.training.scoring import make_scorer
from tuner.workflow.progress import Listener
from tuner.workflow.result import Result
from tuner.workflow.stages import Stages
from tuner.workflow.surroundings import open_pool, plain_failures, stopping_on_interrupt

_COLUMNS_SHOWN = 40
_LEAST_TO_RESUME = 2.0


def run_study(config: StudyConfig, budget: Budget, listener: Listener) -> Result:
    with budget.paused():
        opened = open_pool(config)
    with opened as pool, plain_failures(), threadpool_limits(1):
        # Everything that the user could have got wrong is checked before anything is stored.
        data = load_dataset(config)
        scorer = make_scorer(config, data)
        space, costs = Space(config, data, scorer), Costs(data, budget)
        plan = costs.plan(len(data.target), pool.size)
        splits = make_splits(data, config.cv, plan.n_folds, plan.max_train_rows, config.seed)
        if budget.left() <= 0:
            raise TunerError(
                f"Reading the table took {budget.elapsed:.2g} s, and time_budget is {budget.total:g} s. Give it more."
            )
        with budget.paused():
            open_storage(config.storage)
            open_tracking()
            study = find_study(config, data, scorer.metric.name)

        with study.locked(), stopping_on_interrupt(budget, listener):
            run = begin_run(study, config, data, scorer, splits)
            folder = study.generation_path(run.generation)
            if (folder / "snapshot.json").exists():
                splits = snapshot.load_splits(folder)
            else:
                snapshot.save_snapshot(folder, data, splits)
            _introduce(listener, study.name, data, scorer.metric.name)
            if run.elapsed:
                listener.say(f"Resuming run {run.number}, which was stopped after {run.elapsed:.1f} s.")
                budget.started -= min(run.elapsed, max(budget.total - _LEAST_TO_RESUME, 0))
            problem = Problem.of(data, scorer, splits, config.seed)
            pool.deliver(problem, snapshot.matrix_path(folder))
            return Stages(Setup(config, problem, space, costs, budget, pool), data, study, run, listener).carry_out()


def _introduce(listener: Listener, name: str, data: Dataset, metric: str) -> None:
    classes = f" ({len(data.classes)} classes)" if data.task == "multiclass" and data.classes else ""
    lines = [
        f"Study {name}: {data.task}{classes} of {data.target_name!r} by {metric}, {len(data.target):,} rows. Columns:"
    ]
    width = min(max(map(len, data.roles)), 40)
    lines += [f"  {column:{width}}  {role}" for column, role in list(data.roles.items())[:_COLUMNS_SHOWN]]
    if len(data.roles) > _COLUMNS_SHOWN:
        lines.append(f"  ... and {len(data.roles) - _COLUMNS_SHOWN:,} more, listed in the report")
    listener.say("\n".join([*lines, *(f"Note: {finding.message}" for finding in data.findings)]))
