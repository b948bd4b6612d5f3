"""What each command does."""

import json
import signal
import sys
import webbrowser
from argparse import Namespace
from pathlib import Path
from typing import Any, get_origin

from tuner import api
from tuner.cli import overview
from tuner.config import JSON_SETTINGS, Reading, StudyConfig, check_name, validated
from tuner.errors import TunerError, redact
from tuner.store.home import StudyFolder, study_names

_START_UP_SECONDS, _NEW_STORE_SECONDS = 2.2, 3.0  # so that a command ends within 3 s, or 6 s, of its budget


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content))


def _answer(arguments: Namespace, content: dict[str, Any], text: object) -> None:
    print(json.dumps(content) if arguments.json else text, flush=True)


def _pairs(words: list[str], option: str) -> dict[str, str]:
    if not all("=" in word for word in words):
        raise TunerError(f"Write --{option} as COLUMN=VALUE; got {' '.join(words)}.")
    return dict(word.rsplit("=", 1) for word in words)


def _from_json(text: str, option: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise TunerError(f"--{option} takes JSON, with its names in double quotes: {error}.") from None


def _settings(arguments: Namespace, model: type[Reading]) -> dict[str, Any]:
    settings = {name: value for name, value in vars(arguments).items() if name in model.model_fields}
    for name, value in settings.items():
        if name in JSON_SETTINGS:
            settings[name] = _from_json(value, name)
        elif get_origin(model.model_fields[name].annotation) is dict:
            settings[name] = _pairs(value, name)
        elif name == "backends":
            settings[name] = ",".join(value).split(",")
        elif name in ("cv", "n_jobs") and value.lstrip("-").isdigit():
            settings[name] = int(value)
    return settings


def _studies(arguments: Namespace) -> list[StudyFolder]:
    return [StudyFolder.existing(arguments.study)] if arguments.study else [StudyFolder(name) for name in study_names()]


def config_of(arguments: Namespace) -> StudyConfig:
    return api.configured(arguments.source, _settings(arguments, StudyConfig))


def tune(arguments: Namespace) -> None:
    config = config_of(arguments)
    start_up = _START_UP_SECONDS + _NEW_STORE_SECONDS * (not study_names())
    result = api.tune_as_set(config, not arguments.quiet, start_up)
    _answer(arguments, result.summary, result)


def predict(arguments: Namespace) -> None:
    from tuner.cli.csv_output import write_csv
    from tuner.runtime.cells import to_text
    from tuner.workflow.progress import Progress
    from tuner.workflow.scoring_files import scored_batches

    if (arguments.source is None) == (arguments.row is None):
        raise TunerError("Give either a file of rows to score, or one row with --row.")
    model, source = api.load(arguments.study, arguments.single), arguments.source
    if arguments.row and any("=" in word for word in arguments.row):
        source = [_pairs(arguments.row, "row")]
    elif arguments.row:
        source = model.schema.as_frame([arguments.row])
    if arguments.output and isinstance(source, str) and Path(arguments.output).resolve() == Path(source).resolve():
        raise TunerError("--output names the input file, whose rows would be lost. Choose another.")
    reading = validated(Reading, _settings(arguments, Reading))
    reading.check_source(source)
    batches = scored_batches(
        model, source, reading, arguments.carry, arguments.interval, arguments.explain, Progress().say
    )
    if arguments.json and not arguments.output:
        records = [
            row for batch in batches for row in batch.astype(object).where(batch.notna(), None).to_dict("records")
        ]
        print(json.dumps({"predictions": records}, default=to_text))
        return
    rows = write_csv(batches, arguments.output and Path(arguments.output))
    if arguments.output:
        _answer(arguments, {"output": arguments.output, "rows": rows}, f"Wrote {rows:,} rows to {arguments.output}")


def report(arguments: Namespace) -> None:
    study = StudyFolder.existing(arguments.study)
    from tuner.workflow.reporting import rebuild_report

    path = rebuild_report(study, arguments.deep, arguments.storage)
    _answer(arguments, {"report_path": str(path)}, path)


def export(arguments: Namespace) -> None:
    from tuner.evaluation.cards import holds_rows
    from tuner.store.export import export

    folder, model = Path(arguments.folder), api.load(arguments.study, arguments.single)
    export(model, folder)
    package = folder.resolve().name
    text = f"Exported to {folder}. Use it with: import {package}; {package}.load().predict(rows)"
    if holds_rows(model):
        text += "\nIt holds rescaled training rows. Tune again without `neighbours` for a model that holds none."
    _answer(arguments, {"folder": str(folder.resolve())}, text)


def list_studies(arguments: Namespace) -> None:
    _answer(arguments, *overview.of_all_studies())


def show(arguments: Namespace) -> None:
    study = StudyFolder.existing(arguments.study)
    if not (arguments.code or arguments.params):
        if arguments.backend:
            raise TunerError("--backend goes with --params or --code.")
        _answer(arguments, *overview.of_study(study))
        return
    from tuner.workflow.handover import stored_booster, stored_script

    if arguments.params:
        booster = stored_booster(study, arguments.backend)
        print_json(booster.native_params())
        if lines := booster.fitting_lines(""):
            print("Fit it so:", *lines, sep="\n    ", file=sys.stderr)
    else:
        code = stored_script(study, arguments.backend)
        _answer(arguments, {"code": code}, code)


def promote(arguments: Namespace) -> None:
    from tuner.store.registry import promote
    from tuner.store.uris import is_registry_local

    promote(
        StudyFolder.existing(arguments.study) if is_registry_local() else StudyFolder(check_name(arguments.study)),
        str(arguments.version),
    )
    _answer(
        arguments,
        {"name": arguments.study, "champion": arguments.version},
        f"{arguments.study}@champion is now version {arguments.version}.",
    )


def sync(arguments: Namespace) -> None:
    from tuner.store import client, syncing

    caught_up = 0
    for study in _studies(arguments):
        client.open_tracking()
        with study.locked():
            caught_up += syncing.sync(study, arguments.storage)
    _answer(arguments, {"runs_caught_up": caught_up}, f"MLflow is up to date; {caught_up} run(s) were behind.")


def clean(arguments: Namespace) -> None:
    from tuner.store import deletion

    freed = 0
    for study in _studies(arguments):
        with study.locked():
            freed += deletion.clean(study)
    _answer(arguments, {"freed_bytes": freed}, f"Freed {freed / 1e6:.1f} MB of trial models.")


def delete(arguments: Namespace) -> None:
    study = StudyFolder.existing(arguments.study)
    if not arguments.yes:
        print(
            f"Delete {study.name!r} with the runs and model versions that it made? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise TunerError("Nothing was deleted. Answer y, or pass --yes.")
    from tuner.store import deletion

    with study.locked():
        left = deletion.delete(study, arguments.storage)
    text = f"Deleted {study.name}." + "".join(f"\nLeft {what}." for what in left)
    _answer(arguments, {"deleted": study.name, "left": left}, text)


def ui(arguments: Namespace) -> None:
    from tuner.store.run_table import runs_page
    from tuner.store.server import remote_server, serve

    page = runs_page(arguments.study)

    def announce(server: str) -> None:
        _answer(arguments, {"url": server + page}, server + page)
        if sys.stdout.isatty() and not arguments.no_browser:
            webbrowser.open(server + page)

    if server := remote_server():
        announce(redact(server))
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    serve(arguments.port, announce)


COMMANDS = {
    command.__name__: command for command in (tune, predict, report, export, show, promote, sync, clean, delete, ui)
} | {"list": list_studies}
