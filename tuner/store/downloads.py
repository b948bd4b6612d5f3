"""Loading a model from an MLflow URI."""

import re
import tempfile
from pathlib import Path

from tuner.errors import TunerError, one_line, redact
from tuner.runtime.files import load_model
from tuner.runtime.model import Model
from tuner.store.aliases import holder_of, load_held, load_registered
from tuner.store.client import MlflowException, connect, is_absent
from tuner.store.home import StudyFolder, study_names
from tuner.store.outages import asking_mlflow
from tuner.store.registry import versions_of
from tuner.store.uris import is_registry_local, local_database, registry_uri, tracking_uri

# isort: split
import mlflow.artifacts

_REGISTERED = re.compile(r"models:/([^/@']+)(?:@(.+)|/(\d+|latest))/?", re.IGNORECASE)


def load_uri(uri: str) -> Model:
    """Left to itself, MLflow would look a name up in the caller's global store, and create one if there is none."""
    registered = _REGISTERED.fullmatch(uri)
    if registered is None and uri.startswith("models:") and not uri.startswith("models:/m-"):
        raise TunerError(f"Cannot load {uri}. Write models:/NAME@ALIAS, models:/NAME/VERSION or models:/NAME/latest.")
    if registered and registered[2] in ("champion", "single") and registered[1] in study_names():
        return load_registered(registered[1], registered[2])
    if not uri.startswith(("models:", "runs:")):
        return _download(uri)
    if is_registry_local() and not local_database().exists():
        raise TunerError(f"Cannot load {uri}: there is no {local_database()}. Set TUNER_HOME or MLFLOW_TRACKING_URI.")
    if registered is None:
        with asking_mlflow():
            connect()  # which checks the store before MLflow opens it
        return _download(uri)
    name, alias, number = registered.groups()
    with asking_mlflow():
        version = _version(name, alias, number)
    if version is None:
        raise TunerError(f"Cannot load {uri}: {redact(registry_uri())} has no such model, version or alias.")
    study = StudyFolder(name)
    return load_held(study, holder_of(study, *version))


def _version(name: str, alias: str | None, number: str | None) -> tuple[str, dict[str, str]] | None:
    client = connect()
    try:
        if alias:
            number = client.get_registered_model(name).aliases.get(alias)
        elif str(number).lower() == "latest":
            number = next((version.version for version in reversed(versions_of(client, name))), None)
        return (str(number), client.get_model_version(name, number).tags) if number else None
    except MlflowException as error:
        if is_absent(error):
            return None
        raise


def download_version(name: str, version: str) -> Model:
    if registry_uri().startswith("databricks"):  # it hands out a version's files only by this name
        return _download(f"models:/{name}/{version}")
    with asking_mlflow():
        source = connect().get_model_version_download_uri(name, version)
    return _download(source)


def _download(uri: str) -> Model:
    with tempfile.TemporaryDirectory() as scratch, asking_mlflow():
        try:
            path = mlflow.artifacts.download_artifacts(
                uri, dst_path=scratch, tracking_uri=tracking_uri(), registry_uri=registry_uri()
            )
        except MlflowException as error:
            if not is_absent(error):
                raise
            raise TunerError(f"Cannot load {redact(uri)} from {redact(tracking_uri())} ({one_line(error)}).") from None
        if not (Path(path) / "data" / "model.json").exists():
            raise TunerError(f"Cannot load {redact(uri)}: it holds no model that tuner made.")
        return load_model(Path(path) / "data")
