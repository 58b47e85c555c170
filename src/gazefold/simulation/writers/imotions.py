"""Writer for iMotions sensor data."""

from pathlib import Path

import polars as pl

from gazefold.simulation.writers.common import (
    EVENT_NUMBER,
    SIDES,
    VALIDITY_CODE,
    compute_eye_x,
    get_participant_id,
    insert_onset_rows,
)


def write_sensor_data(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write the layout of version 9: a preamble, and slide events between the eye tracker's rows."""
    cells: dict[str, pl.Expr] = {}
    for side in SIDES:
        values = {
            "Gaze{}x": compute_eye_x(side),
            "Gaze{}y": pl.col("y_px"),
            "Pupil{}": pl.col("pupil_mm"),
            "Validity{}": VALIDITY_CODE,
        }
        cells |= {f"ET_{name.format(side)}": value.fill_null(-1) for name, value in values.items()}
    cells |= {"Fixation Index": pl.when(event="fixation").then("number"), "AOIs gazed at": pl.col("aoi")}
    rows = insert_onset_rows(samples.with_columns(number=EVENT_NUMBER), pl.lit("StartSlide")).select(
        Timestamp="time_ms",
        SlideEvent="message",
        SourceStimuliName="stimulus",
        **{name: pl.when(pl.col("message").is_null()).then(cell) for name, cell in cells.items()},
    )
    participant_id = get_participant_id(samples)
    text = f"#INFO\n#Respondent Name,{participant_id}\n#DATA\n" + rows.write_csv(float_precision=4)
    (output_directory / f"{participant_id}.csv").write_bytes(text.encode())
