"""A user's own function as a metric."""

import inspect
import math
import os
import pkgutil
import sys
import sysconfig
from annotationlib import Format
from collections.abc import Callable
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from tuner.errors import TunerError, one_line
from tuner.metrics import CLASS_LOSSES, VALUE_LOSSES, Array, Metric, Weights


def user_metric(function: Any, target: Array, weight: Weights, classes: list[Any] | None, positive: int) -> Metric:
    """Wrap `function(y_true, y_pred)`. What it reads, and which way is better, are found by trying it."""
    name = getattr(function, "__name__", "custom").strip("<>")
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    takes_weights = any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)
    if weight is not None and not takes_weights:
        raise TunerError(f"The rows are weighted, so the metric {name} must take a `sample_weight` argument.")
    labels = np.array(classes or [])
    send_by_value(function)

    def call(reads: str, y: Array, p: Array, w: Weights) -> float:
        if reads == "labels":
            y, p = labels[y], labels[p.argmax(axis=1)]
        elif len(labels) == 2:
            y, p = (y == positive).astype(int), p[:, positive]
        if w is not None and not takes_weights:  # they count the rows that a row of a thinned class stands for
            y, p, w = np.repeat(y, w.astype(int), axis=0), np.repeat(p, w.astype(int), axis=0), None
        y, p = y.copy(), p.copy()  # it may write to them
        return function(y, p) if w is None else function(y, p, sample_weight=w.copy())

    sample = target[:: max(1, len(target) // 2000)]
    shuffled = np.random.default_rng(0).permutation(sample)
    good, bad = (v if classes is None else 0.9 * np.eye(len(labels))[v] + 0.1 / len(labels) for v in (sample, shuffled))
    reason = "it scores right and wrong predictions alike"
    for reads in ("values",) if classes is None else ("probabilities", "labels"):
        try:
            right, wrong = (
                float(call(reads, sample, guess, None if weight is None else np.ones(len(sample))))
                for guess in (good, bad)
            )
        except Exception as error:
            reason = one_line(error)
            continue
        if right < wrong or right > wrong:
            losses = CLASS_LOSSES if classes else VALUE_LOSSES
            floor = None if classes or takes_negatives(partial(call, reads), sample) else 1e-9
            return Metric(name, partial(call, reads), reads, right > wrong, losses, (-math.inf, math.inf), floor=floor)
    raise TunerError(f"The metric {name} cannot be used: {reason}. It must take (y_true, y_pred) and return a number.")


def send_by_value(code: Any) -> None:
    """Workers may not be able to import the user's own file."""
    module = inspect.getmodule(code)
    path = getattr(module, "__file__", None)
    if module and path and "site-packages" not in path and not path.startswith(sysconfig.get_path("stdlib")):
        cloudpickle.register_pickle_by_value(module)


def takes_negatives(function: Callable[..., float], target: Array) -> bool:
    try:
        with np.errstate(all="ignore"):
            return math.isfinite(function(target, np.full(len(target), -2.0), None))
    except Exception:
        return target.min() < 0


def imported(path: str) -> Any:
    sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise TunerError(f"Cannot import the metric {path!r} ({error}). Write it as module:function.") from None
    finally:
        sys.path.pop()
