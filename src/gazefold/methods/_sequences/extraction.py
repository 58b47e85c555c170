"""One participant's fixation sequences as unscaled arrays."""

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.methods.base import Unscorable

# About seven hours of gaze.
MAX_FIXATIONS_PER_TRIAL = 100_000
# AOI names of a fixation outside all AOIs, and of every fixation in a trial without AOI definitions.
NO_AOI = "No AOI"
UNDEFINED_AOI = "AOIs not defined"
_SPATIAL_FEATURES = ("x", "y", "dispersion_x", "dispersion_y")
_OTHER_FEATURES = ("duration_ms", "pupil_x_px", "pupil_y_px", "pupil_mm", "pupil_au")
FEATURE_NAMES = (
    *(f"{name}_{unit}" for unit in ("deg", "px") for name in _SPATIAL_FEATURES),
    *_OTHER_FEATURES,
)
_SCREEN_COLUMNS = ("screen_width_px", "screen_height_px")


def prepare_sequences(recordings: Recordings) -> Arrays:
    """Concatenate the fixations of all trials.

    `features` (NaN if missing), `position_px`, `aoi` (an index into `aoi_names`) and `after_saccade` have
    one row per fixation. `lengths`, `stimuli` and `screen_px` have one row per trial.
    """
    if recordings.fixations is None or recordings.trials is None:
        raise Unscorable("no fixations")
    has_aois = pl.col("aois").is_not_null() if "aois" in recordings.trials else pl.lit(False)
    geometry = recordings.trials.select(*TRIAL_KEY, *_SCREEN_COLUMNS, "px_per_deg", has_aois=has_aois)
    fixations = recordings.fixations.join(
        geometry, on=TRIAL_KEY, how="left", nulls_equal=True, maintain_order="left"
    )
    trials = fixations.group_by(TRIAL_KEY, maintain_order=True).agg(
        pl.len(), pl.first("stimulus", *_SCREEN_COLUMNS)
    )
    if (max_length := trials["len"].to_numpy().max()) > MAX_FIXATIONS_PER_TRIAL:
        raise Unscorable(
            f"a trial has {max_length:,} fixations, and the limit is {MAX_FIXATIONS_PER_TRIAL:,}"
        )

    def stack_columns(*names: str) -> np.ndarray:
        missing = np.full(fixations.height, np.nan)
        return np.column_stack(
            [fixations[name].cast(float).to_numpy() if name in fixations else missing for name in names]
        )

    position_px = stack_columns("x_px", "y_px")
    centered_px = position_px - np.nan_to_num(stack_columns(*_SCREEN_COLUMNS)) / 2
    spatial_px = np.hstack([centered_px, stack_columns("dispersion_x_px", "dispersion_y_px")])
    features = np.hstack(
        [spatial_px / stack_columns("px_per_deg"), spatial_px, stack_columns(*_OTHER_FEATURES)]
    )
    # AOI groups take precedence, because their names are consistent across stimuli.
    aoi = next((pl.col(name) for name in ("aoi_group", "aoi") if name in fixations), pl.lit(None))
    default_aoi = pl.when(pl.col("has_aois")).then(pl.lit(NO_AOI)).otherwise(pl.lit(UNDEFINED_AOI))
    aois = fixations.select(pl.coalesce(aoi.cast(str), default_aoi)).to_series()
    aoi_names = aois.unique().sort()
    return {
        "features": features.astype(np.float32),
        "position_px": position_px.astype(np.float32),
        "aoi": aoi_names.search_sorted(aois).to_numpy().astype(np.int32),
        "aoi_names": np.array(aoi_names.to_list()),
        "after_saccade": fixations["after_saccade"].fill_null(False).to_numpy(),
        "lengths": trials["len"].to_numpy().astype(np.int64),
        "stimuli": np.array(trials["stimulus"].cast(str).fill_null("").to_list()),
        "screen_px": trials.select(_SCREEN_COLUMNS).cast(pl.Float32).to_numpy(),
    }
