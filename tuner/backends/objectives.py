"""Losses that LightGBM and XGBoost get as gradients: ours, and a user's function."""

import copy
import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

import numpy as np

from tuner.backends.base import Params, Task

Gradients = Callable[[np.ndarray, Any], tuple[np.ndarray, np.ndarray]]  # of the margins and the library's own data
_LARGEST_EXPONENT = 10  # so that one row far on the wrong side cannot outweigh all others


def gradients_of(task: Task, params: Params, objective: Any, weight: np.ndarray | None) -> Gradients | None:
    """None if the library has the loss itself."""
    if callable(objective):
        takes_weights = len(inspect.signature(objective, annotation_format=Format.STRING).parameters) > 2
        extra = [weight] if takes_weights else []
        # It gets copies, since it may write to them.
        return lambda margins, _: objective(task.target.astype(np.float32), margins.copy(), *copy.deepcopy(extra))
    if params["loss"] == "exponential":
        return lambda margins, _: exponential(task.target, margins, weight)
    return None


def exponential(target: np.ndarray, margins: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Of the sum of exp((margin - the true class's margin) / 2) over the other classes. Log-odds minimise it."""
    by_class = margins.reshape(len(target), -1)
    if by_class.shape[1] == 1:
        by_class = np.column_stack([np.zeros(len(target)), by_class])
    own = np.arange(len(target)), target
    terms = np.exp(np.minimum((by_class - by_class[own][:, None]) / 2, _LARGEST_EXPONENT))
    if weight is not None:
        terms *= weight[:, None]
    terms[own] = 0
    gradient = terms / 2
    gradient[own] = -gradient.sum(axis=1)
    if margins.size == len(target):
        gradient = gradient[:, 1]
    return gradient, np.abs(gradient) / 2
