"""Stated limits, checked before the work that they protect."""

from pathlib import Path

import psutil

from tuner.errors import TunerError

MIN_ROWS = 4
MIN_LEVEL_ROWS = 3  # a model keeps nothing of a level, or a pair of levels, that fewer rows have
MAX_COLUMNS = 10_000
MAX_CLASSES = 500
MAX_GROUP_ROWS = 10_000  # in a ranking, as LightGBM's
MAX_RELEVANCE = 100
_BYTES_PER_CELL = 24  # the table as read, its typed copy and the workers' folds
_BYTES_PER_CHARACTER = 2
_BYTES_PER_CLASS_SCORE = 64  # margins, gradients and probabilities


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise TunerError(f"The table has {count:,} columns and the limit is {MAX_COLUMNS:,}. Select fewer.")


def check_memory(rows: float, columns: int, classes: int = 1, text_bytes: int = 0) -> None:
    """The sizes may be those of the part that has been read so far."""
    needed = rows * (columns * _BYTES_PER_CELL + classes * _BYTES_PER_CLASS_SCORE)
    needed, free = max(needed, text_bytes * _BYTES_PER_CHARACTER), _free_memory()
    if needed > free:
        raise TunerError(
            f"The table needs at least {needed / 1e9:.1f} GB of memory, for {rows:,.0f} rows or more, and "
            f"{free / 1e9:.1f} GB is free. Tune on a sample of the rows, or on fewer columns."
        )


def _free_memory() -> float:
    process = psutil.Process()
    free = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(cap - process.memory_info().vms)
    for container_cap in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if container_cap.exists() and (text := container_cap.read_text().strip()).isdigit():
            free.append(int(text) - process.memory_info().rss)
    return min(free)
