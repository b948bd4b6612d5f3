"""Every setting of a study, declared once for Python, study files and the command line."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tuner.distributions import as_stated
from tuner.errors import TunerError, did_you_mean, redact

DEFAULT_TIME_BUDGET = 60.0
USUAL_TWEEDIE_POWER = 1.5
MAX_NAME_LENGTH = 100
MAIN_PARAMETERS = (
    "backend",
    "loss",
    "learning_rate",
    "n_estimators",
    "max_depth",
    "subsample",
    "min_samples_leaf",
    "max_features",
)
TABLE_SETTINGS = ("data", "validation", "test")
JSON_SETTINGS = ("space", "candidates")  # on the command line
_URL = re.compile(r"[A-Za-z][\w+]+://")
_OBJECT_SETTINGS = (*TABLE_SETTINGS, "cv", "space", "candidates")


def is_url(source: Any) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def _without_secrets(url: str) -> str:
    """Whatever characters a password has, and whichever option holds one."""
    return re.sub(r"(://[^:/]*:).*@", r"\1***@", url, flags=re.S).partition("?")[0]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else [] if value is None else value


def _as_python(value: Any) -> Any:
    """NumPy's and pandas' scalars and arrays, and ranges, as plain values."""
    if isinstance(value, Mapping):
        return {_as_python(key): _as_python(each) for key, each in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_as_python(each) for each in value] if isinstance(value, list | tuple | range | set) else value


def _sampler(value: Any) -> Any:
    if value not in ("tpe", "random", "grid") and (isinstance(value, type) or not hasattr(value, "sample_relative")):
        raise ValueError("it must be tpe, random, grid or, in Python, an instance of an Optuna sampler")
    return value


def _pruner(value: Any) -> Any:
    if value is not None and (isinstance(value, type) or not hasattr(value, "prune")):
        raise ValueError("it must be an instance of an Optuna pruner; `pruning = false` turns pruning off")
    return value


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


def _setting(default: Any, description: str) -> Any:
    return Field(default, description=description)


class Reading(BaseModel):
    """How a table is read. Shared by tuning and by `tuner predict`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    query: str | None = _setting(None, "the SQL to run, when the data is an SQLAlchemy URL")
    sheet: Name | None = _setting(None, "the workbook sheet to read")
    header: bool | None = _setting(None, "whether the first row names the columns; if not, they are column_1, ...")
    encoding: str | None = _setting(None, "the file's text encoding, such as cp1252 (default: detected)")
    decimal: Literal[".", ","] | None = _setting(None, "the decimal mark, if the file is ambiguous")
    day_first: bool | None = _setting(None, "whether 01/02/2024 is 1 February, if the file is ambiguous")

    def check_source(self, source: Any) -> None:
        if self.query is not None and not is_url(source):
            raise TunerError("`query` needs a database's URL as the data, such as sqlite:///shop.db.")


class StudyConfig(Reading):
    data: Any = None
    # How the caller gave the target, so that the report can repeat the call.
    called_with: Literal["column", "values", "estimator"] = "column"
    target: Name = Field(description="the column to predict")
    name: str | None = _setting(None, "the study, MLflow experiment and registered model (default: the file's stem)")
    experiment: Annotated[str, Field(min_length=1, max_length=500)] | None = _setting(
        None, "an MLflow experiment to log to in place of the study's own, such as /Users/me/orders"
    )
    promote: bool = _setting(True, "whether a better model takes the @champion alias")
    task: Literal["regression", "binary", "multiclass", "ranking"] | None = _setting(
        None, "regression, binary, multiclass, or ranking within each group (default: inferred)"
    )
    metric: str | Callable[..., float] | None = _setting(
        None, "a metric's name, a scorer or a function (default: rmse, log_loss, ndcg; poisson_deviance with exposure)"
    )
    time_budget: Positive | None = _setting(
        None, f"wall-clock seconds for the whole run (default: {DEFAULT_TIME_BUDGET:g}, unless trials is given)"
    )
    trials: Count | None = _setting(None, "the study's total of complete and pruned trials")
    backends: Names = _setting(
        ["sklearn", "histgb", "xgboost", "lightgbm"], "the boosters to search; catboost and reference also exist"
    )
    seed: Annotated[int, Field(ge=0, lt=2**31)] = _setting(0, "the random seed of folds, sampler and boosters")
    n_jobs: Count | Literal[-1] | None = _setting(None, "cores to use (default: all that this process may use)")

    group: Name | Literal[False] | None = _setting(
        None, "rows with one value of this column stay in one fold; none turns that off (default: detected)"
    )
    time_column: Name | Literal[False] | None = _setting(
        None, "the column that orders rows for time-series validation; none turns that off (default: detected)"
    )
    weight: Name | None = _setting(None, "the column of sample weights")
    exposure: Name | None = _setting(None, "the column to which the expected target is proportional")
    drop: Names = _setting([], "columns to leave out")
    keep: Names = _setting([], "columns to use although they look like an id or a leak")
    types: dict[Name, Literal["number", "category", "date", "duration", "text"]] = _setting(
        {}, "by column: number, category, date, duration or text"
    )
    missing_values: Names = _setting([], "extra values that mean missing, such as -200")

    cv: Any = _setting(None, "the number of folds or, in Python, a scikit-learn splitter (default: by size and budget)")
    validation: Any = _setting(None, "a table to validate on, in place of folds")
    test: Any = _setting(None, "a table for the final score, in place of the holdout")
    positive_class: Any = _setting(None, "the positive class of a binary target (default: the last label, sorted)")
    quantile: Annotated[float, Field(gt=0, lt=1)] = _setting(0.5, "the quantile of the pinball metric")
    tweedie_power: Annotated[float, Field(gt=1, lt=2)] = _setting(
        USUAL_TWEEDIE_POWER, "the power of the tweedie_deviance metric"
    )
    monotone: dict[Name, Annotated[int, Field(ge=-1, le=1)]] = _setting(
        {}, "by column: 1 if predictions may only rise with it, -1 if only fall"
    )
    max_predict_ms: Positive | None = _setting(None, "a limit on the milliseconds of 1,000 predictions, on one core")
    max_model_mb: Positive | None = _setting(None, "a limit on the megabytes of the model's trees and learned features")

    plain: bool = _setting(False, "search only boosters that their library can train without tuner")
    sampler: Annotated[Any, BeforeValidator(_sampler)] = _setting(
        "tpe", "how trials are proposed: tpe, random, grid or, in Python, an Optuna sampler"
    )
    pruner: Annotated[Any, BeforeValidator(_pruner)] = _setting(
        None, "an Optuna pruner in place of tuner's own; Python only"
    )
    space: Annotated[dict[str, Any], BeforeValidator(as_stated)] = _setting(
        {}, "by hyperparameter: a fixed value, a list of choices, or a range with low and high"
    )
    candidates: Annotated[list[dict[str, Any]], BeforeValidator(as_stated)] = _setting(
        [], "a list of configurations to try first"
    )
    patience: Count | None = _setting(
        None, "rounds without improvement before early stopping (default: by learning rate)"
    )
    tolerance: Annotated[float, Field(ge=0, lt=1)] = _setting(1e-4, "the relative improvement that resets the patience")
    max_rounds: Annotated[int, Field(ge=1, le=100_000)] = _setting(5000, "the cap on n_estimators")
    pruning: bool = _setting(True, "whether to prune trials that cannot win")
    max_members: Count = _setting(6, "the most boosters in the champion's ensemble")

    storage: str | None = _setting(
        None, "an SQLAlchemy URL for Optuna (default: TUNER_STORAGE, or SQLite under TUNER_HOME)"
    )
    scheduler: str | None = _setting(None, "the address of a Dask scheduler to run trials on")

    @property
    def seconds(self) -> float | None:
        """The time budget in force. None means that no decision may read a clock."""
        return self.time_budget or (None if self.trials else DEFAULT_TIME_BUDGET)

    @property
    def most_members(self) -> int:
        return 1 if self.plain else self.max_members

    @property
    def default_name(self) -> str:
        from_file = isinstance(self.data, str | Path) and not is_url(self.data)
        stem = re.sub(r"(\.\w+)?\.(gz|bz2|xz|zip|zst)$|\.\w+$", "", Path(self.data).name) if from_file else self.target
        return re.sub(r"[^\w.-]+", "_", stem).strip("_.-")[: MAX_NAME_LENGTH - 10] or "study"

    def public(self) -> dict[str, Any]:
        """The settings as plain values, fit to be logged: no tables, no passwords."""

        def plain(key: str, value: Any) -> Any:
            if key in TABLE_SETTINGS and is_url(value):
                return _without_secrets(value)
            if key in TABLE_SETTINGS and value is not None:
                return Path(value).name if isinstance(value, str | Path) else f"<{type(value).__name__}>"
            if key == "metric" and callable(value):
                return f"{getattr(value, '__module__', '')}:{getattr(value, '__qualname__', type(value).__name__)}"
            if key in ("storage", "scheduler", "query") and value:
                return redact(value)
            if key in ("cv", "sampler", "pruner") and not isinstance(value, int | str | None):
                return type(value).__name__
            return value if isinstance(value, str | int | float | list | dict | None) else str(value)

        return {key: plain(key, value) for key, value in self if key != "called_with"}

    def call(self) -> dict[str, Any]:
        """What `public` lacks for repeating the call: the tables' paths, and which settings were Python objects."""
        paths, objects = {}, []
        for key, value in self:
            if key in TABLE_SETTINGS and isinstance(value, str | Path):
                paths[key] = _without_secrets(str(value)).replace(":***@", "@") if is_url(value) else str(value)
            elif key in (*TABLE_SETTINGS, "metric", "cv", "sampler", "pruner"):
                objects += [] if isinstance(value, int | str | None) else [key]
        return {"called_with": self.called_with, "paths": paths, "objects": objects}


class UnknownSettingError(TunerError):
    setting = ""


def check_name(name: str) -> str:
    if not re.fullmatch(rf"\w[\w .-]{{0,{MAX_NAME_LENGTH - 1}}}", name) or name.endswith((" ", ".")):
        raise TunerError(
            f"{name!r} cannot name a study. Use up to {MAX_NAME_LENGTH} letters, digits, spaces, '.', '_' and '-', "
            "starting with a letter or digit." + " An experiment's path goes in `experiment`." * ("/" in name)
        )
    return name


def validated[Settings: BaseModel](kind: type[Settings], settings: dict[str, Any]) -> Settings:
    settings = {
        key: value if key in _OBJECT_SETTINGS and getattr(value, "ndim", None) != 0 else _as_python(value)
        for key, value in settings.items()
    }
    try:
        return kind(**settings)
    except ValidationError as error:
        # A misspelt setting also shows as a missing one, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        unknown = UnknownSettingError(f"There is no setting {key!r}. {did_you_mean(key, kind.model_fields)}")
        unknown.setting = key
        raise unknown
    if problem["type"] == "missing":
        raise TunerError(f"The setting {key!r} is required: {kind.model_fields[key].description}.")
    reason = problem["msg"].replace("Value error, it", "It")
    raise TunerError(redact(f"The setting {key} cannot be {problem['input']!r}. {reason}."))


def make_config(source: Any, settings: dict[str, Any]) -> StudyConfig:
    """`source` is a table, the path of one, or the path of a study file that `settings` overrule."""
    if hasattr(source, "render_as_string"):  # SQLAlchemy's own URL
        source = source.render_as_string(hide_password=False)
    if isinstance(source, str | Path) and not is_url(source) and Path(source).suffix.lower() == ".toml":
        stated = _read_study_file(Path(source))
        if "trials" in settings or "time_budget" in settings:  # a new budget replaces the file's, whichever its unit
            stated = {key: value for key, value in stated.items() if key not in ("trials", "time_budget")}
        settings = stated | settings
    else:
        settings = {"data": source} | settings
    config = validated(StudyConfig, {"storage": os.environ.get("TUNER_STORAGE") or None} | settings)
    if config.data is None:
        raise TunerError("There is no table to tune on. Give a path or a DataFrame; in a study file, set `data`.")
    config.check_source(config.data)
    if config.name is not None:
        check_name(config.name)
    return config


def _read_study_file(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TunerError(f"Cannot read the study file {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise TunerError(f"The study file {path} is not valid TOML: {error}.") from None
    for key in TABLE_SETTINGS:
        if is_url(settings.get(key)):
            settings[key] = re.sub(r"^sqlite:///(?![/~]|file:)", lambda _: f"sqlite:///{path.parent}/", settings[key])
        elif isinstance(settings.get(key), str):
            settings[key] = path.parent / Path(settings[key]).expanduser()
    return {"name": StudyConfig.model_construct(data=path).default_name} | settings
