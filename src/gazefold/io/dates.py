"""Parsing of a date column in any common format, including Excel serial numbers."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from pathlib import Path

lazy from dateutil import parser

from gazefold.exceptions import make_row_error

_DAY_MONTH_PREFIX = re.compile(r"(\d{1,2})[./ -]+(\d{1,2})[./ -]+\d{2,4}\b")
_EXCEL_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?")
_EXCEL_EPOCH = date(1899, 12, 30)


def parse_dates(cells: Mapping[int, str], order: str | None, path: Path, header: str) -> dict[int, date]:
    """Parse `cells` by row number. If `order` is None, infer it for the column; raise if it is ambiguous."""
    leading_numbers = {
        row: (int(match[1]), int(match[2]))
        for row, cell in cells.items()
        if (match := _DAY_MONTH_PREFIX.match(cell))
    }
    if order is None:
        if any(first > 12 for first, _ in leading_numbers.values()):
            order = "day-first"
        elif any(second > 12 for _, second in leading_numbers.values()):
            order = "month-first"
        elif row := next((row for row, (first, second) in leading_numbers.items() if first != second), None):
            raise make_row_error(
                path,
                row,
                f'{header} is "{cells[row]}", and no row shows whether the day or the month comes first. '
                'Set date_order = "day-first" or "month-first" under [participants].',
            )
    dates = {}
    for row, cell in cells.items():
        day_first = row in leading_numbers and order == "day-first"
        if row in leading_numbers and leading_numbers[row][day_first] > 12:
            raise make_row_error(path, row, f'{header} is "{cell}", but the column\'s dates are {order}.')
        try:
            dates[row] = _parse_date(cell, day_first)
        except ValueError, OverflowError:
            raise make_row_error(path, row, f'{header} is "{cell}", which is not a date.') from None
    return dates


def _parse_date(cell: str, day_first: bool) -> date:
    if _EXCEL_SERIAL.fullmatch(cell):
        return _EXCEL_EPOCH + timedelta(days=int(cell[:5]))
    parsed = parser.parse(cell, dayfirst=day_first, default=datetime(1, 1, 1), ignoretz=True)
    if parsed.year == 1:
        raise ValueError("no year")
    return parsed.date()
