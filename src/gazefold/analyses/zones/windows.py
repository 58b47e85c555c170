"""Fixed-length windows and their features (sections 3.2 to 3.4 of the pseudo-zones paper)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.preprocessing.continuity import IS_TRACKED, add_sample_continuity, is_trial_start
from gazefold.preprocessing.gaze_signal import MAX_INTERVAL_RATIO
from gazefold.preprocessing.spikes import detect_spikes

WINDOW_FEATURES = (
    "tracking_ratio_mean",
    "gaze_dispersion",
    "fixation_time_ms",
    "pupil_mean",
    "mean_vel",
    "vel_p90",
    "motion_ratio",
)
MOTION_THRESHOLD_DEG_S = 30.0
# At high sampling rates, sample-to-sample noise alone exceeds the motion threshold.
VELOCITY_SPAN_MS = 20.0
# Screen width assumed when the geometry is unknown.
ASSUMED_SCREEN_DEG = 35.0
_BATCH_ROWS = 500_000

_TRIAL_TIME = pl.col("t")


def compute_window_features(
    recordings: Recordings,
    lengths_ms: Sequence[int],
    as_published: bool = False,
    scales: pl.DataFrame | None = None,
) -> dict[int, pl.DataFrame]:
    """Return one table per length, with one row per non-empty window. Unavailable features are omitted.

    With `as_published`, gaze comes from the `written_*` columns, and any positive velocity is motion.
    `scales` is the result of `estimate_px_per_deg`, if `recordings` is only a part of the cohort.
    """
    samples = recordings.samples
    assert samples is not None
    scales = estimate_px_per_deg(recordings.get_trials(), [samples]) if scales is None else scales
    starts = samples.select(is_trial_start().arg_true()).to_series()
    trials = (
        samples.select(*TRIAL_KEY, "stimulus")[starts]
        .join(
            scales,
            on=TRIAL_KEY,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
        .with_row_index("_trial")
    )
    spans = None if as_published else _build_fixation_spans(recordings.fixations, trials)
    parts: dict[int, list[pl.DataFrame]] = {length: [] for length in lengths_ms}
    for batch in _iter_batches(samples, starts):
        rows = (
            _prepare_published_samples(batch)
            if as_published
            else _prepare_tracked_samples(batch, trials["px_per_deg"], spans)
        )
        for length, tables in parts.items():
            windows = _aggregate_windows(rows, length, as_published)
            tables.append(trials[windows["_trial"]].drop("_trial").hstack(windows.drop("_trial")))
    return {length: pl.concat(tables) for length, tables in parts.items()}


def _iter_batches(samples: pl.DataFrame, starts: pl.Series) -> Iterator[pl.DataFrame]:
    """Yield batches of whole trials, indexed by `_trial`, to bound memory use."""
    bounds = np.append(starts.to_numpy().astype(np.int64), samples.height)
    batch_edges = np.flatnonzero(np.diff(bounds[:-1] // _BATCH_ROWS, prepend=-1, append=-1))
    for first, last in pairwise(batch_edges):
        trial_indices = np.repeat(np.arange(first, last, dtype=np.uint32), np.diff(bounds[first : last + 1]))
        yield samples[bounds[first] : bounds[last]].with_columns(_trial=trial_indices)


def estimate_px_per_deg(trials: pl.DataFrame, sample_batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return each trial's `px_per_deg`, falling back to the screen width and then to the gaze range."""
    scale = pl.coalesce("px_per_deg", pl.col("screen_width_px") / ASSUMED_SCREEN_DEG)
    scales = trials.select(*TRIAL_KEY, px_per_deg=scale)
    if not scales["px_per_deg"].has_nulls():
        return scales
    positions: dict[str, list[pl.Series]] = {}
    for samples in sample_batches:
        rows = samples.select(*TRIAL_KEY, "x_px").join(
            trials.select(*TRIAL_KEY, "position_unit"), on=TRIAL_KEY, nulls_equal=True
        )
        for (unit,), group in rows.select("position_unit", "x_px").group_by("position_unit"):
            positions.setdefault(unit, []).append(group["x_px"].drop_nulls())
    x = pl.col("x_px")
    ranges = {
        unit: pl.concat(parts).to_frame().select((x.quantile(0.99) - x.quantile(0.01)).replace(0, 1)).item()
        for unit, parts in positions.items()
    }
    gaze_range = pl.col("position_unit").replace_strict(ranges, default=None, return_dtype=pl.Float64)
    return trials.select(*TRIAL_KEY, px_per_deg=scale.fill_null(gaze_range / ASSUMED_SCREEN_DEG))


def _prepare_tracked_samples(
    samples: pl.DataFrame, px_per_deg: pl.Series, spans: pl.DataFrame | None
) -> pl.DataFrame:
    """Compute per-sample values, with null at and across tracking gaps and spikes."""
    time, interval, row = pl.col("time_ms"), pl.col("interval_ms"), pl.int_range(pl.len())
    rows = add_sample_continuity(samples.drop("_trial")).with_columns(
        samples["_trial"], px_per_deg=px_per_deg.gather(samples["_trial"])
    )
    spike = pl.col("spike")
    is_valid = IS_TRACKED & ~spike
    sources = {"x": pl.col("x_px"), "y": pl.col("y_px")}
    if pupils := _list_present_columns(samples, "pupil_mm", "pupil_au"):
        sources["pupil"] = pl.coalesce(pupils)
    if spans is not None:
        sources["fixating"] = pl.lit(_flag_fixations(rows, spans))
    reference_row = row - (VELOCITY_SPAN_MS / interval).fill_null(1).round().clip(1, 1000).cast(pl.Int64)
    run_start = pl.when(~pl.col("joined") | spike | spike.shift()).then(row).forward_fill()
    return (
        rows.lazy()
        .with_columns(t=time - _broadcast_first_value(time), spike=_flag_spikes(rows))
        .with_columns(
            _earlier=pl.when(reference_row >= run_start).then(reference_row),
            skipped_from=pl.when(_TRIAL_TIME.diff() > MAX_INTERVAL_RATIO * interval).then(
                _TRIAL_TIME.shift() + interval
            ),
        )
        .select(
            "_trial",
            "t",
            "spike",
            "skipped_from",
            *_list_present_columns(samples, "tracking_ratio"),
            lost=~IS_TRACKED,
            interval=interval.fill_null(0),
            skipped_until=pl.when(pl.col("skipped_from").is_not_null()).then(_TRIAL_TIME).shift(-1),
            moving_px_ms=pl.col("px_per_deg") * MOTION_THRESHOLD_DEG_S / 1000,
            **_build_velocity_columns(pl.col("x_px"), pl.col("y_px")),
            **{name: pl.when(is_valid).then(value) for name, value in sources.items()},
        )
        .collect(engine="in-memory")
    )


def _flag_spikes(rows: pl.DataFrame) -> pl.Series:
    degrees = pl.col("x_px", "y_px") / pl.col("px_per_deg")
    tracked = rows.select("_trial", "time_ms", degrees).with_row_index().drop_nulls("x_px")
    index, trial, time, x, y = (column.to_numpy() for column in tracked)
    return pl.zeros(rows.height, pl.Boolean, eager=True).scatter(
        index[detect_spikes(trial, time, x + 1j * y)], True
    )


def _build_fixation_spans(fixations: pl.DataFrame | None, trials: pl.DataFrame) -> pl.DataFrame | None:
    if fixations is None:
        return None
    return (
        fixations.select(*TRIAL_KEY, time_ms="start_ms", end=pl.col("start_ms") + pl.col("duration_ms"))
        .join(trials.select(*TRIAL_KEY, "_trial"), on=TRIAL_KEY, nulls_equal=True)
        .drop(TRIAL_KEY)
        .drop_nulls()
        .sort("_trial", "time_ms")
    )


def _flag_fixations(rows: pl.DataFrame, spans: pl.DataFrame) -> pl.Series:
    first, last = (spans["_trial"].search_sorted(n) for n in (rows["_trial"][0], rows["_trial"][-1] + 1))
    latest = rows.select("_trial", "time_ms", "interval_ms").join_asof(
        spans[first:last], on="time_ms", by="_trial", check_sortedness=False
    )
    midpoint = pl.col("time_ms") + pl.col("interval_ms") / 2
    return latest.select((midpoint < pl.col("end")).fill_null(False)).to_series()


def _prepare_published_samples(samples: pl.DataFrame) -> pl.DataFrame:
    """Compute per-sample values as in the paper, which excludes only samples without coordinates."""
    x, y = (pl.coalesce(_list_present_columns(samples, f"written_{axis}_px", f"{axis}_px")) for axis in "xy")
    has_position = x.is_not_null() & y.is_not_null()
    sources = {name: pl.col(name) for name in _list_present_columns(samples, "tracking_ratio")}
    if pupils := _list_present_columns(samples, "written_pupil", "pupil_mm", "pupil_au"):
        sources["pupil"] = pl.coalesce(pupils)
    fixation_flags = [pl.col(name) for name in _list_present_columns(samples, "written_fixation")]
    fixation_flags += [pl.col(name) == "fixation" for name in _list_present_columns(samples, "event")]
    if fixation_flags:
        sources["fixating"] = pl.coalesce(*fixation_flags, False)
    previous = pl.when(has_position).then(pl.int_range(pl.len())).forward_fill().shift()
    return (
        samples.lazy()
        .with_columns(t=pl.col("time_ms") - pl.when(has_position).then("time_ms").min().over("_trial"))
        .with_columns(_earlier=pl.when(pl.col("_trial").gather(previous) == pl.col("_trial")).then(previous))
        .select(
            "_trial",
            "t",
            lost=~IS_TRACKED,
            **_build_velocity_columns(x, y),
            **{
                name: pl.when(has_position).then(value) for name, value in {"x": x, "y": y, **sources}.items()
            },
        )
        .filter(_TRIAL_TIME >= 0)
        .collect(engine="in-memory")
    )


def _list_present_columns(table: pl.DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in table.columns]


def _broadcast_first_value(value: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("_trial").diff().ne_missing(0)).then(value).forward_fill()


def _build_velocity_columns(x: pl.Expr, y: pl.Expr) -> dict[str, pl.Expr]:
    """Return the velocity in px/ms since the row index `_earlier`, and the time of that row."""
    dx, dy, dt = (value - value.gather("_earlier") for value in (x, y, _TRIAL_TIME))
    return {
        "velocity": pl.when(dt > 0).then((dx * dx + dy * dy).sqrt() / dt),
        "since": _TRIAL_TIME.gather("_earlier"),
    }


def _aggregate_windows(rows: pl.DataFrame, length_ms: int, as_published: bool) -> pl.DataFrame:
    index, start, end = pl.col("window_index"), pl.col("window_start_ms"), pl.col("window_end_ms")
    velocity, has_position = pl.col("velocity"), pl.col("x").is_not_null()
    bounds = {"window_start_ms": index * length_ms, "window_end_ms": (index + 1) * length_ms}
    timed = (
        rows.lazy()
        .with_columns(window_index=(_TRIAL_TIME / length_ms).floor().cast(pl.Int64))
        .with_columns(**bounds)
        .with_columns(
            _window=((index.diff() != 0) | (pl.col("_trial").diff() != 0)).fill_null(False).cum_sum(),
            velocity=pl.when(pl.col("since") >= start).then(velocity),
        )
    )
    if as_published:
        timed = timed.with_columns(
            _time=pl.when(has_position).then(_TRIAL_TIME),
            moving=pl.when(has_position).then((velocity > 0).fill_null(False)),
        ).with_columns(skipped=0.0, interval=0.0, spike=False)
    else:
        # Some trackers omit rows while the eyes are lost, so missing rows count as lost samples.
        before = (_TRIAL_TIME - pl.col("skipped_from").clip(start)).fill_null(0)
        after = pl.when(pl.col("skipped_until") >= end).then((end - _TRIAL_TIME - pl.col("interval")).clip(0))
        timed = timed.with_columns(
            _time=_TRIAL_TIME,
            moving=velocity > pl.col("moving_px_ms"),
            skipped=((before + after.fill_null(0)) / pl.col("interval")).fill_nan(0),
        )
    means = {"tracking_ratio": "tracking_ratio_mean", "fixating": "fixation_share", "pupil": "pupil_mean"}
    windows = (
        timed.group_by(pl.col("_window").set_sorted(), maintain_order=True)
        .agg(
            pl.first("_trial", "window_index", "interval"),
            pl.sum("skipped", "lost"),
            pl.col("x", "y").var(),
            *(pl.mean(source).alias(name) for source, name in means.items() if source in rows.columns),
            _first=pl.min("_time"),
            _last=pl.max("_time"),
            samples=pl.len(),
            spike_samples=pl.sum("spike"),
            mean_vel=velocity.mean(),
            vel_p90=velocity.quantile(0.9, "linear"),
            motion_ratio=pl.mean("moving"),
        )
        .with_columns(
            **bounds,
            window_time_ms=pl.col("_last") - pl.col("_first"),
            lost_share=(pl.col("lost") + pl.col("skipped")) / (pl.col("samples") + pl.col("skipped")),
            gaze_dispersion=(pl.col("x") + pl.col("y")).sqrt(),
        )
        .with_columns(
            recorded_ms=pl.when(pl.col("_trial") == pl.col("_trial").shift(-1))
            .then(length_ms)
            .otherwise(pl.col("_last") + pl.col("interval") - start)
        )
        .collect(engine="in-memory")
    )
    if "fixating" in rows.columns:
        windows = windows.with_columns(fixation_time_ms=pl.col("fixation_share") * pl.col("window_time_ms"))
    layout = (
        "window_index",
        *bounds,
        "window_time_ms",
        "recorded_ms",
        "samples",
        "spike_samples",
        "lost_share",
    )
    return windows.select(
        "_trial", *layout, *_list_present_columns(windows, *WINDOW_FEATURES, "fixation_share")
    )
