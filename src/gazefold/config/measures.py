"""`[[measures]]`: tables of ready-made scores."""

from typing import Literal

from gazefold.config.sources import FileSource


class MeasureSource(FileSource):
    """Tables with one row per participant or visit. Every numeric column outside `columns` is a measure."""

    columns: dict[Literal["participant", "visit"], str] = {}
    """The headers of the identifiers. One that is not named here comes from `files`, or else from the column
    that `[participants]` names.
    """
