"""Conversion of a delimited table to a `RawRecording`, through the hooks of its `TableReader`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

import polars as pl

from gazefold._utils.frames import assign_columns, mark_changes
from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.sources import GazeSource
from gazefold.exceptions import make_row_error
from gazefold.io.numbers import GarbledCells, make_garbled_cell_error
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers.events import extract_fixations
from gazefold.io.readers.eyes import EVENT_TYPES, EYE_PREFIXES, strip_eye_prefix
from gazefold.io.readers.finalization import finalize_recording
from gazefold.io.readers.roles import exclude_rows, get_role_column, recode_role
from gazefold.io.readers.stimulus_names import assign_stimuli_from_messages
from gazefold.io.readers.units import MS_PER_UNIT, UNIT_NAMES, convert_to_ms, infer_time_unit, parse_time_unit
from gazefold.io.readers.variables import VARIABLE_PREFIX, extract_variables
from gazefold.io.segmentation import IDENTIFIER_COLUMNS
from gazefold.io.table import Table
from gazefold.io.truncation import TRUNCATED_LINE

if TYPE_CHECKING:
    from gazefold.io.readers.tabular import TableReader

GARBLED_ROW = "garbled, with text in place of a number"
# More garbled rows than this indicate a wrong column or an unknown code for lost gaze.
_MAX_GARBLED_FRACTION = 0.02
_NUMERIC_ROLES = {
    "time", "start", "end", "duration", "order", "x", "y", "pupil", "pupil_x", "pupil_y",
    "dispersion_x", "dispersion_y", "event_index", "tracking_ratio",
}  # fmt: skip


def read_table(table: Table, reader: TableReader, options: ReadOptions) -> RawRecording:
    """Read the rows of `table` by the roles of `reader`, as overridden in `options`."""
    settings = options.settings
    roles = _resolve_roles(table, reader, settings)
    numeric_roles = [
        role
        for role in roles
        if strip_eye_prefix(role).split()[0] in (*_NUMERIC_ROLES, *reader.numeric_roles)
    ]
    recording = RawRecording(
        reader.tracker, reader.kind, pl.DataFrame(), device=reader.device, rate_hz=settings.rate_hz
    )
    recording.dropped[TRUNCATED_LINE] = table.drop_truncated_line()
    recording.dropped["a row of totals"] = table.drop_totals()
    is_untimed = reader.kind == "samples" and "time" not in roles
    # Without timestamps, an empty row is a lost sample and must advance the clock.
    keep_empty_rows = is_untimed and roles.keys().isdisjoint(IDENTIFIER_COLUMNS)
    flags = [role for role in numeric_roles if role.split()[0] in reader.flag_roles]
    rows = table.read_columns(roles, numeric_roles, reader.missing_marker, keep_empty_rows, flags)
    rows = reader.prepare_rows(recording, table, rows)
    headers = {role: table.names[roles[role]].strip() for role in numeric_roles}
    rows, messages = _parse_rows(rows, headers, table, reader, settings, recording)
    scales = _resolve_time_scales(rows, table, roles, reader, settings, recording.notes)
    if messages is not None:
        recording.messages = messages.with_columns(
            time_ms=convert_to_ms(pl.col("time"), scales["time"])
        ).drop("time")
    reader.read_metadata(recording, table, rows)
    converted = (convert_to_ms(pl.col(role), scale) for role, scale in scales.items() if scale != 1)
    rows = rows.with_columns(*_normalize_categories(table, reader, settings.valid), *converted)
    if is_untimed and settings.rate_hz:
        rows = _add_sample_times(rows, settings.rate_hz)
    rows = reader.derive_roles(rows, table)
    if reader.messages_name_stimuli and recording.messages is not None and "stimulus" not in recording.names:
        rows = assign_stimuli_from_messages(recording.messages, rows)
    if reader.kind == "fixations":
        rows = _convert_to_fixations(rows, table, recording.dropped)
    rows, recording.variables = extract_variables(rows, are_configured=settings.variables is not None)
    rows = _flag_open_eyes(rows)
    return finalize_recording(recording, rows, options, reader.units, reader.lost, reader.origin)


def _resolve_roles(table: Table, reader: TableReader, settings: GazeSource) -> dict[str, int]:
    """Return the column index by role. A configured column replaces the format's columns for both eyes."""
    configured_roles = {
        str(role): table.get_column_index(header) for role, header in settings.columns.items()
    }
    roles = {
        role: index
        for role, index in reader.find_roles(table).items()
        if strip_eye_prefix(role) not in configured_roles
    } | configured_roles
    variables = reader.find_variables(table) if settings.variables is None else settings.variables
    return roles | {VARIABLE_PREFIX + name: table.get_column_index(name) for name in variables}


def _parse_rows(
    all_rows: pl.DataFrame,
    headers: Mapping[str, str],
    table: Table,
    reader: TableReader,
    settings: GazeSource,
    recording: RawRecording,
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return the gaze rows and the messages, with the numeric roles in `headers` parsed."""
    garbled_cells: GarbledCells = {}

    def parse_role(rows: pl.DataFrame, role: str) -> pl.Series:
        if isinstance(settings.lost, str) and rows[role].dtype == pl.String:
            rows = rows.with_columns(pl.col(role).replace(settings.lost, None))
        return table.parse_numbers(rows, role, headers[role], garbled_cells)

    messages = None
    if "time" in headers and (text := reader.extract_messages(table, all_rows)) is not None:
        identifiers = (name for name in IDENTIFIER_COLUMNS if name in all_rows)
        messages = all_rows.select("row", *identifiers, "time", text=text).drop_nulls("text")
        messages = messages.with_columns(parse_role(messages, "time"))
        if reader.message_separator:
            messages = messages.with_columns(pl.col("text").str.split(reader.message_separator)).explode(
                "text"
            )
            messages = messages.with_columns(pl.col("text").str.strip_chars()).filter(pl.col("text") != "")

    def get_garbled_mask() -> dict[str, pl.Expr]:
        return {GARBLED_ROW: pl.col("row").is_in(list(garbled_cells))} if garbled_cells else {}

    rows = exclude_rows(
        all_rows, get_garbled_mask() | reader.get_exclusion_masks(table, all_rows), recording.dropped
    )
    rows = assign_columns(rows, (parse_role(rows, role) for role in headers))
    if garbled_cells:
        row_number = min(garbled_cells)
        error = make_garbled_cell_error(table.file.path, row_number, *garbled_cells[row_number])
        if len(garbled_cells) > _MAX_GARBLED_FRACTION * all_rows.height:
            raise error
        first_cause = str(error).replace(str(table.file.path), table.file.path.name, 1)
        recording.notes.append(f"{first_cause} Rows like this were excluded: {len(garbled_cells):,}.")
    masks = get_garbled_mask()
    if (role := next((role for role in ("time", "duration", "end") if role in headers), None)) and rows[
        role
    ].has_nulls():
        masks[f"no {role}"] = pl.col(role).is_null()
    return exclude_rows(rows, masks, recording.dropped), messages


def _flag_open_eyes(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each eye's `open` role. An eye without an event of its own blinks with the other eye."""
    event_roles = {eye: f"{eye}event" for eye in EYE_PREFIXES if f"{eye}event" in rows}
    return rows.with_columns(
        pl.coalesce(role, *event_roles.values()).ne_missing("blink").alias(f"{eye}open")
        for eye, role in event_roles.items()
    )


def _add_sample_times(rows: pl.DataFrame, rate_hz: float) -> pl.DataFrame:
    """Derive times from the row numbers, starting at 0 in each trial."""
    is_start = pl.Series(mark_changes(rows, [name for name in IDENTIFIER_COLUMNS if name in rows]))
    first_row = pl.when(is_start).then("row").forward_fill()
    return rows.with_columns(time=convert_to_ms((pl.col("row") - first_row).cast(pl.Float64), 1000 / rate_hz))


def _resolve_time_scales(
    rows: pl.DataFrame,
    table: Table,
    roles: Mapping[str, int],
    reader: TableReader,
    settings: GazeSource,
    notes: list[str],
) -> dict[str, float]:
    """Return ms per unit of each time role, from the study file, header, format or sampling interval."""
    units: dict[str, str] = {}
    for role in (role for role in ("time", "start", "end", "duration") if role in roles):
        header, is_configured = table.names[roles[role]].strip(), role in settings.columns
        fixed_unit = None if is_configured else reader.time_units.get(role)
        stated_unit = (None if fixed_unit else settings.units.time) or parse_time_unit(header) or fixed_unit
        default_unit = (
            "ms" if is_configured and not reader.columns else None if is_configured else reader.units.time
        )
        unit = stated_unit or default_unit
        if role == "time" and (reader.kind == "samples" or not unit):
            unit = infer_time_unit(rows["time"], stated_unit, default_unit, table.file.path, header)
            if unit != (stated_unit or default_unit or "ms"):
                notes.append(f'"{header}" states no unit; by its steps it is in {UNIT_NAMES[unit]}.')
        units[role] = unit or units.get("time", "ms")
    return {role: MS_PER_UNIT[unit] for role, unit in units.items()}


def _normalize_categories(table: Table, reader: TableReader, valid: Collection[str]) -> list[pl.Expr]:
    """Recode events, AOIs, stimuli and validity flags to vendor-independent values."""
    valid_keys = set(map(normalize_identifier, valid or reader.valid))
    events = {event: event for event in EVENT_TYPES} | {"visual": "fixation"}  # SMI's "Visual Intake"
    recodings: dict[str, Callable[[str], object]] = {
        "event": lambda text: events.get(text.casefold().split()[0]),
        "aoi": lambda text: None if text.casefold() in reader.null_aoi_names else text,
        "valid": lambda text: normalize_identifier(text) in valid_keys,
    }
    types = {"valid": pl.Boolean(), "event": pl.Enum(EVENT_TYPES)}
    if reader.null_stimulus_names:
        recodings["stimulus"] = lambda text: None if text.casefold() in reader.null_stimulus_names else text
    return [
        recode_role(
            table, role, recodings[strip_eye_prefix(role)], types.get(strip_eye_prefix(role), pl.String())
        )
        for role in table.unique_values
        if strip_eye_prefix(role) in recodings
    ]


def _convert_to_fixations(rows: pl.DataFrame, table: Table, dropped: Counter[str]) -> pl.DataFrame:
    if "time" in rows:
        rows = rows.drop("time") if "start" in rows else rows.rename({"time": "start"})
    if "duration" not in rows:
        rows = rows.with_columns(duration=pl.col("end") - pl.col("start"))
    elif "start" not in rows:
        rows = rows.with_columns(start=get_role_column(rows, "end").cast(pl.Float64) - pl.col("duration"))
    if "event" in rows:
        rows, exclusion_counts = extract_fixations(rows)
        dropped.update(exclusion_counts)
    rows = exclude_rows(rows, {"no duration": pl.col("duration").is_null()}, dropped)
    if len(negative_rows := rows["row"].filter(rows["duration"] < 0)):
        raise make_row_error(table.file.path, negative_rows[0], "the fixation's duration is negative.")
    return rows
