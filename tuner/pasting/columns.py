"""The stock steps that turn one of the user's columns into what the booster was given."""

from typing import Any

from tuner.backends.base import Library
from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.data.source import Held
from tuner.data.spelling import is_day_first
from tuner.pasting.calls import NAN, Call, Name
from tuner.runtime.cells import DURATION_SPELLINGS, PADDED_ZERO
from tuner.runtime.column import Column
from tuner.runtime.dates import SERIAL
from tuner.runtime.periods import PERIOD
from tuner.runtime.words import WORD

PIPELINE = Name("sklearn.pipeline.make_pipeline")
IMPUTER = Name("sklearn.impute.SimpleImputer")
FUNCTION = Name("sklearn.preprocessing.FunctionTransformer")
_ENCODER = Name("sklearn.preprocessing.OrdinalEncoder")
_ATTRIBUTES = Name("operator.attrgetter")
_DATE_PARTS = {1: "dt.month", 2: "dt.day", 3: "dt.day_of_week", 4: "dt.day_of_year"}  # by place in `date_parts`
_ISO_DATE = r"^(\d{4})-(\d\d)-(\d\d)"
_HOUR_PART = 5
_AFTER_EVERY_LEVEL = 10**6
_TRUTH = {r"(?i)^\s*(true|yes)\s*$": "1", r"(?i)^\s*(false|no)\s*$": "0"}
_EPOCH = Name("pandas.Timestamp")(0, tz="UTC")


def method(name: str, *args: Any, **kwargs: Any) -> Call:
    return FUNCTION(Name("operator.methodcaller")(name, *args, **kwargs))


_IN_SECONDS = method("div", Name("pandas.Timedelta")(seconds=1))


def is_read_as_it_is(column: Column, held: Held, library: Library) -> bool:
    """Whether the library's class makes of it what we did."""
    if held.respellings or _marks(column):
        return False
    if column.kind == "category":
        is_readable = held.dtype == "category" or (library.reads_text and held.dtype in ("text", "number"))
        return library.reads_categories and is_readable and not _pooling(column, library)
    is_numeric = column.kind in ("number", "boolean", "duration") and held.dtype in ("number", "nullable")
    return is_numeric and not column.origin and not _rescaling(column, library)


def steps_for(column: Column, held: Held, library: Library) -> list[Call]:
    """A date's or a time's steps take the column as a Series, and all others take a DataFrame."""
    if column.kind == "category":
        return _category(column, held, library)
    if column.kind in ("date", "time"):
        return _moment(column, held)
    if held.dtype == "timedelta":
        return [_IN_SECONDS, *_rescaling(column, library)]
    if column.kind == "duration" and held.dtype not in ("number", "nullable"):
        return [*_duration(), *_rescaling(column, library)]
    steps = [method("astype", "str")] if held.dtype == "category" else []
    if held.respellings and held.is_decorated:
        steps.append(method("replace", respellings(held)))
    if held.is_decorated:
        steps.append(method("replace", regex=decorations(column)))
    if held.dtype in ("text", "object", "category"):
        has_unreadable = held.respellings or held.has_strays
        steps.append(method("apply", Name("pandas.to_numeric"), errors="coerce" if has_unreadable else "raise"))
    if column.origin:  # while they are still whole numbers
        steps.append(method("sub", column.origin))
    if held.dtype in ("nullable", "object"):
        steps.append(method("astype", "float"))
    if _marks(column):
        steps.append(method("replace", _marks(column), NAN))
    return [*steps, *_rescaling(column, library)]


def _rescaling(column: Column, library: Library) -> list[Call]:
    if column.knots:
        return [
            FUNCTION(
                Name("numpy.interp"), kw_args={"xp": column.knots, "fp": Name("builtins.range")(len(column.knots))}
            )
        ]
    steps = [method("sub", column.shift)] if column.shift and library.keeps_32_bits else []
    return steps if column.scale == 1 else [*steps, method("mul", column.scale)]


def _duration() -> list[Call]:
    steps = [method("astype", "str"), method("replace", regex=DURATION_SPELLINGS)]
    return [*steps, method("apply", Name("pandas.to_timedelta"), errors="coerce"), _IN_SECONDS]


def word_steps(held: Held, common_words: int) -> list[Call]:
    """They take the column as a Series."""
    steps = [] if held.dtype == "text" else [method("astype", "str")]
    options = {"token_pattern": WORD, "min_df": MIN_LEVEL_ROWS, "max_features": common_words, "binary": True}
    return [*steps, method("fillna", ""), Name("sklearn.feature_extraction.text.CountVectorizer")(**options)]


def respellings(held: Held) -> dict[Any, Any]:
    return {spelling: NAN if usual is None else usual for spelling, usual in held.respellings}


def decorations(column: Column) -> dict[str, str]:
    """Replacements that leave a number which pandas can read."""
    if column.kind == "boolean":
        return _TRUTH
    rules = {
        rf"^\s*(?:[^\d\s.,-]+\s*-\s*|-\s*[^\d\s.,-]+\s*|{PADDED_ZERO})$": "0",  # as accountants write it
        r"^[^\d(]*\((.*)\)\D*$|^(.*\d)-\s*$": r"-\1\2",
        "−": "-",
        rf"[^\W\d]{{2,}}\.?|[^\deE{column.decimal}%+-]": "",
    }
    return rules | ({",": "."} if column.decimal == "," else {}) | ({"%": "e-2"} if column.percent else {})


def _marks(column: Column) -> list[float]:
    return column.missing_numbers if column.kind == "number" else []


def _pooling(column: Column, library: Library) -> dict[str, int]:
    options = {"min_frequency": MIN_LEVEL_ROWS} if column.pools_rare and not library.ignores_rare_levels else {}
    if library.most_levels and len(column.levels) + column.pools_rare > library.most_levels:
        options["max_categories"] = library.most_levels
    return options


def _category(column: Column, held: Held, library: Library) -> list[Call]:
    steps = []
    if held.levels_are_numbers and (held.dtype == "nullable" or held.respellings):
        steps.append(method("astype", "float"))
    elif not held.levels_are_numbers and held.dtype != "text" and (held.dtype != "category" or held.respellings):
        steps.append(method("astype", "str"))
    if held.respellings:
        steps.append(method("replace", respellings(held)))
    options: dict[str, Any] = {"handle_unknown": "use_encoded_value", "unknown_value": NAN} | _pooling(column, library)
    if not column.pools_rare or library.ignores_rare_levels:
        return [*steps, _ENCODER(**options)]
    # A level never seen joins the rare ones, which have the highest code.
    if not library.reads_categories:
        return [*steps, _ENCODER(**options | {"unknown_value": _AFTER_EVERY_LEVEL})]
    restoring = IMPUTER(missing_values=-1, strategy="constant", fill_value=NAN, keep_empty_features=True)
    return [*steps, _ENCODER(**options, encoded_missing_value=-1), IMPUTER(strategy=Name("numpy.max")), restoring]


def _moment(column: Column, held: Held) -> list[Call]:
    steps = []
    options: dict[str, Any] = {"utc": True}
    if held.dtype in ("object", "category"):
        steps.append(method("astype", "str"))
    if held.respellings:
        steps.append(method("replace", respellings(held)))
    if SERIAL in column.formats:
        steps.append(FUNCTION(Name("pandas.to_numeric"), kw_args={"errors": "coerce"}))
        options |= {"unit": "D", "origin": "1899-12-30"}
    elif held.dtype in ("number", "nullable"):  # which pandas would take for nanoseconds
        options["format"] = "%Y" if PERIOD in column.formats else "%Y%m%d"
    elif held.has_iso_dates:  # day first, pandas would swap their month and day too
        steps.append(method("replace", regex={_ISO_DATE: r"\3/\2/\1" if is_day_first(column.formats) else r"\2/\3/\1"}))
        options |= {"format": "mixed", "dayfirst": bool(is_day_first(column.formats))}
    elif len(column.formats) == 1 and PERIOD not in column.formats:
        options["format"] = column.formats[0]
    elif held.dtype != "datetime" and column.kind == "date" and len(column.formats) <= 1:
        options["format"] = "ISO8601"  # a period has been respelled so
    elif held.dtype != "datetime":
        options |= {"format": "mixed", "dayfirst": bool(is_day_first(column.formats))}
    if held.has_strays:
        options["errors"] = "coerce"
    steps.append(FUNCTION(Name("pandas.to_datetime"), kw_args=options))

    since_epoch, as_column = method("sub", _EPOCH), method("to_frame")
    time_of_day = [since_epoch, FUNCTION(_ATTRIBUTES("dt.seconds")), as_column]
    if column.kind == "time":
        return [*steps, *time_of_day]
    branches = [[since_epoch, method("div", Name("pandas.Timedelta")(days=1)), as_column]]
    if parts := [_DATE_PARTS[part] for part in column.parts if part in _DATE_PARTS]:
        stacking = FUNCTION(Name("numpy.column_stack")) if len(parts) > 1 else as_column
        branches.append([FUNCTION(_ATTRIBUTES(*parts)), stacking])
    if _HOUR_PART in column.parts:
        branches.append(time_of_day)
    if len(branches) == 1:
        return [*steps, *branches[0]]
    return [*steps, Name("sklearn.pipeline.make_union")(*(PIPELINE(*branch) for branch in branches))]
