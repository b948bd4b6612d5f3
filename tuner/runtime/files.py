"""A model on disk: `model.json`, and per member a native booster file and plain arrays. No pickle."""

import hashlib
import io
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from .boosters import BOOSTERS
from .errors import TunerError
from .features import STEPS, Features
from .member import Member, Output
from .model import Fallback, Model
from .schema import Schema

FORMAT_VERSION = 2
_PLAIN_FIELDS = ("classes", "class_tilt", "intervals", "floor", "about")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _plain(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def save_model(model: Model, folder: Path) -> None:
    files: dict[str, bytes] = {}
    members = []
    for number, member in enumerate(model.all_members):
        steps = [*member.features.steps, member.features.start]
        arrays = io.BytesIO()
        np.savez(
            arrays, **{f"{i}.{name}": value for i, step in enumerate(steps) for name, value in _plain(step).items()}
        )
        trees_name, arrays_name = f"member-{number}.{member.booster.suffix}", f"member-{number}.npz"
        files |= {trees_name: member.booster.content, arrays_name: arrays.getvalue()}
        members.append(
            {
                "library": member.booster.library,
                "trees": trees_name,
                "arrays": arrays_name,
                "steps": [type(step).__name__ for step in steps],
                "output": asdict(member.output),
                "weight": member.weight,
            }
        )
    body = {
        **model.schema.stored(),
        "members": members[: len(model.members)],
        "checksums": {name: _checksum(content) for name, content in files.items()},
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
    }
    taken = len(model.members)
    for fallback in model.fallbacks:
        own = {name: getattr(fallback.model, name) for name in _PLAIN_FIELDS}
        own |= {"column": fallback.column, "serves_missing": fallback.serves_missing}
        own["members"] = members[taken : taken + len(fallback.model.members)]
        body.setdefault("fallbacks", []).append(own)
        taken += len(fallback.model.members)
    header = {"format_version": FORMAT_VERSION, "checksum": _checksum(json.dumps(body).encode())}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (files | {"model.json": json.dumps(header | body).encode()}).items():
        (folder / name).write_bytes(content)


def load_model(folder: Path) -> Model:
    def damaged(name: str) -> TunerError:
        return TunerError(f"The model file {folder / name} is missing or damaged. Copy or export the model again.")

    try:
        body = json.loads((folder / "model.json").read_bytes())
        version, checksum = int(body.pop("format_version")), body.pop("checksum", None)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise damaged("model.json") from None
    if version > FORMAT_VERSION:
        raise TunerError(
            f"The model in {folder} has format version {version}, newer than the {FORMAT_VERSION} that this "
            "release reads. Upgrade tuner, or import the model's own export."
        )
    if checksum != _checksum(json.dumps(body).encode()):
        raise damaged("model.json")

    def read(name: str) -> bytes:
        content = (folder / name).read_bytes() if (folder / name).is_file() else b""
        if name.endswith(".txt"):  # git's autocrlf, among others, changes the line ends of text
            content = content.replace(b"\r\n", b"\n")
        if _checksum(content) != body["checksums"][name]:
            raise damaged(name)
        return content

    def member(entry: dict[str, Any]) -> Member:
        arrays = np.load(io.BytesIO(read(entry["arrays"])), allow_pickle=False)
        *steps, start = (
            STEPS[kind](**{field.name: arrays[f"{i}.{field.name}"] for field in fields(STEPS[kind])})
            for i, kind in enumerate(entry["steps"])
        )
        booster = BOOSTERS[entry["library"]](read(entry["trees"]))
        return Member(Features(steps, start), booster, Output(**entry["output"]), entry["weight"])

    schema = Schema.from_stored(body)

    def model(part: dict[str, Any]) -> Model:
        fallbacks = [
            Fallback(each["column"], model(each), each["serves_missing"]) for each in part.get("fallbacks", [])
        ]
        plain = {name: part[name] for name in _PLAIN_FIELDS}
        return Model(schema, [member(entry) for entry in part["members"]], **plain, fallbacks=fallbacks)

    return model(body)
