"""Measures of looks to AOIs, of fixations and of saccades.

Each function returns `row` and `value`, and optionally `bin` and `weight`. A participant's score is the
weighted mean of their trials, so a weight pools samples, fixations or saccades over trials.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from gazefold.analyses.planned.measures.timeline import GazeTimeline, TimeBins

# A faster departure was planned before the target appeared.
MIN_DISENGAGEMENT_MS = 100.0
_START, _END, _AOI, _REGION = pl.col("start_ms"), pl.col("end_ms"), pl.col("aoi"), pl.col("region")


@dataclass(frozen=True)
class GazeQuery:
    """The arguments of a measure, with AOI groups expanded to their members.

    `regions` maps each AOI of `among` to the name that selected it, and is empty if `among` is not set.
    """

    timeline: GazeTimeline
    bins: TimeBins
    aois: list[str]
    regions: dict[str, str]
    from_aois: list[str]
    # The start of each trial's own period in `[trials]`, which can differ between stimuli.
    trial_starts_ms: pl.Series

    @property
    def is_target(self) -> pl.Expr:
        """Whether a row is in one of `aois`."""
        return _AOI.is_in(self.aois).fill_null(False)

    @property
    def is_candidate(self) -> pl.Expr:
        """Whether a row is in one of `aois` or `regions` or, without `regions`, in any AOI."""
        return _AOI.is_in([*self.aois, *self.regions]) if self.regions else _AOI.is_not_null()

    def get_events(self) -> pl.DataFrame:
        """Return the events, cut to the window, with `origin_ms`, the window's start in their trial."""
        events = self.bins.clip_events(self.timeline.events)
        origins_ms = self.trial_starts_ms.clip(lower_bound=max(self.bins.start_ms, 0))
        return events.with_columns(origin_ms=origins_ms.gather(events["row"]))

    def get_fixations(self) -> pl.DataFrame:
        """Return the fixations that start in the window, in `aois` if these are given."""
        assert self.timeline.fixations is not None
        fixations = self.bins.select_starts(self.timeline.fixations)
        return fixations.filter(self.is_target) if self.aois else fixations

    def fill_tracked_trials(self, values: pl.DataFrame) -> pl.DataFrame:
        """Give the value 0 to the trials that have tracked gaze in the window and no row in `values`."""
        rows = self.timeline.measure_tracked_time(self.bins).select(pl.col("row").unique())
        return rows.join(values, on="row", how="left").fill_null(0)


def _measure_share(query: GazeQuery) -> pl.DataFrame:
    times, duration = query.timeline.measure_tracked_time(query.bins), pl.col("duration_ms")
    return (
        (times.filter(query.is_candidate) if query.regions else times)
        .group_by("row", "bin")
        .agg(value=duration.filter(query.is_target).sum() / duration.sum(), weight=duration.sum())
    )


def _measure_dwell(query: GazeQuery) -> pl.DataFrame:
    times = query.timeline.measure_tracked_time(query.bins)
    return times.group_by("row").agg(value=pl.col("duration_ms").filter(query.is_target).sum())


def _measure_first_look(query: GazeQuery) -> pl.DataFrame:
    return query.get_events().filter(query.is_candidate).group_by("row").agg(value=query.is_target.first())


def _measure_latency(query: GazeQuery) -> pl.DataFrame:
    """Undefined if the AOI is never looked at, or if the window's first event is already in it."""
    origin_ms = pl.first("origin_ms")
    first_look = _START.filter(query.is_target).first() - origin_ms
    return query.get_events().group_by("row").agg(value=pl.when(~query.is_target.first()).then(first_look))


def _measure_longest_look(query: GazeQuery) -> pl.DataFrame:
    looks = (
        query.get_events()
        .with_columns(look=pl.struct("row", "segment", query.is_target).rle_id())
        .filter(query.is_target)
        .group_by("row", "look")
        .agg(value=_END.max() - _START.min())
    )
    return query.fill_tracked_trials(looks.group_by("row").agg(pl.max("value")))


def _measure_switches(query: GazeQuery) -> pl.DataFrame:
    """Count the moves from one region to another during unbroken tracking, into `aois` if these are given."""
    regions = dict.fromkeys(query.aois, "") | query.regions
    events = query.get_events().filter(query.is_candidate).with_columns(region=_AOI.replace(regions))
    is_switch = (_REGION.shift() != _REGION).over("row", "segment")
    switches = events.filter(is_switch & query.is_target if query.aois else is_switch)
    return query.fill_tracked_trials(switches.group_by("row").len("value"))


def _measure_disengagement(query: GazeQuery) -> pl.DataFrame:
    """Measure when gaze, on `from_aois` at the window's start, leaves them for `aois` without a gap."""
    origin_ms = pl.first("origin_ms")
    is_central = _AOI.is_in(query.from_aois).fill_null(False)
    # The first stretch of unbroken tracking must contain the start, the departure and the arrival.
    events = query.get_events().filter(pl.col("segment") == pl.first("segment").over("row"))
    latency = _END.filter(is_central.cum_min()).last() - origin_ms
    is_valid = (
        (_START.first() < origin_ms + MIN_DISENGAGEMENT_MS)
        & query.is_target.filter(~is_central & _AOI.is_not_null()).first()
        & (latency >= MIN_DISENGAGEMENT_MS)
    )
    return events.group_by("row").agg(value=pl.when(is_valid).then(latency))


def _count_fixations(query: GazeQuery) -> pl.DataFrame:
    return query.fill_tracked_trials(query.get_fixations().group_by("row").len("value"))


def _measure_fixation_duration(query: GazeQuery) -> pl.DataFrame:
    return query.get_fixations().group_by("row").agg(value=(_END - _START).mean(), weight=pl.len())


def _count_saccades(query: GazeQuery) -> pl.DataFrame:
    return query.fill_tracked_trials(query.get_fixations().group_by("row").agg(value=pl.sum("joined")))


def _measure_saccade_amplitude(query: GazeQuery) -> pl.DataFrame:
    return query.get_fixations().group_by("row").agg(value=pl.mean("amplitude"), weight=pl.count("amplitude"))


FIXATION_MEASURES: dict[str, Callable[[GazeQuery], pl.DataFrame]] = {
    "fixation_count": _count_fixations,
    "fixation_duration_ms": _measure_fixation_duration,
    "saccade_count": _count_saccades,
    "saccade_amplitude": _measure_saccade_amplitude,
}
GAZE_MEASURES = FIXATION_MEASURES | {
    "aoi_share": _measure_share,
    "dwell_ms": _measure_dwell,
    "first_look": _measure_first_look,
    "latency_ms": _measure_latency,
    "longest_look_ms": _measure_longest_look,
    "switches": _measure_switches,
    "disengagement_ms": _measure_disengagement,
}
