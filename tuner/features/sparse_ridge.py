"""Ridge regression on a sparse matrix, for several folds, penalties and outputs at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tuner.features.rows import INNER_FOLDS, Rows

_PENALTIES = np.array([0.15, 0.5, 1.5, 5, 15], np.float32)
_MOST_EVIDENCE = 30  # as a squared z-score
_STEPS, _TOLERANCE = 25, 3e-4  # of the squared residual
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Block:
    design: sparse.csr_array
    scales: np.ndarray  # how large each column's coefficient is expected to be


def cross_fitted_ridge(
    blocks: list[Block], nuisance: Block, responses: np.ndarray, rows: Rows
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each block: its coefficients from all rows, and its part of each row's output from the other folds.

    In time order, only earlier folds count. `nuisance` is fitted too, but not returned.
    """
    everything = [*blocks, nuisance]
    design = sparse.hstack([block.design for block in everything], "csr")
    folds, numbers = rows.inner_folds(), np.arange(INNER_FOLDS)
    is_trained = folds[:, None] != numbers if rows.time is None else folds[:, None] < numbers
    weights = (np.column_stack([is_trained, np.ones(len(folds))]) * rows.weights[:, None]).astype(np.float32)[..., None]
    sums = _outputs(design.T, weights * responses.astype(np.float32)[:, None])
    scales = _scales(design, weights, sums / np.maximum(responses.std(axis=0), _TINY))
    scales *= np.concatenate([block.scales for block in everything])[:, None, None]

    last, is_tried = [folds.max()] * len(_PENALTIES), folds == folds.max()
    tried = _solved(design, weights[:, last], sums[:, last], scales[:, last], _PENALTIES[:, None])
    errors = _outputs(design[is_tried], tried) - responses[is_tried, None]
    coefficients = _solved(design, weights, sums, scales, _PENALTIES[(errors**2).sum(axis=(0, 2)).argmin()])

    fits, ends = [], np.cumsum([block.design.shape[1] for block in blocks])
    for block, own in zip(blocks, np.split(coefficients, ends), strict=False):
        scores = _outputs(block.design, own)[np.arange(len(folds)), folds]
        if rows.time is not None:
            scores[folds == 0] = np.nan
        fits.append((own[:, -1].copy(), scores))
    return fits


def _outputs(design: sparse.sparray, coefficients: np.ndarray) -> np.ndarray:
    _, fits, outputs = coefficients.shape
    return (design @ coefficients.reshape(-1, fits * outputs)).reshape(-1, fits, outputs)


def _scales(design: sparse.csr_array, weights: np.ndarray, standard_sums: np.ndarray) -> np.ndarray:
    """Most words say nothing, so one that goes with the target in a fit's own rows is penalised less."""
    squares = _outputs(design.power(2).T, weights**2)
    evidence = (standard_sums**2 / np.maximum(squares, _TINY)).mean(axis=2, keepdims=True)
    variances = 1 + np.minimum(evidence, _MOST_EVIDENCE)
    return np.sqrt(variances * len(variances) / np.maximum(variances.sum(axis=0), _TINY)).astype(np.float32)


def _solved(
    design: sparse.csr_array, weights: np.ndarray, sums: np.ndarray, scales: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Terms × fits × outputs, by conjugate gradients."""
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


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("tfo,tfo->fo", first, second)
