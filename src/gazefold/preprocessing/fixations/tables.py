"""Assembly of the fixations and saccades tables from the spans that a detector found."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gazefold.core.cohort import TRIAL_KEY
from gazefold.preprocessing.fixations.saccades import SACCADE_MEASURES, measure_saccades
from gazefold.preprocessing.gaze_signal import GazeSignal, Spans, reduce_spans
from gazefold.preprocessing.spikes import replace_spikes

_FIXATION_MEASURES = ("start_ms", "duration_ms", "x_px", "y_px", "dispersion_x_px", "dispersion_y_px")


@dataclass(frozen=True)
class GazeEvents:
    """The events in a samples table. `docs/tables.md` defines the columns.

    Attributes
    ----------
    fixations, saccades : polars.DataFrame
        One row per event, with times in ms and positions in px.
    """

    fixations: pl.DataFrame
    saccades: pl.DataFrame


@dataclass(frozen=True)
class DetectedSpans:
    """A detector's output for one signal."""

    signal: GazeSignal
    # The intervals between saccades, including those that are too short for a fixation.
    spans: Spans
    # One value per trial of `signal`, NaN if unknown.
    px_per_deg: np.ndarray
    # One value per span, or None if the detector does not classify pursuit.
    is_pursuit: np.ndarray | None = None
    # The spans that become rows of the fixations table. By default, all do.
    is_fixation: np.ndarray | slice = field(default_factory=lambda: slice(None))


def build_event_tables(
    samples: pl.DataFrame, detections: Iterable[DetectedSpans], is_adaptive: bool = False
) -> GazeEvents:
    """Measure the events of `detections`.

    The adaptive detector merges fixations across spikes and classifies pursuit. With `is_adaptive`, spikes
    are therefore excluded from the measures, and the fixations have the column `pursuit`.
    """
    pupils = [name for name in samples.columns if name.startswith("pupil")]
    aoi_runs = samples["aoi"].rle_id() if "aoi" in samples.columns else None
    fixation_parts, saccade_parts, aoi_parts = [], [], []
    for detection in detections:
        signal, (first, stop) = detection.signal, detection.spans
        saccade_parts.append(measure_saccades(signal, detection.spans, detection.px_per_deg))
        spans = first[detection.is_fixation], stop[detection.is_fixation]
        if not len(spans[0]):
            continue
        measures = _measure_fixations(replace_spikes(signal, spans) if is_adaptive else signal, spans)
        measures |= {
            name: _compute_nan_means(signal.select_tracked_values(samples[name]), spans) for name in pupils
        }
        if detection.is_pursuit is not None:
            measures["pursuit"] = detection.is_pursuit[detection.is_fixation]
        fixation_parts.append(measures)
        if aoi_runs is not None:
            aoi_parts.append(_intersect_runs(signal, spans, signal.select_tracked_values(aoi_runs)))

    flags = ("pursuit", "after_saccade") if is_adaptive else ("after_saccade",)
    schema = dict.fromkeys((*_FIXATION_MEASURES, *pupils), pl.Float64) | dict.fromkeys(flags, pl.Boolean)
    fixations = _build_labeled_table(samples, fixation_parts, schema)
    if aoi_runs is not None:
        intersections = _concatenate_parts(aoi_parts, dict.fromkeys(("fixation", "row", "samples"), pl.Int64))
        fixations.insert_column(-1, _select_modal_aoi(intersections, samples["aoi"]))
    return GazeEvents(
        fixations, _build_labeled_table(samples, saccade_parts, dict.fromkeys(SACCADE_MEASURES, pl.Float64))
    )


def _build_labeled_table(
    samples: pl.DataFrame, parts: list[dict[str, np.ndarray]], schema: dict
) -> pl.DataFrame:
    """Concatenate `parts`, and prepend the trial labels of each event's `row` in `samples`."""
    table = _concatenate_parts(parts, {"row": pl.Int64} | schema)
    return samples[[*TRIAL_KEY, "stimulus"]][table.drop_in_place("row")].hstack(table)


def _concatenate_parts(parts: list[dict[str, np.ndarray]], schema: dict) -> pl.DataFrame:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in schema} if parts else None
    return pl.DataFrame(columns, schema, nan_to_null=True)


def _measure_fixations(signal: GazeSignal, spans: Spans) -> dict[str, np.ndarray]:
    first, stop = spans
    first_runs, last_runs = signal.get_run_indices(first), signal.get_run_indices(stop - 1)
    measures = {
        "row": signal.rows[first],
        "start_ms": signal.time[first],
        "duration_ms": signal.compute_durations_ms(spans),
        "after_saccade": np.append(False, first_runs[1:] == last_runs[:-1]),
    }
    for axis, values in (("x", signal.x), ("y", signal.y)):
        measures[f"{axis}_px"] = reduce_spans(np.add, values, spans) / (stop - first)
        highest, lowest = (reduce_spans(extreme, values, spans) for extreme in (np.maximum, np.minimum))
        measures[f"dispersion_{axis}_px"] = highest - lowest
    return measures


def _compute_nan_means(values: np.ndarray, spans: Spans) -> np.ndarray:
    is_valid = values == values
    total, count = (
        reduce_spans(np.add, v, spans) for v in (np.where(is_valid, values, 0.0), is_valid.astype(float))
    )
    return total / np.where(count > 0, count, np.nan)


def _intersect_runs(signal: GazeSignal, spans: Spans, runs: np.ndarray) -> dict[str, np.ndarray]:
    """Split each fixation at the boundaries of `runs`, and count the samples of each part."""
    first, stop = spans
    is_cut = np.concatenate([[False], runs[1:] != runs[:-1], [False]])
    is_cut[first] = is_cut[stop] = True
    cuts = np.flatnonzero(is_cut)
    fixation = np.searchsorted(first, cuts[:-1], side="right") - 1
    inside = (fixation >= 0) & (cuts[:-1] < stop[fixation])
    return {
        "fixation": signal.rows[first[fixation[inside]]],
        "row": signal.rows[cuts[:-1][inside]],
        "samples": np.diff(cuts)[inside],
    }


def _select_modal_aoi(intersections: pl.DataFrame, aoi: pl.Series) -> pl.Series:
    return (
        intersections.with_columns(aoi[intersections["row"]])
        .group_by("fixation", "aoi")
        .agg(pl.sum("samples"))
        .sort("fixation", -pl.col("samples"), "aoi", nulls_last=True)
        .filter(pl.col("fixation").is_first_distinct())["aoi"]
    )
