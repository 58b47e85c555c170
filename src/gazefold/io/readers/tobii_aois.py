"""Tobii's AOI columns, one per AOI: 1 is a hit, 0 a miss, and -1 or an empty cell an inactive AOI."""

import re
from collections import defaultdict
from itertools import compress

import numpy as np
import polars as pl

from gazefold._utils.frames import mark_changes
from gazefold.io.readers.stimulus_names import MEDIA_SUFFIX
from gazefold.io.table import Table

# "AOI hit [media - name]" in Pro Lab, "AOI[name]Hit" in Studio.
_AOI_COLUMN = re.compile(r"aoi hit \[(.+)\]|aoi ?\[(.+)\] ?hit(?:[._]\d+)?", re.IGNORECASE)
# An AOI that is active on so few rows of a presentation, such as its last, has no measurable dwell time.
_MAX_STRAY_ROWS = 2
_HIT_COLUMNS = "^hit .*$"


def find_hit_roles(table: Table) -> dict[str, int]:
    return {
        f"hit {index}": index for index, name in enumerate(table.names) if _AOI_COLUMN.fullmatch(name.strip())
    }


def parse_boolean_hits(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace the TRUE and FALSE that R and spreadsheets write."""
    return rows.with_columns(
        hits.str.to_lowercase().replace({"true": "1", "false": "0"})
        for hits in rows.select(pl.col(_HIT_COLUMNS))
        if hits.dtype == pl.String
    )


def _parse_aoi_names(table: Table) -> dict[str, str]:
    """Return the AOI name by role. Both Pro Lab's media name and the AOI name may contain " - "."""
    stimuli = sorted(table.unique_values.get("stimulus", ()), key=len, reverse=True)
    media_prefix = re.compile(
        f"(?:{'|'.join([*map(re.escape, stimuli), f'.*?{MEDIA_SUFFIX}', '.*?'])}) - (?=.)", re.IGNORECASE
    )
    names = {}
    for role, index in find_hit_roles(table).items():
        if header := _AOI_COLUMN.fullmatch(table.names[index].strip()):
            prefix = header[1] and media_prefix.match(header[1])
            names[role] = header[2] or header[1][prefix.end() if prefix else 0 :]
    return names


def _find_active_runs(rows: pl.DataFrame, roles: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each stimulus presentation, and a mask of shape (roles, presentations)."""
    starts = np.flatnonzero(mark_changes(rows, ["stimulus"] if "stimulus" in rows else []))
    edges = np.append(starts, rows.height)
    active_counts = np.diff([(rows[role] >= 0).arg_true().to_numpy().searchsorted(edges) for role in roles])
    return starts, active_counts > np.minimum(_MAX_STRAY_ROWS, np.diff(edges) / 2)


def select_innermost_aoi(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Add `aoi`. Among overlapping AOIs, select the one with the fewest hits, such as the eyes in a face."""
    if not (names := _parse_aoi_names(table)) or rows.is_empty():
        return rows
    starts, is_active = _find_active_runs(rows, list(names))
    hit_indices = []
    for role, is_run_active in zip(names, is_active, strict=True):
        indices = (rows[role] == 1).arg_true().to_numpy()
        hit_indices.append(indices[is_run_active[np.searchsorted(starts, indices, side="right") - 1]])
    aoi_indices = np.full(rows.height, len(names))
    for index in reversed(np.argsort(list(map(len, hit_indices)), kind="stable")):
        aoi_indices[hit_indices[index]] = index
    return rows.with_columns(aoi=pl.Series([*names.values(), None])[aoi_indices])


def list_active_aois(rows: pl.DataFrame, table: Table) -> dict[str, list[str]]:
    """Return the names of the AOIs that are active in any presentation, by stimulus."""
    if "stimulus" not in rows or not (names := _parse_aoi_names(table)) or rows.is_empty():
        return {}
    starts, is_active = _find_active_runs(rows, list(names))
    active_aois: dict[str, set[str]] = defaultdict(set)
    for stimulus, is_aoi_active in zip(rows["stimulus"][starts], is_active.T, strict=True):
        active_aois[stimulus].update(compress(names.values(), is_aoi_active))
    return {stimulus: sorted(aois) for stimulus, aois in active_aois.items() if stimulus}
