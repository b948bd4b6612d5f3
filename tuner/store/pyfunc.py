"""Models as MLflow artifacts. The wrapper is the same for every model of a library, so it is written once."""

import json
import platform
import re
import tempfile
from pathlib import Path

import yaml

from tuner.errors import TunerError, one_line, redact
from tuner.runtime.files import load_model
from tuner.runtime.model import Model
from tuner.store.client import connect
from tuner.store.packaging import copy_runtime, installed_versions, requirements, runtime_name
from tuner.store.uris import tracking_uri

# isort: split
import mlflow.artifacts
import mlflow.pyfunc
from mlflow.entities import RunInfo
from mlflow.models import ModelSignature
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.types import ParamSchema, ParamSpec


def log_model(run: RunInfo, artifact_path: str, folder: Path, wrappers: Path) -> None:
    libraries = sorted({member["library"] for member in json.loads((folder / "model.json").read_bytes())["members"]})
    wrapper = wrappers / runtime_name() / "-".join(libraries)
    if not (wrapper / "MLmodel").exists():
        _write_wrapper(wrapper, libraries)
    # The client would first read the whole run back, only to learn this address.
    artifacts = get_artifact_repository(run.artifact_uri, tracking_uri())
    artifacts.log_artifacts(str(folder), f"{artifact_path}/data")
    artifacts.log_artifacts(str(wrapper), artifact_path)


def _write_wrapper(folder: Path, libraries: list[str]) -> None:
    copy_runtime(folder / "code" / runtime_name())
    needs = [f"mlflow>={installed_versions()['mlflow']}", *requirements(libraries, installed_versions())]
    (folder / "requirements.txt").write_text("\n".join(needs) + "\n")
    python = platform.python_version()
    environments = {
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]},
        "conda.yaml": {
            "name": "model",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }
    for name, content in environments.items():
        (folder / name).write_text(yaml.safe_dump(content))
    # No input schema: MLflow's would refuse ordinary frames, and the model checks its own columns.
    options = ParamSchema([ParamSpec("probabilities", "boolean", False), ParamSpec("interval", "double", 0.0)])
    description = mlflow.models.Model(signature=ModelSignature(params=options), model_uuid=None)
    mlflow.pyfunc.add_to_model(description, f"{runtime_name()}.pyfunc", "data", "code", "conda.yaml", "python_env.yaml")
    description.save(str(folder / "MLmodel.draft"))
    (folder / "MLmodel.draft").replace(folder / "MLmodel")


def download_model(uri: str) -> Model:
    try:
        client = connect()
        # Left to itself, MLflow would look a registered name up in the caller's global store.
        source = uri
        if registered := re.fullmatch(r"models:/([^/@]+)(?:@(.+)|/(\d+))", uri):
            name, alias, version = registered.groups()
            source = client.get_model_version_download_uri(
                name, version or client.get_model_version_by_alias(name, alias).version
            )
        with tempfile.TemporaryDirectory() as scratch:
            path = mlflow.artifacts.download_artifacts(source, dst_path=scratch, tracking_uri=tracking_uri())
            return load_model(Path(path) / "data")
    except (mlflow.MlflowException, OSError) as error:
        raise TunerError(f"Cannot load {redact(uri)} from {redact(tracking_uri())} ({one_line(error)}).") from None
