"""Parsing of one participant sheet into typed rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.participants import COLUMN_KEYS, ParticipantsConfig
from gazefold.core.sex import SEX_ALIASES
from gazefold.exceptions import InputError
from gazefold.io.dates import parse_dates
from gazefold.io.numbers import MISSING_MARKERS
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, require_table

_ROLES_BY_KEY = {"id": "participant", "label": "group"}
# Prefixes of the roles of which a sheet can have several. The header follows the prefix.
COVARIATE_PREFIX, FAMILY_PREFIX, OTHER_PREFIX = "covariate ", "family ", "other "


@dataclass(frozen=True)
class SheetTable:
    """The rows of one sheet, with `row`, a column for each key of `headers`, and the unassigned columns."""

    path: Path
    checksum: str
    rows: pl.DataFrame
    headers: Mapping[str, str]
    totals_count: int


def read_sheet_table(path: Path, settings: ParticipantsConfig) -> SheetTable:
    headers = {
        _ROLES_BY_KEY.get(key, key): getattr(settings, key) for key in COLUMN_KEYS if getattr(settings, key)
    }
    headers |= {FAMILY_PREFIX + name: name for name in settings.family_columns}
    headers |= {COVARIATE_PREFIX + name: name for name in settings.covariates}
    file = SourceFile(path)
    table = require_table(file, list(headers.values()))
    totals_count = table.drop_totals()
    rows = _read_typed_columns(table, headers, settings)
    if rows.is_empty():
        raise InputError(f"{path} has a header but no participants.")
    assigned_indices = set(map(table.get_column_index, headers.values()))
    other_indices = {
        OTHER_PREFIX + table.names[index].strip(): index
        for key, index in reversed(table.column_indices.items())
        if key and index not in assigned_indices
    }
    if other_indices:
        other_rows = table.read_columns(other_indices).select(
            "row", *map(_mask_missing_values, other_indices)
        )
        rows = rows.join(other_rows, on="row", how="left", maintain_order="left")
    return SheetTable(path, file.checksum, rows, headers, totals_count)


def _mask_missing_values(name: str) -> pl.Expr:
    return pl.when(~pl.col(name).str.to_lowercase().is_in(MISSING_MARKERS)).then(pl.col(name))


def _read_typed_columns(
    table: Table, headers: Mapping[str, str], settings: ParticipantsConfig
) -> pl.DataFrame:
    """Read the columns, parse numbers and dates, set missing values to null and unify category names."""
    rows = table.read_columns(headers)
    for role, header in headers.items():
        if role == "participant":
            continue
        rows = rows.with_columns(_mask_missing_values(role))
        if role == "date":
            cells = dict(rows.drop_nulls(role).select("row", role).rows())
            dates = parse_dates(cells, settings.date_order, table.file.path, header)
            column = pl.Series([dates.get(row) for row in rows["row"]], dtype=pl.Date)
        elif role in ("age", "outcome"):
            column = table.parse_numbers(rows, role, header)
        elif role.startswith(COVARIATE_PREFIX):
            try:
                column = table.parse_numbers(rows, role, header)
            except InputError:
                column = unify_spelling(rows[role])
        elif role == "sex":
            column = rows[role].str.to_lowercase().replace(SEX_ALIASES)
        elif role in ("fold", "visit"):
            column = pl.Series([cell and normalize_identifier(cell) for cell in rows[role]], dtype=pl.String)
        else:
            column = unify_spelling(rows[role])
        rows = rows.with_columns(column.alias(role))
    return rows


def unify_spelling(column: pl.Series) -> pl.Series:
    """Replace equivalent values with their most frequent spelling."""
    counts = Counter(column.drop_nulls())
    canonical = {
        normalize_identifier(text): text for text in sorted(counts, key=lambda text: (counts[text], text))
    }
    return column.replace({text: canonical[normalize_identifier(text)] for text in counts})
