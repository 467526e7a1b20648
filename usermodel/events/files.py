"""Reading and writing tables as CSV and Parquet files."""

import glob
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from usermodel.errors import LogError, UserModelError
from usermodel.writing import whole_file

_PARQUET = (".parquet", ".pq")
_CSV: dict[str, Any] = {
    "header": True,
    "all_varchar": True,
    "quotechar": '"',
    "escapechar": '"',
    "comment": "",
    "skiprows": 0,
    "hive_partitioning": False,
}


def read_file(source: str | os.PathLike[str]) -> pa.Table:
    """A file's table. Every CSV column is text, so that `007` and `NA` stay as they are."""
    import duckdb
    import pyarrow.parquet

    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise LogError(f"{source}: no such file.")
    try:
        if path.suffix.lower() in _PARQUET:
            return pyarrow.parquet.ParquetFile(path).read()
        with duckdb.connect() as connection:
            return connection.read_csv(glob.escape(str(path)), **_CSV).to_arrow_table()
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
        lines = [line.strip() for line in str(error).split("Possible")[0].splitlines()]
        cause = " ".join(line for line in lines[:4] if not line.startswith("Original"))
        raise LogError(f"{source}: cannot read it as a table: {cause[:300]}") from None


def check_output(path: str | os.PathLike[str]) -> None:
    if not str(path).lower().endswith((*_PARQUET, ".csv", ".csv.gz")):
        raise UserModelError(f"{path}: a table is written as .csv, .csv.gz or .parquet.")


def write_file(table: pa.Table, path: str | os.PathLike[str]) -> None:
    import pyarrow.parquet

    check_output(path)
    suffix = Path(path).suffix.lower()
    with whole_file(path) as draft:
        if suffix in _PARQUET:
            repeating = [
                field.name for field in table.schema if not pa.types.is_floating(field.type)
            ]
            pyarrow.parquet.write_table(table, draft, use_dictionary=repeating)
        else:
            with pa.output_stream(draft, compression="gzip" if suffix == ".gz" else None) as stream:
                write_csv(table, stream)


def write_csv(table: pa.Table, stream: object) -> None:
    import pyarrow.csv

    pyarrow.csv.write_csv(table, stream)
