"""Writers for tables that labs share: peekbank's positions, and AOI hits in eyetrackingR's layout."""

from pathlib import Path

import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.writers.common import HEIGHT, get_participant_id, write_trial_files


def write_peekbank(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write the columns of `xy_timepoints`, with the origin at the bottom left."""
    columns = {
        "trial_id": pl.col("trial"),
        "administration_id": pl.col("participant"),
        "t_norm": pl.col("time_ms") - pl.col("time_ms").first(),
        "x": pl.col("x_px"),
        "y": HEIGHT - pl.col("y_px"),
    }
    write_trial_files(samples, output_directory, lambda trial: trial.select(**columns))


def write_aoi_table(samples: pl.DataFrame, output_directory: Path) -> None:
    rows = samples.select(
        ParticipantName="participant",
        Trial="trial",
        Item="stimulus",
        TimeFromTrialOnset=pl.col("time_ms") - pl.col("time_ms").first().over("trial"),
        AOI="aoi",
        TrackLoss=~IS_TRACKED,
    )
    rows.write_csv(output_directory / f"{get_participant_id(samples)}.csv", float_precision=3)
