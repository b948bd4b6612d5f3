"""The command line's grammar. Commands import what they need when they run, so that `--help` is quick."""

import argparse
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn, get_args, get_origin

from tuner.cli import commands
from tuner.config import JSON_SETTINGS, Reading, StudyConfig
from tuner.errors import TunerError, TunerWarning, did_you_mean, redact
from tuner.guest import quiet_libraries

_DEFAULT_PORT = 5000
_PYTHON_ONLY = ("pruner",)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TunerError(f"{message}. See `{self.prog} --help`.")


def _add_settings(parser: argparse.ArgumentParser, model: type[Reading]) -> None:
    for name, field in model.model_fields.items():
        if field.description is None or name in _PYTHON_ONLY:
            continue
        shown = field.default not in (None, [], {}) and not field.is_required()
        default = " ".join(field.default) if isinstance(field.default, list) else field.default
        options: dict[str, Any] = {
            "default": argparse.SUPPRESS,
            "help": field.description + f" (default: {default})" * shown,
        }
        if name in JSON_SETTINGS:
            options["metavar"] = "JSON"
        elif bool in (field.annotation, *get_args(field.annotation)):
            options["action"] = argparse.BooleanOptionalAction
        elif get_origin(field.annotation) in (list, dict):
            metavar = "COLUMN=X" if get_origin(field.annotation) is dict else "X"
            options |= {"nargs": "+", "action": "extend", "metavar": metavar}
        else:
            options["metavar"] = "X"
        parser.add_argument(f"--{name.replace('_', '-')}", **options)


def build_parser() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="tuner", description="Automated hyperparameter tuning for gradient boosting.")
    group = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add(name: str, summary: str, study: str | None = "required", storage: bool = False) -> argparse.ArgumentParser:
        command = group.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        if study:
            command.add_argument(
                "study", metavar="NAME", nargs=None if study == "required" else "?", help="the study's name"
            )
        if storage:
            command.add_argument(
                "--storage", default=os.environ.get("TUNER_STORAGE"), help="its storage URL, if that has a password"
            )
        return command

    tune = add("tune", "tune on a table or a study file", study=None)
    tune.add_argument(
        "source", metavar="FILE", help="a table, a database's URL, or a TOML study that the options override"
    )
    tune.add_argument("--quiet", action="store_true", help="show no progress")
    _add_settings(tune, StudyConfig)
    predict = add("predict", "score rows with a study's champion, a model URI or an export")
    predict.add_argument("source", metavar="FILE", nargs="?", help="the rows to score, or a database's URL")
    predict.add_argument(
        "--row", nargs="+", metavar="X", help="one row instead: COLUMN=VALUE ..., or its values in order"
    )
    predict.add_argument("--output", metavar="FILE", help="write CSV here instead of stdout")
    predict.add_argument(
        "--carry", nargs="+", default=[], metavar="COLUMN", help="copy these columns, such as ids, to the output"
    )
    predict.add_argument(
        "--interval", type=float, metavar="P", help="add lower and upper bounds with this coverage, such as 0.9"
    )
    predict.add_argument("--explain", action="store_true", help="add each column's contribution")
    _add_settings(predict, Reading)
    add("report", "rebuild the report and print its path", storage=True).add_argument(
        "--deep", action="store_true", help="add a learning curve, and experiments that change one thing at a time"
    )
    export = add("export", "write the champion as an importable folder")
    export.add_argument("folder", metavar="DIR")
    for command in (predict, export):
        command.add_argument("--single", action="store_true", help="use the best plain booster")
    add("list", "list the studies", study=None)
    show = add("show", "show a study's result and versions")
    instead = show.add_mutually_exclusive_group()
    instead.add_argument("--params", action="store_true", help="print the best plain booster's own parameters, as JSON")
    instead.add_argument("--code", action="store_true", help="print a script that trains it")
    show.add_argument("--backend", metavar="B", help="that backend's best, in place of the single model")
    add("promote", "move @champion to a version").add_argument("version", metavar="VERSION", type=int)
    add("sync", "check MLflow, and copy to it whatever it lacks", study="optional", storage=True)
    add("clean", "delete the trials' models; registered ones stay", study="optional")
    add("delete", "delete a study, with the runs and model versions that it made", storage=True).add_argument(
        "--yes", action="store_true", help="do not ask"
    )
    ui = add("ui", "open the MLflow UI on the runs", study="optional")
    ui.add_argument("--port", type=int, default=_DEFAULT_PORT, help=f"on 127.0.0.1 (default: {_DEFAULT_PORT})")
    ui.add_argument("--no-browser", action="store_true", help="only print the link")
    return parser, group.choices


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr, flush=True)


def run(argv: Sequence[str] | None = None) -> int:
    wants_json = "--json" in (sys.argv if argv is None else argv)
    try:
        parser, subparsers = build_parser()
        arguments, unknown = parser.parse_known_args(argv)
        if arguments.command is None:
            parser.print_help()
            return 0
        if unknown:
            options = re.findall(r"--[\w-]+", subparsers[arguments.command].format_usage())
            raise TunerError(
                f"`tuner {arguments.command}` does not take {unknown[0]!r}. {did_you_mean(unknown[0], options)}"
            )
        with quiet_libraries, warnings.catch_warnings(action="always", category=TunerWarning):
            warnings.showwarning = _show_warning
            commands.COMMANDS[arguments.command](arguments)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if not (isinstance(error, TunerError | OSError) or type(error).__module__ == "mlflow.exceptions"):
            raise
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        if wants_json:
            commands.print_json({"error": redact(str(error))})
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def main() -> NoReturn:
    gc.set_threshold(100_000)  # at the default, collecting takes a quarter of the time that imports do
    status = run()
    sys.stdout.flush()
    sys.stderr.flush()
    # Everything is on disk, and workers leave with their parent. Unloading the libraries would take a second.
    os._exit(status)
