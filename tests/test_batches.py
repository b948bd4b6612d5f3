"""However rows are shared out among threads, slices of trees and fast paths, each gets the same answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import table, tune


@pytest.mark.parametrize("task", ["regression", "multiclass"])
@pytest.mark.parametrize("backend", ["lightgbm", "histgb", "xgboost"])
@pytest.mark.slow
def test_threads_and_batches_give_each_row_its_own_answer(backend, task):
    space = {"n_estimators": 150, "max_depth": 3, "derived": "neighbours"}
    model = tune(table(task), backends=[backend], trials=1, space=space).model
    matrix = model.schema.encode(table(rows=900, seed=1))
    in_tens = np.vstack([model.raw_from_matrix(part) for part in np.split(matrix, 90)])
    with ThreadPoolExecutor(4) as callers:
        for together in callers.map(lambda threads: model.raw_from_matrix(matrix, threads), [1, 3] * 4):
            np.testing.assert_allclose(together, in_tens, rtol=1e-6, atol=1e-6)


def test_a_few_wide_rows_are_read_as_many_are():
    numbers = pd.DataFrame(np.random.default_rng(0).integers(-1, 9, (2500, 12))).add_prefix("n")
    frame = table(rows=2500).join(numbers.astype({"n0": "Int64", "n1": "float32", "n2": "int64[pyarrow]"}))
    frame.loc[::3, ["n0", "n1", "n2"]] = None
    schema = tune(frame, trials=1, missing_values=[-1]).model.schema
    reordered = frame[frame.columns[::-1]].astype({"n3": str})
    np.testing.assert_array_equal(schema.encode(reordered[:50]), schema.encode(frame)[:50])
