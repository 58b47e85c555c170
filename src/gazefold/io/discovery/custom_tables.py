"""Inference of the column mapping of a table in a custom format."""

import re
from contextlib import suppress
from itertools import groupby
from typing import TypedDict

import polars as pl

from gazefold.exceptions import InputError
from gazefold.io.headers import find_column
from gazefold.io.readers.eyes import find_gaze_eyes
from gazefold.io.table import Table


class CustomSettings(TypedDict, total=False):
    """Inferred keys of a `[[gaze]]` or `[[fixations]]` table."""

    columns: dict[str, str]
    units: dict[str, str]


def _build_coordinate_pattern(axis: str, sides: tuple[str, ...]) -> str:
    templates = (
        "{s}{a} {a}{s} {s}{a}px {s}gaze{a} gaze{s}{a} gaze{a}{s} {s}eye{a} {s}gazepoint{a} {s}pos{a} "
        "{a}pos{s} {s}fix{a} {s}fixation{a} {s}gazepos2d{a} {s}gazepointondisplayarea{a}"
    )
    return "|".join(template.format(s=side, a=axis) for template in templates.split() for side in sides)


_SIDES = {"left_": ("left", "l"), "right_": ("right", "r"), "": ("",)}
_COLUMNS = {
    "participant": "participant|participant id|subject|subject id|subj|child|child id",
    "visit": "visit",
    "trial": "trial|trial index|trial id|trial number",
    "stimulus": "stimulus|stimulus name|stim|image|picture|video|media|media name",
    "order": "fix index|fixation index",
    "time": "time|timestamp|t|time ms|time s|time us|timestamp*s|system time stamp|device time stamp",
    "start": "fixation start|fix start|start|start ms|onset|start time",
    "duration": "fixation duration|fix duration|duration|duration ms|dur",
    **{eye + axis: _build_coordinate_pattern(axis, sides) for eye, sides in _SIDES.items() for axis in "xy"},
    "pupil": "pupil|pupil size|pupil diameter|pupil mm|pupil au|fix pupil",
    "aoi": "aoi|aoi name",
}


def infer_custom_table(table: Table, is_series: bool) -> tuple[str, CustomSettings] | None:
    """Return the study file table name and its settings, or None if `table` does not contain gaze.

    An empty header in `columns` marks a required role that could not be inferred.
    """
    indices = {role: find_column(tuple(table.names), headers) for role, headers in _COLUMNS.items()}
    columns = {role: table.names[index].strip() for role, index in indices.items() if index is not None}
    eyes = find_gaze_eyes(columns)
    if "time" in columns and "duration" in columns and _is_constant_in_runs(table, columns["duration"]):
        del columns["duration"]
    is_samples = "duration" not in columns
    if not eyes and not (is_series and _is_mostly_numbers(table)):
        return None
    unused_roles = {"start", "order"} if is_samples else {"time"} if "start" in columns else set()
    unused_roles |= {"x", "y"} if len(eyes) == 3 else set()
    columns = {role: header for role, header in columns.items() if role not in unused_roles}
    required_roles = ([] if eyes else ["x", "y"]) + (["time"] if is_samples else [])
    columns |= {role: "" for role in required_roles if role not in columns}
    settings: CustomSettings = {"columns": columns}
    if eyes and _is_normalized(table, columns[f"{eyes[-1]}x"]):
        settings["units"] = {"position": "normalized"}
    return "gaze" if is_samples else "fixations", settings


def _is_constant_in_runs(table: Table, header: str) -> bool:
    """Return whether many consecutive rows share a value, as samples share the duration of a slide."""
    index = table.get_column_index(header)
    cells = [row[index] for row in table.iter_head_rows() if len(row) > index]
    return 4 * sum(1 for _ in groupby(cells)) <= len(cells)


def _is_mostly_numbers(table: Table) -> bool:
    cells = [cell for row in table.iter_head_rows() for cell in row if cell.strip()]
    return (
        len(cells) > 30 and sum(bool(re.fullmatch(r"\s*-?[\d.,]+", cell)) for cell in cells) > len(cells) / 2
    )


def _is_normalized(table: Table, header: str) -> bool:
    with suppress(InputError):
        values = table.parse_numbers(table.read_columns({"x": header}), "x", header).drop_nulls()
        tracked = values.filter(~values.is_in([0.0, -1.0]))
        return bool(len(tracked)) and pl.select(pl.lit(tracked).is_between(-0.2, 1.2).mean() > 0.9).item()
    return False
