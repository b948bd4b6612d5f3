"""scikit-learn's trees, written as LightGBM model text: scikit-learn has no format that outlives its version."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.runtime.boosters import LightGBMBooster

_BELOW_EVERY_VALUE = -1e31
_NAN_IS_MISSING, _MISSING_GOES_LEFT = 8, 2


@dataclass(frozen=True)
class Nodes:
    """One tree as arrays over its nodes, root first. A row goes left if its feature is at most the threshold."""

    is_leaf: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    count: np.ndarray
    gain: np.ndarray


def without_missing(features: np.ndarray) -> np.ndarray:
    """For trees that refuse NaN. A missing value then goes left at every split, as `regression_tree` records."""
    return np.nan_to_num(features, nan=_BELOW_EVERY_VALUE)


def regression_tree(estimator: Any, learning_rate: float) -> Nodes:
    tree = estimator.tree_
    left, right, impurity = tree.children_left, tree.children_right, tree.impurity * tree.weighted_n_node_samples
    gain = np.maximum(impurity - impurity[left] - impurity[right], 0)
    value = tree.value[:, 0, 0] * learning_rate
    return Nodes(
        left < 0, left, right, tree.feature, tree.threshold, np.ones(len(left), bool), value, tree.n_node_samples, gain
    )


def as_booster(
    rounds: Sequence[Sequence[Nodes]], n_features: int, intercept: np.ndarray | None = None
) -> LightGBMBooster:
    """`rounds` holds one tree per output for each round. `intercept` is added to the first round's leaves."""
    outputs = len(rounds[0])
    header = (
        f"tree\nversion=v4\nnum_class={outputs}\nnum_tree_per_iteration={outputs}\nlabel_index=0\n"
        f"max_feature_idx={n_features - 1}\nfeature_names={' '.join(f'f{place}' for place in range(n_features))}\n"
        f"feature_infos={' '.join(['none'] * n_features)}\n"
    )
    trees = (tree for trees in rounds for tree in trees)
    texts = (
        _tree_text(number, tree, intercept[number] if intercept is not None and number < outputs else 0.0)
        for number, tree in enumerate(trees)
    )
    return LightGBMBooster("\n".join([header, *texts, "end of trees\n"]).encode())


def _tree_text(number: int, nodes: Nodes, intercept: float) -> str:
    leaves, splits = nodes.is_leaf, ~nodes.is_leaf
    # LightGBM numbers splits from 0 and leaves from -1 downwards.
    renumbered = np.where(leaves, -np.cumsum(leaves), np.cumsum(splits) - 1)
    lines = {
        "split_feature": nodes.feature[splits],
        "split_gain": nodes.gain[splits].round(6),
        "threshold": np.minimum(nodes.threshold[splits], 1e300),
        "decision_type": _NAN_IS_MISSING + _MISSING_GOES_LEFT * nodes.missing_left[splits].astype(int),
        "left_child": renumbered[nodes.left[splits]],
        "right_child": renumbered[nodes.right[splits]],
        "leaf_value": nodes.value[leaves] + intercept,
        "leaf_count": nodes.count[leaves],
        "internal_count": nodes.count[splits],
    }
    body = "".join(f"{name}={' '.join(map(repr, values.tolist()))}\n" for name, values in lines.items())
    return f"Tree={number}\nnum_leaves={leaves.sum()}\nnum_cat=0\n{body}is_linear=0\nshrinkage=1\n\n"
