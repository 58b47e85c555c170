"""Base class for readers of delimited tables, which are defined by a column mapping and a few hooks."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import final

import polars as pl

from gazefold.config.sources import Device, Origin, Units
from gazefold.exceptions import InputError
from gazefold.io.headers import find_column
from gazefold.io.raw_recording import RawRecording, ReadOptions, RecordingKind
from gazefold.io.readers.base import Reader
from gazefold.io.readers.eyes import find_gaze_eyes, strip_eye_prefix
from gazefold.io.readers.table_conversion import read_table
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_table


class TableReader(Reader):
    """Reader of a delimited table or worksheet, defined by class attributes.

    Attributes
    ----------
    columns : mapping of str to str
        Header pattern of each role, such as ``time``, ``x``, ``left_x`` or ``valid``. ``|`` separates
        alternatives in order of preference and ``*`` matches any text. Case, spaces and punctuation are
        ignored. Roles that a file lacks are omitted.
    units : Units, default unspecified
        Default units. An unspecified time unit is inferred from the header or the sampling interval.
    time_units : mapping of str to str, default empty
        Fixed time unit of individual roles.
    lost : tuple of float, default (0.0, -1.0)
        An eye is lost if both coordinates equal one of these values.
    missing_marker : str, default "-"
        Text of a missing numeric cell.
    numeric_roles : collection of str, default empty
        Format-specific roles to parse as numbers.
    flag_roles : collection of str, default empty
        The `numeric_roles` that hold small integers, and are stored in one byte each.
    valid : collection of str, default empty
        Validity flags of a tracked eye.
    null_aoi_names, null_stimulus_names : collection of str, default ("-", ".") and empty
        Lowercase values that denote no AOI and no stimulus.
    messages_name_stimuli : bool, default False
        If there is no stimulus column, take stimuli from messages that are media file names.
    message_separator : str or None, default None
        Separator between several messages in one cell.
    origin : {"top-left", "bottom-left", "center"} or None, default None
        Origin of the positions. None is the top left corner, or the center for positions in degrees.
    device : {"screen", "webcam", "head-mounted"}, default "screen"
        Type of tracker.
    defers_to_columns : bool, default False
        If the study file's ``columns`` name the times and the gaze, read the file as a custom table.
    """

    name = "a custom table"
    columns: Mapping[str, str] = {}
    units = Units()
    time_units: Mapping[str, str] = {}
    lost: tuple[float, ...] = (0.0, -1.0)
    missing_marker = "-"
    numeric_roles: Collection[str] = ()
    flag_roles: Collection[str] = ()
    valid: Collection[str] = ()
    null_aoi_names: Collection[str] = ("-", ".")
    null_stimulus_names: Collection[str] = ()
    messages_name_stimuli = False
    message_separator: str | None = None
    origin: Origin | None = None
    device: Device = "screen"
    defers_to_columns = False

    @final
    def can_read(self, file: SourceFile) -> bool:
        """Return whether a line of `file` satisfies `matches_header`."""
        return find_table(file, self.matches_header) is not None

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        """Parse the table below the first line that satisfies `matches_header`."""
        if (table := find_table(file, self.matches_header)) is None:
            raise InputError(f'{file.path} has no header of the format "{self.name}".')
        return read_table(table, self, options)

    def find_roles(self, table: Table) -> dict[str, int]:
        """Return the column index of each role that `table` contains."""
        return dict(_match_roles(self, tuple(table.names)))

    def matches_header(self, table: Table) -> bool:
        """Return whether `table` has this format's columns for time and gaze."""
        return _has_required_roles(self, tuple(table.names))

    def find_variables(self, table: Table) -> list[str]:
        """Return the headers of possible trial variables. Those that are constant in each trial are kept."""
        return []

    def prepare_rows(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Transform the rows before any is excluded. Numeric roles may still be text."""
        return rows

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        """Return masks of the rows that are not gaze, by reason. Numeric roles may still be text."""
        return {}

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        """Return the message text of each row, null where there is none."""
        return pl.col("message") if "message" in rows else None

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        """Compute the common roles from format-specific ones. Numbers are parsed and times are in ms."""
        return rows

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        """Store file-level metadata, such as the participant ID and the screen, in `recording`."""


class CustomFixationReader(TableReader):
    """Reader of a fixation table whose columns are all configured in the study file."""

    kind = "fixations"


@lru_cache(maxsize=256)
def _match_roles(reader: TableReader, names: tuple[str, ...]) -> dict[str, int]:
    indices = {role: find_column(names, headers) for role, headers in reader.columns.items()}
    return {role: index for role, index in indices.items() if index is not None}


@lru_cache(maxsize=256)
def _has_required_roles(reader: TableReader, names: tuple[str, ...]) -> bool:
    roles = _match_roles(reader, names)
    return has_gaze_roles(roles, reader.kind) and (
        bool(find_gaze_eyes(roles)) or not find_gaze_eyes(reader.columns)
    )


def has_gaze_roles(roles: Collection[str], kind: RecordingKind) -> bool:
    """Return whether `roles` has times, and either positions or only AOIs."""
    has_duration = "duration" in roles or ("start" in roles and "end" in roles)
    has_only_aois = {"x", "y", "aoi"} & set(map(strip_eye_prefix, roles)) == {"aoi"}
    return bool(find_gaze_eyes(roles) or has_only_aois) and (
        "time" in roles if kind == "samples" else has_duration
    )
