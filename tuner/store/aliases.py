"""The one answer to "which model does this alias name". The local store is read without importing MLflow."""

import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tuner.errors import TunerError, warn
from tuner.store import tags
from tuner.store.home import Run, StudyFolder, study_names
from tuner.store.outages import UnavailableError
from tuner.store.sqlite_files import open_existing
from tuner.store.uris import is_registry_local, is_tracked_here, local_database

if TYPE_CHECKING:
    from tuner.runtime.model import Model

_RETRY_PAUSES = (0.5, 1.0, 2.0)
_RETRY_SECONDS = 5  # a server that hangs is not waited for again and again
_ALIASED = "SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?"
_TAGS = "SELECT key, value FROM model_version_tags WHERE name = ? AND version = ?"


@dataclass(frozen=True)
class Holder:
    """The model under an alias."""

    run_key: str  # empty for a version that no tuning run registered
    role: str
    version: str | None  # None until it is registered
    run: Run | None  # if it was made under this TUNER_HOME
    version_tags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    holder: Holder | None
    doubt: str | None = None  # why the holder is only the last one known here


def resolve(study: StudyFolder, alias: str = "champion", retries: bool = True) -> Answer:
    """MLflow's alias decides. Where it cannot, or has yet to hear of a run, the study folder does, with a doubt."""
    runs = study.runs()
    if runs and not is_tracked_here(runs[-1]):
        place = runs[-1].tracking_uri or "the local store"
        doubt = f"The study {study.name!r} is tracked in {place}, and MLFLOW_TRACKING_URI says otherwise"
        runs = [run for run in runs if run.tracking_uri == runs[-1].tracking_uri]
        return _with_unregistered(study, runs, alias, Answer(_last_known(study, runs, alias), doubt))
    known_here = [run for run in runs if is_tracked_here(run)]
    try:
        is_registered, version = _ask(study.name, alias, retries)
    except UnavailableError as error:
        return _with_unregistered(study, known_here, alias, Answer(_last_known(study, known_here, alias), str(error)))
    if version:
        holder = holder_of(study, *version)
        answer = Answer(holder)
        if alias == "champion":
            with suppress(OSError):  # a read-only store
                study.remember_champion(holder.run_key)
    elif not is_registered and any(study.mirrored(run).was_registered for run in known_here):
        doubt = f"MLflow no longer has the model {study.name!r}, which `tuner sync` would rebuild"
        answer = Answer(_last_known(study, known_here, alias), doubt)
    else:
        answer = Answer(None)
    return _with_unregistered(study, known_here, alias, answer)


def current_holder(study: StudyFolder) -> Holder | None:
    """For commands: `resolve`, with any doubt as a warning."""
    return warned(resolve(study))


def warned(answer: Answer, alias: str = "champion") -> Holder | None:
    if answer.doubt and answer.holder and answer.holder.run:
        warn(f"{answer.doubt}. Using run {answer.holder.run.number}, the last @{alias} known here.")
    elif answer.doubt:
        warn(f"{answer.doubt}, so its @{alias} is not known.")
    return answer.holder


def holder_of(study: StudyFolder, version: str, version_tags: dict[str, str]) -> Holder:
    key = tags.version_tag(version_tags, tags.RUN)
    run = next((run for run in study.runs() if run.key == key), None)
    return Holder(key, tags.role_of(version_tags), version, run, version_tags)


def load_registered(name: str, alias: str = "champion") -> Model:
    study = StudyFolder(name) if name in study_names() or not is_registry_local() else StudyFolder.existing(name)
    answer = resolve(study, alias)
    if answer.doubt and not (answer.holder and answer.holder.run):
        raise TunerError(f"{answer.doubt}, and there is no copy of {name}@{alias} under {study.root}.")
    if holder := warned(answer, alias):
        return load_held(study, holder)
    if study.runs():
        study.latest_finished()  # its error says more
    raise TunerError(f"No model is registered as {name}@{alias}. `tuner promote` gives a version that alias.")


def load_held(study: StudyFolder, holder: Holder) -> Model:
    from tuner.runtime.files import load_model

    if holder.run is not None:
        folder = study.run_path(holder.run) / (
            holder.role if holder.role in holder.run.outcome["models"] else "champion"
        )
        if holder.run.outcome.get("is_users_estimator"):
            raise TunerError(
                f"TunedSearchCV made {study.name!r}, so its model is your own scikit-learn estimator. Load it with "
                f"mlflow.sklearn.load_model('models:/{study.name}@champion')."
            )
        if folder.exists() or holder.version is None:
            return load_model(folder)
    from tuner.store.downloads import download_version

    return download_version(study.name, str(holder.version))


def _last_known(study: StudyFolder, runs: list[Run], alias: str) -> Holder | None:
    key = study.remembered_champion()
    if key is None:
        return None
    run = next((run for run in study.runs() if run.key == key), None)
    if run is None:
        return Holder(key, alias, None, None)
    return _local_holder(study, run, alias) if run in runs else None


def _local_holder(study: StudyFolder, run: Run, alias: str) -> Holder:
    return Holder(run.key, alias, study.mirrored(run).versions.get(alias), run)


def _with_unregistered(study: StudyFolder, runs: list[Run], alias: str, answer: Answer) -> Answer:
    """A run that finished while MLflow was away takes the alias as soon as it is registered, so it counts now."""
    for run in runs:
        is_waiting = run.state == "finished" and not study.mirrored(run).was_registered
        if is_waiting and run.takes_alias_from(answer.holder.run_key if answer.holder else None):
            doubt = answer.doubt or f"MLflow is behind the study {study.name!r} until `tuner sync`"
            answer = replace(answer, holder=_local_holder(study, run, alias), doubt=doubt)
    return answer


def _ask(name: str, alias: str, retries: bool) -> tuple[bool, tuple[str, dict[str, str]] | None]:
    """Whether the model is registered, and the aliased version with its tags."""
    if is_registry_local():
        if not local_database().exists():
            return False, None
        with suppress(sqlite3.Error):  # a later MLflow may lay its tables out otherwise
            return _read_local(name, alias)
    from tuner.store.registry import look_up

    give_up = time.time() + _RETRY_SECONDS
    for pause in _RETRY_PAUSES if retries else ():
        try:
            return look_up(name, alias)
        except UnavailableError:
            if time.time() + pause > give_up:
                raise
            time.sleep(pause)
    return look_up(name, alias)


def _read_local(name: str, alias: str) -> tuple[bool, tuple[str, dict[str, str]] | None]:
    with open_existing(local_database()) as connection:
        if aliased := connection.execute(_ALIASED, (name, alias)).fetchone():
            return True, (str(aliased[0]), dict(connection.execute(_TAGS, (name, aliased[0]))))
        return bool(connection.execute("SELECT 1 FROM registered_models WHERE name = ?", (name,)).fetchone()), None
