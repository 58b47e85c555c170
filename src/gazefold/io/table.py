"""Parsing of delimited text and worksheets, with detection of the separator and the header line."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from gazefold._utils.text import normalize_text
from gazefold.exceptions import InputError, format_quoted_list, format_suggestion
from gazefold.io.headers import find_column, normalize_header
from gazefold.io.numbers import GarbledCells, infer_decimal_mark, parse_numbers
from gazefold.io.source_file import SourceFile, TextPage
from gazefold.io.truncation import strip_truncated_line

_SEPARATORS = "\t,;| "
_TOTALS_ROW = re.compile(rb'(?i)\n"?(grand )?(totals?|sum|average|mean):?"?[\t;,][^\n]*[\s;,]*\Z')
_NUMBER_CELL = re.compile(r"\s*-?\d[\d.,]*\s*")
# The end of a cell such as "1.234", unless it is a time of day.
_THOUSANDS_GROUP = re.compile(rb"\.\d{3}(?![\w.,:])(?<!:\d\d\.\d{3})")
_METADATA_LINE = re.compile(r"""[#"\s]*([^:\t;,]+):["\s;,]*(.*?)["\s;,]*$""")
# A quoted cell may contain line breaks, but no tab.
_QUOTED_CELL = re.compile(rb'"(?<![^\t\n]")(?:[^"\t]|"")*+"(?![^\t\r\n])')


def iter_tables(file: SourceFile) -> Iterator[Table]:
    """Yield a candidate table for each combination of header line and separator, most probable first."""
    for page in file.pages:
        for index, line in enumerate(page.head):
            if not any(map(str.isalpha, line)):
                continue
            for separator in "\t" if page.is_sheet else file.separator or _SEPARATORS:
                if separator in line or separator == " " or page.is_sheet or file.separator:
                    names = split_cells(unicodedata.normalize("NFC", line), separator)
                    yield Table(file, page, index, names, separator)


def find_table(file: SourceFile, predicate: Callable[[Table], bool]) -> Table | None:
    """Return the first candidate table that satisfies `predicate`."""
    return next(filter(predicate, iter_tables(file)), None)


def find_closest_table(file: SourceFile, names: Sequence[str] = ()) -> Table:
    """Return the candidate that contains the most `names`. Ties go to the one with more column names."""
    closest = max(
        iter_tables(file),
        key=lambda table: (sum(name in table for name in names), table.separator != " ", table.name_count),
        default=None,
    )
    if closest is None:
        is_blank = not any(page.utf8.strip() for page in file.pages)
        raise InputError(f"{file.path} {'is empty' if is_blank else 'has no row of column names'}.")
    return closest


def require_table(file: SourceFile, names: Sequence[str]) -> Table:
    """Return the table with all columns in `names`, or raise an error that names a missing one."""
    if table := find_table(file, lambda table: all(name in table for name in names)):
        return table
    closest = find_closest_table(file, names)
    raise closest.make_missing_column_error(next(name for name in names if name not in closest))


def split_cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
    except csv.Error:
        return []


def read_csv_columns(content: bytes, types: Mapping[int, Any], **options: Any) -> pl.DataFrame:
    """Parse the columns at the indices in `types` from ragged rows. Columns are named by their index."""
    return pl.read_csv(
        content,
        has_header=False,
        schema={str(index): types.get(index, pl.String) for index in range(max(types) + 1)},
        columns=sorted(types),
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        raise_if_empty=False,
        **options,
    )


def _find_unique_values(rows: pl.DataFrame, names: Sequence[str]) -> dict[str, pl.Series]:
    """Return each column's non-null values. Exports have long runs, so only their first rows are hashed."""
    if not names:
        return {}
    columns = pl.col(names)
    run_values = columns.filter(columns.ne_missing(columns.shift()))
    lists = rows.select(run_values.unique(maintain_order=True).drop_nulls().implode())
    return {column.name: column[0] for column in lists}


def _find_text_replacements(values: pl.Series) -> dict[str, str | None]:
    """Map those of `values` that are empty or not normalized to None or to their normalized form."""
    if len(values) > 100:
        values = values.filter(values.str.contains(r"^$|^\s|\s$|[^ -~]"))
    return {
        value: text or None
        for value in values.to_list()
        if (text := normalize_text(value)) != value or not value
    }


@dataclass
class Table:
    """The rows below a header line. `header_index` is zero-based, or -1 if there is no header."""

    file: SourceFile
    page: TextPage
    header_index: int
    names: list[str]
    separator: str
    # Unique values of each text column in the last `read_columns` call. Recoding these is much faster than
    # recoding every row.
    unique_values: dict[str, pl.Series] = field(default_factory=dict)

    @cached_property
    def column_indices(self) -> dict[str, int]:
        """Column index by normalized header. A duplicate header maps to its first column."""
        return {normalize_header(name): index for index, name in reversed(list(enumerate(self.names)))}

    @property
    def name_count(self) -> int:
        return sum(any(c.isalpha() for c in name) for name in self.names)

    @property
    def is_header(self) -> bool:
        """Whether `names` could be a header: several names, and hardly any number."""
        number_count = sum(map(bool, map(_NUMBER_CELL.fullmatch, self.names)))
        return self.name_count > 1 and number_count <= 1 + len(self.names) // 5

    def __contains__(self, name: str) -> bool:
        return normalize_header(name) in self.column_indices

    def has_columns(self, *header_patterns: str) -> bool:
        """Return whether each pattern, in the syntax of `find_column`, matches a header."""
        return all(find_column(tuple(self.names), pattern) is not None for pattern in header_patterns)

    def get_column_index(self, name: str) -> int:
        if name not in self:
            raise self.make_missing_column_error(name)
        return self.column_indices[normalize_header(name)]

    def make_missing_column_error(self, name: str) -> InputError:
        headers = [name.strip() for name in self.names if name.strip()]
        return InputError(
            f'{self.file.path} has no column "{name}". Row {self.header_index + 1} holds '
            f"{format_quoted_list(headers, 12, 'and')}.{format_suggestion(name, headers)}"
        )

    @cached_property
    def preamble(self) -> dict[str, str]:
        """Values of the `Label: value` lines above the header, by normalized label."""
        matches = (_METADATA_LINE.match(line) for line in self.page.head[: max(self.header_index, 0)])
        return {normalize_header(match[1]): match[2] for match in matches if match and match[2]}

    def iter_head_rows(self) -> Iterator[list[str]]:
        return (split_cells(line, self.separator) for line in self.page.head[self.header_index + 1 :])

    def drop_truncated_line(self) -> int:
        """Remove a truncated last line and return the number of lines removed."""
        content = strip_truncated_line(self.page.utf8, self.separator)
        is_truncated = len(content) < len(self.page.utf8)
        if is_truncated:
            self.page = replace(self.page, utf8=content)
        return int(is_truncated)

    def drop_totals(self) -> int:
        """Remove a trailing spreadsheet totals row and return the number of rows removed."""
        totals = _TOTALS_ROW.search(self.page.utf8, max(len(self.page.utf8) - (1 << 14), 0))
        if totals:
            self.page = replace(self.page, utf8=self.page.utf8[: totals.start() + 1])
        return int(bool(totals))

    def read_columns(
        self,
        columns: Mapping[str, str] | Mapping[str, int],
        numeric: Collection[str] = (),
        missing_marker: str = "-",
        keep_empty_rows: bool = False,
        flags: Collection[str] = (),
    ) -> pl.DataFrame:
        """Read `columns`, given as `{alias: header or index}`, and add the one-based row number as `row`.

        Text is trimmed, and null if empty. Repeated headers are skipped, as are empty rows unless
        `keep_empty_rows` is set and data follows them. The `numeric` columns are floats if every cell is a
        simple number or `missing_marker`, and text otherwise; pass them to `parse_numbers` in both cases.
        Those that are also in `flags` are 8-bit integers instead of floats.
        """
        indices = {
            alias: column if isinstance(column, int) else self.get_column_index(column)
            for alias, column in columns.items()
        }
        text_indices = {index for alias, index in indices.items() if alias not in numeric}
        numeric_types = {
            index: pl.Int8 if alias in flags else pl.Float64
            for alias, index in indices.items()
            if index not in text_indices
        }
        cells = self._parse_csv(numeric_types, text_indices, missing_marker)
        rows = pl.DataFrame([cells[str(index)].alias(alias) for alias, index in indices.items()])
        self.unique_values = _find_unique_values(rows, [alias for alias in indices if alias not in numeric])
        for alias, values in self.unique_values.items():
            if replacements := _find_text_replacements(values):
                rows = rows.with_columns(pl.col(alias).replace(replacements))
                self.unique_values[alias] = _find_unique_values(rows, [alias])[alias]
        exclusion_masks = []
        if all(rows.null_count().row(0)):
            is_empty = pl.all_horizontal(pl.col(list(columns)).is_null())
            is_trailing = (~is_empty).cum_sum(reverse=True) == 0
            exclusion_masks.append(is_trailing if keep_empty_rows else is_empty)
        if pl.Float64 not in rows.dtypes:
            leading_columns = list(indices.items())[:3]
            exclusion_masks.append(
                pl.all_horizontal(
                    pl.col(alias).str.strip_chars().eq_missing(self.names[column].strip())
                    for alias, column in leading_columns
                )
            )
        rows = rows.with_row_index("row", offset=self.header_index + 2)
        return rows.filter(~pl.any_horizontal(exclusion_masks)) if exclusion_masks else rows

    def _parse_csv(
        self, numeric_types: dict[int, Any], text_indices: set[int], missing_marker: str
    ) -> pl.DataFrame:
        content, separator = self.page.utf8, self.separator
        if separator == " ":
            content, separator = re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^[ \t]+", b"", content)), "\t"
        options: dict[str, Any] = {"separator": separator, "skip_lines": self.header_index + 1}
        if separator == "\t" and self._has_stray_quotes():
            options["quote_char"] = None
        types: dict[int, Any] = dict.fromkeys(numeric_types.keys() | text_indices, pl.String)
        for decimal_comma in self._iter_decimal_modes() if numeric_types else ():
            with suppress(pl.exceptions.ComputeError):
                null_values = {str(index): missing_marker for index in numeric_types}
                return read_csv_columns(
                    content,
                    types | numeric_types,
                    null_values=null_values,
                    decimal_comma=decimal_comma,
                    **options,
                )
        try:
            return read_csv_columns(content, types, null_values="", **options)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{self.file.path} is not a readable table: {str(error).splitlines()[0]}"
            ) from None

    def _iter_decimal_modes(self) -> Iterator[bool]:
        """Yield the values of Polars' `decimal_comma` under which it cannot misread a number."""
        if self.decimal_mark != ",":
            yield False
        # Beside decimal commas "1.234" is a grouped integer, but Polars accepts both marks.
        if (
            self.decimal_mark or self._body_decimal_mark
        ) == "," != self.separator and not _THOUSANDS_GROUP.search(self.page.utf8):
            yield True

    def _has_stray_quotes(self) -> bool:
        """Detect unescaped quotation marks, which would merge rows if parsed as CSV quoting."""
        if self.page.is_sheet or b'"' not in self.page.utf8:
            return False
        return b'"' in _QUOTED_CELL.sub(b"", self.page.utf8)

    @cached_property
    def decimal_mark(self) -> str | None:
        if self.page.is_sheet:
            return "."
        return self.file.decimal or infer_decimal_mark(cell for row in self.iter_head_rows() for cell in row)

    @cached_property
    def _body_decimal_mark(self) -> str | None:
        """Decimal mark of the whole page, for files whose first rows contain no decimals."""
        cells = re.finditer(rb"(?<![\w.,/])\d+[.,]\d+(?![\w.,/])", self.page.utf8)
        return None if self.separator == "," else infer_decimal_mark(cell[0].decode() for cell in cells)

    def parse_numbers(
        self, rows: pl.DataFrame, column: str, header: str, garbled_cells: GarbledCells | None = None
    ) -> pl.Series:
        """Convert a column from `read_columns` to floats.

        A cell that is not a number is an error, or is added to `garbled_cells` if that is given.
        """
        mark = None
        if rows[column].dtype == pl.String:
            mark = (
                (None if self.page.is_sheet else self.file.decimal)
                or infer_decimal_mark(rows[column].drop_nulls().head(100))
                or self.decimal_mark
                or self._body_decimal_mark
            )
        return parse_numbers(rows[column], rows["row"], mark, self.file.path, header, garbled_cells)
