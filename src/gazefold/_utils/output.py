"""Serialization of results as CSV and JSON, and safe file names."""

import json
import math
import re
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pathvalidate import sanitize_filename
from pydantic import BaseModel

_FORMULA_PATTERN = r"^([=@\t\r]|[+-].*[^\d.])"


def sanitize_file_name(name: str, max_bytes: int = 100) -> str:
    """Convert user text to a file name that is valid on every platform, visible and safe in a URL."""
    file_name = re.sub(r"[^\w.-]+", "-", name).strip(".")
    return sanitize_filename(file_name, replacement_text="-", max_len=max_bytes) or "-"


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    escaped = table.with_columns(pl.col(pl.String).str.replace(_FORMULA_PATTERN, "'${1}"))
    return escaped.rename(lambda header: re.sub(_FORMULA_PATTERN, r"'\1", header))


def write_csv(table: pl.DataFrame, path: Path) -> None:
    escape_formulas(table.with_columns(pl.col(pl.List(pl.String)).list.join("; "))).write_csv(path)


def write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(to_json_compatible(value), indent=1, ensure_ascii=False), encoding="utf-8")


def to_json_compatible(value: Any) -> Any:
    """Convert to JSON types. Data frames become lists of rows, and NaN becomes null."""
    match value:
        case pl.DataFrame():
            return to_json_compatible(value.to_dicts())
        case BaseModel():
            return to_json_compatible(value.model_dump())
        case np.ndarray() | np.generic():
            return to_json_compatible(value.tolist())
        case dict():
            return {str(key): to_json_compatible(item) for key, item in value.items()}
        case list() | tuple():
            return [to_json_compatible(item) for item in value]
        case float() if not math.isfinite(value):
            return None
        case date() | Path():
            return str(value)
    return value
