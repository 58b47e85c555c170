"""Writers for SMI BeGaze and iView exports."""

from pathlib import Path

import polars as pl

from gazefold.simulation.cohort import SCREEN
from gazefold.simulation.writers.common import (
    HEIGHT,
    SIDES,
    WIDTH,
    aggregate_events,
    compute_eye_x,
    estimate_rate_hz,
    format_tsv,
    get_participant_id,
)

_TRIAL = "Trial" + pl.col("trial").cast(pl.String).str.zfill(3)


def write_begaze_raw(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write both eyes, with `0.0000` for lost gaze, `-` for null and a separator row per trial."""
    columns = {
        "RecordingTime [ms]": pl.col("time_ms"),
        "Trial": _TRIAL,
        "Stimulus": pl.col("stimulus"),
        "Participant": pl.col("participant"),
        "Tracking Ratio [%]": pl.col("x_px").is_not_null().mean().over("trial") * 100,
        "Category Group": pl.lit("Eye"),
    }
    for side in reversed(SIDES):
        columns |= {
            f"Category {side}": pl.col("event").str.to_titlecase(),
            f"Pupil Diameter {side} [mm]": pl.col("pupil_mm").forward_fill(),
            f"Point of Regard {side} X [px]": compute_eye_x(side).fill_null(0),
            f"Point of Regard {side} Y [px]": pl.col("y_px").fill_null(0),
            f"AOI Name {side}": pl.when(pl.col("x_px").is_not_null()).then(
                pl.col("aoi").fill_null("White Space")
            ),
        }
    rows = samples.select(**columns)
    separator_values = {
        "Category Group": "Information",
        "Category Right": "Separator",
        "Category Left": "Separator",
    }
    separators = rows.filter(pl.col("Trial").is_first_distinct()).select(
        *list(columns)[:5], *(pl.lit(text).alias(name) for name, text in separator_values.items())
    )
    export = pl.concat([separators, rows], how="diagonal").sort("RecordingTime [ms]", maintain_order=True)
    export.write_csv(
        output_directory / f"{get_participant_id(samples)}.csv", null_value="-", float_precision=4
    )


def write_begaze_events(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write one row per event and eye, with times relative to the trial onset."""
    start = pl.col("start_ms") - pl.col("start_ms").first().over("trial")
    fixation = pl.when(pl.col("event") == "fixation")
    columns = {
        "Trial": _TRIAL,
        "Stimulus": pl.col("stimulus"),
        "Participant": pl.col("participant"),
        "Category Group": pl.lit("Eye"),
        "Category": pl.col("event").str.to_titlecase(),
        "Event Start Trial Time [ms]": start,
        "Event End Trial Time [ms]": start + pl.col("duration_ms"),
        "Event Duration [ms]": pl.col("duration_ms"),
        "Fixation Position X [px]": fixation.then("x_px"),
        "Fixation Position Y [px]": fixation.then("y_px"),
        "Fixation Average Pupil Diameter [mm]": fixation.then("pupil_mm"),
        "AOI Name": fixation.then("aoi"),
    }
    events = aggregate_events(samples).select(**columns)
    rows = pl.concat(events.with_columns(pl.lit(side).alias("Eye L/R")) for side in SIDES)
    text = format_tsv(rows.sort("Trial", maintain_order=True), "-", 1)
    (output_directory / f"Event Statistics - {get_participant_id(samples)}.txt").write_bytes(text.encode())


def _to_microseconds(name: str) -> pl.Expr:
    return (pl.col(name) * 1000).round().cast(pl.Int64)


def write_iview_samples(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write a key-value header, samples with times in µs, and one short row per message."""
    columns = {"Time": _to_microseconds("time_ms"), "Type": pl.lit("SMP"), "Trial": pl.col("trial")}
    for side in SIDES:
        columns |= {
            f"{side[0]} POR X [px]": compute_eye_x(side).fill_null(0),
            f"{side[0]} POR Y [px]": pl.col("y_px").fill_null(0),
            f"{side[0]} Mapped Diameter [mm]": pl.col("pupil_mm").fill_null(0),
            f"{side[0]} Event Info": pl.col("event").str.to_titlecase(),
        }
    rows = samples.select(**columns, Stimulus="stimulus")
    width_cm, height_cm = SCREEN.size_cm or (0, 0)
    text = (
        f"## [iView]\r\n## Sample Rate:\t{estimate_rate_hz(samples)}\r\n"
        f"## [Run]\r\n## Subject:\t{get_participant_id(samples)}\r\n"
        f"## [Calibration]\r\n## Calibration Area:\t{WIDTH}\t{HEIGHT}\r\n## [Geometry]\r\n"
        f"## Stimulus Dimension [mm]:\t{10 * width_cm:.0f}\t{10 * height_cm:.0f}\r\n"
        f"## Head Distance [mm]:\t{10 * (SCREEN.distance_cm or 0):.0f}\r\n## \r\n{format_tsv(rows.clear())}"
    )
    for trial in rows.partition_by("Trial"):
        text += f"{trial['Time'][0] - 500}\tMSG\t{trial['Trial'][0]}\t# Message: {trial['Stimulus'][0]}\r\n"
        text += format_tsv(trial, header=False)
    (output_directory / f"{get_participant_id(samples)} Samples.txt").write_bytes(text.encode())


def write_iview_events(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write one header per event type, followed by the interleaved event rows."""
    times = "Event Type\tTrial\tNumber\tStart\tEnd\tDuration"
    lines = [
        "[BeGaze]",
        f"Subject:\t{get_participant_id(samples)}",
        "",
        "Table Header for Fixations:",
        f"{times}\tLocation X\tLocation Y\tAOI hit\tImage",
        "",
        "Table Header for Saccades:",
        times,
        "",
        "Table Header for Blinks:",
        times,
        "",
    ]
    for event in (
        aggregate_events(samples)
        .with_columns(_to_microseconds("start_ms"), _to_microseconds("duration_ms"))
        .iter_rows(named=True)
    ):
        start, duration = event["start_ms"], event["duration_ms"]
        cells = [event["trial"], event["number"], start, start + duration, duration]
        if event["event"] == "fixation":
            cells += [f"{event['x_px']:.2f}", f"{event['y_px']:.2f}", event["aoi"], event["stimulus"]]
        lines += ["\t".join(map(str, [f"{event['event'].title()} {side[0]}", *cells])) for side in SIDES]
    (output_directory / f"{get_participant_id(samples)} Events.txt").write_bytes(
        "\r\n".join([*lines, ""]).encode()
    )
