"""Temporary storage of parsed exports, for a study whose samples do not fit in memory."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import polars as pl

from gazefold.io.gaze_file import GazeFile, ParsedGazeFile


@dataclass(frozen=True)
class SpilledRows:
    """The rows of one export in a temporary file. They can be sliced like a data frame."""

    path: Path
    # The columns, without any row.
    header: pl.DataFrame

    def __getitem__(self, rows: slice) -> pl.DataFrame:
        return self.header if rows == slice(0, 0) else _read_rows(self.path)[rows]


@lru_cache(maxsize=1)
def _read_rows(path: Path) -> pl.DataFrame:
    """Read a file once for all of its consecutive trials."""
    return read_spilled_table(path)


def write_spilled_table(table: pl.DataFrame, directory: Path) -> Path:
    """Write `table` to a new file in `directory`."""
    path = directory / f"{uuid.uuid4().hex}.arrows"
    table.write_ipc_stream(path, compression="lz4")
    return path


def read_spilled_table(path: Path) -> pl.DataFrame:
    return pl.read_ipc_stream(path).rechunk()


def load_and_spill_file(
    load_file: Callable[[GazeFile], ParsedGazeFile], directory: Path, file: GazeFile
) -> ParsedGazeFile:
    """Call `load_file`, and move the samples of its result to `directory`."""
    parsed = load_file(file)
    if parsed.kind == "samples":
        parsed.rows = SpilledRows(write_spilled_table(parsed.rows[:], directory), parsed.rows[0:0].clear())
    return parsed
