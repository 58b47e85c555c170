"""Gaze on the clock of each trial. The column `row` is the trial's row index in `Recordings.trials`."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.schemas import get_tracked_mask
from gazefold.features.fixation_statistics import add_saccades
from gazefold.preprocessing.continuity import add_sample_continuity, expand_row_spans, find_trial_spans

# Without fixations, a shorter run of samples in an AOI is noise, or a saccade that crosses it.
MIN_LOOK_MS = 60.0
_TIME_DECIMALS = 4
_START, _END = pl.col("start_ms"), pl.col("end_ms")


@dataclass(frozen=True)
class TimeBins:
    """The interval [`start_ms`, `end_ms`) from trial onset, as one bin or in bins of `width_ms`."""

    start_ms: float = -math.inf
    end_ms: float = math.inf
    width_ms: float | None = None

    def get_index(self, time_ms: pl.Expr) -> pl.Expr:
        """Return the index of the bin that contains `time_ms`."""
        if self.width_ms is None:
            return pl.lit(0, pl.Int64)
        return ((time_ms - self.start_ms) / self.width_ms).round(9).floor().cast(pl.Int64)

    def list_edges(self, bin_count: int) -> list[float]:
        """Return the starts of the first `bin_count` bins of a time course, and the end of the last."""
        assert self.width_ms is not None
        edges = self.start_ms + self.width_ms * np.arange(bin_count + 1)
        return np.minimum(edges, self.end_ms).round(_TIME_DECIMALS).tolist()

    def select_starts(self, table: pl.DataFrame) -> pl.DataFrame:
        """Keep the rows that start in the interval, and add their `bin`."""
        selected = table.filter(_START.is_between(self.start_ms, self.end_ms, "left"))
        return selected.with_columns(bin=self.get_index(_START))

    def clip_events(self, events: pl.DataFrame) -> pl.DataFrame:
        """Cut events at the edges of the bins. An event that overlaps several bins has a row for each."""
        events = events.filter(self.start_ms < _END, self.end_ms > _START).with_columns(
            _START.clip(lower_bound=self.start_ms), _END.clip(upper_bound=self.end_ms)
        )
        if self.width_ms is None:
            return events.with_columns(bin=self.get_index(_START))
        bin_start = self.start_ms + pl.col("bin") * self.width_ms
        return (
            events.with_columns(bin=pl.int_ranges(self.get_index(_START), self.get_index(_END) + 1))
            .explode("bin")
            .with_columns(
                _START.clip(lower_bound=bin_start), _END.clip(upper_bound=bin_start + self.width_ms)
            )
            .filter(_END > _START)
        )


@dataclass(frozen=True)
class GazeTimeline:
    """The samples and fixations of a cohort, prepared once for all its analyses."""

    recordings: Recordings

    def align_to_trials(self, table: pl.DataFrame, time_column: str) -> pl.DataFrame:
        """Add `row`, and `start_ms` from trial onset. Rows of trials outside the cohort are dropped."""
        trials = self.recordings.get_trials()
        first_rows, row_counts = find_trial_spans(table, trials)
        rows = pl.Series(np.repeat(np.arange(trials.height), row_counts), dtype=pl.UInt32)
        start = (pl.col(time_column) - trials["onset_ms"].gather(rows)).round(_TIME_DECIMALS)
        aoi = pl.col("aoi") if "aoi" in table.columns else pl.lit(None)
        return table[expand_row_spans(first_rows, row_counts)].with_columns(
            row=rows, start_ms=start, aoi=aoi.cast(pl.String)
        )

    @cached_property
    def samples(self) -> pl.DataFrame | None:
        """The tracked samples. `joined` is true where no tracking was lost since the sample before."""
        if (samples := self.recordings.samples) is None:
            return None
        # Continuity depends on the presence of a position, which a table of AOI hits lacks.
        presence = pl.when(get_tracked_mask(samples)).then(0.0)
        columns = pl.selectors.by_name(*TRIAL_KEY, "time_ms", "aoi", require_all=False)
        samples = add_sample_continuity(samples.select(columns, x_px=presence, y_px=presence))
        # Timestamps are often rounded, which biases the median step and not the mean.
        mean_step = pl.col("time_ms").diff().filter("joined").mean()
        interval = pl.coalesce(mean_step, pl.mean("interval_ms")).over("participant", "visit")
        return (
            self.align_to_trials(samples, "time_ms")
            .with_columns(end_ms=_START + interval)
            .drop_nulls("x_px")
            .select("row", "start_ms", "end_ms", "aoi", "joined")
        )

    @cached_property
    def fixations(self) -> pl.DataFrame | None:
        """The fixations. Those without a start time follow each other directly, from time 0."""
        if (fixations := self.recordings.fixations) is None:
            return None
        duration = pl.col("duration_ms")
        return (
            self.align_to_trials(add_saccades(fixations, self.recordings.get_trials())[0], "start_ms")
            .with_columns(_START.fill_null((duration.cum_sum() - duration).over("row")))
            .select("row", "start_ms", "aoi", "amplitude", end_ms=_START + duration, joined="after_saccade")
        )

    @cached_property
    def events(self) -> pl.DataFrame:
        """The fixations or, for a trial without any, its runs of samples in one AOI.

        Two events of a trial have the same `segment` if no tracking was lost between them.
        """
        columns = ("row", "start_ms", "end_ms", "aoi", "segment")
        segment = pl.col("joined").not_().cum_sum()
        parts = (
            [] if self.fixations is None else [self.fixations.with_columns(segment=segment).select(columns)]
        )
        if (samples := self.samples) is not None:
            runs = (
                (samples.join(parts[0], on="row", how="anti", maintain_order="left") if parts else samples)
                .with_columns(segment=segment)
                .group_by(pl.struct("segment", "aoi").rle_id().alias("run"), maintain_order=True)
                .agg(pl.first("row", "start_ms", "aoi", "segment"), _END.last())
            )
            parts.append(runs.filter(_END - _START >= MIN_LOOK_MS).select(columns))
        return pl.concat(parts)

    def measure_tracked_time(self, bins: TimeBins) -> pl.DataFrame:
        """Sum `duration_ms` by `row`, `bin` and `aoi`, from a trial's samples or else its fixations."""
        parts = []
        if self.samples is not None:
            parts.append(bins.select_starts(self.samples))
        if (fixations := self.fixations) is not None:
            if self.samples is not None:
                fixations = fixations.join(self.samples.select(pl.col("row").unique()), on="row", how="anti")
            parts.append(bins.clip_events(fixations))
        durations = pl.concat(part.select("row", "bin", "aoi", duration_ms=_END - _START) for part in parts)
        totals = durations.group_by("row", "bin", "aoi", maintain_order=True).sum()
        return totals.filter(pl.col("duration_ms") > 0)
