"""FLAML's ranker, in its own environment. Usage: python rank_with_flaml.py FOLDER SECONDS"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from contest import category_encoder
from flaml import AutoML

folder, seconds = Path(sys.argv[1]), float(sys.argv[2])
train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
queries, train = pd.factorize(train.pop("query"))[0], train.rename(columns={"relevance": "target"})
encode = category_encoder(train)
automl = AutoML()
automl.fit(
    encode(train),
    train["target"],
    task="rank",
    groups=queries,
    metric="ndcg@10",
    time_budget=seconds,
    seed=0,
    verbose=0,
)
np.save(folder / "scores.npy", automl.predict(encode(test)))
