"""The command that runs a study again with some settings changed, in the form in which it was called."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from tuner.config import JSON_SETTINGS, TABLE_SETTINGS, StudyConfig

_SEARCH_CV_NAMES = {"time_budget": "time_budget", "trials": "n_iter"}


@dataclass(frozen=True)
class Rerun:
    name: str
    settings: dict[str, Any]  # as `StudyConfig.public` gives them
    call: dict[str, Any]  # and `StudyConfig.call`; empty in format 1
    is_search_cv: bool = False

    def command(self, **changes: Any) -> str:
        """Empty if the caller's form cannot express the changes."""
        if self.is_search_cv:
            if not set(changes) <= set(_SEARCH_CV_NAMES):
                return ""
            renamed = {_SEARCH_CV_NAMES[key]: value for key, value in changes.items()}
            return f"search.set_params({_keywords(renamed)}).fit(X, y)"
        if self.call.get("called_with") == "estimator":
            return f"estimator.set_params({_keywords(changes)}).fit(X, y)"

        paths = self.call.get("paths", {})
        objects = self.call.get("objects", [key for key in TABLE_SETTINGS if self.settings[key]])
        objects = [key for key in objects if key not in changes]
        wanted = {"target": None} | self.settings | paths | {"name": self.name} | changes
        stated = {key: value for key, value in wanted.items() if _is_worth_stating(key, value)}
        data = stated.pop("data")
        if not objects:
            data = f"./{data}" if data.startswith("-") else data
            return shlex.join(["tuner", "tune", data, *(word for pair in stated.items() for word in _option(*pair))])
        first = "data" if "data" in objects else repr(data)
        if self.call.get("called_with") == "values":
            first = "X, y"
            del stated["target"]
        return f"tuner.tune({first}, {_keywords(stated, objects)})"


def _is_worth_stating(key: str, value: Any) -> bool:
    if key == "storage" and "***" in (value or ""):  # its password was not kept; TUNER_STORAGE can give it
        return False
    return key in StudyConfig.model_fields and value != StudyConfig.model_fields[key].default


def _keywords(settings: dict[str, Any], objects: list[str] | None = None) -> str:
    """An object of the caller's stands as a variable of its setting's name."""
    return ", ".join(f"{key}={key if key in (objects or []) else repr(value)}" for key, value in settings.items())


def _option(key: str, value: Any) -> list[str]:
    option = key.replace("_", "-")
    if key in JSON_SETTINGS:
        words = [json.dumps(value, ensure_ascii=False)]
    elif key in ("group", "time_column") and value is False:
        words = ["none"]
    elif isinstance(value, bool) and key != "positive_class":
        return [f"--{option}" if value else f"--no-{option}"]
    elif isinstance(value, dict):
        words = [f"{column}={each}" for column, each in value.items()]
    elif isinstance(value, list):
        words = value
    else:
        words = [str(value).removesuffix(".0") if isinstance(value, float) else str(value)]
    if any(word.startswith("-") for word in words):  # it would pass for another option
        return [f"--{option}={word}" for word in words]
    return [f"--{option}", *words]
