"""Signatures and numpydoc entries for the public calls, made from the settings that `config` declares."""

import operator
import textwrap
from collections.abc import Iterable
from functools import reduce
from inspect import Parameter, formatannotation
from typing import Annotated, Any, Union, get_args, get_origin

from tuner.config import Reading, StudyConfig

_WIDTH = 100
# The options for reading a file matter least, so they come last.
SETTINGS = sorted(
    (name for name, field in StudyConfig.model_fields.items() if field.description and name != "target"),
    key=lambda name: name in Reading.model_fields,
)


def _without_checks(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _without_checks(arguments[0])
    if origin is Union:
        return reduce(operator.or_, map(_without_checks, arguments))
    if origin in (list, dict):
        return origin[tuple(map(_without_checks, arguments))]
    return annotation


def parameter_of(name: str) -> Parameter:
    field = StudyConfig.model_fields[name]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=_without_checks(field.annotation))


def documented(names: Iterable[str]) -> str:
    """Entries for a docstring's Parameters section."""
    entries = []
    for name in names:
        parameter, text = parameter_of(name), str(StudyConfig.model_fields[name].description)
        kind = formatannotation(parameter.annotation).replace("collections.abc.", "").removesuffix(" | None")
        default = "optional" if parameter.default in (None, [], {}) else f"default {parameter.default!r}"
        sentence = text[0].upper() + text[1:]
        entries += [f"{name} : {kind}, {default}", textwrap.indent(textwrap.fill(f"{sentence}.", _WIDTH), "    ")]
    return "\n".join(entries)
