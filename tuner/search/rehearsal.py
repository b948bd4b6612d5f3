"""One round on a few rows, so that a library refuses a bad value before the study starts."""

import numpy as np
from optuna.distributions import CategoricalDistribution

from tuner.backends.natives import owned_by
from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError, one_line
from tuner.losses import LOSSES
from tuner.metrics import METRICS
from tuner.search.parameters import NUMBERS
from tuner.search.space import Space
from tuner.training.fitting import Job, fit
from tuner.training.folds import FoldCache
from tuner.training.problem import Problem
from tuner.training.scoring import Scorer, usual_metric
from tuner.training.splits import Fold, Splits
from tuner.training.stopping import Stopping

_ROWS = 200


def check_natives(config: StudyConfig, space: Space, data: Dataset) -> None:
    """Each end of each range is tried, and each choice."""
    if config.scheduler:  # its workers may have devices that this machine lacks
        return
    for backend in space.backends:
        values = {
            f"{backend}.{name}": each.choices if isinstance(each, CategoricalDistribution) else (each.low, each.high)
            for name, each in owned_by(backend, space.stated).items()
        }
        for turn in range(max(map(len, values.values()), default=0)):
            chosen = {name: options[min(turn, len(options) - 1)] for name, options in values.items()}
            params = space.resolve(space.as_plain(space.locate({"backend": backend}) | chosen))
            params.setdefault("learning_rate", NUMBERS["learning_rate"].default)
            if space.task not in (LOSSES[params["loss"]].tasks or ["regression"]):
                raise TunerError(f"The objective in [space.{backend}] does not suit a {space.task} task.")
            try:
                fit(FoldCache(_sample(data)), Job(params, Stopping(1, early=False), 0, keep_model=False))
            except TunerError:
                raise
            except Exception as error:
                shown = {name.partition(".")[2]: value for name, value in chosen.items()}
                raise TunerError(f"{backend} refuses {shown} ({one_line(error)}). Change [space.{backend}].") from None


def _sample(data: Dataset) -> Problem:
    rows = np.arange(min(len(data.target), _ROWS))
    ends = np.unique(data.target, return_index=True)[1] if data.classes else [data.target.argmax()]
    rows = np.union1d(rows, ends)
    scorer = Scorer(METRICS[usual_metric(data)], len(data.classes or ()))
    return Problem.of(data, scorer, Splits("", "given", [Fold(rows)], rows), seed=0)
