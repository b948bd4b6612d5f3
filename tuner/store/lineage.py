"""Where a new run belongs: in which generation, and whether it resumes a killed one."""

import hashlib
import json
import shutil
from pathlib import Path

from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.evaluation.splitting.choice import serves_as
from tuner.store import snapshot
from tuner.store.home import Run, StudyFolder
from tuner.store.packaging import installed_versions
from tuner.store.uris import is_tracked_here, recorded_uri
from tuner.training.scoring import Scorer
from tuner.training.splits import Splits

# Scores stay comparable whatever these are. The table itself enters by its content.
_FREE_SETTINGS = {
    "data",
    "validation",
    "test",
    "query",
    "name",
    "experiment",
    "promote",
    "time_budget",
    "trials",
    "n_jobs",
    "scheduler",
    "max_members",
    "pruning",
    "pruner",
    "plain",
}
_LATER_SETTINGS = ("exposure", "tweedie_power")  # which format 1 lacks, so that its studies go on at their defaults


def _has_adequate_splits(folder: Path, fresh: Splits) -> bool:
    """A longer run starts a new generation, where a shorter one's sample or few folds would hold it back."""
    if not snapshot.exists(folder):
        return True
    return snapshot.is_current(folder) and serves_as(snapshot.load_splits(folder), fresh)


def begin_run(study: StudyFolder, config: StudyConfig, data: Dataset, scorer: Scorer, splits: Splits) -> Run:
    """The killed run that this command resumes, or a new one, not yet saved."""
    settings, runs = config.public(), study.runs()
    binding = {key: value for key, value in settings.items() if key not in _FREE_SETTINGS} | {
        "metric": scorer.metric.name
    }
    for key in _LATER_SETTINGS:
        if binding[key] == StudyConfig.model_fields[key].default:
            del binding[key]
    # A user's function may have changed under its old name, which its value on fixed guesses gives away.
    binding["metric_probe"] = f"{scorer.probe(data.target):.9g}"
    if not isinstance(config.cv, int | None):  # a splitter is known by what it does
        parts = (part.tobytes() for fold in splits.folds for part in (fold.valid, fold.train))
        binding["folds"] = hashlib.sha256(b"|".join(parts)).hexdigest()
    if data.classes and data.positive == 0 and any(data.monotone):  # format 1 constrained the other class
        binding["directions"] = data.monotone
    if not scorer.tunes_threshold:
        binding["tunes_threshold"] = False
    fingerprint = data.fingerprint()
    summary = {
        "target": data.target_name,
        "task": data.task,
        "columns": list(data.roles),
        "rows": len(data.target),
        "fingerprint": fingerprint,
        "call": config.call(),
    }
    summary["generation_key"] = hashlib.sha256(
        json.dumps([fingerprint, binding], sort_keys=True, default=str).encode()
    ).hexdigest()[:16]
    same = [run for run in runs if run.data["generation_key"] == summary["generation_key"]]
    same = [run for run in same if run.generation == same[-1].generation]
    if same and not _has_adequate_splits(study.generation_path(same[0].generation), splits):
        same = []
    for run in runs:
        if run.state == "running":
            if run in same and run is runs[-1] and settings | run.settings == settings and is_tracked_here(run):
                return run
            run.state = "killed"
            study.save(run)
    generation = same[0].generation if same else max((run.generation for run in runs), default=0) + 1
    if not same:
        shutil.rmtree(study.generation_path(generation), ignore_errors=True)  # left by a kill before its run was saved
    metric, guide = scorer.metric, scorer.stopping.metric
    described = {
        "name": metric.name,
        "maximise": metric.maximise,
        "guide": guide.name,
        "guide_maximise": guide.maximise,
    }
    return Run(
        len(runs) + 1, generation, settings, summary, described, config.seconds, recorded_uri(), installed_versions()
    )
