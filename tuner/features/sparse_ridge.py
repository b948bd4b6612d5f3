"""Ridge regression on a sparse matrix, for several folds, penalties and outputs at once."""

import numpy as np
from scipy import sparse

from tuner.features.rows import INNER_FOLDS, Rows

_PENALTIES = np.array([0.5, 1.5, 5, 15], np.float32)
_MOST_EVIDENCE = 30  # as a squared z-score
_STEPS, _TOLERANCE = 25, 1e-3  # of the squared residual
_TINY = np.float32(1e-30)


def cross_fitted_ridge(design: sparse.csr_array, responses: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients from all rows, and each row's output from other folds or, in time order, earlier ones."""
    folds, numbers = rows.inner_folds(), np.arange(INNER_FOLDS)
    is_trained = folds[:, None] != numbers if rows.time is None else folds[:, None] < numbers
    weights = np.column_stack([is_trained, np.ones(len(folds))]) * rows.weights[:, None]

    is_tried = folds == folds.max()
    tried = _solved(design, responses, np.tile(weights[:, [folds.max()]], len(_PENALTIES)), _PENALTIES)
    errors = _outputs(design[is_tried], tried) - responses[is_tried, None]
    penalty = _PENALTIES[(errors**2).sum(axis=(0, 2)).argmin()]

    coefficients = _solved(design, responses, weights, np.full(weights.shape[1], penalty))
    scores = _outputs(design, coefficients)[np.arange(len(folds)), folds]
    if rows.time is not None:
        scores[folds == 0] = np.nan
    return coefficients[:, -1].copy(), scores


def _outputs(design: sparse.sparray, coefficients: np.ndarray) -> np.ndarray:
    _, fits, outputs = coefficients.shape
    return (design @ coefficients.reshape(-1, fits * outputs)).reshape(-1, fits, outputs)


def _solved(design: sparse.csr_array, responses: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Terms × fits × outputs, by conjugate gradients. `weights` has a column for each fit."""
    weights, penalties = weights.astype(np.float32)[..., None], penalties[:, None]
    sums = _outputs(design.T, weights * responses.astype(np.float32)[:, None])
    scales = _scales(sums, _outputs(design.power(2).T, weights**2) * responses.var(axis=0, dtype=np.float32))
    residual = scales * sums
    solution, direction = np.zeros_like(residual), residual.copy()
    first = size = _dot(residual, residual)
    for _ in range(_STEPS):
        if (size <= _TOLERANCE * first).all():
            break
        image = scales * _outputs(design.T, weights * _outputs(design, scales * direction)) + penalties * direction
        length = size / np.maximum(_dot(direction, image), _TINY)
        solution += length * direction
        residual -= length * image
        size, last_size = _dot(residual, residual), size
        direction = residual + size / np.maximum(last_size, _TINY) * direction
    return scales * solution


def _scales(sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Most words say nothing, so one that goes with the target in a fit's own rows is penalised less."""
    evidence = (sums**2 / np.maximum(variances, _TINY)).mean(axis=2, keepdims=True)
    squares = 1 + np.minimum(evidence, _MOST_EVIDENCE)
    return np.sqrt(squares * len(squares) / np.maximum(squares.sum(axis=0), _TINY))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("tfo,tfo->fo", first, second)
