"""Helpers shared by the export writers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.cohort import SCREEN

WIDTH, HEIGHT = SCREEN.size_px or (0, 0)
SIDES = ("Left", "Right")
# One-based index of the event that contains each sample.
EVENT_NUMBER = pl.struct("trial", "event").rle_id() + 1
# Tobii's validity code.
VALIDITY_CODE = pl.when(IS_TRACKED).then(0).otherwise(4)


def get_participant_id(samples: pl.DataFrame) -> str:
    return samples["participant"][0]


def estimate_interval_ms(samples: pl.DataFrame) -> float:
    return float(np.median(np.diff(samples["time_ms"].to_numpy())))


def estimate_rate_hz(samples: pl.DataFrame) -> int:
    return round(1000 / estimate_interval_ms(samples))


def compute_eye_x(side: str) -> pl.Expr:
    """Return one eye's x position. The mean of both eyes equals the simulated gaze."""
    return pl.col("x_px") + (3 if side == "Right" else -3)


def aggregate_events(samples: pl.DataFrame) -> pl.DataFrame:
    """Return one row per fixation, saccade and blink. `last_ms` is the time of its last sample."""
    time = pl.col("time_ms")
    return samples.group_by(number=EVENT_NUMBER, maintain_order=True).agg(
        pl.first("participant", "trial", "stimulus", "event", "aoi"),
        pl.mean("x_px", "y_px", "pupil_mm"),
        start_ms=time.first(),
        last_ms=time.last(),
        duration_ms=time.last() - time.first() + estimate_interval_ms(samples),
    )


def insert_onset_rows(samples: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
    """Insert a row with `text` as its `message` before the first sample of each trial."""
    onsets = samples.select("participant", "trial", "stimulus", "time_ms", message=text).unique(
        "trial", keep="first"
    )
    return pl.concat([onsets, samples], how="diagonal").sort("time_ms", maintain_order=True)


def write_trial_files(
    samples: pl.DataFrame, output_directory: Path, build_rows: Callable[[pl.DataFrame], pl.DataFrame]
) -> None:
    """Write `PARTICIPANT/STIMULUS.csv` for each trial, for formats that do not name the stimulus."""
    participant_directory = output_directory / get_participant_id(samples)
    participant_directory.mkdir()
    for trial in samples.partition_by("trial"):
        build_rows(trial).write_csv(participant_directory / f"{trial['stimulus'][0]}.csv", float_precision=6)


def format_tsv(
    rows: pl.DataFrame, missing: str = "", decimals: int = 2, header: bool = True, **options: Any
) -> str:
    return rows.write_csv(
        separator="\t",
        null_value=missing,
        float_precision=decimals,
        include_header=header,
        line_terminator="\r\n",
        quote_style="never",
        **options,
    )
