"""The choices and the previews of the set-up forms."""

from collections import Counter
from pathlib import Path, PurePosixPath
from typing import TypedDict

import polars as pl

from gazefold.config.patterns import get_name_variants
from gazefold.config.study import Study
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.exceptions import InputError
from gazefold.io.discovery.inventory import list_files
from gazefold.io.file_patterns import find_files
from gazefold.io.source_file import SourceFile
from gazefold.io.table import find_closest_table
from gazefold.preprocessing.stimulus_images import STIMULUS_SUFFIXES, StimulusImageIndex
from gazefold.workbench.study_data import StudyData

_PREVIEW_ROW_COUNT = 6
_MAX_LEVEL_COUNT = 20
_MAX_SHEET_COUNT = 40
_MAX_MESSAGE_COUNT = 20
_SHEET_SUFFIXES = {".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".ods"}
_PREVIEW_COLUMNS = (
    "participant",
    "visit",
    "trial",
    "stimulus",
    "time_ms",
    "start_ms",
    "duration_ms",
    "x_px",
    "y_px",
    "aoi",
)


class SheetPreview(TypedDict):
    columns: list[str]
    rows: list[tuple[str | None, ...]]
    levels: dict[str, list[str]]


class RecordingPreview(TypedDict):
    columns: list[str]
    rows: list[tuple[str | float | None, ...]]
    participant_count: int
    trial_count: int
    screens: list[tuple[float, float]]
    px_per_deg: float | None
    messages: list[str]
    # File names, by display name.
    files: dict[str, str]
    picture_error: str | None
    picture_pattern: str | None


def list_sheet_names(directory: Path) -> list[str]:
    names = [name for name in list_files(directory) if Path(name).suffix.lower() in _SHEET_SUFFIXES]
    return sorted(names, key=lambda name: name.count("/"))[:_MAX_SHEET_COUNT]


def preview_sheet(path: Path) -> SheetPreview:
    """Return a sheet's first rows as text, and the values of each column that could contain groups."""
    table = find_closest_table(SourceFile(path))
    indices = [index for index in sorted(table.column_indices.values()) if table.names[index].strip()]
    rows = table.read_columns({str(index): index for index in indices}).select(map(str, indices))
    headers = [table.names[index].strip() for index in indices]
    return {
        "columns": headers,
        "rows": rows.head(_PREVIEW_ROW_COUNT).rows(),
        "levels": {
            header: column.drop_nulls().unique().sort().to_list()
            for header, column in zip(headers, rows, strict=True)
            if column.n_unique() <= _MAX_LEVEL_COUNT
        },
    }


def read_export_headers(study: Study, pattern: str) -> list[str]:
    """Return the column names of the first export, or none if it is not a table."""
    path = find_files(study, pattern)[0].path
    try:
        return [name for name in find_closest_table(SourceFile(path, head_only=True)).names if name.strip()]
    except InputError:
        return []


def preview_recordings(data: StudyData, study: Study) -> RecordingPreview:
    """Return the first parsed rows, the frequent messages, and the stimuli with their files."""
    trial = data.trials.head(1)
    table_name = "samples" if "samples_count" in trial and trial["samples_count"][0] else "fixations"
    rows = data.select_rows(table_name, trial)
    assert rows is not None
    has_positions = trial["position_unit"][0] != NO_POSITION_UNIT
    columns = [
        name
        for name in _PREVIEW_COLUMNS
        if name in rows and (has_positions if name.endswith("px") else rows[name].count())
    ]
    messages = (
        data.tables["messages"]["text"] if "messages" in data.tables else pl.Series([], dtype=pl.String)
    )
    try:
        images, picture_error = StimulusImageIndex(study), None
    except InputError as error:
        images, picture_error = StimulusImageIndex(Study()), str(error)
    return {
        "columns": columns,
        "rows": rows.select(columns).head(_PREVIEW_ROW_COUNT).rows(),
        "participant_count": data.trials["participant"].n_unique(),
        "trial_count": data.trials.height,
        "screens": sorted({display.screen_size for display in data.displays if display.screen_size}),
        "px_per_deg": data.trials.select(pl.median("px_per_deg")).item(),
        "messages": messages.value_counts(sort=True).head(_MAX_MESSAGE_COUNT)[:, 0].to_list(),
        "files": {
            display.name: path.name
            for display in data.displays
            if (path := images.find_image(*display.stimulus_names))
        },
        "picture_error": picture_error,
        "picture_pattern": None
        if study.stimuli.pictures
        else _suggest_picture_pattern(data, study.path.parent),
    }


def _suggest_picture_pattern(data: StudyData, directory: Path) -> str | None:
    """Return a pattern for the directory with the most files that are named after a stimulus."""
    names = {name for display in data.displays for name in filter(None, display.stimulus_names)}
    variants = {variant for name in names for variant in get_name_variants(name)}
    counts = Counter(
        path.parent
        for path in map(PurePosixPath, list_files(directory))
        if path.suffix.lower() in STIMULUS_SUFFIXES and not variants.isdisjoint(get_name_variants(path.name))
    )
    return next((str(parent / "*") for parent, _ in counts.most_common(1)), None)
