"""Writes what is made from the code: docs/reference.md, and the type stub by which editors complete the settings."""

import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import tuner
from tuner.cli.main import build_parser
from tuner.config import StudyConfig
from tuner.runtime.model import Model
from tuner.signatures import SETTINGS, parameter_of
from tuner.workflow.result import Result

ROOT = Path(__file__).resolve().parents[1]
MODEL_METHODS = ("predict", "predict_proba", "predict_interval", "predict_table", "explain", "importances")
RESULT_MEMBERS = ("native_params", "estimator", "leaderboard", "scores", "study")

STUB = """# Written by docs/generate.py from tuner/config.py, for editors. Run `make docs` and do not edit it.
import collections.abc
from typing import Any, Literal

from tuner import estimator
from tuner.api import load
from tuner.errors import TunerError, TunerWarning
from tuner.search_cv import TunedSearchCV
from tuner.workflow.result import Result

__all__ = {names}

def tune({parameters}) -> Result:
{docstring}
"""
CLASS_STUB = """
class {name}(estimator.{name}):
{docstring}
    def __init__({parameters}) -> None: ...
"""


def parameters(function: Any) -> str:
    text = inspect.signature(function).format(quote_annotation_strings=False)
    return text[1 : text.rindex(")")].replace("typing.", "")


def quoted(documented: Any) -> str:
    return textwrap.indent(f'"""{inspect.getdoc(documented)}\n"""', "    ")


def stub() -> str:
    code = STUB.format(names=tuner.__all__, parameters=parameters(tuner.tune), docstring=quoted(tuner.tune))
    for kind in (tuner.TunedRegressor, tuner.TunedClassifier):
        code += CLASS_STUB.format(name=kind.__name__, parameters=parameters(kind.__init__), docstring=quoted(kind))
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "tuner/__init__.pyi"]
    return subprocess.run(command, input=code, cwd=ROOT, text=True, capture_output=True, check=True).stdout


def commands() -> list[str]:
    os.environ.update(COLUMNS="110", NO_COLOR="1")
    lines = [
        "## Commands",
        "Results go to stdout and progress to stderr. A mistake gives one message and exit status 2.",
    ]
    for name, parser in build_parser()[1].items():
        text = f"```text\n{parser.format_help().strip()}\n```"
        if name == "tune":
            text = (
                "`tuner tune FILE [--quiet] [--json] [SETTINGS]` tunes on a table, a database's URL or a TOML study "
                "file.\nEach [setting](#settings) is an option, with `-` for `_`: `--time-budget 60`."
            )
        lines += [f"### tuner {name}", text]
    return lines


def settings() -> list[str]:
    rows = ["| Setting | Meaning | Default |", "|---|---|---|", "| `target` | the column to predict | required |"]
    for name in SETTINGS:
        meaning, _, described = str(StudyConfig.model_fields[name].description).partition(" (default: ")
        default = parameter_of(name).default
        stated = "" if default in (None, [], {}) else f"`{default}`"
        rows.append(f"| `{name}` | {meaning} | {described.removesuffix(')') or stated} |")
    return ["## Settings", "[Study settings](settings.md) explains them at more length.", "\n".join(rows)]


def without_settings(documented: Any) -> str:
    """Its docstring, less the entries that the table of settings has."""
    kept, is_setting = [], False
    for line in str(inspect.getdoc(documented)).splitlines():
        if not line.startswith(" "):
            is_setting = line.partition(" : ")[0] in SETTINGS
        if not is_setting:
            kept.append(line)
    return "```text\n" + "\n".join(kept) + "\n```"


def members(kind: type, names: tuple[str, ...]) -> str:
    rows = ["| Member | Gives |", "|---|---|"]
    for name in names:
        member = getattr(kind, name)
        if not isinstance(member, property):
            arguments = list(inspect.signature(member).parameters.values())[1:]
            name += f"({', '.join(str(each.replace(annotation=each.empty)) for each in arguments)})"
        rows.append(f"| `{name}` | {' '.join(str(inspect.getdoc(member)).split())} |")
    return "\n".join(rows)


def python() -> list[str]:
    of_tune_alone = [name for name in SETTINGS if name not in tuner.TunedRegressor().get_params()]
    return [
        "## Python",
        "### tuner.tune",
        "It also takes every [setting](#settings) as a keyword.",
        without_settings(tuner.tune),
        "### Result",
        f"```text\n{inspect.getdoc(Result)}\n```",
        members(Result, RESULT_MEMBERS),
        "### tuner.load",
        without_settings(tuner.load),
        "### Model",
        members(Model, MODEL_METHODS),
        "### tuner.TunedRegressor and tuner.TunedClassifier",
        f"They also take every [setting](#settings) as a keyword, but for `{'`, `'.join(of_tune_alone)}`.",
        without_settings(tuner.TunedRegressor),
        "### tuner.TunedSearchCV",
        f"```text\n{inspect.getdoc(tuner.TunedSearchCV)}\n```",
    ]


def generated() -> dict[Path, str]:
    head = ["# Reference", "`make docs` writes this page from the code."]
    reference = "\n\n".join([*head, *commands(), *settings(), *python()]) + "\n"
    return {ROOT / "docs" / "reference.md": reference, ROOT / "tuner" / "__init__.pyi": stub()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
