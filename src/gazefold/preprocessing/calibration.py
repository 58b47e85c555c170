"""The steps that measure each recording's gaze offset on calibration targets, and subtract it."""

import numpy as np
import polars as pl

from gazefold.config.calibration import CalibrationConfig, CalibrationTarget
from gazefold.config.patterns import matches_pattern
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.exceptions import InputError, format_suggestion
from gazefold.preprocessing.continuity import (
    IS_TRACKED,
    add_sample_continuity,
    expand_row_spans,
    find_trial_spans,
)
from gazefold.preprocessing.result import PreprocessingResult

# The columns of the trials that hold the gaze minus the target, for the trial's participant and visit.
OFFSET_COLUMNS = ("target_offset_x_px", "target_offset_y_px")
OFFSET_LENGTH_PX = (pl.col(OFFSET_COLUMNS[0]) ** 2 + pl.col(OFFSET_COLUMNS[1]) ** 2).sqrt()
_VISIT_KEY = ("participant", "visit")
# A presentation counts if the gaze near the target lasts this long, and is this share of its tracked gaze.
_MIN_LOOK_MS = 200.0
_MIN_LOOK_SHARE = 0.5


def validate_calibration_targets(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Raise InputError if a target matches no stimulus."""
    trials = data.recordings.trials
    for target in study.calibration.targets:
        names = [] if trials is None else trials["stimulus"].drop_nulls().unique().sort().to_list()
        if not _match_stimuli(target, names, study):
            raise InputError(
                f'{study.path}: no stimulus matches the [calibration] target "{target.stimulus}".'
                + format_suggestion(target.stimulus, names)
            )
    return data


def measure_calibration_offsets(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Add `OFFSET_COLUMNS` to the trials: the median offset over the visit's target presentations."""
    config, trials = study.calibration, data.recordings.trials
    if trials is None or not config.targets:
        return data
    presentations = [_measure_presentations(data.recordings, target, study) for target in config.targets]
    offsets = pl.concat(presentations).group_by(_VISIT_KEY).agg(pl.median(*OFFSET_COLUMNS))
    trials = trials.join(offsets, on=_VISIT_KEY, how="left", nulls_equal=True, maintain_order="left")
    return data.replace_tables(trials=trials)


def describe_calibration_offsets(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Add notes on the offsets of all trials."""
    if (trials := data.recordings.trials) is None or not study.calibration.targets:
        return data
    return data.extend_log(notes=_describe_offsets(trials, study.calibration))


def correct_calibration_offsets(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Subtract the offsets from the samples and the exported fixations, if `correct` is set."""
    trials = data.recordings.trials
    if trials is None or not study.calibration.correct:
        return data
    tables = {name: table for name, table in data.recordings.get_row_tables().items() if "x_px" in table}
    for name, table in tables.items():
        row_counts = find_trial_spans(table, trials)[1]
        tables[name] = table.with_columns(
            pl.col(axis) - pl.Series(np.repeat(trials[column].fill_null(0).to_numpy(), row_counts))
            for axis, column in zip(("x_px", "y_px"), OFFSET_COLUMNS, strict=True)
        )
    note = "Each measured offset was subtracted from all gaze of that visit before fixations were assigned."
    if any("aoi" in table.columns and table["aoi"].count() for table in tables.values()):
        note += " On stimuli without AOI shapes, the AOI hits are the export's, from the uncorrected gaze."
    return data.replace_tables(**tables).extend_log(notes=[note])


def summarize_offsets(trials: pl.DataFrame) -> pl.DataFrame:
    """Return one row per participant and visit, with the offset and its length in px and in degrees."""
    return trials.unique(_VISIT_KEY, keep="first", maintain_order=True).select(
        *_VISIT_KEY,
        *OFFSET_COLUMNS,
        target_offset_px=OFFSET_LENGTH_PX,
        target_offset_deg=OFFSET_LENGTH_PX / pl.col("px_per_deg"),
    )


def _match_stimuli(target: CalibrationTarget, names: list[str], study: Study) -> list[str]:
    return [
        name
        for name in names
        if matches_pattern(target.stimulus, name)
        or matches_pattern(target.stimulus, study.stimuli.rename_stimulus(name))
    ]


def _measure_presentations(recordings: Recordings, target: CalibrationTarget, study: Study) -> pl.DataFrame:
    """Return the median offset in each trial of `target` in which the participant looked at it."""
    trials = recordings.get_trials()
    names = _match_stimuli(target, trials["stimulus"].drop_nulls().unique().to_list(), study)
    is_included = pl.col("left_out").is_null() if "left_out" in trials else pl.lit(True)
    trials = trials.filter(pl.col("stimulus").is_in(names), is_included)
    if (trials["position_unit"] != "px").any() or (
        target.position_px is None and trials["screen_width_px"].has_nulls()
    ):
        raise InputError(
            f'{study.path}: the [calibration] target "{target.stimulus}" needs gaze in px, and either '
            "position_px or [screen] size_px."
        )
    if target.window_ms and trials["onset_ms"].has_nulls():
        raise InputError(f"{study.path}: [calibration] window_ms needs start times, which the data lack.")
    target_x, target_y = target.position_px or (pl.col("screen_width_px") / 2, pl.col("screen_height_px") / 2)
    duration_ms = pl.col("duration_ms")
    if target.window_ms:
        start_ms = pl.col("start_ms") - pl.col("onset_ms")
        duration_ms = (start_ms + duration_ms).clip(*target.window_ms) - start_ms.clip(*target.window_ms)
    gaze = _select_gaze(recordings, trials).with_columns(
        duration_ms=duration_ms,
        target_offset_x_px=pl.col("x_px") - target_x,
        target_offset_y_px=pl.col("y_px") - target_y,
    )
    look_ms = pl.sum("duration_ms")
    return (
        gaze.with_columns(tracked_ms=look_ms.over(TRIAL_KEY))
        .filter(study.calibration.max_offset_px >= OFFSET_LENGTH_PX, pl.col("duration_ms") > 0)
        .group_by(TRIAL_KEY)
        .agg(
            *map(_compute_time_weighted_median, OFFSET_COLUMNS),
            is_look=(look_ms >= _MIN_LOOK_MS) & (look_ms >= _MIN_LOOK_SHARE * pl.first("tracked_ms")),
        )
        .filter("is_look")
    )


def _select_gaze(recordings: Recordings, trials: pl.DataFrame) -> pl.DataFrame:
    """Return the tracked samples of `trials` as intervals, or the fixations of those without samples."""
    parts, remaining_trials = [], trials
    for name in ("samples", "fixations"):
        if (table := getattr(recordings, name)) is None:
            continue
        first_rows, row_counts = find_trial_spans(table, remaining_trials)
        rows, remaining_trials = (
            table[expand_row_spans(first_rows, row_counts)],
            remaining_trials.filter(row_counts == 0),
        )
        if name == "samples":
            rows = add_sample_continuity(rows).rename({"time_ms": "start_ms", "interval_ms": "duration_ms"})
        parts.append(rows.filter(IS_TRACKED).select(*TRIAL_KEY, "start_ms", "duration_ms", "x_px", "y_px"))
    geometry = trials.select(*TRIAL_KEY, "onset_ms", "screen_width_px", "screen_height_px")
    return pl.concat(parts, how="vertical_relaxed").join(geometry, on=TRIAL_KEY, nulls_equal=True)


def _compute_time_weighted_median(column: str) -> pl.Expr:
    cumulative_ms = pl.col("duration_ms").sort_by(column).cum_sum()
    return pl.col(column).sort().filter(cumulative_ms >= pl.sum("duration_ms") / 2).first()


def _describe_offsets(trials: pl.DataFrame, config: CalibrationConfig) -> list[str]:
    offsets = summarize_offsets(trials)
    lengths_px = offsets["target_offset_px"]
    notes = [
        "The calibration offset of each visit was the median displacement of the gaze within "
        f"{config.max_offset_px:g} px of targets at known positions."
    ]
    if lengths_px.count():
        degrees = offsets["target_offset_deg"]
        angle = f", {np.nanmedian(degrees):.2f}°" if degrees.count() == lengths_px.count() else ""
        notes.append(f"Its median length was {np.nanmedian(lengths_px):.0f} px{angle}.")
    if missing_count := lengths_px.null_count():
        consequence = ", so their gaze was not corrected" if config.correct else ""
        notes.append(f"{missing_count} of {offsets.height} recordings had no look at a target{consequence}.")
    return notes
