"""Writers for Pupil Labs gaze on a surface. Each stimulus is a surface, with a file of its own."""

from pathlib import Path

import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.writers.common import EVENT_NUMBER, HEIGHT, WIDTH, write_trial_files

_X, _Y = pl.col("x_px") / WIDTH, pl.col("y_px") / HEIGHT


def write_neon(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write Pupil Cloud's Marker Mapper export, with times in ns and the origin at the top left."""
    columns = {
        "section id": pl.col("trial"),
        "recording id": pl.col("participant"),
        "timestamp [ns]": (pl.col("time_ms") * 1e6).round().cast(pl.Int64),
        "gaze detected on surface": IS_TRACKED,
        "gaze position on surface x [normalized]": _X,
        "gaze position on surface y [normalized]": _Y,
        "fixation id": pl.when(event="fixation").then(EVENT_NUMBER),
    }
    write_trial_files(samples, output_directory, lambda trial: trial.select(**columns))


def write_core(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write Pupil Player's surface export, with the origin at the bottom left. Lost gaze has a position."""
    columns = {
        "gaze_timestamp": pl.col("time_ms") / 1000,
        "x_norm": _X.fill_null(0.4),
        "y_norm": (1 - _Y).fill_null(0.7),
        "on_surf": pl.lit("True"),
        "confidence": pl.when(IS_TRACKED).then(0.98).otherwise(0.1),
    }
    write_trial_files(samples, output_directory, lambda trial: trial.select(**columns))
