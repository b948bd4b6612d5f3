"""A model as a folder that Python can import and pip can install, without this package."""

import json
import keyword
import shutil
import tempfile
from pathlib import Path

import numpy as np

from tuner.data.column_types import describe
from tuner.errors import TunerError
from tuner.evaluation.cards import holds_rows
from tuner.runtime.files import load_model, save_model
from tuner.runtime.model import Model
from tuner.store.packaging import copy_runtime, requirements

_MARK = "# Written by `tuner export`."
_OURS = {"__init__.py", "runtime", "model", "requirements.txt", "pyproject.toml", "README.md", ".gitattributes"}
_INIT = f'''{_MARK}
"""A trained model. `load().predict(rows)` scores raw rows; README.md describes the inputs."""

from pathlib import Path

from .runtime.errors import TunerError
from .runtime.files import load_model
from .runtime.model import Model

__all__ = ["Model", "TunerError", "load"]


def load() -> Model:
    return load_model(Path(__file__).parent / "model")
'''
_PYPROJECT = """[build-system]
requires = ["setuptools>=69"]
build-backend = "setuptools.build_meta"

[project]
name = "{distribution}"
version = "{version}"
requires-python = ">=3.10"
dependencies = {needs}

[tool.setuptools]
packages = ["{package}", "{package}.runtime", "{package}.model"]
package-dir = {{ "{package}" = "." }}
package-data = {{ "{package}.model" = ["*"] }}
"""


def save_checked(model: Model, folder: Path, matrix: np.ndarray) -> None:
    """Save the model, reload it, and make sure that it still gives the same answers for `matrix`."""
    shutil.rmtree(folder, ignore_errors=True)
    save_model(model, folder)
    reloaded = load_model(folder)
    before, after = model.raw_from_matrix(matrix), reloaded.raw_from_matrix(matrix)
    if (
        reloaded.schema != model.schema
        or reloaded.classes != model.classes
        or not np.allclose(before, after, rtol=1e-9, atol=0)
    ):
        raise TunerError(f"The model saved in {folder} does not predict as it did in memory, so it was not published.")


def export(model: Model, folder: Path) -> None:
    folder = folder.expanduser().resolve()
    if "score" not in model.about:
        raise TunerError("This is a trial's model, of one fold. Only a run's champion or single model can be exported.")
    if not (folder.name.isidentifier() and folder.name.isascii()) or keyword.iskeyword(folder.name):
        raise TunerError(f"Python cannot import a folder named {folder.name!r}. Use letters, digits and underscores.")
    if folder.exists() and not _is_replaceable(folder):
        raise TunerError(f"{folder} exists and is not an earlier export, so it was left alone. Name another folder.")
    needs = requirements((member.booster.library for member in model.all_members), model.about["versions"])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch)
        rows = np.random.default_rng(0).integers(0, 5, (20, len(model.schema.sources))).astype(np.float32)
        save_checked(model, draft / "model", rows)
        copy_runtime(draft / "runtime")
        (draft / "runtime" / "pyfunc.py").unlink()
        project = _PYPROJECT.format(
            package=folder.name,
            distribution=folder.name.strip("_"),
            version=model.about["run"],
            needs=json.dumps(needs),
        )
        texts = {
            "__init__.py": _INIT,
            "requirements.txt": "\n".join(needs) + "\n",
            "pyproject.toml": project,
            "README.md": _card(model, folder.name),
            ".gitattributes": "model/* -text\n",  # git must not change the line ends of files with checksums
        }
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8")
        folder.mkdir(exist_ok=True)
        for name in sorted(_OURS):  # anything else that the user put there stays
            shutil.rmtree(folder / name, ignore_errors=True)
            (draft / name).replace(folder / name)


def _is_replaceable(folder: Path) -> bool:
    init = folder / "__init__.py"
    return folder.is_dir() and (
        not any(folder.iterdir()) or (init.is_file() and init.read_bytes().startswith(_MARK.encode()))
    )


def _card(model: Model, package: str) -> str:
    about, score, scores = model.about, model.about["score"], model.about.get("scores", {})
    inputs = "\n".join(f"    {column.name!r}: {describe(column)}" for column in model.schema.columns)
    scored = "Its score" if about["role"] == "champion" else "This is the best plain booster. The champion's score"
    lines = [
        f"# {package}\n",
        f"```python\nimport {package}\n\n{package}.load().predict(rows)\n```\n",
        f"    target: {about['target']!r}" + f"\n    classes: {model.classes!r}" * bool(model.classes) + "\n",
        f"{scored} on new rows is estimated at {score['metric']} {score['value']:.5g} (95% interval "
        f"{score['low']:.5g} to {score['high']:.5g}).",
        *(
            f"The champion's score for {name.replace('_', ' ', 1)} is {each['value']:.5g}."
            for name, each in scores.items()
            if len(scores) > 1
        ),
        f"The verdict was `{about['verdict']}`. It was trained on {about['rows']:,} rows, with data "
        f"fingerprint `{about['fingerprint']}`.\n",
        "Its files hold rescaled training rows, for its distance features. Share them as you would the data.\n"
        if holds_rows(model)
        else "Its files hold trees, the names of categories' levels and summaries such as averages, but no row.\n",
        f"## Inputs\n\n{inputs}\n",
        "## Versions\n\n"
        + ", ".join(
            f"{name} {version}" for name, version in about["versions"].items() if name not in ("mlflow", "optuna")
        ),
    ]
    return "\n".join(lines) + "\n"
