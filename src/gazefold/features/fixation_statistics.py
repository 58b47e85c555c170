"""Summary statistics of one participant's fixations.

All are rates or distribution parameters, so they do not encode the recording duration.
"""

import math

import numpy as np
import polars as pl

from gazefold._utils.frames import assign_columns, convert_to_mask, convert_to_matrix, mark_changes
from gazefold.core.cohort import TRIAL_KEY
from gazefold.features.coordinates import normalize_positions
from gazefold.features.reductions import (
    compute_finite_mean,
    compute_finite_median,
    compute_group_means,
    compute_group_medians,
    compute_group_variances,
)

FeatureValues = dict[str, float]

_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}
_SHORT_FIXATION_MS, _LONG_FIXATION_MS = 150, 500


def add_saccades(fixations: pl.DataFrame, trials: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """Add the fields of `normalize_positions`, and each incoming saccade's `dx`, `dy` and `amplitude`.

    Also returns their unit.
    """
    x, y, scale, unit = normalize_positions(fixations, trials)
    dx, dy = np.where(convert_to_mask(fixations["after_saccade"]), np.diff([x, y], prepend=np.nan), np.nan)
    columns = {"scale": scale, "x": x, "y": y, "dx": dx, "dy": dy, "amplitude": np.sqrt(dx**2 + dy**2)}
    series = (pl.Series(name, values, nan_to_null=True) for name, values in columns.items())
    return assign_columns(fixations, series), unit


def compute_fixation_features(table: pl.DataFrame, unit: str) -> FeatureValues:
    """Compute features from the output of `add_saccades`. Undefined features are omitted."""
    duration = table["duration_ms"].to_numpy()
    trial = mark_changes(table, TRIAL_KEY).cumsum() - 1
    position = convert_to_matrix(table, ("x", "y"))
    features = _describe_distribution("fixation_duration", "_ms", duration) | {
        "short_fixation_share": np.mean(duration < _SHORT_FIXATION_MS),
        "long_fixation_share": np.mean(duration > _LONG_FIXATION_MS),
    }
    features |= _compute_trial_features(table, trial, unit)
    features |= _compute_position_features(position, trial, unit)
    features |= _compute_saccade_features(convert_to_matrix(table, ("dx", "dy")), unit)
    if table["amplitude"].count() and (mean_distance := features[f"distance_from_centre_{unit}"]) > 0:
        features["saccade_amplitude_relative_to_range"] = (
            compute_finite_mean(table["amplitude"].to_numpy()) / mean_distance
        )
    if "dispersion_x_px" in table.columns:
        dispersion = ((table["dispersion_x_px"] + table["dispersion_y_px"]) * table["scale"]).to_numpy()
        features |= _describe_distribution(
            "fixation_dispersion", f"_{unit}", dispersion[~np.isnan(dispersion)]
        )
    for column in ("pupil_mm", "pupil_au"):
        if column in table.columns and table[column].count():
            features[column.replace("pupil", "pupil_median")] = compute_finite_median(
                table[column].to_numpy()
            )
    return {name: float(value) for name, value in features.items() if np.isfinite(value)}


def compute_stimulus_features(table: pl.DataFrame, unit: str) -> dict[str, FeatureValues]:
    """Compute the features of each named stimulus from the output of `add_saccades`."""
    stimuli = table["stimulus"].to_list()
    codes_by_name = {name: code for code, name in enumerate(dict.fromkeys(stimuli))}
    codes = np.array([codes_by_name[name] for name in stimuli])
    x, y, duration, amplitude = (table[name].to_numpy() for name in ("x", "y", "duration_ms", "amplitude"))
    columns = {
        "fixation_duration_median_ms": compute_group_medians(duration, codes),
        f"saccade_amplitude_mean_{unit}": compute_group_means(amplitude, codes),
        f"position_x_{unit}": compute_group_means(x, codes),
        f"position_y_{unit}": compute_group_means(y, codes),
        f"spread_{unit}": np.sqrt(compute_group_variances(x, codes) + compute_group_variances(y, codes)),
    }
    rows = np.column_stack(list(columns.values())).tolist()
    return {
        name: {
            key: value
            for key, value in zip(columns, rows[codes_by_name[name]], strict=True)
            if math.isfinite(value)
        }
        for name in sorted(codes_by_name.keys() - {None})
    }


def compute_collision_entropy(categories: np.ndarray) -> float:
    """Return the Rényi-2 entropy in bits. The pairwise estimator limits sample-size bias."""
    counts = np.unique(categories, return_counts=True)[1]
    collision_count = (counts * (counts - 1)).sum()
    return (
        float(np.log2(len(categories) * (len(categories) - 1) / collision_count))
        if collision_count
        else np.nan
    )


def _describe_distribution(name: str, unit: str, values: np.ndarray) -> FeatureValues:
    if not len(values):
        return {}
    quantiles = np.quantile(values, list(_QUANTILES.values()))
    features = {f"{name}_{label}{unit}": value for label, value in zip(_QUANTILES, quantiles, strict=True)}
    features[f"{name}_mean{unit}"] = values.mean()
    if len(values) > 1 and values.mean() > 0:
        features[f"{name}_variation"] = values.std(ddof=1) / values.mean()
    return features


def _compute_within_trial_sd(values: np.ndarray, trial: np.ndarray) -> float:
    means = compute_group_means(values, trial)
    degrees_of_freedom = len(values) - np.count_nonzero(np.bincount(trial))
    return (
        np.sqrt(((values - means[trial]) ** 2).sum() / degrees_of_freedom) if degrees_of_freedom else np.nan
    )


def _compute_trial_features(table: pl.DataFrame, trial: np.ndarray, unit: str) -> FeatureValues:
    """Compute unweighted means over trials, and the between-trial share of variance."""
    x, y, duration, amplitude = (table[name].to_numpy() for name in ("x", "y", "duration_ms", "amplitude"))
    mean_durations = compute_group_means(duration, trial)
    by_trial = {
        "fixation_rate_in_a_trial_hz": 1000 / np.where(mean_durations, mean_durations, np.nan),
        f"saccade_amplitude_in_a_trial_{unit}": compute_group_means(amplitude, trial),
    }
    for column in ("pupil_au", "pupil_mm"):
        if column in table and table[column].count():
            pupil = table[column].to_numpy()
            deviations, means = (
                np.sqrt(compute_group_variances(pupil, trial)),
                compute_group_means(pupil, trial),
            )
            by_trial["pupil_variation_in_a_trial"] = deviations / np.where(means, means, np.nan)
    features = {name: compute_finite_mean(values) for name, values in by_trial.items()}
    measures = {
        "fixation_duration": duration,
        "saccade_amplitude": amplitude,
        "distance_from_centre": np.hypot(x - compute_finite_median(x), y - compute_finite_median(y)),
    }
    for name, all_values in measures.items():
        is_valid = ~np.isnan(all_values)
        values, trials = all_values[is_valid], trial[is_valid]
        if np.count_nonzero(np.bincount(trials)) > 2 and values.std() > 0:
            within_variance = _compute_within_trial_sd(values, trials) ** 2
            features[f"{name}_between_trials_share"] = 1 - within_variance / values.var(ddof=1)
    return features


def _compute_position_features(position: np.ndarray, trial: np.ndarray, unit: str) -> FeatureValues:
    features = {}
    for axis, values in zip("xy", position.T, strict=True):
        features[f"position_{axis}_{unit}"] = compute_finite_median(values)
        features[f"spread_{axis}_{unit}"] = _compute_within_trial_sd(values, trial)
    centered = position - [features[f"position_{axis}_{unit}"] for axis in "xy"]
    distance = np.hypot(*centered.T)
    features[f"distance_from_centre_{unit}"] = distance.mean()
    # Scaling the grid by the participant's mean distance needs no screen size.
    if (cell_size := distance.mean()) > 0:
        column, row = np.floor(centered / cell_size).T
        features["position_entropy_bits"] = compute_collision_entropy(column + 1j * row)
    return features


def _compute_saccade_features(steps: np.ndarray, unit: str) -> FeatureValues:
    amplitude = np.hypot(*steps.T)
    is_saccade = amplitude > 0
    if not is_saccade.any():
        return {}
    angle = np.where(is_saccade, np.arctan2(steps[:, 1], steps[:, 0]), np.nan)
    octant = np.round(angle[is_saccade] / (np.pi / 4)).astype(int) % 8
    features = _describe_distribution("saccade_amplitude", f"_{unit}", amplitude[is_saccade]) | {
        "rightward_saccade_share": np.mean(octant == 0),
        "leftward_saccade_share": np.mean(octant == 4),
        "vertical_saccade_share": np.mean(octant % 4 == 2),
        "saccade_direction_entropy_bits": compute_collision_entropy(octant),
    }
    turn_cosine = np.cos(np.diff(angle))
    if len(turn_cosine := turn_cosine[np.isfinite(turn_cosine)]):
        features["onward_saccade_share"] = np.mean(turn_cosine > np.cos(np.pi / 4))
        features["return_saccade_share"] = np.mean(turn_cosine < -np.cos(np.pi / 4))
    return features
