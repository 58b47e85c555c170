"""Parsing of a table of ready-made scores."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from gazefold._utils.text import normalize_text
from gazefold.core.schemas import get_user_column_name
from gazefold.exceptions import InputError
from gazefold.io.headers import normalize_header
from gazefold.io.numbers import MISSING_MARKERS
from gazefold.io.table import Table

# A column with at least this share of numbers is numeric, and any other text in it is an error.
_MIN_NUMERIC_SHARE = 0.5
_NUMBER_PATTERN = r"^[+\-−]?[\d.,'’\s]*\d([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class MeasureTable:
    """`rows` has `row`, the identifier columns as text, and the numeric columns `measure_names`."""

    rows: pl.DataFrame
    measure_names: list[str]
    skipped_headers: list[str]


def read_measure_table(
    table: Table, identifier_headers: Mapping[str, str], excluded_headers: Collection[str]
) -> MeasureTable:
    """Read the identifiers, and every numeric column that has a header outside `excluded_headers`."""
    identifier_indices = {role: table.get_column_index(header) for role, header in identifier_headers.items()}
    # Statistics packages write the row index under an empty or generated header.
    headers = {
        index: header
        for index, header in enumerate(map(normalize_text, table.names))
        if header and not header.startswith("Unnamed: ") and index not in identifier_indices.values()
    }
    for header, count in Counter(headers.values()).items():
        if count > 1:
            raise InputError(
                f'{table.file.path} has {count} columns named "{header}"; names must be distinct.'
            )
    cells = table.read_columns(identifier_indices | {f"column {index}": index for index in headers})
    excluded_keys = set(map(normalize_header, excluded_headers))
    measures, skipped_headers = {}, []
    for index, header in headers.items():
        if normalize_header(header) not in excluded_keys and _is_numeric(cells[f"column {index}"]):
            measures[get_user_column_name(header, "measure")] = table.parse_numbers(
                cells, f"column {index}", header
            )
        else:
            skipped_headers.append(header)
    if not measures:
        raise InputError(f"{table.file.path} has no numeric column to use as a measure.")
    rows = cells.select("row", *identifier_indices).hstack(pl.DataFrame(measures))
    return MeasureTable(rows, list(measures), skipped_headers)


def _is_numeric(cells: pl.Series) -> bool:
    values = cells.filter(~cells.str.to_lowercase().is_in(MISSING_MARKERS))
    return len(values) > 0 and values.str.contains(_NUMBER_PATTERN).sum() >= _MIN_NUMERIC_SHARE * len(values)
