"""A simulated cohort that follows a target in one video."""

from dataclasses import replace

import numpy as np
import polars as pl
from builders import build_fixation_cohort

from gazefold.core.cohort import Recordings


def build_video_cohort(class_size=12, divergent_ms=(0, 0), seed=0, stimulus="cartoon", duration_ms=12_000):
    """Simulate 25 Hz samples of a target that changes sides each second.

    Cases look at the other side within `divergent_ms`, so a map of the whole video has no class difference.
    """
    cohort = build_fixation_cohort(class_size, class_size, seed=seed, trials=1, length=1)
    trials = cohort.recordings.trials.with_columns(stimulus=pl.lit(stimulus), onset_ms=0.0)
    times = pl.DataFrame({"time_ms": np.arange(0, duration_ms, 40.0)})
    samples = trials["participant", "visit", "trial", "stimulus"].join(
        times, how="cross", maintain_order="left_right"
    )
    rng, time_ms = np.random.default_rng(seed), samples["time_ms"].to_numpy()
    labels = np.repeat(cohort.participants["label"].to_numpy(), times.height)
    is_right = (time_ms // 1000 + labels * (divergent_ms[0] <= time_ms) * (time_ms < divergent_ms[1])) % 2
    x, y = rng.normal([300 + 400 * is_right, np.full(len(labels), 400)], 40)
    is_tracked = pl.Series(rng.random(len(labels)) > 0.1)
    samples = samples.with_columns(x_px=x, y_px=y).with_columns(
        pl.when(is_tracked).then(pl.col("x_px", "y_px"))
    )
    return replace(cohort, recordings=Recordings(samples=samples, trials=trials))
