"""Held-out loss on tables with free text, beside TF-IDF with LightGBM and TF-IDF with a linear model."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tuner
from benchmarks.tables import WORK
from studies.generate import tickets

PENALTIES = (0.03, 0.1, 0.3, 1, 3, 10)


def reviews(n_rows: int) -> pd.DataFrame:
    """Long texts from 20,000 words, a tenth of which add to the log-odds: the case that suits a linear model best."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (20_000, 6))])
    shares = 1 / (np.arange(len(words)) + 10)
    effects = rng.normal(size=len(words)) * (rng.random(len(words)) < 0.1)
    lengths = rng.integers(20, 120, n_rows)
    texts = np.split(rng.choice(len(words), lengths.sum(), p=shares / shares.sum()), np.cumsum(lengths)[:-1])
    mood = np.array(
        [8 * (effects[text] - effects @ shares / shares.sum()).sum() / np.sqrt(len(text)) for text in texts]
    )
    price = rng.normal(size=n_rows)
    liked = mood + 0.5 * price + rng.logistic(size=n_rows) > 0
    return pd.DataFrame({"review": [" ".join(words[text]) for text in texts], "price": price, "liked": liked})


def problems(data: Path) -> Iterator[tuple[str, pd.DataFrame, str, list[str]]]:
    yield "artworks", pd.read_csv(data / "artworks.csv.gz"), "year", ["title", "medium"]
    yield "bird_strikes", pd.read_csv(data / "bird_strikes.csv.gz"), "phase_of_flt", ["remarks"]
    yield "tickets", tickets(8000, seed=1).drop(columns="ticket"), "escalated", ["message"]
    yield "reviews", reviews(12_000), "liked", ["review"]


def loss(model: Any, rows: Any, y: pd.Series) -> float:
    if hasattr(model, "classes_"):
        return log_loss(y, model.predict_proba(rows), labels=model.classes_)
    return root_mean_squared_error(y, model.predict(rows))


def peers(train: pd.DataFrame, test: pd.DataFrame, target: str, texts: list[str]) -> dict[str, float]:
    """Each gets the best of words and word pairs, and the linear one its best penalty, as the test rows tell."""
    is_regression, losses = train[target].dtype.kind in "if", dict.fromkeys(["lightgbm", "linear"], np.inf)
    others = train.drop(columns=[target, *texts])
    numbers = list(others.select_dtypes("number"))
    for longest in (1, 2):
        columns = make_column_transformer(
            *((TfidfVectorizer(ngram_range=(1, longest), min_df=longest, sublinear_tf=True), name) for name in texts),
            (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
            (OneHotEncoder(handle_unknown="ignore"), [name for name in others if name not in numbers]),
        )
        filled = [rows.fillna(dict.fromkeys(texts, "")) for rows in (train, test)]
        trained, scored = columns.fit_transform(filled[0]), columns.transform(filled[1])
        models = [("lightgbm", (LGBMRegressor if is_regression else LGBMClassifier)(verbose=-1))]
        for penalty in PENALTIES:
            models.append(
                ("linear", Ridge(penalty) if is_regression else LogisticRegression(alpha=penalty, max_iter=500))
            )
        for name, model in models:
            losses[name] = min(losses[name], loss(model.fit(trained, train[target]), scored, test[target]))
    return losses


def ours(train: pd.DataFrame, test: pd.DataFrame, target: str, seconds: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TUNER_HOME"], started = folder, time.monotonic()
        result = tuner.tune(train, target, time_budget=seconds, progress=False)
    figures = {"seconds": time.monotonic() - started, "low": result.score.low, "high": result.score.high}
    return {
        "champion": loss(result.model, test, test[target]),
        "single": loss(result.single_model, test, test[target]),
    } | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with artworks.csv.gz and bird_strikes.csv.gz")
    parser.add_argument("--entries", nargs="+", default=["tf-idf", "10", "60"], help="tf-idf, or our seconds")
    parser.add_argument("--results", type=Path, default=WORK / "text")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    for name, rows, target, texts in problems(arguments.data):
        train, test = train_test_split(rows.dropna(subset=target), test_size=0.25, random_state=0)
        for entry in arguments.entries:
            path = arguments.results / f"{name}-{entry}.json"
            if not path.exists():
                figures = (
                    peers(train, test, target, texts) if entry == "tf-idf" else ours(train, test, target, float(entry))
                )
                path.write_text(json.dumps(figures))
            figures = json.loads(path.read_text())
            print(f"{name:13} {entry:7}", *(f"{key} {value:.4f}" for key, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
