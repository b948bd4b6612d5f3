"""What goes with a model so that it loads without this package: the runtime's source and the requirements."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path

_LOGGED = (
    "boosting-tuner",
    "optuna",
    "scikit-learn",
    "lightgbm",
    "catboost",
    "numpy",
    "pandas",
    "mlflow",
)


@cache
def installed_versions() -> dict[str, str]:
    import xgboost  # two distributions install this module, so only the module knows which one won

    versions = {"xgboost": xgboost.__version__}
    for name in _LOGGED:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


@cache
def runtime_sources() -> dict[str, bytes]:
    return {
        file.name: file.read_bytes()
        for file in sorted(files("tuner.runtime").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".py")
    }


def runtime_name() -> str:
    """Differs between releases, so that their models load side by side in one process."""
    return "tuner_runtime_" + hashlib.sha256(b"".join(runtime_sources().values())).hexdigest()[:10]


def copy_runtime(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in runtime_sources().items():
        (folder / name).write_bytes(source)


def requirements(libraries: Iterable[str], versions: dict[str, str]) -> list[str]:
    """Lower bounds, because each library reads the files of its earlier versions."""
    lines = ["numpy>=1.26", "pandas>=2.2"]
    for library in sorted(set(libraries)):
        major, minor, *_ = versions[library].split(".")
        lines.append(f"{library}>={major}.{minor}")
    return lines
