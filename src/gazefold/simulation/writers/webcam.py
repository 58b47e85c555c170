"""Writers for WebGazer data from jsPsych and Gorilla. Both test gaze against boxes that the file lists."""

import json
from pathlib import Path

import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.cohort import AOIS
from gazefold.simulation.writers.common import HEIGHT, WIDTH, get_participant_id, write_trial_files

_ELAPSED_MS = pl.col("time_ms") - pl.col("time_ms").first()


def write_jspsych(samples: pl.DataFrame, output_directory: Path) -> None:
    targets = {
        f"#{name}": dict(zip(("left", "top", "right", "bottom"), box, strict=True))
        for name, box in AOIS.items()
    }
    trials = [
        {
            "trial_type": "image-keyboard-response",
            "trial_index": trial["trial"][0],
            "subject_id": get_participant_id(samples),
            "stimulus": f"img/{trial['stimulus'][0]}",
            "webgazer_data": trial.select(
                x=pl.col("x_px").round(), y=pl.col("y_px").round(), t=_ELAPSED_MS.round(2)
            ).to_dicts(),
            "webgazer_targets": targets,
        }
        for trial in samples.partition_by("trial")
    ]
    (output_directory / f"{get_participant_id(samples)}.json").write_text(
        json.dumps(trials), encoding="utf-8"
    )


def write_gorilla(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write one file per screen, with the origin at the bottom left and the zones before the samples."""
    boxes = {"screen": (0, 0, WIDTH, HEIGHT)} | AOIS
    zones = pl.DataFrame(
        [
            ("zone", name, left, HEIGHT - bottom, right - left, bottom - top)
            for name, (left, top, right, bottom) in boxes.items()
        ],
        ["type", "zone_name", "zone_x", "zone_y", "zone_width", "zone_height"],
        orient="row",
    )

    def build_rows(trial: pl.DataFrame) -> pl.DataFrame:
        predictions = trial.select(
            type=pl.lit("prediction"),
            time_elapsed=_ELAPSED_MS,
            x_pred="x_px",
            y_pred=HEIGHT - pl.col("y_px"),
            face_conf=IS_TRACKED.cast(pl.Int8),
        )
        rows = pl.concat([zones, predictions], how="diagonal").fill_null(0)
        return rows.with_columns(
            participant_id=pl.lit(get_participant_id(trial)), spreadsheet_row=trial["trial"][0]
        )

    write_trial_files(samples, output_directory, build_rows)
