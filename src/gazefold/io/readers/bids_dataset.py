"""Lookup of the files of a BIDS recording by the inheritance principle, and parsing of its tables."""

import json
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from gazefold.exceptions import InputError
from gazefold.io.readers.units import parse_time_unit
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table

# Arbitrary JSON from the user's files.
type Sidecar = dict[str, Any]


@lru_cache(maxsize=64)
def _list_metadata_files(directory: Path, modified_ns: int) -> list[Path]:
    """List JSON and TSV files. Cached by modification time, because every recording scans the root."""
    paths = (directory / name for name in os.listdir(directory) if name.endswith((".json", ".tsv")))  # noqa: PTH208
    return sorted(paths, key=lambda path: path.name.count("_"))


class BidsDataset:
    """Locates and reads the files of one recording, and records their checksums."""

    def __init__(self, path: Path) -> None:
        self.checksums: dict[Path, str] = {}
        directories = path.absolute().parents[:4]
        subject_depth = next(
            (index for index, directory in enumerate(directories) if directory.name.startswith("sub-")), -1
        )
        self.directories = directories[: subject_depth + 2]

    def open_file(self, path: Path) -> SourceFile:
        file = SourceFile(path)
        self.checksums[path] = file.checksum
        return file

    def find_inherited_files(self, path: Path, suffix: str) -> list[Path]:
        """Apply BIDS inheritance: files with `suffix` and a subset of the entities, most specific last."""
        entities = set(path.name.split("_")[:-1])
        return [
            candidate
            for directory in reversed(self.directories)
            for candidate in _list_metadata_files(directory, directory.stat().st_mtime_ns)
            if candidate.name.split("_")[-1] == suffix and set(candidate.name.split("_")[:-1]) <= entities
        ]

    def read_sidecar(self, path: Path, suffix: str | None = None) -> Sidecar:
        merged: Sidecar = {}
        for sidecar_path in self.find_inherited_files(
            path, f"{suffix or path.name.split('_')[-1].split('.')[0]}.json"
        ):
            try:
                merged |= json.loads(self.open_file(sidecar_path).pages[0].utf8)
            except (ValueError, TypeError) as error:
                raise InputError(f"{sidecar_path} is not a valid sidecar: {error}.") from None
        return merged


def locate_table(file: SourceFile, names: list[str]) -> Table:
    """Locate the first row that starts with a number or `n/a`, because some converters add a header."""
    page = file.pages[0]
    first_row = next(
        (index for index, line in enumerate(page.head) if re.match(r'(?i)[" ]*(-?\d|n/a)', line)),
        len(page.head),
    )
    separator = next(
        (candidate for candidate in "\t;," if candidate in "".join(page.head[first_row : first_row + 1])),
        "\t",
    )
    return Table(file, page, first_row - 1, names, separator)


def read_typed_columns(
    table: Table, columns: dict[str, str], text_columns: dict[str, str] | None = None
) -> pl.DataFrame:
    rows = table.read_columns(columns | (text_columns or {}), columns, "n/a")
    return rows.with_columns(
        *(table.parse_numbers(rows, role, header) for role, header in columns.items()),
        *(
            pl.when(pl.col(role).str.to_lowercase() != "n/a").then(role).alias(role)
            for role in text_columns or {}
        ),
    )


def get_unit(sidecar: Sidecar, column: str) -> str:
    description = sidecar.get(column)
    return str(description.get("Units", "")).casefold() if isinstance(description, dict) else ""


def get_time_unit(sidecar: Sidecar, column: str) -> str | None:
    """Return the stated unit of a time column as a key of `MS_PER_UNIT`."""
    unit = re.sub("sec(ond)?s?$", "s", get_unit(sidecar, column))
    return parse_time_unit(" " + unit.replace("milli", "m").replace("micro", "u").replace("nano", "n"))


def get_number(sidecar: Sidecar, key: str) -> float | None:
    """Return the value of `key`, or None if it is absent or "n/a"."""
    return float(value) if isinstance(value := sidecar.get(key), int | float) else None
