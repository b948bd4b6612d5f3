"""Calls into other libraries, described once, so that an object and the code that makes it cannot differ."""

import math
import pkgutil
from dataclasses import dataclass
from typing import Any

_WIDTH, _INDENT = 110, "    "
_SHORT_NAMES = {"numpy": "np", "pandas": "pd"}
_STANDARD = ("operator", "sys", "unicodedata")


@dataclass(frozen=True)
class Name:
    path: str  # such as sklearn.pipeline.make_pipeline

    def __call__(self, *args: Any, **kwargs: Any) -> Call:
        return Call(self, args, kwargs)


@dataclass(frozen=True)
class Call:
    function: Name
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


NAN = Name("numpy.nan")


def built(node: Any) -> Any:
    if isinstance(node, Name):
        return pkgutil.resolve_name(node.path)
    if isinstance(node, Call):
        return built(node.function)(*built(node.args), **built(node.kwargs))
    if isinstance(node, dict):
        return {key: built(value) for key, value in node.items()}
    return type(node)(map(built, node)) if isinstance(node, list | tuple) else node


def source(node: Any, margin: str = "", used: int = 0) -> str:
    """Python code, wrapped to follow `used` characters on its line. Users' text enters only as literals."""
    flat = _flat(node)
    if not isinstance(node, Call | dict | list | tuple) or len(margin) + used + len(flat) <= _WIDTH:
        return flat
    opening, items, closing = _parts(node)
    inner = margin + _INDENT
    lines: list[str] = []
    is_filled = not any(isinstance(value, Call) for _, value in items)
    for prefix, value in items:
        text = f"{prefix}{source(value, inner, len(prefix) + 1)},"
        if is_filled and lines and "\n" not in lines[-1] + text and len(f"{lines[-1]} {text}") <= _WIDTH:
            lines[-1] += f" {text}"
        else:
            lines.append(inner + text)
    return "\n".join([opening, *lines, margin + closing])


def import_lines(*nodes: Any) -> str:
    standard, whole = set(), set()
    members: dict[str, set[str]] = {}
    for path in _paths(nodes):
        module, _, name = path.rpartition(".")
        library = path.partition(".")[0]
        if library in _SHORT_NAMES:
            whole.add(f"import {library} as {_SHORT_NAMES[library]}")
        elif not module:
            standard.add(f"import {name}")
        elif module != "builtins":
            members.setdefault(module, set()).add(name)
    lines = {module: f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(members.items())}
    first = [*sorted(standard), *(line for module, line in lines.items() if module in _STANDARD)]
    second = [*sorted(whole), *(line for module, line in lines.items() if module not in _STANDARD)]
    return "\n\n".join("\n".join(group) for group in (first, second) if group)


def _parts(node: Call | dict[Any, Any] | list[Any] | tuple[Any, ...]) -> tuple[str, list[tuple[str, Any]], str]:
    if isinstance(node, Call):
        keywords = [(f"{name}=", value) for name, value in node.kwargs.items()]
        return f"{_flat(node.function)}(", [*(("", value) for value in node.args), *keywords], ")"
    if isinstance(node, dict):
        return "{", [(f"{_flat(key)}: ", value) for key, value in node.items()], "}"
    opening, closing = ("[", "]") if isinstance(node, list) else ("(", ")")
    return opening, [("", value) for value in node], closing


def _flat(node: Any) -> str:
    if isinstance(node, Name):
        library, _, rest = node.path.partition(".")
        return f"{_SHORT_NAMES[library]}.{rest}" if library in _SHORT_NAMES else node.path.rpartition(".")[2]
    if isinstance(node, Call | dict | list | tuple):
        opening, items, closing = _parts(node)
        comma = "," if isinstance(node, tuple) and len(node) == 1 else ""
        return opening + ", ".join(prefix + _flat(value) for prefix, value in items) + comma + closing
    if isinstance(node, float) and not math.isfinite(node):
        return f'float("{node}")'
    if isinstance(node, str) and not {"'", '"'} & set(node):
        return f'"{repr(node)[1:-1]}"'
    return repr(node)


def _paths(node: Any) -> set[str]:
    if isinstance(node, Name):
        return {node.path}
    if isinstance(node, Call):
        return _paths([node.function, node.args, node.kwargs])
    values = node.values() if isinstance(node, dict) else node if isinstance(node, list | tuple) else ()
    return {path for value in values for path in _paths(value)}
