"""Parsing of AOI tables, which have one row per shape."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from gazefold.config.aois import AoiRegion, Point
from gazefold.config.base import validate_model
from gazefold.exceptions import InputError, format_quoted_list, make_row_error
from gazefold.io.headers import normalize_header
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_table

_TEXT_HEADERS = {
    "aoi": ("aoi", "aoiname", "name", "label"),
    "stimulus": ("stimulus", "stimulusname", "image", "media"),
    "shape": ("shape", "type"),
    "points": ("points", "vertices"),
}
_NUMERIC_HEADERS = {
    "left": ("left", "x1", "xmin"),
    "top": ("top", "y1", "ymin"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "centre_x": ("centrex", "centerx", "cx"),
    "centre_y": ("centrey", "centery", "cy"),
    "x": ("x",),
    "y": ("y",),
    "radius": ("radius",),
    "keyframe_ms": ("keyframems",),
    "start_ms": ("startms", "start"),
    "end_ms": ("endms", "end"),
}
_SHAPE_ALIASES = {
    "rect": "rectangle",
    "box": "rectangle",
    "circle": "ellipse",
    "oval": "ellipse",
    "poly": "polygon",
}
_NUMBER = r"-?\d+(?:\.\d+)?"


def read_aois(path: Path) -> tuple[list[AoiRegion], str]:
    """Return the regions in the table at `path` and the file's checksum."""
    file = SourceFile(path)
    table = find_table(
        file,
        lambda candidate: (
            "aoi" in (role_headers := _find_role_headers(candidate))
            and len(role_headers.keys() - {*_TEXT_HEADERS}) > 2
        ),
    )
    table = table or find_table(
        file, lambda candidate: {"aoi", "points"} <= _find_role_headers(candidate).keys()
    )
    if table is None:
        raise InputError(
            f"{path} is not a table of AOIs. It needs the columns aoi, left, top, right and bottom, "
            "or aoi and points."
        )
    headers = _find_role_headers(table)
    for name in table.names:
        if (
            re.match(r"(start|end|time|onset|offset|frame|keyframe)", _get_header_key(name))
            and name not in headers.values()
        ):
            raise InputError(
                f'{path} has a column "{name}". Give times in ms, as start_ms and end_ms, or keyframe_ms.'
            )
    rows = table.read_columns(headers)
    rows = rows.with_columns(
        table.parse_numbers(rows, role, headers[role]) for role in headers if role in _NUMERIC_HEADERS
    )
    if rows.is_empty():
        raise InputError(f"{path} contains no AOIs.")
    rows = rows.with_columns(pl.col("aoi").first().over(pl.col("aoi").str.to_lowercase()))
    if "stimulus" in rows and 0 < rows["stimulus"].null_count() < rows.height:
        row_number = rows.filter(pl.col("stimulus").is_null())["row"][0]
        raise make_row_error(
            path, row_number, "the stimulus is blank. Name it, or write * for every stimulus."
        )
    records = (
        {role: cell for role, cell in row.items() if cell is not None} for row in rows.iter_rows(named=True)
    )
    return _merge_keyframes(path, [_parse_region(path, row) for row in records]), file.checksum


def _merge_keyframes(path: Path, regions: list[AoiRegion]) -> list[AoiRegion]:
    """Combine the keyframe rows that differ only in their time and points into one region."""
    groups: dict[object, list[AoiRegion]] = {}
    for index, region in enumerate(regions):
        key = region.model_dump_json(exclude={"keyframes"}) if region.keyframes else index
        groups.setdefault(key, []).append(region)
    merged_regions = []
    for group in groups.values():
        region = group[0]
        if len(group) > 1:
            keyframes = sorted((row.keyframes[0] for row in group), key=lambda keyframe: keyframe.time_ms)
            values = dict(region) | {"keyframes": keyframes}
            region = validate_model(AoiRegion, values, f'{path}, AOI "{region.aoi}"')
        merged_regions.append(region)
    return merged_regions


def _get_header_key(name: str) -> str:
    return normalize_header(name, alphanumeric=True).removesuffix("px")


def _find_role_headers(table: Table) -> dict[str, str]:
    headers_by_key = {_get_header_key(name): name for name in reversed(table.names)}
    role_headers = {
        role: [headers_by_key[n] for n in names if n in headers_by_key]
        for role, names in (_TEXT_HEADERS | _NUMERIC_HEADERS).items()
    }
    return {role: headers[0] for role, headers in role_headers.items() if headers}


def _parse_region(path: Path, row: Mapping[str, Any]) -> AoiRegion:
    shape = row.get("shape", "polygon" if "points" in row else "ellipse" if "radius" in row else "rectangle")
    shape = _SHAPE_ALIASES.get(shape.casefold(), shape.casefold())
    if shape not in (allowed_shapes := ("rectangle", "ellipse", "polygon")):
        raise make_row_error(
            path,
            row["row"],
            f'the shape is "{row["shape"]}"; it must be {format_quoted_list(allowed_shapes)}.',
        )
    try:
        points = _parse_points(row["points"]) if "points" in row else _compute_corners(row, shape)
    except ValueError as error:
        raise make_row_error(path, row["row"], str(error)) from None
    values = {key: row[key] for key in ("aoi", "stimulus", "start_ms", "end_ms") if key in row}
    if "keyframe_ms" in row:
        values["keyframes"] = [{"time_ms": row["keyframe_ms"], "points": points}]
    else:
        values["points"] = points
    return validate_model(AoiRegion, values | {"shape": shape}, f"{path}, row {row['row']}")


def _parse_points(text: str) -> list[Point]:
    # In "10,5 20,5; 30 40" semicolons separate the points, so the commas are decimal marks.
    if (
        all(re.fullmatch(r"\s*-?\d+(,\d+)?\s+-?\d+(,\d+)?\s*", point) for point in text.split(";"))
        and ";" in text
    ):
        text = text.replace(",", ".")
    numbers = list(map(float, re.findall(_NUMBER, text)))
    if len(numbers) % 2 or re.search(r"[^\s,;()\[\]|]", re.sub(_NUMBER, "", text)):
        raise ValueError(f'points is "{text}"; write pairs such as "10 20; 90 20; 50 80".')
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _compute_corners(row: Mapping[str, Any], shape: str) -> list[Point]:
    match row:
        case {"left": left, "top": top, "right": right, "bottom": bottom}:
            return [(left, top), (right, bottom)]
        case {"left": left, "top": top, "width": width, "height": height}:
            return [(left, top), (left + width, top + height)]
        case {"centre_x": x, "centre_y": y, "width": width, "height": height}:
            return [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
        case {"centre_x": x, "centre_y": y, "radius": radius} | {"x": x, "y": y, "radius": radius}:
            return [(x - radius, y - radius), (x + radius, y + radius)]
        case {"x": _, "y": _}:
            raise ValueError(
                "x and y could be a corner or the centre. "
                "Rename them to left and top, or centre_x and centre_y."
            )
    required_columns = (
        "left, top, right and bottom; or width and height, with left and top or with centre_x and centre_y"
    )
    raise ValueError(f"this {shape} needs {'points' if shape == 'polygon' else required_columns}.")
