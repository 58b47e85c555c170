"""Writer for BIDS eye-tracking datasets."""

import gzip
import json
from pathlib import Path

import polars as pl

from gazefold.simulation.cohort import SCREEN
from gazefold.simulation.writers.common import (
    SIDES,
    aggregate_events,
    compute_eye_x,
    estimate_interval_ms,
    estimate_rate_hz,
    format_tsv,
    get_participant_id,
)


def write_bids(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write one file per eye, with shared sidecars in the dataset root."""
    shared_sidecars = {
        "dataset_description": {"Name": "Simulated study", "BIDSVersion": "1.11.0"},
        "task-faces_physio": {
            "PhysioType": "eyetrack",
            "SampleCoordinateSystem": "gaze-on-screen",
            "SamplingFrequency": estimate_rate_hz(samples),
            "StartTime": 0,
            "Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"],
            "timestamp": {"Units": "ms"},
            "x_coordinate": {"Units": "pixel"},
            "y_coordinate": {"Units": "pixel"},
            "pupil_size": {"Units": "mm"},
        },
        "task-faces_physioevents": {
            "Columns": ["onset", "duration", "trial_type"],
            "OnsetSource": "timestamp",
        },
        "task-faces_events": {
            "StimulusPresentation": {
                "ScreenOrigin": ["top", "left"],
                "ScreenResolution": SCREEN.size_px,
                "ScreenSize": [side / 100 for side in SCREEN.size_cm or ()],
                "ScreenDistance": (SCREEN.distance_cm or 0) / 100,
            }
        },
    }
    for name, sidecar in shared_sidecars.items():
        (output_directory / f"{name}.json").write_text(json.dumps(sidecar, indent=2), encoding="utf-8")
    participant_directory = output_directory / f"sub-{get_participant_id(samples)}" / "beh"
    participant_directory.mkdir(parents=True)
    stem, time = f"sub-{get_participant_id(samples)}_task-faces", pl.col("time_ms")
    trials = samples.group_by("trial", maintain_order=True).agg(
        onset=(time.first() - samples["time_ms"][0]) / 1000,
        duration=(time.last() - time.first() + estimate_interval_ms(samples)) / 1000,
        stim_file=pl.first("stimulus"),
    )
    (participant_directory / f"{stem}_events.tsv").write_bytes(
        format_tsv(trials.drop("trial"), decimals=6).encode()
    )
    events = aggregate_events(samples).select("start_ms", pl.col("duration_ms") / 1000, "event")
    for number, side in enumerate(SIDES, start=1):
        name = f"{stem}_recording-eye{number}"
        (participant_directory / f"{name}_physio.json").write_text(
            json.dumps({"RecordedEye": side.lower()}), encoding="utf-8"
        )
        tables = {
            "physio": samples.select(time, compute_eye_x(side), "y_px", "pupil_mm"),
            "physioevents": events,
        }
        for suffix, rows in tables.items():
            text = format_tsv(rows, "n/a", 6, header=False).encode()
            (participant_directory / f"{name}_{suffix}.tsv.gz").write_bytes(
                gzip.compress(text, compresslevel=1, mtime=0)
            )
