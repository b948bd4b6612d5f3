"""Years, halves, quarters, months and weeks written as text, such as FY2018, 2018/19, 2018-Q1 or 2018W07."""

import math
import re
from datetime import date

PERIOD = "period"  # stands among a column's date formats

_YEAR = r"(?:fy ?(?P<short>\d\d)|(?:fy ?)?(?P<year>(?:18|19|20|21)\d\d))(?:[-/–](?P<next>\d\d|\d{4}))?"
_PART = r"(?P<unit>[hqmw])(?P<number>\d\d?)"
_SPELLINGS = [re.compile(spelling, re.I) for spelling in (f"{_YEAR}(?:[-_/ ]?{_PART})?", f"{_PART}[-_/ ]{_YEAR}")]
_MONTHS = {"h": 6, "q": 3, "m": 1}
_LAST_SHORT_YEAR = 68  # of this century, as in strptime


def first_day(text: str) -> float:
    """In days since 1970; NaN if the text names no period. A fiscal year counts as the calendar year that it names."""
    match = _SPELLINGS[0].fullmatch(text) or _SPELLINGS[1].fullmatch(text)
    if not match:
        return math.nan
    year = int(match["year"] or match["short"])
    if match["short"]:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    if match["next"] and not str(year + 1).endswith(match["next"]):
        return math.nan
    unit, number = (match["unit"] or "m").lower(), int(match["number"] or 1)
    try:
        if unit == "w":
            start = date.fromisocalendar(year, number, 1)
        else:
            start = date(year, 1 + _MONTHS[unit] * (number - 1), 1)
    except ValueError:
        return math.nan
    return (start - date(1970, 1, 1)).days
