"""How the report writes numbers."""

from typing import Any

Facts = dict[str, Any]


def figure(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"


def parameter(value: Any) -> str:
    """As it could be typed."""
    if value is None:
        return "–"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def percent(share: float) -> str:
    return f"{share:z.0%}" if abs(share) >= 0.1 else f"{share:z.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def worse_by(score: float, other: float, metric: Facts) -> float:
    """How much more error `score` has than `other`, as a share of the latter's. Error is the distance from perfect."""
    difference = other - score if metric["maximise"] else score - other
    return difference / (abs(other - metric["perfect"]) or 1)


def best_first(rows: list[Facts], metric: Facts) -> list[Facts]:
    return sorted(rows, key=lambda row: row["validation"], reverse=metric["maximise"])


def ranked_trials(facts: Facts) -> list[Facts]:
    """The complete ones, best first."""
    return best_first([trial for trial in facts["trials"] if trial["state"] == "complete"], facts["metric"])


def listed(parts: list[str]) -> str:
    *firsts, last = parts
    return f"{', '.join(firsts)} and {last}" if firsts else last
