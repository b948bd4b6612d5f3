"""Coordinates in which a short distance between rows means a like target."""

import numpy as np
import pandas as pd

from tuner.features.relevance import most_relevant
from tuner.features.rows import Rows
from tuner.runtime.features import Coordinates

MAX_DIMENSIONS = 32
_MEASURED_ROWS = 2000
_EXTENT = 300  # small enough for exact 32-bit distances


def coordinates(rows: Rows, relevance: np.ndarray, power: float) -> Coordinates:
    """A column is stretched by its relevance to this `power`."""
    columns = most_relevant(rows, relevance, MAX_DIMENSIONS)
    values = pd.DataFrame(rows.sample(_MEASURED_ROWS).matrix[:, columns], dtype=float)
    centre = values.median().fillna(0).to_numpy()
    knee = 2 * (values - centre).abs().mean().fillna(1).replace(0, 1).to_numpy()
    spread = np.arcsinh((values - centre) / knee).std().fillna(1).clip(lower=0.3).to_numpy()
    stretch = relevance[columns] ** power / spread
    return Coordinates(columns, centre, knee, _EXTENT / np.linalg.norm(stretch) * stretch)
