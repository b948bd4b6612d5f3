"""What `tuner list` and `tuner show` print: each as one JSON object, and as text."""

import time
from contextlib import suppress
from typing import Any

from tuner.errors import TunerError
from tuner.store import aliases
from tuner.store.home import StudyFolder, home, study_names
from tuner.store.summary import summary, summary_text


def of_all_studies() -> tuple[dict[str, Any], str]:
    studies, rows = [], [["NAME", "TARGET", "RUNS", "TRIALS", "SCORE", "VERDICT", "DISK", "LAST RUN"]]
    retries = True
    for study in map(StudyFolder, study_names()):
        runs, answer = study.runs(), aliases.resolve(study, retries=retries)
        holder, retries = aliases.warned(answer), retries and not answer.doubt
        outcome = _outcome_of(study, holder) if holder else runs[-1].outcome
        score, trials, size = outcome.get("score"), sum(runs[-1].outcome.get("trials", {}).values()), study.disk_bytes()
        verdict = outcome.get("verdict", runs[-1].state.replace("running", "unfinished"))
        studies.append(
            {
                "name": study.name,
                "target": runs[-1].data["target"],
                "runs": len(runs),
                "trials": trials,
                "score": score,
                "verdict": verdict,
                "champion": holder and holder.version,
                "disk_bytes": size,
            }
        )
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(runs[-1].started))
        rows.append(
            [
                study.name,
                runs[-1].data["target"],
                str(len(runs)),
                str(trials),
                f"{score['metric']} {score['value']:.5g}" if score else "",
                verdict,
                f"{size / 1e6:.1f} MB",
                when,
            ]
        )
    return ({"studies": studies}, _table(rows) if studies else f"There are no studies under {home()}.")


def of_study(study: StudyFolder) -> tuple[dict[str, Any], str]:
    latest, holder = summary(study, study.latest_finished()), aliases.current_holder(study)
    champion = holder and holder.run
    runs: list[dict[str, Any]] = [
        summary(study, run) | {"is_champion": run == champion} for run in study.runs() if run.state == "finished"
    ]
    rows = [
        [
            str(run["run"]),
            f"{run['version'] or '-'}{' @champion' * run['is_champion']}",
            f"{run['rows']:,}",
            f"{run['score']['metric']} {run['score']['value']:.5g}",
            run["verdict"],
        ]
        for run in runs
    ]
    notes = "".join(f"Note: {finding['message']}\n" for finding in latest["findings"])
    return (
        latest | {"runs": runs, "champion": holder and holder.version},
        f"{notes}{summary_text(latest)}\n\n{_table([['RUN', 'VERSION', 'ROWS', 'SCORE', 'VERDICT'], *rows])}"
        f"\n{_champion_line(holder)}",
    )


def _outcome_of(study: StudyFolder, holder: aliases.Holder) -> dict[str, Any]:
    """The champion's score and verdict. A colleague's are read from the model itself."""
    if holder.run is not None:
        return holder.run.outcome
    with suppress(TunerError):
        return {"verdict": "unknown"} | aliases.load_held(study, holder).about
    return {"verdict": "unknown"}


def _champion_line(holder: aliases.Holder | None) -> str:
    if holder is None:
        return "No version is @champion."
    version = f"version {holder.version}" if holder.version else "a model"
    return f"@champion is {version}, " + (f"of run {holder.run.number}." if holder.run else "which was made elsewhere.")


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )
