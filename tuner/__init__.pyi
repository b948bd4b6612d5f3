# Written by docs/generate.py from tuner/config.py, for editors. Run `make docs` and do not edit it.
import collections.abc
from typing import Any, Literal

from tuner import estimator
from tuner.api import load
from tuner.errors import TunerError, TunerWarning
from tuner.search_cv import TunedSearchCV
from tuner.workflow.result import Result

__all__ = ["TunedClassifier", "TunedRegressor", "TunedSearchCV", "TunerError", "TunerWarning", "load", "tune"]

def tune(
    data: Any,
    target: Any = None,
    *,
    name: str | None = None,
    experiment: str | None = None,
    promote: bool = True,
    task: Literal["regression", "binary", "multiclass", "ranking"] | None = None,
    metric: str | collections.abc.Callable[..., float] | None = None,
    time_budget: float | None = None,
    trials: int | None = None,
    backends: list[str] = ["sklearn", "histgb", "xgboost", "lightgbm"],
    seed: int = 0,
    n_jobs: int | Literal[-1] | None = None,
    group: str | Literal[False] | None = None,
    time_column: str | Literal[False] | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    drop: list[str] = [],
    keep: list[str] = [],
    types: dict[str, Literal["number", "category", "date", "duration", "text"]] = {},
    missing_values: list[str] = [],
    cv: Any = None,
    validation: Any = None,
    test: Any = None,
    positive_class: Any = None,
    quantile: float = 0.5,
    tweedie_power: float = 1.5,
    monotone: dict[str, int] = {},
    max_predict_ms: float | None = None,
    max_model_mb: float | None = None,
    plain: bool = False,
    sampler: Any = "tpe",
    pruner: Any = None,
    space: dict[str, Any] = {},
    candidates: list[dict[str, Any]] = [],
    patience: int | None = None,
    tolerance: float = 0.0001,
    max_rounds: int = 5000,
    pruning: bool = True,
    max_members: int = 6,
    storage: str | None = None,
    scheduler: str | None = None,
    query: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    progress: bool = True,
) -> Result:
    """Tune gradient boosting on a table, log every trial to MLflow, and return the best model with its score.

    Parameters
    ----------
    data : path, DataFrame, array or database URL
        The table, or a TOML study file whose settings the arguments override.
    target : str or array, optional
        The column to predict, or its values. A study file may name it instead.
    name : str, optional
        The study, MLflow experiment and registered model (default: the file's stem).
    experiment : str, optional
        An MLflow experiment to log to in place of the study's own, such as /Users/me/orders.
    promote : bool, default True
        Whether a better model takes the @champion alias.
    task : Literal['regression', 'binary', 'multiclass', 'ranking'], optional
        Regression, binary, multiclass, or ranking within each group (default: inferred).
    metric : str | Callable[..., float], optional
        A metric's name, a scorer or a function (default: rmse, log_loss, ndcg; poisson_deviance with
        exposure).
    time_budget : float, optional
        Wall-clock seconds for the whole run (default: 60, unless trials is given).
    trials : int, optional
        The study's total of complete and pruned trials.
    backends : list[str], default ['sklearn', 'histgb', 'xgboost', 'lightgbm']
        The boosters to search; catboost and reference also exist.
    seed : int, default 0
        The random seed of folds, sampler and boosters.
    n_jobs : int | Literal[-1], optional
        Cores to use (default: all that this process may use).
    group : str | Literal[False], optional
        Rows with one value of this column stay in one fold; none turns that off (default: detected).
    time_column : str | Literal[False], optional
        The column that orders rows for time-series validation; none turns that off (default: detected).
    weight : str, optional
        The column of sample weights.
    exposure : str, optional
        The column to which the expected target is proportional.
    drop : list[str], optional
        Columns to leave out.
    keep : list[str], optional
        Columns to use although they look like an id or a leak.
    types : dict[str, typing.Literal['number', 'category', 'date', 'duration', 'text']], optional
        By column: number, category, date, duration or text.
    missing_values : list[str], optional
        Extra values that mean missing, such as -200.
    cv : Any, optional
        The number of folds or, in Python, a scikit-learn splitter (default: by size and budget).
    validation : Any, optional
        A table to validate on, in place of folds.
    test : Any, optional
        A table for the final score, in place of the holdout.
    positive_class : Any, optional
        The positive class of a binary target (default: the last label, sorted).
    quantile : float, default 0.5
        The quantile of the pinball metric.
    tweedie_power : float, default 1.5
        The power of the tweedie_deviance metric.
    monotone : dict[str, int], optional
        By column: 1 if predictions may only rise with it, -1 if only fall.
    max_predict_ms : float, optional
        A limit on the milliseconds of 1,000 predictions, on one core.
    max_model_mb : float, optional
        A limit on the megabytes of the model's trees and learned features.
    plain : bool, default False
        Search only boosters that their library can train without tuner.
    sampler : Any, default 'tpe'
        How trials are proposed: tpe, random, grid or, in Python, an Optuna sampler.
    pruner : Any, optional
        An Optuna pruner in place of tuner's own; Python only.
    space : dict[str, typing.Any], optional
        By hyperparameter: a fixed value, a list of choices, or a range with low and high.
    candidates : list[dict[str, typing.Any]], optional
        A list of configurations to try first.
    patience : int, optional
        Rounds without improvement before early stopping (default: by learning rate).
    tolerance : float, default 0.0001
        The relative improvement that resets the patience.
    max_rounds : int, default 5000
        The cap on n_estimators.
    pruning : bool, default True
        Whether to prune trials that cannot win.
    max_members : int, default 6
        The most boosters in the champion's ensemble.
    storage : str, optional
        An SQLAlchemy URL for Optuna (default: TUNER_STORAGE, or SQLite under TUNER_HOME).
    scheduler : str, optional
        The address of a Dask scheduler to run trials on.
    query : str, optional
        The SQL to run, when the data is an SQLAlchemy URL.
    sheet : str, optional
        The workbook sheet to read.
    header : bool, optional
        Whether the first row names the columns; if not, they are column_1, ....
    encoding : str, optional
        The file's text encoding, such as cp1252 (default: detected).
    decimal : Literal['.', ','], optional
        The decimal mark, if the file is ambiguous.
    day_first : bool, optional
        Whether 01/02/2024 is 1 February, if the file is ambiguous.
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

class TunedRegressor(estimator.TunedRegressor):
    """A scikit-learn regressor that tunes gradient boosting as it fits.

    Each fit is a study of its own, named `name` and a random suffix. A setting left at None has its default.

    Parameters
    ----------
    time_budget : float, optional
        Wall-clock seconds for the whole run (default: 60, unless trials is given).
    trials : int, optional
        The study's total of complete and pruned trials.
    metric : str | Callable[..., float], optional
        A metric's name, a scorer or a function (default: rmse, log_loss, ndcg; poisson_deviance with
        exposure).
    backends : list[str], default ['sklearn', 'histgb', 'xgboost', 'lightgbm']
        The boosters to search; catboost and reference also exist.
    seed : int, default 0
        The random seed of folds, sampler and boosters.
    n_jobs : int | Literal[-1], optional
        Cores to use (default: all that this process may use).
    cv : Any, optional
        The number of folds or, in Python, a scikit-learn splitter (default: by size and budget).
    name : str, optional
        The study, MLflow experiment and registered model (default: the file's stem).
    settings : dict, optional
        Study settings by name. The other arguments override them.
    progress : bool, default False
        Whether to print progress to stderr.
    experiment : str, optional
        An MLflow experiment to log to in place of the study's own, such as /Users/me/orders.
    promote : bool, default True
        Whether a better model takes the @champion alias.
    group : str | Literal[False], optional
        Rows with one value of this column stay in one fold; none turns that off (default: detected).
    time_column : str | Literal[False], optional
        The column that orders rows for time-series validation; none turns that off (default: detected).
    weight : str, optional
        The column of sample weights.
    exposure : str, optional
        The column to which the expected target is proportional.
    drop : list[str], optional
        Columns to leave out.
    keep : list[str], optional
        Columns to use although they look like an id or a leak.
    types : dict[str, typing.Literal['number', 'category', 'date', 'duration', 'text']], optional
        By column: number, category, date, duration or text.
    missing_values : list[str], optional
        Extra values that mean missing, such as -200.
    positive_class : Any, optional
        The positive class of a binary target (default: the last label, sorted).
    quantile : float, default 0.5
        The quantile of the pinball metric.
    tweedie_power : float, default 1.5
        The power of the tweedie_deviance metric.
    monotone : dict[str, int], optional
        By column: 1 if predictions may only rise with it, -1 if only fall.
    max_predict_ms : float, optional
        A limit on the milliseconds of 1,000 predictions, on one core.
    max_model_mb : float, optional
        A limit on the megabytes of the model's trees and learned features.
    plain : bool, default False
        Search only boosters that their library can train without tuner.
    sampler : Any, default 'tpe'
        How trials are proposed: tpe, random, grid or, in Python, an Optuna sampler.
    pruner : Any, optional
        An Optuna pruner in place of tuner's own; Python only.
    space : dict[str, typing.Any], optional
        By hyperparameter: a fixed value, a list of choices, or a range with low and high.
    candidates : list[dict[str, typing.Any]], optional
        A list of configurations to try first.
    patience : int, optional
        Rounds without improvement before early stopping (default: by learning rate).
    tolerance : float, default 0.0001
        The relative improvement that resets the patience.
    max_rounds : int, default 5000
        The cap on n_estimators.
    pruning : bool, default True
        Whether to prune trials that cannot win.
    max_members : int, default 6
        The most boosters in the champion's ensemble.
    storage : str, optional
        An SQLAlchemy URL for Optuna (default: TUNER_STORAGE, or SQLite under TUNER_HOME).
    scheduler : str, optional
        The address of a Dask scheduler to run trials on.
    decimal : Literal['.', ','], optional
        The decimal mark, if the file is ambiguous.
    day_first : bool, optional
        Whether 01/02/2024 is 1 February, if the file is ambiguous.

    Attributes
    ----------
    best_params_ : dict
        The hyperparameters of the best plain booster.
    best_score_ : float
        The champion's holdout score, in the metric's own direction.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the split gain.
    result_ : Result
        What `tuner.tune` returns.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from tuner import TunedRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> TunedRegressor(trials=3, max_members=1).fit(X, y).predict(X[:5]).shape
    (5,)
    """
    def __init__(
        self,
        time_budget: float | None = None,
        trials: int | None = None,
        metric: str | collections.abc.Callable[..., float] | None = None,
        backends: list[str] | None = None,
        seed: int = 0,
        n_jobs: int | Literal[-1] | None = None,
        cv: Any | None = None,
        name: str | None = None,
        settings: dict[str, Any] | None = None,
        progress: bool = False,
        *,
        experiment: str | None = None,
        promote: bool | None = None,
        group: str | Literal[False] | None = None,
        time_column: str | Literal[False] | None = None,
        weight: str | None = None,
        exposure: str | None = None,
        drop: list[str] | None = None,
        keep: list[str] | None = None,
        types: dict[str, Literal["number", "category", "date", "duration", "text"]] | None = None,
        missing_values: list[str] | None = None,
        positive_class: Any | None = None,
        quantile: float | None = None,
        tweedie_power: float | None = None,
        monotone: dict[str, int] | None = None,
        max_predict_ms: float | None = None,
        max_model_mb: float | None = None,
        plain: bool | None = None,
        sampler: Any | None = None,
        pruner: Any | None = None,
        space: dict[str, Any] | None = None,
        candidates: list[dict[str, Any]] | None = None,
        patience: int | None = None,
        tolerance: float | None = None,
        max_rounds: int | None = None,
        pruning: bool | None = None,
        max_members: int | None = None,
        storage: str | None = None,
        scheduler: str | None = None,
        decimal: Literal[".", ","] | None = None,
        day_first: bool | None = None,
    ) -> None: ...

class TunedClassifier(estimator.TunedClassifier):
    """A scikit-learn classifier that tunes gradient boosting as it fits.

    Each fit is a study of its own, named `name` and a random suffix. A setting left at None has its default.

    Parameters
    ----------
    time_budget : float, optional
        Wall-clock seconds for the whole run (default: 60, unless trials is given).
    trials : int, optional
        The study's total of complete and pruned trials.
    metric : str | Callable[..., float], optional
        A metric's name, a scorer or a function (default: rmse, log_loss, ndcg; poisson_deviance with
        exposure).
    backends : list[str], default ['sklearn', 'histgb', 'xgboost', 'lightgbm']
        The boosters to search; catboost and reference also exist.
    seed : int, default 0
        The random seed of folds, sampler and boosters.
    n_jobs : int | Literal[-1], optional
        Cores to use (default: all that this process may use).
    cv : Any, optional
        The number of folds or, in Python, a scikit-learn splitter (default: by size and budget).
    name : str, optional
        The study, MLflow experiment and registered model (default: the file's stem).
    settings : dict, optional
        Study settings by name. The other arguments override them.
    progress : bool, default False
        Whether to print progress to stderr.
    experiment : str, optional
        An MLflow experiment to log to in place of the study's own, such as /Users/me/orders.
    promote : bool, default True
        Whether a better model takes the @champion alias.
    group : str | Literal[False], optional
        Rows with one value of this column stay in one fold; none turns that off (default: detected).
    time_column : str | Literal[False], optional
        The column that orders rows for time-series validation; none turns that off (default: detected).
    weight : str, optional
        The column of sample weights.
    exposure : str, optional
        The column to which the expected target is proportional.
    drop : list[str], optional
        Columns to leave out.
    keep : list[str], optional
        Columns to use although they look like an id or a leak.
    types : dict[str, typing.Literal['number', 'category', 'date', 'duration', 'text']], optional
        By column: number, category, date, duration or text.
    missing_values : list[str], optional
        Extra values that mean missing, such as -200.
    positive_class : Any, optional
        The positive class of a binary target (default: the last label, sorted).
    quantile : float, default 0.5
        The quantile of the pinball metric.
    tweedie_power : float, default 1.5
        The power of the tweedie_deviance metric.
    monotone : dict[str, int], optional
        By column: 1 if predictions may only rise with it, -1 if only fall.
    max_predict_ms : float, optional
        A limit on the milliseconds of 1,000 predictions, on one core.
    max_model_mb : float, optional
        A limit on the megabytes of the model's trees and learned features.
    plain : bool, default False
        Search only boosters that their library can train without tuner.
    sampler : Any, default 'tpe'
        How trials are proposed: tpe, random, grid or, in Python, an Optuna sampler.
    pruner : Any, optional
        An Optuna pruner in place of tuner's own; Python only.
    space : dict[str, typing.Any], optional
        By hyperparameter: a fixed value, a list of choices, or a range with low and high.
    candidates : list[dict[str, typing.Any]], optional
        A list of configurations to try first.
    patience : int, optional
        Rounds without improvement before early stopping (default: by learning rate).
    tolerance : float, default 0.0001
        The relative improvement that resets the patience.
    max_rounds : int, default 5000
        The cap on n_estimators.
    pruning : bool, default True
        Whether to prune trials that cannot win.
    max_members : int, default 6
        The most boosters in the champion's ensemble.
    storage : str, optional
        An SQLAlchemy URL for Optuna (default: TUNER_STORAGE, or SQLite under TUNER_HOME).
    scheduler : str, optional
        The address of a Dask scheduler to run trials on.
    decimal : Literal['.', ','], optional
        The decimal mark, if the file is ambiguous.
    day_first : bool, optional
        Whether 01/02/2024 is 1 February, if the file is ambiguous.

    Attributes
    ----------
    best_params_ : dict
        The hyperparameters of the best plain booster.
    best_score_ : float
        The champion's holdout score, in the metric's own direction.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the split gain.
    result_ : Result
        What `tuner.tune` returns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tuner import TunedClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> TunedClassifier(trials=3, max_members=1).fit(X, y).predict(X[:5]).shape
    (5,)
    """
    def __init__(
        self,
        time_budget: float | None = None,
        trials: int | None = None,
        metric: str | collections.abc.Callable[..., float] | None = None,
        backends: list[str] | None = None,
        seed: int = 0,
        n_jobs: int | Literal[-1] | None = None,
        cv: Any | None = None,
        name: str | None = None,
        settings: dict[str, Any] | None = None,
        progress: bool = False,
        *,
        experiment: str | None = None,
        promote: bool | None = None,
        group: str | Literal[False] | None = None,
        time_column: str | Literal[False] | None = None,
        weight: str | None = None,
        exposure: str | None = None,
        drop: list[str] | None = None,
        keep: list[str] | None = None,
        types: dict[str, Literal["number", "category", "date", "duration", "text"]] | None = None,
        missing_values: list[str] | None = None,
        positive_class: Any | None = None,
        quantile: float | None = None,
        tweedie_power: float | None = None,
        monotone: dict[str, int] | None = None,
        max_predict_ms: float | None = None,
        max_model_mb: float | None = None,
        plain: bool | None = None,
        sampler: Any | None = None,
        pruner: Any | None = None,
        space: dict[str, Any] | None = None,
        candidates: list[dict[str, Any]] | None = None,
        patience: int | None = None,
        tolerance: float | None = None,
        max_rounds: int | None = None,
        pruning: bool | None = None,
        max_members: int | None = None,
        storage: str | None = None,
        scheduler: str | None = None,
        decimal: Literal[".", ","] | None = None,
        day_first: bool | None = None,
    ) -> None: ...
