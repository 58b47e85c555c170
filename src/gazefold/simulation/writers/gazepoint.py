"""Writers for Gazepoint Analysis exports."""

from pathlib import Path

import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.writers.common import (
    EVENT_NUMBER,
    HEIGHT,
    SIDES,
    WIDTH,
    get_participant_id,
)


def _build_export_rows(samples: pl.DataFrame) -> pl.DataFrame:
    """Use seconds from stimulus onset and normalized coordinates, and forward-fill lost samples."""
    samples = samples.with_columns(
        time=(pl.col("time_ms") - pl.col("time_ms").first().over("trial")) / 1000,
        x=pl.col("x_px") / WIDTH,
        y=pl.col("y_px") / HEIGHT,
        number=EVENT_NUMBER,
        fixating=pl.col("event") == "fixation",
    )
    start = pl.col("time").first().over("number")

    def forward_fill_invalid(value: pl.Expr, is_valid: pl.Expr = IS_TRACKED) -> pl.Expr:
        return pl.when(is_valid).then(value).forward_fill().fill_null(0)

    def compute_running_mean(axis: str) -> pl.Expr:
        return forward_fill_invalid(
            (pl.col(axis).cum_sum() / pl.col(axis).cum_count()).over("number"), pl.col("fixating")
        )

    columns = {
        "MEDIA_ID": pl.col("trial") - 1,
        "MEDIA_NAME": pl.col("stimulus"),
        "CNT": pl.int_range(pl.len()),
        "TIME(2026/01/15 09:30:00.000)": pl.col("time"),
        "FPOGX": compute_running_mean("x"),
        "FPOGY": compute_running_mean("y"),
        "FPOGS": forward_fill_invalid(start, pl.col("fixating")),
        "FPOGD": forward_fill_invalid(pl.col("time") - start, pl.col("fixating")),
        "FPOGID": forward_fill_invalid(pl.col("number"), pl.col("fixating")),
        "FPOGV": pl.col("fixating").cast(pl.Int8),
        "BPOGX": forward_fill_invalid(pl.col("x")),
        "BPOGY": forward_fill_invalid(pl.col("y")),
        "BPOGV": IS_TRACKED.cast(pl.Int8),
        **{f"{side[0]}PMM": forward_fill_invalid(pl.col("pupil_mm")) for side in SIDES},
        **{f"{side[0]}PMMV": IS_TRACKED.cast(pl.Int8) for side in SIDES},
        "AOI": pl.col("aoi"),
    }
    return samples.select(**columns)


def write_fixations(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write the last sample row of each fixation."""
    rows = _build_export_rows(samples).filter(FPOGV=1).unique("FPOGID", keep="last", maintain_order=True)
    rows.write_csv(output_directory / f"{get_participant_id(samples)}_fixations.csv", float_precision=5)


def write_gaze_and_fixations(samples: pl.DataFrame, output_directory: Path) -> None:
    _build_export_rows(samples).write_csv(
        output_directory / f"{get_participant_id(samples)}_all_gaze.csv", float_precision=5
    )
    write_fixations(samples, output_directory)
