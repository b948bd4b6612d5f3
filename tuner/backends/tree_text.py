"""scikit-learn's trees, written as LightGBM model text: scikit-learn has no format that outlives its version."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from tuner.runtime.boosters import LightGBMBooster

BELOW_EVERY_VALUE = -1e31
_NAN_IS_MISSING, _MISSING_GOES_LEFT, _IS_CATEGORICAL = 8, 2, 1
_WORD_BITS = 32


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
    left_levels: dict[int, np.ndarray] = field(default_factory=dict)  # by node on a category: does each code go left?


def without_missing(features: np.ndarray) -> np.ndarray:
    """For trees that refuse NaN. A missing value then goes left at every split, as `regression_tree` records."""
    return features if sparse.issparse(features) else np.nan_to_num(features, nan=BELOW_EVERY_VALUE)


def regression_tree(estimator: Any, learning_rate: float, level_ranks: dict[int, np.ndarray] | None = None) -> Nodes:
    """In the columns of `level_ranks`, the tree read each code's rank."""
    tree = estimator.tree_
    left, right, impurity = tree.children_left, tree.children_right, tree.impurity * tree.weighted_n_node_samples
    gain = np.maximum(impurity - impurity[left] - impurity[right], 0)
    value = tree.value[:, 0, 0] * learning_rate
    ranks, missing_left = level_ranks or {}, np.ones(len(left), bool)
    levels = {
        int(node): ranks[tree.feature[node]] <= tree.threshold[node]
        for node in np.flatnonzero(np.isin(tree.feature, list(ranks)))
    }
    splits = left, right, tree.feature, tree.threshold, missing_left
    return Nodes(left < 0, *splits, value, tree.n_node_samples, gain, levels)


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
    left, right, threshold = nodes.left.copy(), nodes.right.copy(), np.minimum(nodes.threshold, 1e300)
    decision = _NAN_IS_MISSING + _MISSING_GOES_LEFT * nodes.missing_left.astype(int)
    bitsets: list[np.ndarray] = []
    for node, goes_left in nodes.left_levels.items():
        if nodes.missing_left[node]:  # at a category, LightGBM always sends a missing value right
            left[node], right[node], goes_left = right[node], left[node], ~goes_left
        threshold[node], decision[node] = len(bitsets), _NAN_IS_MISSING + _IS_CATEGORICAL
        bits = np.pad(goes_left, (0, -len(goes_left) % _WORD_BITS))
        bitsets.append(np.packbits(bits, bitorder="little").view("<u4"))
    lines = {
        "split_feature": nodes.feature[splits],
        "split_gain": nodes.gain[splits].round(6),
        "threshold": threshold[splits],
        "decision_type": decision[splits],
        "left_child": renumbered[left[splits]],
        "right_child": renumbered[right[splits]],
        "leaf_value": nodes.value[leaves] + intercept,
        "leaf_count": nodes.count[leaves],
        "internal_count": nodes.count[splits],
    }
    if bitsets:
        lines |= {"cat_boundaries": np.cumsum([0, *map(len, bitsets)]), "cat_threshold": np.concatenate(bitsets)}
    body = "".join(f"{name}={' '.join(map(repr, values.tolist()))}\n" for name, values in lines.items())
    return f"Tree={number}\nnum_leaves={leaves.sum()}\nnum_cat={len(bitsets)}\n{body}is_linear=0\nshrinkage=1\n\n"
