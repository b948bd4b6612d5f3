"""With default settings, how good is the model on later rows and new entities, and does its score say so?"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error

import tuner
from benchmarks.shifted_tables import Case, generated_sources, public_sources
from benchmarks.tables import WORK

SLACK = 1.3  # times the upper bound


def untuned_loss(case: Case) -> float:
    """LightGBM's defaults, with text as categories and dates as a day count, month and weekday."""
    inputs = pd.concat([case.train, case.new]).drop(columns=case.target)
    for name, values in list(inputs.items()):
        if values.dtype.kind == "M":
            inputs[name] = (values - values.min()).dt.days
            inputs[f"{name} month"], inputs[f"{name} weekday"] = values.dt.month, values.dt.day_of_week
        elif values.dtype.kind == "O":
            inputs[name] = values.astype("category")
    inputs = inputs.set_axis([f"x{place}" for place in range(inputs.shape[1])], axis=1)
    model = LGBMRegressor(verbose=-1).fit(inputs[: len(case.train)], case.train[case.target])
    return root_mean_squared_error(case.new[case.target], model.predict(inputs[len(case.train) :]))


def measure(case: Case, seconds: float) -> dict[str, Any]:
    name, truth = f"{case.table} {case.score}", case.new[case.target]
    result = tuner.tune(case.train, case.target, name=name, time_budget=seconds, progress=False)
    score = result.scores.get(case.score, result.score)
    lower, upper = result.model.predict_interval(case.new, 0.9).T
    return {
        "table": case.table,
        "rows": case.score,
        "has_score": case.score in result.scores,
        "reported": score.value,
        "high": score.high,
        "real": root_mean_squared_error(truth, result.model.predict(case.new)),
        "untuned": untuned_loss(case),
        "held": np.mean((lower <= truth) & (truth <= upper)),
        "seconds": result.summary["seconds"],
        "verdict": result.verdict,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds dated/ and raw/")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, help="of the generated tables and the entities held out")
    parser.add_argument("--only", default="", help="text that a case's name must contain")
    parser.add_argument("--results", type=Path, default=WORK / "shift")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    records = []
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNER_HOME"] = home
        for source in [*public_sources(arguments.data), *generated_sources(arguments.seed)]:
            for case in source.cases(arguments.seed):
                kept = arguments.results / f"{case.table}-{case.score}-{arguments.seconds:g}-{arguments.seed}.json"
                if arguments.only not in kept.name:
                    continue
                if not kept.exists():
                    kept.write_text(json.dumps(measure(case, arguments.seconds)))
                records.append(json.loads(kept.read_text()))
    results = pd.DataFrame(records)
    results["to_untuned"] = results["real"] / results["untuned"]
    results["to_high"] = results["real"] / results["high"]
    print(results.to_string(index=False, float_format="{:.3g}".format))
    ratios = results["to_untuned"]
    print(f"Real loss over untuned: mean {ratios.mean():.3f}, geometric {gmean(ratios):.3f}, worst {ratios.max():.3f}")
    print(f"Within {SLACK} times the upper bound: {(results['to_high'] <= SLACK).sum()} of {len(results)}")
    print(f"90% prediction intervals held {results['held'].mean():.1%} of rows (least {results['held'].min():.1%})")


if __name__ == "__main__":
    main()
