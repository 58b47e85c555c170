"""The protocol that every reader implements."""

from typing import Protocol

from gazefold.io.raw_recording import RawRecording, ReadOptions, RecordingKind
from gazefold.io.source_file import SourceFile


class Reader(Protocol):
    """Parser of one export format.

    Register a subclass under the ``gazefold.readers`` entry point. It is instantiated once, without
    arguments, and called from several threads. For a delimited table, subclass `TableReader`.

    Attributes
    ----------
    name : str
        Name of the format, as `gazefold init` prints it.
    tracker : str, default "table"
        Name of the vendor, for the ``tracker`` column of the trials table.
    kind : {"samples", "fixations"}, default "samples"
        Type of row that the format contains.
    suffixes : tuple of str, default ()
        Lowercase file suffixes, such as ``".acme"``, that directory scans check in addition to those of
        text files and workbooks.
    detection_order : int, default 0
        Readers are tried in ascending order. The built-in readers have positive values.
    """

    name: str
    tracker: str = "table"
    kind: RecordingKind = "samples"
    suffixes: tuple[str, ...] = ()
    detection_order: int = 0

    def can_read(self, file: SourceFile) -> bool:
        """Return whether `file` has this format. Only its first 256 KiB may have been loaded."""
        ...

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        """Parse `file`, raising `InputError` if its content is invalid."""
        ...
