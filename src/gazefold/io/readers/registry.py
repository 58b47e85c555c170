"""Discovery of readers through the `gazefold.readers` entry point, and format detection."""

import logging
from collections.abc import Iterable
from functools import cache

from gazefold._utils.plugins import find_entry_points
from gazefold.io.raw_recording import RawRecording, ReadOptions, RecordingKind
from gazefold.io.readers.base import Reader
from gazefold.io.readers.table_conversion import read_table
from gazefold.io.readers.tabular import CustomFixationReader, TableReader, has_gaze_roles
from gazefold.io.readers.unsupported import make_unsupported_error
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_table, iter_tables, require_table

logger = logging.getLogger(__name__)


@cache
def get_readers() -> tuple[Reader, ...]:
    """Return an instance of each registered reader, in detection order."""
    readers = (entry_point.load()() for entry_point in find_entry_points("gazefold.readers").values())
    return tuple(sorted(readers, key=lambda reader: reader.detection_order))


def detect_reader(file: SourceFile, tables: Iterable[Table] | None = None) -> Reader | None:
    """Return the reader for the format of `file`, or None. `tables` restricts the candidate headers."""
    table_readers = []
    for reader in get_readers():
        if isinstance(reader, TableReader):
            table_readers.append(reader)
        elif reader.can_read(file):
            return reader
    # One shared pass stops at the first recognized header; `can_read` would scan 200 lines per reader.
    headers = (table for table in tables or iter_tables(file) if table.is_header)
    return next(
        (reader for table in headers for reader in table_readers if reader.matches_header(table)), None
    )


def read_recording(file: SourceFile, options: ReadOptions, kind: RecordingKind = "samples") -> RawRecording:
    """Read `file` with the detected reader, or as rows of `kind` by the study file's `columns`."""
    settings = options.settings
    headers = list(settings.columns.values())
    is_mapped = has_gaze_roles([*settings.columns, *(["time"] if settings.rate_hz else [])], kind)
    table = find_table(file, lambda table: all(name in table for name in headers)) if is_mapped else None
    reader = detect_reader(file, [table] if table else None)
    is_deferring = isinstance(reader, TableReader) and reader.defers_to_columns
    if reader and not (is_mapped and (reader.kind != kind or is_deferring)):
        logger.debug("Reading %s as %s", file.path, reader.name)
        return reader.read(file, options)
    if is_mapped and file.pages:
        logger.debug("Reading %s with the column mapping %s", file.path, settings.columns)
        custom_reader = TableReader() if kind == "samples" else CustomFixationReader()
        recording = read_table(table or require_table(file, headers), custom_reader, options)
        if reader and is_deferring and reader.tracker != custom_reader.tracker:
            recording.notes.append(
                f'Files are read by `columns` alone. Without that, the rules of "{reader.name}" apply.'
            )
        return recording
    raise make_unsupported_error(file, settings.columns, kind)
