"""Opening a file that may be compressed, as its suffix says."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tuner.data.limits import check_memory
from tuner.errors import TunerError

_BLOCK_BYTES = 1 << 23


def _only_member(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [each.filename for each in archive.infolist() if not (each.is_dir() or _is_litter(each.filename))]
        if len(names) != 1:
            raise TunerError(f"{path.name} holds {len(names)} files, not one. Unpack it, and name the table.")
        return archive.open(names[0])


def _is_litter(name: str) -> bool:
    """What a desktop adds to a folder."""
    parts = PurePosixPath(name).parts
    return parts[0] == "__MACOSX" or parts[-1].startswith(".") or parts[-1] in ("Thumbs.db", "desktop.ini")


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def open_bytes(path: Path) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def check_unpacked_size(path: Path, columns: int) -> None:
    """Lines are counted, since a packed size says nothing. A refusal comes as soon as they are too many."""
    lines = size = 0
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            lines, size = lines + block.count(b"\n"), size + len(block)
            check_memory(lines, columns, text_bytes=size)
