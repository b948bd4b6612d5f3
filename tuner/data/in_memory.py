"""Tables that are already in memory, and cells that a reader gives as Python objects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.limits import check_columns, check_memory
from tuner.errors import TunerError
from tuner.runtime.frames import from_other_library, is_sparse

IsVerbatim = Callable[[Any], bool]  # whether the column of this name is to stay as it is spelled


def frame_of(source: Any) -> pd.DataFrame:
    if is_sparse(source) and source.ndim == 2:
        check_columns(source.shape[1])
        check_memory(*source.shape)
    source = from_other_library(source)
    if not isinstance(source, pd.DataFrame | np.ndarray | dict | list):
        raise TunerError(f"Cannot read a {type(source).__name__} as a table. Give a path, a DataFrame or an array.")
    try:
        return pd.DataFrame(source)
    except ValueError as error:
        raise TunerError(f"Cannot make a table of the data: {error}.") from None


def with_dtypes(cells: pd.DataFrame, is_verbatim: IsVerbatim) -> pd.DataFrame:
    """As pandas infers them from objects, but a blank turns no whole number into a float."""
    frame = cells.copy(deep=False)
    for place, (name, dtype) in enumerate(cells.dtypes.items()):
        if not pd.api.types.is_object_dtype(dtype) or is_verbatim(name):
            continue
        values = cells.iloc[:, place]
        kind = pd.api.types.infer_dtype(values)
        if kind in ("integer", "boolean") and values.hasnans:
            frame.isetitem(place, values.convert_dtypes())
        elif kind in ("floating", "mixed-integer-float"):
            frame.isetitem(place, values.astype(float))
        else:
            frame.isetitem(place, values.infer_objects())
    return frame
