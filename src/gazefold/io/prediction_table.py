"""Parsing of a table of predictions that were computed elsewhere."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gazefold.core.target import Target
from gazefold.exceptions import InputError, format_quoted_list, make_row_error
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_closest_table, find_table

DEFAULT_METHOD_NAME = "predictions"
# A participant's rows are averaged if they differ in one of these columns.
_REPLICATE_HEADERS = ("repeat", "fold", "sample", "trial", "image", "visit")
_SCORE_HEADERS = ("probability", "prediction", "score")
# Allows for probabilities that were rounded to two decimals.
_SUM_TOLERANCE_PER_CLASS = 0.0051


def read_prediction_table(
    file: SourceFile, target: Target, id_headers: Sequence[str], normalize_id: Callable[[str], str]
) -> pl.DataFrame:
    """Read `row`, `method`, `participant` and the `score_columns` of `target`, which are null if unscored.

    The IDs are in the first of `id_headers` that the file has, and pass through `normalize_id`.
    """
    table = find_table(file, lambda table: any(header in table for header in id_headers))
    table = table or find_closest_table(file)
    headers = {"participant": _find_header(table, id_headers)}
    headers |= {name: name for name in ("method", *_REPLICATE_HEADERS) if name in table}
    score_headers = _find_score_headers(table, target)
    table.drop_totals()
    cells = table.read_columns(headers | score_headers)
    if "method" not in headers:
        cells = cells.with_columns(method=pl.lit(DEFAULT_METHOD_NAME))
    for name in ("participant", "method"):
        if cells[name].has_nulls():
            row_number = cells.filter(pl.col(name).is_null())["row"][0]
            raise make_row_error(file.path, row_number, f"{headers[name]} is empty, but the row is not.")
    rows = cells.with_columns(
        *(table.parse_numbers(cells, name, header).alias(name) for name, header in score_headers.items()),
        participant=pl.Series(map(normalize_id, cells["participant"]), dtype=pl.String),
    )
    _require_distinct_rows(file.path, rows, list(headers))
    if target.class_names:
        _require_probabilities(file.path, rows, score_headers)
    return rows.select("row", "method", "participant", *score_headers)


def _find_header(table: Table, candidates: Sequence[str]) -> str:
    if header := next((header for header in candidates if header in table), None):
        return header
    raise InputError(
        f"{table.file.path} has no column {format_quoted_list(dict.fromkeys(candidates))}. "
        f"Its columns are {format_quoted_list(table.names, 12, 'and')}."
    )


def _find_score_headers(table: Table, target: Target) -> dict[str, str]:
    """Return the file's header of each score column."""
    if len(target.score_columns) > 1:
        return {name: _find_header(table, [name]) for name in target.score_columns}
    (name,) = target.score_columns
    class_headers = [f"probability_{class_name}" for class_name in target.class_names[1:]]
    return {name: _find_header(table, [name, *_SCORE_HEADERS, *class_headers])}


def _require_distinct_rows(path: Path, rows: pl.DataFrame, key_columns: list[str]) -> None:
    repeated = rows.filter(~pl.struct(key_columns).is_first_distinct())
    if repeated.height:
        raise make_row_error(
            path,
            repeated["row"][0],
            f'participant "{repeated["participant"][0]}" already has a prediction. To have several rows '
            f"averaged, distinguish them in a column {format_quoted_list(_REPLICATE_HEADERS, 6)}.",
        )


def _require_probabilities(path: Path, rows: pl.DataFrame, score_headers: dict[str, str]) -> None:
    for name, header in score_headers.items():
        if (invalid := rows.filter(~pl.col(name).is_between(0, 1))).height:
            raise make_row_error(
                path,
                invalid["row"][0],
                f"{header} is {invalid[name][0]:g}; expected a probability from 0 to 1. To evaluate a score "
                "on another scale, add it to the study as [[measures]] and use `gazefold run`.",
            )
    if len(score_headers) > 1:
        totals = rows.select(list(score_headers)).to_numpy().sum(axis=1)
        for index in np.flatnonzero(abs(totals - 1) > _SUM_TOLERANCE_PER_CLASS * len(score_headers))[
            :1
        ].tolist():
            raise make_row_error(
                path, rows["row"][index], f"the probabilities sum to {totals[index]:g}; expected 1."
            )
