"""How a table spells numbers and dates. What the values leave open is asked, not guessed."""

import math
import re
from collections import Counter
from collections.abc import Collection
from datetime import datetime

import numpy as np

from tuner.errors import TunerError
from tuner.runtime.cells import is_duration, to_hours, to_number
from tuner.runtime.dates import SERIAL_OF_1970, date_parts, from_serials, parse_dates
from tuner.runtime.periods import first_day

FEW_LEVELS = 12
_SAMPLE = 500
_DATE_WORDS = {"date", "dated", "datetime", "timestamp", "dob", "dt", "datum", "fecha"}
_DATE_WORDS |= {"opened", "closed", "created", "updated", "modified", "joined", "born", "expires", "deadline"}
_COUNTING_WORDS = {"id", "key", "count", "amount", "total", "per", "since"}
_SHORT_CODE = re.compile(r"\d+ ?[A-Za-z]")
_HOURS_A_DAY = 24
_VERSION, _MOST_VERSIONS = re.compile(r"\d{1,2}(\.(\d|[12]\d))?"), 50
_PERIOD_SHARE = 0.9
_FEWEST_MONTHS, _SHORTEST_MONTH, _MONTH_PART = 4, 28, 1
_DATE_SHAPE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}([-/.]\d{1,4})?(\W|T|$)|\d{8}(T|$)|.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d|\d\d?[a-z]{3}\d{4}",
    re.I,
)
_TIMES = (
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    ", %H:%M:%S",
    ", %I:%M:%S %p",
    " %H:%M:%S %z",
)
_PLAIN_DATES = (
    *(
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%m/%Y",
        "%d%b%Y",
        "%a, %d %b %Y",
        "%A, %B %d, %Y",
        "%A, %d %B %Y",
    ),
    *(
        form.replace("M", month)
        for month in ("%b", "%B")
        for form in ("%d M %Y", "%d-M-%Y", "%d-M-%y", "%d M %y", "M %d, %Y", "M %d %Y", "M %Y", "M-%y", "%d/M/%Y")
    ),
)
_OPEN_DATES = {
    day_first: tuple(mark.join((*order, year)) for mark in "/-" for year in ("%Y", "%y"))
    for day_first, order in ((True, ("%d", "%m")), (False, ("%m", "%d")))
}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def spread_sample(texts: list[str]) -> list[str]:
    return texts[:: max(1, len(texts) // _SAMPLE)]


def shown_decimal(texts: list[str]) -> str | None:
    """The decimal mark that these values prove, as 1,5 does and 1,500 does not."""
    votes: Counter[str] = Counter()
    for text in spread_sample([text for text in texts if "," in text or "." in text]):
        marks = [mark for mark in ".," if to_number(text, mark) is not None]
        votes.update(marks if len(marks) == 1 else [])
    return votes.most_common(1)[0][0] if votes else None


def decimal_mark(name: str, texts: list[str], elsewhere: str | None, separator: str) -> str:
    """`elsewhere` is the mark that the rest of the table shows."""
    if mark := shown_decimal(texts) or elsewhere:
        return mark
    marks = "," if separator in "\t| " else ",." if separator == ";" else ""
    for text in texts if marks else ():
        if any(mark in text for mark in marks) and to_number(text) != to_number(text, ","):
            raise TunerError(
                f"In column {name!r}, {text!r} could be {to_number(text):g} or {to_number(text, ','):g}. "
                "Set `decimal` to '.' or ',' (--decimal) to say which is the decimal mark."
            )
    return "."


def looks_like_dates(texts: list[str]) -> bool:
    sample = texts[:: max(1, len(texts) // 20)]
    return sum(bool(_DATE_SHAPE.match(text)) for text in sample) > len(sample) / 2


def looks_like_serials(name: str, numbers: np.ndarray) -> bool:
    """Whether a column that is named as a date holds a spreadsheet's numbers for dates."""
    words = words_of(name)
    is_named = bool(_DATE_WORDS & set(words)) or (len(words) > 1 and words[-1] in ("at", "on"))
    if not is_named or "to" in words[:-1] or set(words) & _COUNTING_WORDS:  # sales_to_date
        return False
    numbers = numbers[~np.isnan(numbers)]
    return bool(len(numbers) and not np.isnan(from_serials(numbers)).any() and np.median(numbers) > SERIAL_OF_1970)


def looks_like_durations(texts: list[str]) -> bool:
    """Not times of day, codes such as 12D, or a few terms such as `30 days`, which are levels."""
    sample = spread_sample(texts)
    durations = [text for text in sample if is_duration(text) and not _SHORT_CODE.fullmatch(text)]
    if len(durations) <= len(sample) / 2:
        return False
    if any(":" in text for text in durations):
        hours = (to_hours(text) for text in texts if is_duration(text))
        return any(each is None or each > _HOURS_A_DAY for each in hours)
    return len(texts) > FEW_LEVELS


def looks_like_versions(texts: Collection[str]) -> bool:
    """Whether 3.10 comes after 3.9, and is not 3.1."""
    if len(texts) > _MOST_VERSIONS or not all(map(_VERSION.fullmatch, texts)):
        return False
    tenths = [text.removesuffix(".10") for text in texts if text.endswith(".10")]
    return any(f"{major}.1" in texts or f"{major}.9" in texts for major in tenths)


def looks_like_periods(texts: list[str]) -> bool:
    """2011-12 is a month among other months, and a season among other seasons."""
    sample = spread_sample(texts)
    if len(sample) < 2 or all(map(str.isdigit, sample)):
        return False
    return sum(not math.isnan(first_day(text)) for text in sample) >= _PERIOD_SHARE * len(sample)


def date_formats(name: str, texts: list[str], day_first: bool | None, if_open: bool | None = None) -> list[str]:
    """The formats that read most of `texts`. `if_open` settles day-first only where the values do not."""
    readings = {order: _cover(texts, order) for order in ((True, False) if day_first is None else (day_first,))}
    unread = {order: int(np.isnan(days).sum()) for order, (_, days) in readings.items()}
    best = min(unread, key=lambda order: (unread[order], order != if_open))
    if len(readings) == 2 and unread[True] == unread[False] and if_open is None:
        for place in np.flatnonzero(np.abs(readings[True][1] - readings[False][1]) > 0)[:1]:
            raise TunerError(
                f"In column {name!r}, {texts[place]!r} could be day first or month first. Set day_first = true "
                "(--day-first) or false (--no-day-first)."
            )
    return readings[best][0]


def telling_parts(days: np.ndarray) -> list[int]:
    """Which of `date_parts` vary among these sorted days. A monthly date's weekday varies only by accident."""
    parts = date_parts(days)
    is_monthly = len(days) >= _FEWEST_MONTHS and np.diff(days).min() >= _SHORTEST_MONTH
    candidates = [_MONTH_PART] if is_monthly else range(1, parts.shape[1])
    return [0, *(part for part in candidates if len(np.unique(parts[:, part])) > 1)]


def is_day_first(formats: list[str]) -> bool | None:
    orders = (order for order, dates in _OPEN_DATES.items() for spelling in formats if spelling.startswith(dates))
    return next(orders, None)


def _cover(texts: list[str], day_first: bool) -> tuple[list[str], np.ndarray]:
    candidates = [date + time for time in _TIMES for date in (*_OPEN_DATES[day_first], *_PLAIN_DATES)]
    formats: list[str] = []
    days = parse_dates(texts, formats)
    tried = np.zeros(len(texts), bool)
    for _ in range(6):
        waiting = np.flatnonzero(np.isnan(days) & ~tried)
        if not len(waiting):
            break
        tried[waiting[0]] = True
        if spelling := next((candidate for candidate in candidates if _fits(texts[waiting[0]], candidate)), None):
            formats.append(spelling)
            days = parse_dates(texts, formats)
    return formats, days


def _fits(text: str, spelling: str) -> bool:
    if text.count(":") < spelling.count(":") or (":" in text) != (":" in spelling):
        return False
    try:
        datetime.strptime(text, spelling)
    except ValueError:
        return False
    return True
