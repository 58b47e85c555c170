"""Sequential statistics of one participant's fixations. None depends on the amount of data."""

import numpy as np
import polars as pl

from gazefold._utils.frames import convert_to_matrix, mark_changes
from gazefold.core.cohort import TRIAL_KEY
from gazefold.features.fixation_statistics import FeatureValues
from gazefold.features.reductions import compute_finite_mean, compute_finite_median, compute_group_means

_MIN_DURATION_MS = 20.0
_MIN_PAIR_COUNT = 5
_LAGS = (2, 4, 8)


class Scanpath:
    """The output of `add_saccades` as arrays. Saccade values are NaN where no saccade precedes."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.x, self.y, self.dx, self.dy = convert_to_matrix(table, ("x", "y", "dx", "dy")).T
        self.log_duration = np.log(table["duration_ms"].to_numpy().clip(_MIN_DURATION_MS))
        self.amplitude = np.where(np.hypot(self.dx, self.dy) > 0, np.hypot(self.dx, self.dy), np.nan)
        self.log_amplitude = np.log(self.amplitude)
        self.angle = np.where(np.isnan(self.amplitude), np.nan, np.arctan2(self.dy, self.dx))
        starts = mark_changes(table, TRIAL_KEY)
        self.trial = starts.cumsum() - 1
        self.index_in_trial = _compute_run_indices(starts)
        self._since_gap = _compute_run_indices(starts | np.isnan(self.dx))

    def shift_values(self, values: np.ndarray, lag: int = 1) -> np.ndarray:
        """Shift `values` by `lag` fixations, with NaN across a tracking gap or trial boundary."""
        return np.where(
            self._since_gap >= lag, values[np.arange(len(values)) - min(lag, len(values))], np.nan
        )

    def compute_lagged_distance(self, lag: int) -> np.ndarray:
        return np.hypot(self.x - self.shift_values(self.x, lag), self.y - self.shift_values(self.y, lag))


def _compute_run_indices(starts: np.ndarray) -> np.ndarray:
    index = np.arange(len(starts))
    return index - np.maximum.accumulate(np.where(starts, index, 0))


def compute_dynamics_features(table: pl.DataFrame) -> FeatureValues:
    scanpath = Scanpath(table)
    duration, amplitude = scanpath.log_duration, scanpath.log_amplitude
    phase = (scanpath.index_in_trial + 0.5) / np.bincount(scanpath.trial)[scanpath.trial]
    eccentricity = np.hypot(
        scanpath.x - compute_finite_median(scanpath.x), scanpath.y - compute_finite_median(scanpath.y)
    )
    features = {
        "duration_follows_last_duration": _compute_correlation(duration, scanpath.shift_values(duration)),
        "amplitude_follows_last_amplitude": _compute_correlation(amplitude, scanpath.shift_values(amplitude)),
        "duration_follows_last_amplitude": _compute_correlation(duration, amplitude),
        "amplitude_follows_last_duration": _compute_correlation(amplitude, scanpath.shift_values(duration)),
        "distance_from_centre_trend_in_a_trial": _compute_correlation(eccentricity, phase),
        "first_fixation_log_duration": compute_finite_mean(duration[scanpath.index_in_trial == 0]),
        "second_fixation_log_duration": compute_finite_mean(duration[scanpath.index_in_trial == 1]),
        "first_saccade_log_amplitude": compute_finite_mean(amplitude[scanpath.index_in_trial == 1]),
        "horizontal_saccade_bias": compute_finite_mean(np.cos(2 * scanpath.angle)),
        "straight_saccade_bias": compute_finite_mean(np.cos(4 * scanpath.angle)),
        "downward_saccade_bias": compute_finite_mean(np.sin(scanpath.angle)),
    }
    for name, values in {"log_duration": duration, "log_amplitude": amplitude}.items():
        features |= _compute_moments(name, values) | {
            f"{name}_trend_in_a_trial": _compute_correlation(values, phase),
            f"{name}_trend_over_trials": _compute_correlation(values, scanpath.trial),
        }
    features |= _compute_directional_features(scanpath)
    if (mean_eccentricity := eccentricity.mean()) > 0:
        features |= _compute_exploration_features(scanpath, mean_eccentricity)
    for column in {"pupil_mm", "pupil_au"} & set(table.columns):
        features |= _compute_pupil_features(scanpath, table[column].to_numpy(), phase)
    return {name: float(value) for name, value in features.items() if np.isfinite(value)}


def _compute_log(value: float) -> float:
    return np.log(value) if value > 0 else np.nan


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    is_finite = np.isfinite(first + second)
    first, second = first[is_finite], second[is_finite]
    if len(first) < _MIN_PAIR_COUNT:
        return np.nan
    first, second = first - first.sum() / len(first), second - second.sum() / len(second)
    scale = np.sqrt((first @ first) * (second @ second))
    return first @ second / scale if scale > 1e-12 else np.nan


def _compute_moments(name: str, values: np.ndarray) -> FeatureValues:
    centered = values - compute_finite_mean(values)
    deviation = np.sqrt(compute_finite_mean(centered**2))
    skew = compute_finite_mean(centered**3) / deviation**3 if deviation > 1e-9 else np.nan
    return {
        f"{name}_mean": compute_finite_mean(values),
        f"{name}_deviation": deviation,
        f"{name}_skew": skew,
    }


def _compute_directional_features(scanpath: Scanpath) -> FeatureValues:
    dx, dy = scanpath.dx, scanpath.dy
    directions = {
        "rightward": dx > abs(dy),
        "leftward": -dx > abs(dy),
        "upward": -dy > abs(dx),
        "downward": dy > abs(dx),
    }
    return {
        f"{direction}_saccade_log_amplitude": compute_finite_median(scanpath.log_amplitude[mask])
        for direction, mask in directions.items()
    } | {
        f"log_duration_after_{direction}_saccade": compute_finite_mean(scanpath.log_duration[mask])
        for direction, mask in directions.items()
    }


def _compute_exploration_features(scanpath: Scanpath, mean_eccentricity: float) -> FeatureValues:
    """Compute multi-saccade displacement and revisit rates relative to `mean_eccentricity`."""
    lagged_distances = {lag: scanpath.compute_lagged_distance(lag) for lag in range(2, max(_LAGS) + 1)}
    nearest = np.fmin.reduce(list(lagged_distances.values()))
    mean_log_amplitude = compute_finite_mean(scanpath.log_amplitude)
    revisits = (nearest < mean_eccentricity / 4) & (scanpath.amplitude > mean_eccentricity / 4)
    return {
        f"ground_covered_in_{n}_saccades": compute_finite_mean(
            np.log(lagged_distances[n] + mean_eccentricity / 100)
        )
        - mean_log_amplitude
        for n in _LAGS
    } | {
        "distance_to_recent_fixations": compute_finite_mean(np.log(nearest / mean_eccentricity + 0.02)),
        "recent_revisit_share": compute_finite_mean(revisits[np.isfinite(nearest + scanpath.amplitude)]),
        "small_saccade_share": compute_finite_mean(
            (scanpath.amplitude < mean_eccentricity / 5)[np.isfinite(scanpath.amplitude)]
        ),
    }


def _compute_pupil_features(scanpath: Scanpath, size: np.ndarray, phase: np.ndarray) -> FeatureValues:
    """Compute features of log pupil size, which are invariant to the tracker's unit."""
    pupil = np.log(np.where(size > 0, size, np.nan))
    means = compute_group_means(pupil, scanpath.trial)
    centered_pupil = pupil - means[scanpath.trial]
    return {
        "pupil_change_between_trials": _compute_log(
            np.sqrt(compute_finite_mean((means - compute_finite_mean(means)) ** 2))
        ),
        "pupil_change_between_fixations": _compute_log(
            compute_finite_median(abs(pupil - scanpath.shift_values(pupil)))
        ),
        "pupil_at_first_fixation": compute_finite_mean(centered_pupil[scanpath.index_in_trial == 0]),
        "pupil_early_response": compute_finite_mean(
            (pupil - scanpath.shift_values(pupil, 2))[scanpath.index_in_trial == 2]
        ),
        "pupil_trend_in_a_trial": _compute_correlation(centered_pupil, phase),
        "pupil_trend_over_trials": _compute_correlation(pupil, scanpath.trial),
    }
