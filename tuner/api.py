"""`tuner.tune` and `tuner.load`."""

# Or `inspect.signature` would fail on the result types, which are imported only when needed.
from __future__ import annotations

import inspect
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.config import StudyConfig, UnknownSettingError, make_config
from tuner.errors import TunerError
from tuner.execution.clock import Clock
from tuner.guest import quiet_libraries
from tuner.schedule.policy import POLICY
from tuner.signatures import SETTINGS, documented, parameter_of

if TYPE_CHECKING:
    from tuner.runtime.model import Model
    from tuner.workflow.progress import Listener
    from tuner.workflow.result import Result


def tune(data: Any, target: Any = None, *, progress: bool = True, **settings: Any) -> Result:
    """Tune gradient boosting on a table, log every trial to MLflow, and return the best model with its score.

    Parameters
    ----------
    data : path, DataFrame, array or database URL
        The table, or a TOML study file whose settings the arguments override.
    target : str or array, optional
        The column to predict, or its values. A study file may name it instead.
    {settings}
    progress : bool, default True
        Whether to print progress to stderr. If not, findings that change the columns, rows or folds are warnings.

    Returns
    -------
    Result
        The models, the holdout score, the overfitting verdict, the trials and the report's path.

    Raises
    ------
    TunerError
        If the table or a setting cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import tuner
    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> result = tuner.tune(wine, target="target", task="multiclass", name="wine", trials=3, progress=False)
    >>> result.verdict
    'good'
    >>> result.model.predict(wine.head(2))
    array([0, 0])
    """
    if target is not None and not isinstance(target, str | Integral):
        data, target = _with_target(data, target)
        settings["called_with"] = "values"
    return tune_as_set(configured(data, settings | ({} if target is None else {"target": target})), progress)


def _declare_settings(function: Any) -> None:
    """`**settings` stays underneath, since only what the caller states may override a study file."""
    own = inspect.signature(function)
    data, target, progress, _ = own.parameters.values()
    function.__signature__ = own.replace(parameters=[data, target, *map(parameter_of, SETTINGS), progress])
    function.__doc__ = (inspect.getdoc(function) or "").format(settings=documented(SETTINGS))


_declare_settings(tune)


def configured(source: Any, settings: dict[str, Any]) -> StudyConfig:
    try:
        return make_config(source, settings)
    except UnknownSettingError as error:
        from tuner.search.stated import where_it_belongs

        if hint := where_it_belongs(error.setting):
            raise TunerError(f"There is no setting {error.setting!r}. {hint}") from None
        raise


def tune_as_set(config: StudyConfig, progress: bool, start_up_seconds: float = math.inf) -> Result:
    with started(config, progress, start_up_seconds) as (clock, listener):
        with clock.paused():
            from tuner.workflow.tuning import run_study

        return run_study(config, clock, listener)


@contextmanager
def started(
    config: StudyConfig, progress: bool, start_up_seconds: float = math.inf
) -> Iterator[tuple[Clock, Listener]]:
    """`start_up_seconds` is the most that imports and opening the store should add to the budget."""
    from tuner.execution.local import allowing_children, core_count, warm_up

    clock = Clock(start_up_seconds, POLICY.start_up_share * (config.seconds or math.inf))
    with quiet_libraries, allowing_children():
        with clock.paused():
            # The workers import their libraries while this process imports its own.
            warm_up(0 if config.scheduler else core_count(config.n_jobs))

            from tuner.workflow.progress import Listener, Progress

        yield clock, Progress() if progress else Listener()


def load(model: str | os.PathLike[str], single: bool = False) -> Model:
    """Load a tuned model.

    Parameters
    ----------
    model : str or path
        A study's name, which gives its champion; an MLflow model URI; or an exported folder.
    single : bool, default False
        With a study's name, whether to load its best plain booster instead.

    Returns
    -------
    Model
        It predicts from raw rows.
    """
    from tuner.runtime.files import load_model
    from tuner.store.home import study_names

    reference = os.fspath(model)
    if reference not in study_names() or isinstance(model, os.PathLike):
        for folder in (Path(reference).expanduser() / inner for inner in ("", "model", "data")):
            if (folder / "model.json").is_file():
                return load_model(folder)
    with quiet_libraries:
        if ":/" in reference:
            from tuner.store.downloads import load_uri

            return load_uri(reference)
        from tuner.store.aliases import load_registered

        return load_registered(reference, "single" if single else "champion")


def _with_target(data: Any, values: Any) -> tuple[Any, str]:
    import numpy as np
    import pandas as pd

    from tuner.data.in_memory import frame_of

    if isinstance(data, str | os.PathLike):
        raise TunerError("With a file, `target` is the name of one column.")
    frame = frame_of(data).copy(deep=False)
    if np.shape(values) != (len(frame),):
        raise TunerError(
            f"`target` must name a column or hold one value for each of the {len(frame)} rows; its shape is "
            f"{np.shape(values)}."
        )
    name = str(getattr(values, "name", None) or "target")
    while name in frame:
        name += "_"
    frame[name] = values.array if isinstance(values, pd.Series) else np.asarray(values)
    return frame, name
