"""Selection and scaling of the windows and features to cluster."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gazefold.analyses.zones.settings import MAX_LOST_SHARE, ZoneSettings
from gazefold.analyses.zones.windows import MOTION_THRESHOLD_DEG_S, WINDOW_FEATURES
from gazefold.core.exclusions import Exclusion, ExclusionCode, count_exclusions

# The features whose mean orders the zones (section 3.5 of the paper).
ACTIVITY_FEATURES = ("gaze_dispersion", "mean_vel", "vel_p90", "motion_ratio")
_MIN_NON_NULL_SHARE = 0.8
# Share of the windows that is winsorized at each end of a feature.
TAIL_SHARE = 0.025
# Floor on the standard deviation, so that scaling does not amplify a near-constant feature.
_MIN_SD = 0.1


def _transform_velocity(name: str) -> pl.Expr:
    return (pl.col(name) * 1000 / pl.col("px_per_deg") / MOTION_THRESHOLD_DEG_S).log1p()


# log1p compresses the long tails and is nearly linear for tracker noise, below 1° and 30°/s.
_FEATURE_TRANSFORMS = {
    "gaze_dispersion": (pl.col("gaze_dispersion") / pl.col("px_per_deg")).log1p(),
    "fixation_time_ms": pl.col("fixation_share"),
    "pupil_mean": pl.col("pupil_mean") / pl.median("pupil_mean").over("participant", "visit") - 1,
    "mean_vel": _transform_velocity("mean_vel"),
    "vel_p90": _transform_velocity("vel_p90"),
    "motion_ratio": pl.col("motion_ratio"),
}


@dataclass(frozen=True)
class FeatureSpace:
    """Windows and their feature matrix. `values` has one row per window with `clustered` set."""

    windows: pl.DataFrame
    features: list[str]
    values: np.ndarray
    as_published: bool
    excluded_features: dict[str, str]
    exclusions: list[Exclusion]

    def standardize_values(self, fit_rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return z-scores, with the winsorization limits, mean and SD estimated from `fit_rows`."""
        values = self.values
        if not self.as_published:
            values = values.clip(*np.quantile(values[fit_rows], [TAIL_SHARE, 1 - TAIL_SHARE], axis=0))
        deviation = np.maximum(values[fit_rows].std(axis=0), 1e-9 if self.as_published else _MIN_SD)
        return (values - values[fit_rows].mean(axis=0)) / deviation


def build_feature_space(windows: pl.DataFrame, length_ms: int, settings: ZoneSettings) -> FeatureSpace:
    excluded_features = {
        name: "the exports lack it"
        for name in WINDOW_FEATURES
        if name not in windows or not windows[name].count()
    }
    if settings.as_published:
        features = [name for name in WINDOW_FEATURES if name not in excluded_features]
        is_included = pl.all_horizontal(pl.col(features).is_not_null()) if features else pl.lit(False)
        exclusions = count_exclusions(
            windows.filter(~is_included),
            "window",
            "a feature cannot be computed",
            ExclusionCode.NOT_APPLICABLE,
        )
        windows = windows.filter(is_included).with_columns(clustered=True)
        return FeatureSpace(
            windows, features, windows.select(features).to_numpy(), True, excluded_features, exclusions
        )

    is_included = pl.col("recorded_ms") >= length_ms / 2
    exclusions = count_exclusions(
        windows.filter(~is_included),
        "window",
        "the end of a trial, under half a window long",
        ExclusionCode.NOT_APPLICABLE,
    )
    is_tracked = (pl.col("lost_share") <= MAX_LOST_SHARE) & pl.col("mean_vel").is_not_null()
    windows = windows.filter(is_included).with_columns(clustered=is_tracked)
    tracked_windows = windows.filter("clustered")
    excluded_features.setdefault("tracking_ratio_mean", "it measures data quality, not behaviour")
    for name in WINDOW_FEATURES:
        if (
            name not in excluded_features
            and tracked_windows[name].count() < _MIN_NON_NULL_SHARE * tracked_windows.height
        ):
            excluded_features[name] = f"under {_MIN_NON_NULL_SHARE:.0%} of the tracked windows have it"
    features = [name for name in WINDOW_FEATURES if name not in excluded_features]
    values = tracked_windows.select(_FEATURE_TRANSFORMS[name].alias(name) for name in features).fill_null(
        strategy="mean"
    )
    return FeatureSpace(windows, features, values.to_numpy(), False, excluded_features, exclusions)
