"""The gaze of a display's trials, with times relative to each trial's onset."""

import base64
from io import BytesIO
from typing import TypedDict

import numpy as np
import polars as pl
from PIL import Image

from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.schemas import FIXATION_SCHEMA, NO_POSITION_UNIT
from gazefold.features.plot_data import Bounds, compute_heatmap, compute_plot_bounds
from gazefold.preprocessing.aoi_assignment import assign_aois
from gazefold.preprocessing.continuity import find_trial_spans, is_trial_start
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.workbench.study_data import Display, StudyData
lazy from gazefold.analyses.inspection.plots import color_heatmap

# When several trials are replayed, each keeps its first sample in every interval of this length.
_GROUP_INTERVAL_MS = 1000 / 30
_DEFAULT_BOUNDS = (0, 0, 1920, 1080)
_DURATION = pl.col("duration_ms")


class EncodedTracks(TypedDict):
    trials: pl.DataFrame
    aois: list[str]
    samples: dict[str, str]
    fixations: dict[str, str]


def select_fixations(
    data: StudyData, trials: pl.DataFrame, resolved_study: Study | None = None
) -> pl.DataFrame:
    """Return the fixations of `trials`, with AOIs assigned as in the pipeline if `resolved_study` is given.

    `start_ms` is relative to the trial's onset. Fixations without start times follow each other.
    """
    fixations = data.select_rows("fixations", trials)
    if fixations is None:
        return pl.DataFrame(schema=FIXATION_SCHEMA | {"aoi": pl.String})
    if resolved_study is not None:
        recordings = Recordings(trials=trials, fixations=fixations)
        fixations = assign_aois(PreprocessingResult(recordings), resolved_study).recordings.fixations
        assert fixations is not None
    start_ms = pl.col("start_ms") - _repeat_onsets(trials, "fixations")
    return fixations.with_columns(
        start_ms=start_ms.fill_null((_DURATION.cum_sum() - _DURATION).over(TRIAL_KEY)),
        aoi=pl.coalesce("^aoi$", pl.repeat(None, pl.len())).cast(pl.String),
    )


def build_tracks(data: StudyData, trials: pl.DataFrame, resolved_study: Study) -> EncodedTracks:
    """Encode the samples and the fixations of `trials` as columns, with each trial's row count."""
    if trials["position_unit"][0] == NO_POSITION_UNIT and "samples" in data.tables:
        fixations, trials = _find_aoi_runs(data, trials)
    else:
        fixations = select_fixations(data, trials, resolved_study)
    aoi_names = fixations["aoi"].drop_nulls().unique().sort().to_list()
    aoi_code = pl.col("aoi").replace_strict(
        aoi_names, range(len(aoi_names)), default=-1, return_dtype=pl.Int32
    )
    samples, sample_counts = _select_samples(data, trials)
    intervals_ms = 1000 / trials.get_column(
        "rate_hz", default=pl.repeat(None, trials.height, dtype=pl.Float64, eager=True)
    )
    return {
        "trials": trials.select(
            *TRIAL_KEY,
            sample_count=pl.Series(sample_counts),
            fixation_count=pl.coalesce("^fixations_count$", pl.repeat(0, pl.len())),
            interval_ms=intervals_ms.clip(_GROUP_INTERVAL_MS if trials.height > 1 else 0),
        ),
        "aois": aoi_names,
        "samples": _encode_columns(samples),
        "fixations": _encode_columns(fixations.select("start_ms", "duration_ms", "x_px", "y_px", aoi_code)),
    }


def compute_display_bounds(data: StudyData, display: Display) -> Bounds:
    fixations = select_fixations(data, display.trials).drop_nulls("x_px")
    return (
        compute_plot_bounds(fixations, display.screen_size)
        if fixations.height or display.screen_size
        else _DEFAULT_BOUNDS
    )


def render_heatmap(fixations: pl.DataFrame, bounds: Bounds, start_ms: float, end_ms: float) -> bytes:
    """Render the fixation time between `start_ms` and `end_ms` as a translucent PNG image."""
    start = pl.col("start_ms")
    clipped_ms = (start + _DURATION).clip(start_ms, end_ms) - start.clip(start_ms, end_ms)
    rows = fixations.drop_nulls("x_px").with_columns(duration_ms=clipped_ms).filter(_DURATION > 0)
    density = compute_heatmap(rows, bounds)
    Image.fromarray(color_heatmap(density / (density.max() or 1))).save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def _find_aoi_runs(data: StudyData, trials: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the runs of samples in one AOI as fixations, and `trials` with their counts.

    This gives samples without coordinates a scarf plot.
    """
    samples = data.select_rows("samples", trials)
    assert samples is not None
    time_ms, aoi = pl.col("time_ms") - _repeat_onsets(trials, "samples"), pl.col("aoi").cast(pl.String)
    runs = (
        samples.with_columns(time_ms, aoi, run=(is_trial_start() | aoi.ne_missing(aoi.shift())).cum_sum())
        .with_columns(interval_ms=pl.col("time_ms").diff().median().over(TRIAL_KEY))
        .drop_nulls("aoi")
        .group_by("run", maintain_order=True)
        .agg(
            pl.first(*TRIAL_KEY, "x_px", "y_px", "aoi"),
            start_ms=pl.first("time_ms"),
            duration_ms=pl.len() * pl.first("interval_ms").fill_null(0),
        )
    )
    return runs, trials.with_columns(fixations_count=pl.Series(find_trial_spans(runs, trials)[1]))


def _select_samples(data: StudyData, trials: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    columns = ("time_ms", "x_px", "y_px")
    if (samples := data.select_rows("samples", trials)) is None:
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.Float64)), np.zeros(trials.height, dtype=int)
    samples = samples.select(columns).with_columns(
        pl.col("time_ms") - _repeat_onsets(trials, "samples"),
        trial_index=np.repeat(np.arange(trials.height), trials["samples_count"].to_numpy()),
    )
    if trials.height > 1:
        interval, trial = pl.col("time_ms") // _GROUP_INTERVAL_MS, pl.col("trial_index")
        samples = samples.filter(interval.ne_missing(interval.shift()) | trial.ne_missing(trial.shift()))
    return samples.select(columns), np.bincount(samples["trial_index"].to_numpy(), minlength=trials.height)


def _repeat_onsets(trials: pl.DataFrame, table_name: str) -> pl.Series:
    return trials["onset_ms"].gather(
        np.repeat(np.arange(trials.height), trials[f"{table_name}_count"].to_numpy())
    )


def _encode_columns(table: pl.DataFrame) -> dict[str, str]:
    """Encode each column as base64 of 32-bit floats, with NaN for null."""
    return {
        column.name: base64.b64encode(column.to_numpy().astype("<f4").tobytes()).decode() for column in table
    }
