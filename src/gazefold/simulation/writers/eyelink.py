"""Writers for SR Research EyeLink exports."""

from pathlib import Path

import polars as pl

from gazefold.simulation.writers.common import (
    EVENT_NUMBER,
    HEIGHT,
    SIDES,
    WIDTH,
    aggregate_events,
    compute_eye_x,
    estimate_rate_hz,
    format_tsv,
    get_participant_id,
)

_PUPIL_AREA = (pl.col("pupil_mm") ** 2 * 70).round().fill_null(0)
_END_KEYWORDS = {"fixation": "EFIX", "saccade": "ESACC", "blink": "EBLINK"}


def _floor_timestamps(samples: pl.DataFrame) -> pl.DataFrame:
    """Floor timestamps to 1 ms. At 2,000 Hz each occurs twice, as in real exports."""
    return samples.with_columns(pl.col("time_ms").floor().cast(pl.Int64))


def write_asc(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write a binocular ASC file with `.` for lost gaze and one recording block per trial."""
    mode = f"GAZE\tLEFT\tRIGHT\tRATE\t{estimate_rate_hz(samples):7.2f}\tTRACKING\tCR\tFILTER\t2"
    events = aggregate_events(samples).with_columns(pl.col("start_ms", "last_ms").cast(pl.Int64), _PUPIL_AREA)
    cells = [
        pl.col("time_ms"),
        *(
            value.round(1).cast(pl.String).str.pad_start(7).fill_null("   .")
            for side in SIDES
            for value in (compute_eye_x(side), pl.col("y_px"), _PUPIL_AREA)
        ),
        pl.lit("....."),
    ]
    rows = _floor_timestamps(samples).group_by(EVENT_NUMBER.alias("number"), maintain_order=True)
    blocks = rows.agg(text=pl.concat_str(cells, separator="\t").str.join("\n"))
    lines = [
        f"** CONVERTED FROM {get_participant_id(samples)}.edf",
        "** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED",
        "**",
        "",
    ]
    for trial in events.with_columns(blocks["text"]).partition_by("trial"):
        start, end = trial["start_ms"][0], trial["last_ms"][-1] + 1
        lines += [
            f"MSG\t{start - 50} TRIALID {trial['trial'][0]}",
            f"MSG\t{start - 1} RECCFG CR {estimate_rate_hz(samples)} 2 1 LR",
            f"MSG\t{start - 1} GAZE_COORDS 0.00 0.00 {WIDTH - 1}.00 {HEIGHT - 1}.00",
            f"START\t{start} \tLEFT\tRIGHT\tSAMPLES\tEVENTS",
            "PUPIL\tAREA",
            f"EVENTS\t{mode}",
            f"SAMPLES\t{mode}",
        ]
        for event in trial.iter_rows(named=True):
            keyword, fields = (
                _END_KEYWORDS[event["event"]],
                [event["start_ms"], event["last_ms"], round(event["duration_ms"])],
            )
            if keyword != "EBLINK":
                position = [f"{event['x_px']:7.1f}", f"{event['y_px']:7.1f}"]
                fields += (
                    [*position, round(event["pupil_mm"])] if keyword == "EFIX" else [*position * 2, 1.5, 90]
                )
            lines += [f"S{keyword[1:]} {side[0]} {fields[0]}" for side in SIDES]
            lines += [
                event["text"],
                *(f"{keyword} {side[0]} " + "\t".join(map(str, fields)) for side in SIDES),
            ]
        lines += [
            f"END\t{end} \tSAMPLES\tEVENTS\tRES\t  39.80\t  39.80",
            f"MSG\t{end + 40} !V TRIAL_VAR image {trial['stimulus'][0]}",
            f"MSG\t{end + 41} TRIAL_RESULT 0",
        ]
    (output_directory / f"{get_participant_id(samples)}.asc").write_bytes("\n".join([*lines, ""]).encode())


def _write_report(rows: pl.DataFrame, columns: dict[str, pl.Expr], path: Path) -> None:
    """Write UTF-16 text, which is the format of Data Viewer's ".xls" reports."""
    report = rows.select(
        RECORDING_SESSION_LABEL="participant", TRIAL_INDEX="trial", **columns, image="stimulus"
    )
    path.write_bytes(format_tsv(report, ".").encode("utf-16"))


def write_sample_report(samples: pl.DataFrame, output_directory: Path) -> None:
    """Write a sample report for the right eye, with empty columns for the left eye."""
    right_eye_columns = {
        "GAZE_X": pl.col("x_px"),
        "GAZE_Y": pl.col("y_px"),
        "PUPIL_SIZE": _PUPIL_AREA,
        "IN_BLINK": (pl.col("event") == "blink").cast(pl.Int8),
        "IN_SACCADE": (pl.col("event") == "saccade").cast(pl.Int8),
        "FIX_INDEX": pl.when(pl.col("event") == "fixation").then(EVENT_NUMBER),
        "INTEREST_AREA_LABEL": pl.col("aoi"),
    }
    columns = {
        "TIMESTAMP": pl.col("time_ms"),
        **{f"LEFT_{name}": pl.lit(None, pl.String) for name in right_eye_columns},
        **{f"RIGHT_{name}": cell for name, cell in right_eye_columns.items()},
        "SAMPLE_MESSAGE": pl.when(pl.col("trial").is_first_distinct()).then(pl.lit("DISPLAY_ON")),
    }
    _write_report(
        _floor_timestamps(samples), columns, output_directory / f"{get_participant_id(samples)}_samples.xls"
    )


def write_fixation_report(samples: pl.DataFrame, output_directory: Path) -> None:
    events = aggregate_events(samples).with_columns(
        start_ms=pl.col("start_ms") - pl.col("start_ms").first().over("trial"),
        blinks=(pl.col("event") == "blink").cum_sum(),
    )
    columns = {
        "CURRENT_FIX_INDEX": pl.int_range(1, pl.len() + 1).over("trial"),
        "CURRENT_FIX_START": pl.col("start_ms").round().cast(pl.Int64),
        "CURRENT_FIX_DURATION": pl.col("duration_ms").round().cast(pl.Int64),
        "CURRENT_FIX_X": pl.col("x_px"),
        "CURRENT_FIX_Y": pl.col("y_px"),
        "CURRENT_FIX_PUPIL": _PUPIL_AREA,
        "CURRENT_FIX_INTEREST_AREA_LABEL": pl.col("aoi"),
        "PREVIOUS_SAC_CONTAINS_BLINK": pl.col("blinks").diff().over("trial") > 0,
    }
    _write_report(
        events.filter(event="fixation"),
        columns,
        output_directory / f"{get_participant_id(samples)}_fixations.xls",
    )
