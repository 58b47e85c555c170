"""Conversion of times to milliseconds, and parsing of the screen geometry that files state."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from gazefold.config.sources import Screen
from gazefold.exceptions import InputError

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 0.001, "ns": 1e-6}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_UNIT_IN_HEADER = re.compile(r"[\[(_ ](s|sec|ms|ns|[uμ?]s)[\])]?\s*$")
# Sampling rates lie between 2.2 and 2,200 Hz, a factor of 1,000, so only one time unit is plausible.
_MIN_INTERVAL_MS = 0.45
_MIN_INTERVAL_COUNT = 5


def parse_time_unit(header: str) -> str | None:
    unit = _UNIT_IN_HEADER.search(header.casefold())
    return unit and {"s": "s", "sec": "s", "ms": "ms", "ns": "ns"}.get(unit[1], "us")


def infer_time_unit(
    times: pl.Series, stated_unit: str | None, default_unit: str | None, path: Path, header: str
) -> str:
    """Return `stated_unit`, else `default_unit` unless it implies an implausible sampling rate."""
    intervals = np.abs(np.diff(times.to_numpy()))
    nonzero_intervals = intervals[intervals > 0]
    if not len(nonzero_intervals):
        return stated_unit or default_unit or "ms"
    interval = np.sort(nonzero_intervals)[len(nonzero_intervals) // 4]
    inferred_unit = next(
        (unit for unit in ("ns", "us", "ms") if interval * MS_PER_UNIT[unit] >= _MIN_INTERVAL_MS), "s"
    )
    if (expected := stated_unit or default_unit) is None:
        return inferred_unit
    # A few long intervals can be gaps, whereas too short an interval implies a wrong unit.
    interval_ms = interval * MS_PER_UNIT[expected]
    if interval_ms >= 0.1 and (
        interval_ms < 1000 * _MIN_INTERVAL_MS or len(nonzero_intervals) < _MIN_INTERVAL_COUNT
    ):
        return expected
    if stated_unit and stated_unit != inferred_unit and not 0.1 <= interval_ms <= 1000:
        raise InputError(
            f"{path}: {header} should be in {UNIT_NAMES[stated_unit]}, but its "
            f"sampling interval is {interval:g}, which is "
            f"{1000 / interval_ms:,.3g} Hz. If it is in {UNIT_NAMES[inferred_unit]}, put these files in a "
            f'separate [[gaze]] table with units = {{ time = "{inferred_unit}" }}.'
        )
    return stated_unit or inferred_unit


def convert_to_ms(times: pl.Expr, scale: float) -> pl.Expr:
    """Scale to ms and round to 1 ns, so that the result is independent of the source unit."""
    return times if scale == 1 else (times * scale).round(6)


def parse_screen(
    size_px: object = None, physical_size: object = None, distance: object = None, units_per_cm: float = 10
) -> Screen:
    """Parse header values, by default with lengths in mm. Absent, zero or invalid values remain None."""

    def extract_numbers(text: object, count: int) -> list[float]:
        values = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", str(text))]
        return values if len(values) == count and min(values) >= 1 else []

    px, size, distances = (
        extract_numbers(size_px, 2),
        extract_numbers(physical_size, 2),
        extract_numbers(distance, 1),
    )
    return Screen(
        size_px=(round(px[0]), round(px[1])) if px else None,
        size_cm=(size[0] / units_per_cm, size[1] / units_per_cm) if size else None,
        distance_cm=distances[0] / units_per_cm if distances else None,
    )
