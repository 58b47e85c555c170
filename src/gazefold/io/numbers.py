"""Parsing of numbers with locale-dependent decimal and thousands separators."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from gazefold.exceptions import InputError, make_row_error

MISSING_MARKERS = ["-", ".", "?", "na", "n/a", "#n/a", "nan", "null"]

_DECIMAL_NUMBER = re.compile(r"[+-]?[\d.,]*\d([.,])\d+")
# "1,234" and "1.234" are valid with either decimal mark.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_INTEGER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})+")

# The header and the text of a cell that is not a number, by row number.
type GarbledCells = dict[int, tuple[str, str]]


def infer_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the majority decimal mark of the first 20 unambiguous numbers, or None if there are none."""
    marks = []
    for cell in (cell.strip() for cell in cells if "." in cell or "," in cell):
        if grouped := _GROUPED_INTEGER.fullmatch(cell):
            marks.append("." if grouped[1] == "," else ",")
        elif (
            (number := _DECIMAL_NUMBER.fullmatch(cell))
            and cell.count(number[1]) == 1
            and not _AMBIGUOUS_NUMBER.fullmatch(cell)
        ):
            marks.append(number[1])
        if len(marks) == 20:
            break
    return max(".,", key=marks.count) if marks else None


def parse_numbers(
    text: pl.Series,
    row_numbers: pl.Series,
    mark: str | None,
    path: Path,
    header: str,
    garbled_cells: GarbledCells | None = None,
) -> pl.Series:
    """Convert `text` to floats, with null for missing values. `mark` is the decimal mark, if known.

    A cell that is not a number is an error, unless `garbled_cells` is given to collect such cells.
    """
    numbers = text
    if text.dtype == pl.String:
        numbers, invalid_indices = _parse_text(text, mark)
        for row_number, cell in zip(
            row_numbers[invalid_indices], text[invalid_indices].str.strip_chars(), strict=True
        ):
            if _AMBIGUOUS_NUMBER.fullmatch(cell):
                cause = "could be read with a decimal or a thousands comma"
                raise make_row_error(path, row_number, f'{header} is "{cell}", which {cause}.')
            if garbled_cells is None:
                raise make_garbled_cell_error(path, row_number, header, cell)
            garbled_cells.setdefault(row_number, (header, cell))
    if numbers.dtype.is_integer() or math.isfinite(numbers.sum()):
        return numbers
    return numbers.scatter((~numbers.is_finite()).arg_true(), None)


def make_garbled_cell_error(path: Path, row_number: int, header: str, cell: str) -> InputError:
    return make_row_error(path, row_number, f'{header} is "{cell}", which is not a number.')


def _parse_text(text: pl.Series, mark: str | None) -> tuple[pl.Series, pl.Series]:
    """Return the numbers, and the indices of the cells that are neither numbers nor missing."""
    numbers = text.cast(pl.Int64 if mark == "," else pl.Float64, strict=False).cast(pl.Float64)
    if mark == "," and numbers.null_count() > text.null_count():
        without_period = pl.when(~pl.first().str.contains(".", literal=True)).then(pl.first())
        numbers = (
            text.to_frame()
            .select(without_period.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
            .to_series()
        )
    unparsed_indices = (text.is_not_null() & numbers.is_null()).arg_true()
    unparsed_indices = unparsed_indices.filter(
        ~text[unparsed_indices].str.strip_chars().str.to_lowercase().is_in(["", *MISSING_MARKERS])
    )
    if unparsed_indices.is_empty():
        return numbers, unparsed_indices
    has_both_marks = infer_decimal_mark(text[unparsed_indices]) not in (None, mark)
    reparsed = _parse_formatted_numbers(text[unparsed_indices], None if has_both_marks else mark)
    return numbers.scatter(unparsed_indices, reparsed), unparsed_indices.filter(reparsed.is_null())


def _parse_formatted_numbers(cells: pl.Series, mark: str | None) -> pl.Series:
    cell = pl.first().str.replace_all(r"[\s'’]", "").str.replace("−", "-", literal=True)
    group, decimal = (r"\.", ",") if mark == "," else (",", r"\.")
    is_grouped = cell.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d+)?$")
    number = (
        pl.when(is_grouped)
        .then(cell.str.replace_all(group, ""))
        .otherwise(cell)
        .str.replace(",", ".", literal=True)
    )
    is_ambiguous = cell.str.contains(f"^{_AMBIGUOUS_NUMBER.pattern}$") if mark is None else pl.lit(False)
    return (
        cells.to_frame()
        .select(pl.when(~is_ambiguous).then(number.cast(pl.Float64, strict=False)))
        .to_series()
    )
