"""Summarise kept results as loss ratios, and draw loss against time."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from matplotlib.figure import Figure

from benchmarks.tables import WORK

PEERS = ("autogluon@60", "flaml@60", "optuna@60")


def read_results(folder: Path) -> pd.DataFrame:
    rows = []
    for path in sorted(folder.glob("*/*.json")):
        record = json.loads(path.read_text())
        for model, loss in record["loss"].items():
            entry = path.parent.name if model == "model" else f"{path.parent.name} {model}"
            rows.append(
                record
                | {
                    "entry": entry,
                    "table": path.stem,
                    "loss": loss,
                    "predict_seconds": record["predict_seconds"][model],
                }
            )
    return pd.DataFrame(rows)


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.log(values).mean()))


def markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *([name, *row] for name, row in table.iterrows())]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows) + "\n"


def ratios(losses: pd.DataFrame, peers: list[str]) -> pd.DataFrame:
    rows = {}
    for entry in losses:
        own = losses[[*dict.fromkeys([entry, *peers])]].dropna()
        to_best = own[entry] / own[peers].min(axis=1)
        cells = {
            peer: f"{geometric_mean(own[entry] / own[peer]):.3f} ({(own[entry] < own[peer]).sum()}/{len(own)})"
            for peer in peers
        }
        rows[entry] = cells | {
            "best peer": f"{geometric_mean(to_best):.3f}",
            "worst table": f"{to_best.max():.3f} {to_best.idxmax()}",
        }
    return pd.DataFrame(rows).T


def costs(results: pd.DataFrame, cores: int) -> pd.DataFrame:
    predicting = results.pivot(index="table", columns="entry", values="predict_seconds")
    rows = {}
    for entry, own in results[~results["entry"].str.contains(" ")].groupby("entry", sort=False):
        row = {"wall s, median (most)": f"{own['fit_seconds'].median():.1f} ({own['fit_seconds'].max():.1f})"}
        busy = own["cpu_seconds"] / own["fit_seconds"] / cores
        row["cores busy, median (least)"] = f"{busy.median():.0%} ({busy.min():.0%})"
        if "timings" in own and own["timings"].notna().all():
            overhead = own["timings"].map(lambda timings: timings["storage"] + timings["mlflow"] + timings["report"])
            row["logging and report, CPU s, median (most)"] = f"{overhead.median():.2f} ({overhead.max():.2f})"
            row["imports + new store, s"] = (
                f"{own['import_seconds'].median():.1f} + {own['store_seconds'].median():.1f}"
            )
        if PEERS[0] in predicting:
            speed = (predicting[PEERS[0]] / predicting[entry]).dropna()
            row["predicts faster than AutoGluon (least)"] = f"{geometric_mean(speed):.1f}× ({speed.min():.1f}×)"
        rows[entry] = row
    return pd.DataFrame(rows).T.fillna("")


def draw(losses: pd.DataFrame, results: pd.DataFrame, reference: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes, seconds = figure.subplots(), results.groupby("entry")["fit_seconds"].median()
    series: dict[str, list[tuple[float, float]]] = {}
    for entry in losses:
        if "-" not in entry and "single" not in entry and losses[entry].count() == losses[reference].count():
            label = entry.split("@")[0] + ", pasted booster" * entry.endswith("pasted")
            series.setdefault(label, []).append((seconds[entry], geometric_mean(losses[entry] / losses[reference])))
    for label, points in series.items():
        axes.plot(*zip(*sorted(points), strict=True), marker="o", label=label)
    axes.axhline(1, color="grey", linewidth=0.5)
    axes.set(xscale="log", xlabel="wall seconds", ylabel=f"held-out loss ÷ {reference} (geometric mean)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=WORK / "results")
    parser.add_argument("--against", nargs="+", default=PEERS)
    parser.add_argument(
        "--cores", type=int, default=len(psutil.Process().cpu_affinity()) if psutil.LINUX else psutil.cpu_count()
    )
    arguments = parser.parse_args()
    results = read_results(arguments.results)
    losses = results.pivot(index="table", columns="entry", values="loss")
    peers = [peer for peer in arguments.against if peer in losses]
    print(f"Loss ratios, geometric mean (wins):\n\n{markdown(ratios(losses, peers))}")
    print(f"Costs:\n\n{markdown(costs(results, arguments.cores))}")
    print(f"Loss by table:\n\n{markdown(losses.loc[:, ~losses.columns.str.contains(' ')].map('{:.5g}'.format))}")
    print(
        "Versions:",
        {entry.split("@")[0]: own["versions"].iloc[0] for entry, own in results.groupby("entry") if "-" not in entry},
    )
    draw(losses, results, peers[0], arguments.results / "loss_against_time.png")
    print(f"Plot: {arguments.results / 'loss_against_time.png'}")


if __name__ == "__main__":
    main()
