"""The source of some of this package's functions, with all that they use, for a script that must stand alone."""

import ast
import importlib
import importlib.util
import inspect
from typing import Any


def standalone_source(*wanted: Any) -> tuple[set[str], list[str]]:
    """The import lines for other libraries, and the definitions in an order that runs."""
    imports: set[str] = set()
    definitions: dict[tuple[str, str], str] = {}
    visited: set[tuple[str, str]] = set()

    def add(module_name: str, name: str) -> None:
        if (module_name, name) in visited:
            return
        visited.add((module_name, name))
        module = importlib.import_module(module_name)
        source = inspect.getsource(module)
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in (alias for alias in node.names if (alias.asname or alias.name).split(".")[0] == name):
                    origin = getattr(node, "module", None) and importlib.util.resolve_name(
                        "." * getattr(node, "level", 0) + getattr(node, "module", ""), module.__package__
                    )
                    if origin and origin.startswith("tuner"):
                        add(origin, alias.name)
                    else:
                        imports.add(f"from {origin} " * bool(origin) + f"import {ast.unparse(alias)}")
            elif name in _defined_by(node):
                for used in ast.walk(node):
                    if isinstance(used, ast.Name):
                        add(module_name, used.id)
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                definitions[module_name, name] = "\n".join(source.splitlines()[first - 1 : node.end_lineno])

    for each in wanted:
        add(each.__module__, each.__name__)
    return imports, list(dict.fromkeys(definitions.values()))


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
