"""All named features of one participant."""

from collections.abc import Mapping

from gazefold.core.cohort import Recordings
from gazefold.exceptions import InputError
from gazefold.features.aoi_metrics import compute_aoi_features
from gazefold.features.fixation_statistics import (
    add_saccades,
    compute_fixation_features,
    compute_stimulus_features,
)
from gazefold.features.image_statistics import compute_image_features
from gazefold.features.table import FeatureKey
from gazefold.preprocessing.aoi_looks import extract_aoi_looks


def compute_participant_features(recordings: Recordings) -> dict[FeatureKey, float]:
    """Compute the fixation, saccade, AOI and scanpath image statistics, and add the ready-made measures."""
    features: dict[FeatureKey, float] = {}
    if recordings.fixations is not None and recordings.trials is not None:
        fixations, unit = add_saccades(recordings.fixations, recordings.trials)
        features |= build_keyed_features(compute_fixation_features(fixations, unit))
        for stimulus, row in compute_stimulus_features(fixations, unit).items():
            features |= build_keyed_features(row, stimulus)
        features |= compute_aoi_features(recordings.fixations, recordings.trials)
    elif recordings.samples is not None and "aoi" in recordings.samples:
        features |= compute_aoi_features(extract_aoi_looks(recordings.samples), recordings.get_trials())
    if recordings.images is not None:
        features |= build_keyed_features(compute_image_features(recordings.images))
    measures = build_keyed_features(average_measures(recordings))
    if conflicts := sorted(key.name for key in measures.keys() & features.keys()):
        raise InputError(
            f'The column "{conflicts[0]}" of [[measures]] has the name of a feature that gazefold computes. '
            "Rename the column."
        )
    return features | measures


def average_measures(recordings: Recordings) -> dict[str, float]:
    """Return the mean over visits of each `[[measures]]` column that the participant has."""
    if recordings.measures is None:
        return {}
    means = recordings.measures.drop("participant", "visit").mean().row(0, named=True)
    return {name: value for name, value in means.items() if value is not None}


def build_keyed_features(
    values: Mapping[str, float | None], stimulus: str | None = None
) -> dict[FeatureKey, float]:
    """Key `values` by statistic and `stimulus`, and omit those that are None."""
    return {FeatureKey(name, stimulus): value for name, value in values.items() if value is not None}
