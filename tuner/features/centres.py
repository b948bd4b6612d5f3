"""Centres for a kernel's basis that lie where the rows do, and give none of them away.

Rows are grouped into clusters. Centres are random draws from each cluster's mean and covariance, so those two
summaries of many rows are all that a model can reveal.
"""

import numpy as np

from tuner.runtime.features import squared_distances

MIN_CLUSTER_ROWS = 12
_ROWS_PER_CLUSTER = 30
_CLUSTERING_ROUNDS = 4
_SCATTER = 0.5  # of the cluster's own spread


def _nearest(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.concatenate([squares.argmin(axis=1) for _, squares in squared_distances(points, means)])


def _clusters(points: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """k-means, in which a cluster of too few points joins its neighbours."""
    labels = _nearest(points, rng.permutation(points)[:count])
    for _ in range(_CLUSTERING_ROUNDS):
        sizes = np.bincount(labels)
        sums = np.column_stack([np.bincount(labels, column) for column in points.T])
        is_used = sizes > 0
        means = np.rint(sums[is_used] / sizes[is_used, None]).astype(np.float32)
        labels = _nearest(points, means)
    is_large = np.bincount(labels, minlength=len(means)) >= MIN_CLUSTER_ROWS
    if not is_large.any():
        return [points]
    labels = _nearest(points, means[is_large])
    return [points[labels == label] for label in np.unique(labels)]


def random_centres(points: np.ndarray, count: int) -> np.ndarray:
    """Up to about `count` centres, in whole numbers like the points."""
    rng = np.random.default_rng(0)
    points = np.unique(points, axis=0)  # copies of one row are not many rows
    if len(points) < MIN_CLUSTER_ROWS or not points.shape[1]:
        spread = points.std(axis=0) + 1
        return np.rint(rng.normal(points.mean(axis=0), spread, points.shape)).astype(np.float32)
    centres = []
    for cluster in _clusters(points, min(max(len(points) // _ROWS_PER_CLUSTER, 1), count), rng):
        share = max(round(min(count / len(points), 1) * len(cluster)), 1)
        covariance = _SCATTER**2 * np.atleast_2d(np.cov(cluster, rowvar=False)) + np.eye(points.shape[1])
        centres.append(rng.multivariate_normal(cluster.mean(axis=0), covariance, share, method="cholesky"))
    return np.unique(np.rint(np.vstack(centres)), axis=0).astype(np.float32)
