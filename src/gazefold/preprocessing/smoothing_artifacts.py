"""Masking of an artifact of SMI's smoothing filter.

The filter also smooths the marker for lost gaze, (0, 0), so the position decays to it over several samples.
These samples resemble gaze at the top left corner, and are most frequent in the children who lose tracking
most. The vendor does not document the artifact, so `convert` flags the samples and keeps their positions.
"""

import numpy as np
import polars as pl

from gazefold.core.exclusions import ExclusionCode, count_exclusions
from gazefold.io.readers.smi import SMOOTHING_ARTIFACT_PX
from gazefold.preprocessing.continuity import find_trial_spans
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode

_REASON = f"counted as lost: within {SMOOTHING_ARTIFACT_PX} px of (0, 0), to which SMI's lost gaze fades"


def mask_smoothing_artifacts(data: PreprocessingResult, mode: ExclusionMode) -> PreprocessingResult:
    """Set the affected samples to null. Mode `MARK` saves their positions in temporary columns."""
    samples, trials = data.recordings.samples, data.recordings.trials
    if samples is None or trials is None or not (is_smi := (trials["tracker"] == "SMI").to_numpy()).any():
        return data
    positions = pl.col("x_px", "y_px")
    is_near_origin = pl.all_horizontal(positions.is_between(-SMOOTHING_ARTIFACT_PX, SMOOTHING_ARTIFACT_PX))
    is_smoothed = pl.any_horizontal(positions != positions.floor())
    is_artifact = samples.select((is_near_origin & is_smoothed).fill_null(False)).to_series()
    if not is_smi.all():
        is_artifact &= pl.Series(np.repeat(is_smi, find_trial_spans(samples, trials)[1]))
    if not is_artifact.any():
        return data
    if mode is ExclusionMode.MARK:
        samples = samples.with_columns(
            pl.when(is_artifact).then(pl.col("x_px", "y_px")).name.prefix("faded_")
        )
    artifacts = samples.select("participant").filter(is_artifact)
    masked_columns = pl.when(~is_artifact).then(pl.col("^(x_px|y_px|pupil.*|aoi)$")).name.keep()
    return data.replace_tables(samples=samples.with_columns(masked_columns)).extend_log(
        count_exclusions(artifacts, "row", _REASON, ExclusionCode.TRACKING_LOST)
    )


def restore_smoothing_artifacts(data: PreprocessingResult) -> PreprocessingResult:
    """Restore the positions that were saved by the masking step, and flag them in the column `faded`."""
    if (samples := data.recordings.samples) is None or "faded_x_px" not in samples:
        return data
    positions = (pl.coalesce(name, f"faded_{name}") for name in ("x_px", "y_px"))
    samples = samples.with_columns(*positions, faded=pl.col("faded_x_px").is_not_null())
    return data.replace_tables(samples=samples.drop("faded_x_px", "faded_y_px"))
