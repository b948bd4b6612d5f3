"""Models as MLflow artifacts. The wrapper is the same for every model of a library, so it is written once."""

import hashlib
import json
import platform
import shutil
import zipfile
from collections.abc import Callable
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
_EXAMPLE, _SERVING_EXAMPLE = "input_example.json", "serving_input_example.json"
_LABEL_TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}

Upload = Callable[[str, str, str | None], None]  # of an owner's id, a file, and the path of its folder there


def log_trial_model(client: MlflowClient, run: RunInfo, folder: Path, wrappers: Path) -> None:
    log_folders(client.log_artifact, run.run_id, run.artifact_uri, model_folders(folder, wrappers), under="model")


def model_folders(folder: Path, wrappers: Path) -> dict[str, Path]:
    """What makes up the MLflow model, by the path within it."""
    if (folder / "MLmodel").exists():  # a user's estimator, in MLflow's own form
        return {"": folder}
    return {"data": folder, "": _wrapper(json.loads((folder / "model.json").read_bytes()), wrappers)}


def log_folders(upload: Upload, owner_id: str, location: str, folders: dict[str, Path], under: str = "") -> None:
    """The owner is a run or a logged model. A store far away gets the files side by side."""
    if root := file_path(location):  # the client would first read the owner back, to learn this address
        for path, folder in folders.items():
            shutil.copytree(folder, root / under / path, dirs_exist_ok=True)
        return
    with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
        uploads = [
            pool.submit(upload, owner_id, str(file), _joined(under, path, *file.relative_to(folder).parent.parts))
            for path, folder in folders.items()
            for file in folder.rglob("*")
            if file.is_file()
        ]
    for each in uploads:
        each.result()


def _joined(*parts: str) -> str | None:
    return "/".join(filter(None, parts)) or None


def _wrapper(model: dict[str, Any], wrappers: Path) -> Path:
    versions = model["about"].get("versions", installed_versions())
    libraries = (member["library"] for part in (model, *model.get("fallbacks", [])) for member in part["members"])
    needs = [f"mlflow>={installed_versions()['mlflow']}", *requirements(libraries, versions)]
    signature, example = _signature(model), model["about"].get("example")
    contents = json.dumps([runtime_name(), platform.python_version(), needs, signature.to_dict(), example])
    folder = wrappers / hashlib.sha256(contents.encode()).hexdigest()[:16]
    if not (folder / "MLmodel").exists():
        _write_wrapper(folder, needs, signature, example)
    return folder


def _write_wrapper(folder: Path, needs: list[str], signature: ModelSignature, example: dict[str, Any] | None) -> None:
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
    description = mlflow.models.Model(signature=signature, model_uuid=None)
    if example:
        description.saved_input_example_info = _write_example(folder, example)
    mlflow.pyfunc.add_to_model(description, f"{runtime_name()}.pyfunc", "data", _CODE, "conda.yaml", "python_env.yaml")
    description.save(str(folder / "MLmodel.draft"))
    (folder / "MLmodel.draft").replace(folder / "MLmodel")


def _write_example(folder: Path, row: dict[str, Any]) -> dict[str, str]:
    rows = {"columns": list(row), "data": [list(row.values())]}
    (folder / _EXAMPLE).write_text(json.dumps(rows))
    (folder / _SERVING_EXAMPLE).write_text(json.dumps({"dataframe_split": rows}))
    paths = {"artifact_path": _EXAMPLE, "serving_input_path": _SERVING_EXAMPLE}
    return paths | {"type": "dataframe", "pandas_orient": "split"}


def _signature(model: dict[str, Any]) -> ModelSignature:
    """A trial's model declares no columns, which would cost every trial of a wide table time."""
    options = ParamSchema([ParamSpec("probabilities", "boolean", False), ParamSpec("interval", "double", 0.0)])
    if "role" not in model["about"] and not is_unity_catalog():
        return ModelSignature(params=options)
    # No narrower type takes all that a column arrives as: `double` refuses integers, and `string` categories.
    inputs = Schema([ColSpec(AnyType(), column["name"]) for column in model["columns"]])
    output = _LABEL_TYPES[type(model["classes"][0])] if model["classes"] else "double"
    return ModelSignature(inputs, Schema([ColSpec(output, "prediction")]), options)
