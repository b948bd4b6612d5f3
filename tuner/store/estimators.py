"""A user's fitted estimator, preprocessing and all, in MLflow's scikit-learn flavour."""

import logging
from importlib import metadata
from pathlib import Path
from typing import Any

from tuner.guest import environment_defaults
from tuner.store import client  # noqa: F401  it imports MLflow quietly
from tuner.store.packaging import installed_versions

# isort: split
import mlflow.sklearn

_NEEDED = ("scikit-learn", "numpy", "scipy", "pandas", "cloudpickle")
_NO_PROJECT_FILES = {"MLFLOW_LOG_UV_FILES": "false", "MLFLOW_UV_AUTO_DETECT": "false"}


def save_estimator(estimator: Any, libraries: set[str], folder: Path) -> None:
    """Only a pickle can hold any step, so versions are pinned. Left to infer them, MLflow would take seconds."""
    versions = {name: metadata.version(name) for name in _NEEDED}
    for library in libraries - {"sklearn"}:
        if library in installed_versions():
            versions[library] = installed_versions()[library]
        else:
            versions |= {name: metadata.version(name) for name in metadata.packages_distributions().get(library, [])}
    logger = logging.getLogger("mlflow.sklearn")
    logger.addFilter(quiet := lambda record: "pickle" not in record.getMessage())
    try:
        with environment_defaults(_NO_PROJECT_FILES):
            needs = [f"{name}=={version}" for name, version in sorted(versions.items())]
            mlflow.sklearn.save_model(
                estimator, str(folder), serialization_format="cloudpickle", pip_requirements=needs
            )
    finally:
        logger.removeFilter(quiet)
