"""CSV downloads."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import Response
lazy import polars as pl

lazy from gazefold._utils.output import escape_formulas

# Text that a spreadsheet could convert to a number, date, time or Boolean, such as 007, 1-2 or MAR1.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_SEPARATORS = r" .,:/%()$€£+\-"
_CONVERTIBLE_PATTERN = (
    rf"(?i)^(true|false|(?:{_MONTH})?[{_SEPARATORS}]*\d(?:[\d{_SEPARATORS}]|{_MONTH}|[ap]m?|e){{0,25}})$"
)


def _format_cell(value: Any) -> str | None:
    if value is None or value == "":
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)


def build_csv_response(
    name: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Sequence[str]
) -> Response:
    """Write for Excel: with a byte order mark, and with `007` in `text_columns` as `="007"`."""
    cells = [list(map(_format_cell, row)) for row in rows]
    table = escape_formulas(pl.DataFrame(cells, dict.fromkeys(columns, pl.String), orient="row"))
    table = table.with_columns(pl.col(text_columns).str.replace(_CONVERTIBLE_PATTERN, '="${1}"'))
    table.write_csv(content := io.BytesIO(), include_bom=True)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content.getvalue(), media_type="text/csv", headers=headers)
