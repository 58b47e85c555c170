"""Writers for Tobii Pro Lab and Tobii Studio exports."""

from pathlib import Path

import polars as pl

from gazefold.preprocessing.continuity import IS_TRACKED
from gazefold.simulation.cohort import AOIS
from gazefold.simulation.writers.common import (
    EVENT_NUMBER,
    HEIGHT,
    SIDES,
    VALIDITY_CODE,
    WIDTH,
    compute_eye_x,
    format_tsv,
    get_participant_id,
    insert_onset_rows,
)

_IS_FIXATION = pl.col("event") == "fixation"


def _insert_stimulus_events(samples: pl.DataFrame, start: str, end: str) -> pl.DataFrame:
    """Insert a `message` row at the start and end of each stimulus."""
    ends = samples.select("participant", "trial", "stimulus", "time_ms", message=pl.lit(end)).unique(
        "trial", keep="last"
    )
    rows = insert_onset_rows(samples.with_columns(number=EVENT_NUMBER), pl.lit(start))
    return pl.concat([rows, ends], how="diagonal").sort("time_ms", maintain_order=True)


def _mask_event_rows(columns: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    return {name: pl.when(pl.col("message").is_null()).then(cell) for name, cell in columns.items()}


def _format_event_type(lost_label: str) -> pl.Expr:
    return pl.when(IS_TRACKED).then(pl.col("event").str.to_titlecase()).otherwise(pl.lit(lost_label))


def _round_to_integer(number: pl.Expr) -> pl.Expr:
    return number.round().cast(pl.Int64)


def write_pro_lab(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write units in the header, times in µs, a BOM, decimal commas and one column per AOI."""
    sample_columns = {
        "Sensor": pl.lit("Eye Tracker"),
        "Presented Stimulus name": pl.col("stimulus"),
        "Gaze point X [DACS px]": _round_to_integer(pl.col("x_px")),
        "Gaze point Y [DACS px]": _round_to_integer(pl.col("y_px")),
        "Eye movement type": _format_event_type("EyesNotFound"),
        "Eye movement type index": pl.col("number"),
    }
    for side in SIDES:
        sample_columns |= {
            f"Gaze point {side.lower()} X [DACS px]": _round_to_integer(compute_eye_x(side)),
            f"Gaze point {side.lower()} Y [DACS px]": _round_to_integer(pl.col("y_px")),
            f"Pupil diameter {side.lower()} [mm]": pl.col("pupil_mm"),
            f"Validity {side.lower()}": pl.when(IS_TRACKED)
            .then(pl.lit("Valid"))
            .otherwise(pl.lit("Invalid")),
        }
    for stimulus in samples["stimulus"].unique(maintain_order=True):
        when_shown = pl.when(pl.col("stimulus") == stimulus)
        hits = {aoi: when_shown.then(pl.col("aoi").eq_missing(aoi).cast(pl.Int8)) for aoi in AOIS}
        sample_columns |= {f"AOI hit [{stimulus} - {aoi}]": hit for aoi, hit in hits.items()}
    columns = {
        "Recording timestamp [μs]": _round_to_integer(pl.col("time_ms") * 1000),
        "Participant name": pl.col("participant"),
        "Recording name": pl.lit("Recording1"),
        "Recording resolution height [px]": pl.lit(HEIGHT),
        "Recording resolution width [px]": pl.lit(WIDTH),
        "Event": pl.col("message"),
        "Event value": pl.when(pl.col("message").is_not_null()).then("stimulus"),
    }
    rows = _insert_stimulus_events(samples, "ImageStimulusStart", "ImageStimulusEnd").select(
        **columns, **_mask_event_rows(sample_columns)
    )
    (output_directory / f"{get_participant_id(samples)} Data Export.tsv").write_bytes(
        format_tsv(rows, decimal_comma=True).encode("utf-8-sig")
    )


def write_studio(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write the Studio 3 format: integer ms, validity codes and empty cells for lost gaze."""
    sample_columns = {
        "EyeTrackerTimestamp": _round_to_integer(pl.col("time_ms") * 1000),
        "FixationIndex": pl.when(_IS_FIXATION).then("number"),
        "GazeEventType": _format_event_type("Unclassified"),
        **{f"AOI[{aoi}]Hit": pl.col("aoi").eq_missing(aoi).cast(pl.Int8) for aoi in AOIS},
    }
    for side in SIDES:
        sample_columns |= {
            f"GazePoint{side}X (ADCSpx)": _round_to_integer(compute_eye_x(side)),
            f"GazePoint{side}Y (ADCSpx)": _round_to_integer(pl.col("y_px")),
            f"Pupil{side}": pl.col("pupil_mm"),
            f"Validity{side}": VALIDITY_CODE,
        }
    rows = _insert_stimulus_events(samples, "ImageStart", "ImageEnd").select(
        ParticipantName="participant",
        RecordingName=pl.lit("Rec 01"),
        RecordingResolution=pl.lit(f"{WIDTH} x {HEIGHT}"),
        MediaName="stimulus",
        RecordingTimestamp=_round_to_integer(pl.col("time_ms")),
        StudioEvent="message",
        StudioEventData=pl.when(pl.col("message").is_not_null()).then("stimulus"),
        **_mask_event_rows(sample_columns),
    )
    (output_directory / f"{get_participant_id(samples)}.tsv").write_bytes(
        format_tsv(rows).encode("utf-8-sig")
    )


def write_old_studio(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write the Studio 2 format: a key-value preamble, and the negated screen size for lost gaze."""
    sample_columns = {
        "FixationIndex": pl.when(_IS_FIXATION).then("number"),
        "StimuliName": pl.col("stimulus"),
        "AoiNames": pl.concat_str(pl.lit("Content"), "aoi", separator=", ", ignore_nulls=True),
    }
    for side in SIDES:
        sample_columns |= {
            f"GazePointX{side}": compute_eye_x(side).fill_null(-WIDTH),
            f"GazePointY{side}": pl.col("y_px").fill_null(-HEIGHT),
            f"Pupil{side}": pl.col("pupil_mm").fill_null(-1),
            f"Validity{side}": VALIDITY_CODE,
        }
    rows = _insert_stimulus_events(samples, "ImageStart", "ImageEnd").select(
        Timestamp=_round_to_integer(pl.col("time_ms")),
        **_mask_event_rows(sample_columns),
        Event="message",
        Descriptor=pl.when(pl.col("message").is_not_null()).then("stimulus"),
    )
    header = (
        "Data properties:\r\n\r\nRecording name:\tRec 01\r\n"
        f"Recording resolution:\t{WIDTH} x {HEIGHT}\r\n\r\n"
        f"Participant:\t{get_participant_id(samples)}\r\n\r\n"
    )
    (output_directory / f"{get_participant_id(samples)}-All-Data.tsv").write_bytes(
        (header + format_tsv(rows)).encode()
    )
