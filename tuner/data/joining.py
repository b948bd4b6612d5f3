"""A study's training, validation and test tables as one frame."""

import numpy as np
import pandas as pd

from tuner.config import TABLE_SETTINGS, StudyConfig
from tuner.data.dataset import GIVEN
from tuner.data.reading import Table
from tuner.errors import TunerError
from tuner.runtime.cells import to_text


def read_tables(config: StudyConfig) -> tuple[pd.DataFrame, np.ndarray, Table]:
    """All their rows, which table each came from, and the first table."""
    verbatim = [to_text(name) for name, kind in config.types.items() if kind in ("category", "text")]
    sources = {origin: getattr(config, setting) for origin, setting in enumerate(TABLE_SETTINGS)}
    tables = {
        origin: Table(source, config, [to_text(config.target)], verbatim)
        for origin, source in sources.items()
        if source is not None
    }
    frames = {origin: table.read() for origin, table in tables.items()}
    for origin, frame in frames.items():
        absent = [name for name in frames[GIVEN] if name not in frame and name not in config.drop]
        if absent or (origin != GIVEN and frame.empty):
            raise TunerError(
                f"The {TABLE_SETTINGS[origin]} table needs rows, and the training table's columns; it lacks "
                f"{absent or 'rows'}."
            )
    joined = pd.concat(frames.values(), ignore_index=True)[frames[GIVEN].columns] if len(frames) > 1 else frames[GIVEN]
    return joined, np.repeat(np.array(list(frames), np.int8), [len(frame) for frame in frames.values()]), tables[GIVEN]
