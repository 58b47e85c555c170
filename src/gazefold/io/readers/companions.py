"""Reading of the tables that an export refers to, which lie in its directory."""

from collections.abc import Mapping

import polars as pl

from gazefold.io.raw_recording import RawRecording
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_table


def read_companion(
    recording: RawRecording, export: Table, file_name: str, columns: Mapping[str, str]
) -> pl.DataFrame | None:
    """Return `columns`, given as `{alias: header}`, as text, or None if the file or a column is missing."""
    path = export.file.path.with_name(file_name)
    if not path.is_file():
        return None
    file = SourceFile(path)
    if (table := find_table(file, lambda table: all(header in table for header in columns.values()))) is None:
        return None
    recording.companions[path] = file.checksum
    return table.read_columns(columns).drop("row")


def join_companion(rows: pl.DataFrame, companion: pl.DataFrame | None, key: str) -> pl.DataFrame:
    """Add the columns of `companion` that `rows` lacks, matched on `key`."""
    if companion is None or key not in rows:
        return rows
    new_columns = companion.drop(set(rows.columns) - {key}, strict=False).unique(key, keep="first")
    return rows.join(new_columns, on=key, how="left", maintain_order="left")
