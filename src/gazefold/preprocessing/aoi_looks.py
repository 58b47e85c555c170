"""Looks at AOIs, for samples in which no fixations can be detected: AOI hits only, or webcam gaze."""

import polars as pl

from gazefold.core.cohort import TRIAL_KEY
from gazefold.core.schemas import get_tracked_mask
from gazefold.preprocessing.continuity import add_sample_continuity, fill_missing_positions


def extract_aoi_looks(samples: pl.DataFrame) -> pl.DataFrame:
    """Return each unbroken run of tracked samples on one AOI, or on none, with a fixation's columns."""
    samples = add_sample_continuity(fill_missing_positions(samples)).filter(get_tracked_mask(samples))
    is_start = ~pl.col("joined") | pl.col("aoi").ne_missing(pl.col("aoi").shift())
    looks = samples.group_by(look=is_start.cum_sum(), maintain_order=True).agg(
        pl.first(*TRIAL_KEY, "stimulus", "^aoi(_group)?$"),
        start_ms=pl.first("time_ms"),
        duration_ms=pl.last("time_ms") - pl.first("time_ms") + pl.first("interval_ms").fill_null(0),
        after_saccade=pl.first("joined"),
    )
    return looks.drop("look")
