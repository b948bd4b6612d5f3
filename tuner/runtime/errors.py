from collections.abc import Iterable
from difflib import get_close_matches


class TunerError(ValueError):
    """An error that is the caller's to fix. Its message names the cause and the remedy."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name or, failing that, the first few."""
    by_lower_case = {option.lower(): option for option in known}
    containing = [option for option in by_lower_case if len(name) > 3 and name.lower() in option]
    if close := get_close_matches(name.lower(), by_lower_case, n=1) or containing:
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    options = [repr(option) for option in by_lower_case.values()]
    if not options:
        return "There are none."
    return f"Choose from {', '.join(options[:20])}{', ...' if len(options) > 20 else ''}."
