"""A large table with a rare class is cut down by its commonest class alone, so that no rare row is lost.

Rows that look like rare ones all stay: they decide the precision, which a weighted sample of them would blur.
"""

from dataclasses import dataclass

import lightgbm
import numpy as np

from tuner.data.dataset import GIVEN, Dataset
from tuner.evaluation.splitting.parts import minority
from tuner.training.splits import no_rows

_COMMON_PER_RARE = 100  # more rows of the commonest class than this teach next to nothing
_LOOKALIKE_SHARE = 0.3  # of the rows that stay
_ROUNDS = 12
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.3,
    "num_leaves": 8,
    "lambda_l2": 10,
    "is_unbalance": True,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True)
class Thinned:
    rows: np.ndarray  # to use
    drawn: np.ndarray  # those of them that each stand for `factor` rows
    factor: int


def thin(data: Dataset, rows: np.ndarray, affordable_rows: int | None, seed: int) -> Thinned:
    if not data.classes or affordable_rows is None:
        return Thinned(rows, no_rows(), 1)
    is_common = data.is_commonest_class[rows] & (data.origin[rows] == GIVEN)
    common, others = np.random.default_rng(seed).permutation(rows[is_common]), rows[~is_common]
    n_kept = max(_COMMON_PER_RARE * minority(data, rows), affordable_rows)
    if len(common) < 2 * n_kept:
        return Thinned(rows, no_rows(), 1)
    n_lookalikes = int(_LOOKALIKE_SHARE * n_kept)
    likeness = _likeness_to_rare_rows(data, np.append(others, common[:n_kept]))[common]
    lookalikes = np.argpartition(-likeness, n_lookalikes)[:n_lookalikes]
    factor = (len(common) - n_lookalikes) // (n_kept - n_lookalikes)
    drawn = np.delete(common, lookalikes)[::factor]
    return Thinned(np.sort(np.concatenate([others, common[lookalikes], drawn])), drawn, factor)


def _likeness_to_rare_rows(data: Dataset, sample: np.ndarray) -> np.ndarray:
    is_rare = ~data.is_commonest_class[sample]
    rows = lightgbm.Dataset(data.matrix[sample], is_rare, categorical_feature=data.schema.categorical)
    return np.asarray(lightgbm.train(_SETTINGS, rows, _ROUNDS).predict(data.matrix, raw_score=True, num_threads=1))
