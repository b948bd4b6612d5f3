"""Models as MLflow artifacts. The wrapper is the same for every model of a library, so it is written once."""

import hashlib
import json
import platform
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from tuner.store.client import MlflowClient, RunInfo
from tuner.store.packaging import installed_versions, requirements, runtime_name, runtime_sources
from tuner.store.uris import file_path, is_unity_catalog

# isort: split
import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

_UPLOADS_AT_ONCE = 8
_CODE = "code.zip"  # Python imports from an archive, and one upload is quicker than a dozen


def log_model(client: MlflowClient, run: RunInfo, artifact_path: str, folder: Path, wrappers: Path) -> None:
    if (folder / "MLmodel").exists():  # a user's estimator, in MLflow's own form
        log_folders(client, run, {artifact_path: folder})
        return
    wrapper = _wrapper(json.loads((folder / "model.json").read_bytes()), wrappers)
    log_folders(client, run, {f"{artifact_path}/data": folder, artifact_path: wrapper})


def log_folders(client: MlflowClient, run: RunInfo, folders: dict[str, Path]) -> None:
    """`folders` go to the artifact paths that are their keys. A store far away gets their files side by side."""
    if root := file_path(run.artifact_uri):  # the client would first read the whole run back, to learn this address
        for artifact_path, folder in folders.items():
            shutil.copytree(folder, root / artifact_path, dirs_exist_ok=True)
        return
    with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
        uploads = [
            pool.submit(
                client.log_artifact, run.run_id, str(file), _parent_path(artifact_path, file.relative_to(folder))
            )
            for artifact_path, folder in folders.items()
            for file in folder.rglob("*")
            if file.is_file()
        ]
    for upload in uploads:
        upload.result()


def _parent_path(artifact_path: str, file: Path) -> str | None:
    return "/".join(filter(None, [artifact_path, *file.parent.parts])) or None


def _wrapper(model: dict[str, Any], wrappers: Path) -> Path:
    versions = model["about"].get("versions", installed_versions())
    libraries = (member["library"] for part in (model, *model.get("fallbacks", [])) for member in part["members"])
    needs = [f"mlflow>={installed_versions()['mlflow']}", *requirements(libraries, versions)]
    # Elsewhere there is no input schema: MLflow's would refuse ordinary frames, and the model checks its own columns.
    inputs = [column["name"] for column in model["columns"]] if is_unity_catalog() else []
    contents = json.dumps([runtime_name(), platform.python_version(), needs, inputs])
    folder = wrappers / hashlib.sha256(contents.encode()).hexdigest()[:16]
    if not (folder / "MLmodel").exists():
        _write_wrapper(folder, needs, inputs)
    return folder


def _write_wrapper(folder: Path, needs: list[str], inputs: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / _CODE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, source in runtime_sources().items():
            archive.writestr(f"{runtime_name()}/{name}", source)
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
    description = mlflow.models.Model(signature=_signature(inputs), model_uuid=None)
    mlflow.pyfunc.add_to_model(description, f"{runtime_name()}.pyfunc", "data", _CODE, "conda.yaml", "python_env.yaml")
    description.save(str(folder / "MLmodel.draft"))
    (folder / "MLmodel.draft").replace(folder / "MLmodel")


def _signature(inputs: list[str]) -> ModelSignature:
    options = ParamSchema([ParamSpec("probabilities", "boolean", False), ParamSpec("interval", "double", 0.0)])
    if not inputs:
        return ModelSignature(params=options)
    columns = Schema([ColSpec(AnyType(), name) for name in inputs])
    return ModelSignature(columns, Schema([ColSpec(AnyType(), "prediction")]), options)
