"""The input options and the output of a reader."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from gazefold._utils.frames import drop_columns, gather_rows
from gazefold.config.sources import Device, GazeSource, Screen

RecordingKind = Literal["samples", "fixations"]


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading one file.

    Attributes
    ----------
    settings : GazeSource
        The ``[[gaze]]`` or ``[[fixations]]`` table that matched the file.
    screen : Screen, default unknown
        The study's screen, overridden by the values in `settings`.
    as_written : bool, default False
        Add the ``written_*`` columns, which average the eyes without masking lost samples.
    """

    settings: GazeSource
    screen: Screen = field(default_factory=Screen)
    as_written: bool = False


@dataclass
class RawRecording:
    """Gaze data of one file, with the eyes merged, before segmentation into trials.

    Attributes
    ----------
    tracker : str
        Name of the vendor.
    kind : {"samples", "fixations"}
        Type of the rows.
    rows : polars.DataFrame
        In file order: ``row`` (row number), ``x_px`` and ``y_px`` (null where tracking is lost), and
        ``time_ms`` for samples or ``start_ms`` and ``duration_ms`` for fixations. The text columns
        ``participant``, ``visit``, ``trial`` and ``stimulus`` are optional. A change in any of them, or in
        an optional ``block`` column, starts a trial.
    messages : polars.DataFrame or None, default None
        ``row``, ``time_ms``, ``text`` and any of the identifier columns.
    names : dict of str to str, default empty
        Identifiers that apply to the whole file, such as a participant ID from its header.
    screen : Screen, default unknown
        Screen geometry stated in the file.
    rate_hz : float or None, default None
        Sampling rate stated in the file. Timestamps are never derived from it.
    position_unit : str, default "px"
        Unit of ``x_px`` and ``y_px`` if they cannot be converted to pixels. ``"none"`` denotes a table
        with AOI hits only, whose positions are null and whose samples have a Boolean ``tracked`` column.
    is_stimulus_relative : bool, default False
        Whether positions start at the top left corner of the stimulus rather than of the screen.
    device : {"screen", "webcam", "head-mounted"}, default "screen"
        Type of tracker. Head-mounted gaze that is mapped to a surface is ``"screen"``.
    variables : polars.DataFrame or None, default None
        ``row``, ascending, and a text column for each trial variable. A value applies from its ``row`` on.
    setup : polars.DataFrame or None, default None
        Like `variables`, with any of ``eyes`` (``"left"``, ``"right"`` or ``"both"``) and
        ``calibration_error_deg``, the mean error that the tracker's validation measured.
    active_aois : dict of str to list of str, default empty
        Names of the vendor's AOIs that exist on each stimulus, hit or not, where the export states them.
    excluded_stimuli : dict of str to str, default empty
        Exclusion reason of each stimulus that the vendor's software inserts, such as its calibration.
    dropped : collections.Counter, default empty
        Number of excluded rows by reason.
    notes : list of str, default empty
        Sentences for the report.
    companions : dict of Path to str, default empty
        SHA-256 checksums of other files that were read, such as sidecars.
    """

    tracker: str
    kind: RecordingKind
    rows: pl.DataFrame
    messages: pl.DataFrame | None = None
    names: dict[str, str] = field(default_factory=dict)
    screen: Screen = field(default_factory=Screen)
    rate_hz: float | None = None
    position_unit: str = "px"
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    companions: dict[Path, str] = field(default_factory=dict)
    is_stimulus_relative: bool = False
    device: Device = "screen"
    variables: pl.DataFrame | None = None
    setup: pl.DataFrame | None = None
    active_aois: dict[str, list[str]] = field(default_factory=dict)
    excluded_stimuli: dict[str, str] = field(default_factory=dict)


def look_up_rows(changes: pl.DataFrame, row_numbers: np.ndarray) -> pl.DataFrame:
    """Return the values that apply at each of `row_numbers`, from a table like `RawRecording.variables`."""
    indices = changes["row"].to_numpy().searchsorted(row_numbers, side="right")
    return gather_rows(drop_columns(changes, ["row"]), np.maximum(indices - 1, 0))
