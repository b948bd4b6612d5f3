"""A Parquet file, or a folder of them as Spark and pyarrow write it."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.dataset

from tuner.data.limits import check_columns, check_memory
from tuner.errors import TunerError

_FEWEST_BATCH_ROWS = 100


def parquet_batches(path: Path, batch_cells: int | None) -> Iterator[pd.DataFrame]:
    """Without `batch_cells`, one frame. A named index comes first, as a column."""
    files = _opened(path)
    n_rows, width = files.count_rows(), len(files.schema)
    check_columns(width)
    if batch_cells is None or not n_rows:
        check_memory(n_rows, width)
        yield _as_frame(files.to_table(), 0, is_one_file=len(files.files) == 1)
        return
    done, size = 0, max(batch_cells // width, _FEWEST_BATCH_ROWS)
    for batch in files.to_batches(batch_size=size, batch_readahead=0, fragment_readahead=0):
        yield _as_frame(pyarrow.Table.from_batches([batch]), done, is_one_file=len(files.files) == 1)
        done += len(batch)


def _opened(path: Path) -> pyarrow.dataset.Dataset:
    if not path.is_dir():
        return pyarrow.dataset.dataset(path)
    files = pyarrow.dataset.dataset(path, partitioning="hive", exclude_invalid_files=True)
    if not files.files:
        raise TunerError(f"The folder {path} holds no Parquet file. Name a file, or a folder of Parquet files.")
    # By itself, pyarrow takes the first file's columns for all.
    schemas = [files.schema, *(each.physical_schema for each in files.get_fragments())]
    schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    return pyarrow.dataset.dataset(path, schema, partitioning="hive")  # which refuses a damaged file


def _as_frame(table: pyarrow.Table, first_row: int, is_one_file: bool) -> pd.DataFrame:
    frame = table.to_pandas()
    frame = frame.reset_index(drop=not any(frame.index.names) or isinstance(frame.index, pd.RangeIndex))
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pyarrow.types.is_integer(values.type) and values.null_count and name in frame:  # floats would lose digits
            frame[name] = values.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes()
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] and index["name"] not in frame and is_one_file:  # a range
            frame.insert(0, index["name"], index["start"] + index["step"] * (first_row + frame.index))
    return frame
