"""SciPy's and Optuna's distributions, as a study file would spell them. Neither library is imported."""

from collections.abc import Mapping
from typing import Any

_QUANTILES = 32  # that stand for a distribution with no range of its own kind


def as_stated(wanted: Any) -> Any:
    """A value, a list of choices or a range. Tables are converted entry by entry."""
    if isinstance(wanted, Mapping):
        return {name: as_stated(value) for name, value in wanted.items()}
    if isinstance(wanted, list | tuple | range):
        return [as_stated(value) for value in wanted]
    library = type(wanted).__module__.partition(".")[0]
    if library == "numpy" and hasattr(wanted, "tolist"):
        return wanted.tolist()
    if library == "optuna" and hasattr(wanted, "choices"):
        return list(wanted.choices)
    if library == "optuna" and hasattr(wanted, "low"):
        has_step = wanted.step is not None and not (isinstance(wanted.low, int) and wanted.step == 1)
        return {"low": wanted.low, "high": wanted.high, "log": wanted.log} | ({"step": wanted.step} if has_step else {})
    if library == "scipy" and hasattr(wanted, "support"):
        return _from_scipy(wanted)
    return wanted


def _from_scipy(distribution: Any) -> Any:
    family = getattr(distribution, "dist", distribution)
    name, (low, high) = getattr(family, "name", type(family).__name__.lower()), distribution.support()
    if name == "randint":
        return {"low": int(low), "high": int(high), "log": False}
    if name in ("uniform", "loguniform", "reciprocal"):
        return {"low": float(low), "high": float(high), "log": name != "uniform"}
    quantile = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    values = [float(quantile((place + 0.5) / _QUANTILES)) for place in range(_QUANTILES)]
    is_whole = all(value.is_integer() for value in values)
    return list(dict.fromkeys(int(value) if is_whole else float(f"{value:.4g}") for value in values))
