"""Writers for the files that experiment software writes from a Tobii tracker: E-Prime, Titta and PyGaze."""

from pathlib import Path

import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.cohort import SCREEN
from gazefold.simulation.writers.common import (
    HEIGHT,
    SIDES,
    VALIDITY_CODE,
    WIDTH,
    compute_eye_x,
    format_tsv,
    get_participant_id,
    insert_onset_rows,
)

_PUPIL = pl.col("pupil_mm").fill_null(-1)


def write_eprime(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write normalized positions with -1 for lost gaze, followed by the experiment's own columns."""
    columns = {"Subject": pl.col("participant"), "Session": pl.lit(1), "TETTime": pl.col("time_ms")}
    for side in SIDES:
        columns |= {
            f"XGazePos{side}Eye": (compute_eye_x(side) / WIDTH).fill_null(-1),
            f"YGazePos{side}Eye": (pl.col("y_px") / HEIGHT).fill_null(-1),
            f"DiameterPupil{side}Eye": _PUPIL,
            f"Validity{side}Eye": VALIDITY_CODE,
        }
    rows = samples.select(**columns, TrialId="trial", AOI="aoi", Stimulus="stimulus")
    (output_directory / f"{get_participant_id(samples)}.gazedata").write_bytes(
        format_tsv(rows, decimals=6).encode()
    )


def write_sdk_table(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write Titta's columns, with times in µs and a message row at each stimulus onset."""
    columns = {"system_time_stamp": (pl.col("time_ms") * 1000).round().cast(pl.Int64)}
    for side in SIDES:
        cells = {
            "gaze_point_on_display_area_x": compute_eye_x(side) / WIDTH,
            "gaze_point_on_display_area_y": pl.col("y_px") / HEIGHT,
            "gaze_point_validity": pl.when(pl.col("message").is_null()).then(IS_TRACKED.cast(pl.Int8)),
            "pupil_diameter": pl.col("pupil_mm"),
        }
        columns |= {f"{side.lower()}_{name}": cell for name, cell in cells.items()}
    rows = insert_onset_rows(samples, pl.col("stimulus")).select(**columns, msg="message")
    (output_directory / f"{get_participant_id(samples)}.tsv").write_bytes(
        format_tsv(rows, decimals=6).encode()
    )


def write_pygaze(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write the initiation report, then samples in pixels with -1 for lost gaze."""
    cells: dict[str, pl.Expr] = {}
    for side in SIDES:
        cells |= {
            f"GazePointX{side}": compute_eye_x(side).fill_null(-1),
            f"GazePointY{side}": pl.col("y_px").fill_null(-1),
            f"Validity{side}": IS_TRACKED.cast(pl.Int8),
            f"PupilSize{side}": _PUPIL,
            f"PupilValidity{side}": IS_TRACKED.cast(pl.Int8),
        }
    rows = insert_onset_rows(samples, pl.col("stimulus")).select(
        TimeStamp="time_ms",
        Event="message",
        **{name: pl.when(pl.col("message").is_null()).then(cell) for name, cell in cells.items()},
    )
    report = (
        f"pygaze initiation report start\r\ndisplay resolution: {WIDTH}x{HEIGHT}\r\n"
        f"display size in cm: {'x'.join(map(str, SCREEN.size_cm or ()))}\r\npygaze initiation report end\r\n"
    )
    (output_directory / f"{get_participant_id(samples)}.tsv").write_bytes(
        (report + format_tsv(rows, decimals=4)).encode()
    )
