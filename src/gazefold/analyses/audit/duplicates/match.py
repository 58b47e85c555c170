"""The result of a duplicate search."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl


@dataclass(frozen=True)
class DuplicateMatch:
    """Two participants with the same data, and the file name or trial that holds each copy."""

    participant_ids: tuple[str, str]
    locations: tuple[str, str]

    @classmethod
    def from_file_rows(cls, table: pl.DataFrame, row_indices: list[int]) -> Self:
        """Build a match from two rows of a table with `participant` and `file` columns."""
        (first_id, first_file), (second_id, second_file) = table[row_indices, ["participant", "file"]].rows()
        return cls((first_id, second_id), (Path(first_file).name, Path(second_file).name))
