"""Vendor events (fixations, saccades and blinks) that are listed with a start time and a duration."""

import numpy as np
import polars as pl

from gazefold.io.segmentation import IDENTIFIER_COLUMNS

NOT_A_FIXATION = "a saccade or blink in a list of events"
OTHER_EYE = "a fixation of the other eye"


def select_dominant_eye(events: pl.DataFrame) -> pl.DataFrame:
    """Keep the events of the eye with the longest total fixation time in each trial.

    The eyes' fixations have different onsets and offsets, so they cannot be averaged.
    """
    if "eye" not in events or events["eye"].n_unique() < 2:
        return events
    trial_key = [name for name in (*IDENTIFIER_COLUMNS, "block") if name in events]
    fixation_ms = pl.when(pl.col("event") == "fixation").then("duration")
    eyes = (
        events.select(*trial_key, "eye", index=pl.int_range(pl.len()), fixation_ms=fixation_ms)
        .group_by(*trial_key, "eye")
        .agg("index", pl.sum("fixation_ms"))
        .sort("fixation_ms", "eye")
    )
    dominant_eyes = eyes.unique(trial_key, keep="last") if trial_key else eyes.tail(1)
    return events[dominant_eyes["index"].explode().sort()]


def extract_fixations(events: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """Return one eye's fixations and the excluded row counts. `order` skips a value at each blink."""
    fixation_count, event_count = int((events["event"] == "fixation").sum()), events.height
    events = select_dominant_eye(events)
    dropped = {
        NOT_A_FIXATION: event_count - fixation_count,
        OTHER_EYE: fixation_count - int((events["event"] == "fixation").sum()),
    }
    events = events.filter(pl.col("event").is_in(["fixation", "blink"]))
    if "order" not in events and (events["event"] == "blink").any():
        events = events.with_columns(order=pl.int_range(pl.len()).cast(pl.Float64))
    return events.filter(pl.col("event") == "fixation").drop("event"), dropped


def find_covering_intervals(times: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pl.Series:
    """Return the index of the latest interval started by each time, or null if that interval has ended."""
    if not len(starts):
        return pl.repeat(None, len(times), dtype=pl.Int64, eager=True)
    order = np.argsort(starts, kind="stable")
    latest = np.searchsorted(starts[order], times, side="right") - 1
    index = order[latest]
    return pl.Series(index).scatter(np.flatnonzero((latest < 0) | (times > ends[index])), None)


def label_samples(samples: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Add the `event` and `event_index` of the event whose `start` and `end` enclose each `time`."""
    times = samples["time"].to_numpy()

    def find_covering_events(candidates: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        index = find_covering_intervals(times, candidates["start"].to_numpy(), candidates["end"].to_numpy())
        return candidates["event"].gather(index), index

    # Blinks take precedence, because EyeLink encloses each blink in a saccade.
    blinks, _ = find_covering_events(events.filter(pl.col("event") == "blink"))
    other_events, index = find_covering_events(events.filter(pl.col("event") != "blink"))
    return samples.with_columns(
        blinks.fill_null(other_events).alias("event"), index.cast(pl.Float64).alias("event_index")
    )


def flag_open_eye(times: pl.Series, events: pl.DataFrame) -> pl.Series:
    """Return a mask of the `times` that no blink among `events` encloses."""
    blinks = events.filter(event="blink")
    return find_covering_intervals(
        times.to_numpy(), blinks["start"].to_numpy(), blinks["end"].to_numpy()
    ).is_null()
