"""Merging of a study's `[[measures]]` tables into one row per participant and visit."""

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.measures import MeasureSource
from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.core.exclusions import Exclusion, ExclusionCode, count_exclusions
from gazefold.exceptions import InputError, format_quoted_list, make_row_error
from gazefold.io.file_patterns import MatchedFile
from gazefold.io.measure_table import read_measure_table
from gazefold.io.source_file import SourceFile
from gazefold.io.table import require_table
from gazefold.preprocessing.loading.participant_ids import IdNormalizer
from gazefold.preprocessing.loading.sources import FileFinder, find_source_files
from gazefold.preprocessing.result import PreprocessingResult

_KEY = ["participant", "visit"]


def load_measures(
    study: Study, normalize_id: IdNormalizer, file_finder: FileFinder = find_source_files
) -> PreprocessingResult:
    """Build the `measures` table. Raise InputError if a participant's visit has two values of a measure."""
    data, tables = PreprocessingResult(), []
    for source in study.measures:
        for file in file_finder(study, source):
            values, data = _read_values(study, source, file, normalize_id, data)
            tables.append(values)
    if not tables:
        return data
    all_values = pl.concat(tables)
    values = all_values.drop_nulls("value").unique(
        [*_KEY, "measure", "value"], keep="first", maintain_order=True
    )
    _require_single_values(values)
    measures = values.pivot("measure", index=_KEY, values="value").sort(_KEY)
    empty_rows = (
        all_values.select(_KEY)
        .unique(maintain_order=True)
        .join(measures, _KEY, "anti", nulls_equal=True, maintain_order="left")
    )
    exclusions = count_exclusions(empty_rows, "row", "no value of any measure", ExclusionCode.NO_DATA)
    return data.merge_result(PreprocessingResult(Recordings(measures=measures), tuple(exclusions)))


def _read_values(
    study: Study,
    source: MeasureSource,
    file: MatchedFile,
    normalize_id: IdNormalizer,
    data: PreprocessingResult,
) -> tuple[pl.DataFrame, PreprocessingResult]:
    """Return one row per cell of the file's measures, and `data` with the log of reading it."""
    sheets = [settings for _, settings in study.participants.list_sheets()] if study.participants else []
    sheet = sheets[0] if sheets else None
    headers = {str(role): header for role, header in source.columns.items()}
    if "participant" not in headers and "participant" not in file.captured:
        headers["participant"] = sheet.id if sheet else "participant"
    source_file = SourceFile(file.path)
    table = require_table(source_file, list(headers.values()))
    if sheet and sheet.visit and sheet.visit in table and "visit" not in file.captured:
        headers.setdefault("visit", sheet.visit)
    totals_count = table.drop_totals()
    # The sheet's columns are never features: a numeric label among the scores would be label leakage.
    sheet_headers = [header for settings in sheets for header in settings.list_assigned_columns()]
    parsed = read_measure_table(table, headers, sheet_headers)
    participant_ids, visits = (
        parsed.rows[role].to_list() if role in headers else [file.captured.get(role)] * parsed.rows.height
        for role in _KEY
    )
    if None in participant_ids:
        row_number = parsed.rows["row"][participant_ids.index(None)]
        raise make_row_error(file.path, row_number, f"{headers['participant']} is empty, but the row is not.")
    rows = parsed.rows.with_columns(
        participant=pl.Series([normalize_id(str(name), file) for name in participant_ids], dtype=pl.String),
        visit=pl.Series([visit and normalize_identifier(visit) for visit in visits], dtype=pl.String),
        file=pl.lit(str(file.path)),
    )
    values = rows.unpivot(index=[*_KEY, "file", "row"], variable_name="measure", value_name="value")
    skipped = format_quoted_list(parsed.skipped_headers, conjunction="and")
    note = f"Columns that contain text or describe participants are not measures: {skipped}."
    return values, data.extend_log(
        [Exclusion("row", "a row of totals", totals_count)] if totals_count else [],
        [note] if skipped and note not in data.notes else [],
        {file.path: source_file.checksum},
    )


def _require_single_values(values: pl.DataFrame) -> None:
    conflicts = values.filter(pl.len().over(*_KEY, "measure") > 1).sort(*_KEY, "measure", maintain_order=True)
    if conflicts.height:
        first, second = conflicts.head(2).to_dicts()
        location = f"row {first['row']}" + ("" if first["file"] == second["file"] else f" of {first['file']}")
        hint = (
            "" if first["visit"] else " If the rows are visits, name their column with `visit` in `columns`."
        )
        raise InputError(
            f'{second["file"]}, row {second["row"]}: participant "{first["participant"]}" has '
            f"{first['measure']} {second['value']:g}, but {first['value']:g} in {location}.{hint}"
        )
