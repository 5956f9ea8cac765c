"""Reading and writing Parquet."""

import pandas as pd
import pyarrow as pa

from leibler.tables.frames import from_native


def read_parquet(content: bytes) -> tuple[pd.DataFrame, set[str]]:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(pa.BufferReader(content)).read()
    return from_native(table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")]))


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    sink = pa.BufferOutputStream()
    frame.to_parquet(sink, index=False)
    return bytes(sink.getvalue())
