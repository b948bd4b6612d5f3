"""Gradient boosting written plainly: the example of how to write a backend, and an oracle for the others."""

from typing import ClassVar

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tuner.backends.base import TREE_PARAMETERS, AfterRound, Backend, Params, Task, Trees
from tuner.backends.tree_text import Nodes, as_booster, regression_tree, without_missing
from tuner.runtime.model import to_probabilities


def negative_gradient(task: Task, margins: np.ndarray) -> np.ndarray:
    if not task.n_classes:
        return task.target[:, None] - margins
    errors = np.eye(task.n_classes)[task.target] - to_probabilities(margins)
    return errors[:, -margins.shape[1] :]


class Reference(Backend):
    losses: ClassVar = {"squared": "squared", "log_loss": "log_loss"}
    parameters = TREE_PARAMETERS - {"l2"}
    cell_seconds, leaf_seconds = 25e-9, 30e-6

    def boost(self, task: Task, params: Params, after_round: AfterRound) -> Trees:
        features, watched = without_missing(task.features), without_missing(task.watched)
        margins, watched_margins = task.start.copy(), task.watched_start.copy()  # the mean, or the classes' log-odds
        rate, random = params["learning_rate"], np.random.RandomState(task.seed)
        rounds: list[list[Nodes]] = []
        while not rounds or not after_round(lambda: watched_margins):
            rows = np.sort(random.permutation(len(features))[: max(1, int(params["subsample"] * len(features)))])
            rounds.append([])
            for output, gradient in enumerate(negative_gradient(task, margins).T):
                tree = DecisionTreeRegressor(
                    max_depth=params["max_depth"],
                    max_leaf_nodes=params["max_leaves"],
                    min_samples_leaf=params["min_samples_leaf"],
                    max_features=params["max_features"],
                    random_state=random,
                ).fit(features[rows], gradient[rows], None if task.weight is None else task.weight[rows])
                margins[:, output] += rate * tree.tree_.predict(features).ravel()
                watched_margins[:, output] += rate * tree.tree_.predict(watched).ravel()
                rounds[-1].append(regression_tree(tree, rate))
        return lambda count: as_booster(rounds[:count], features.shape[1])
