"""The feature views of `auto`, computed for one participant."""

import numpy as np

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.features import distributions
from gazefold.features.dynamics import Scanpath, compute_dynamics_features
from gazefold.features.extraction import average_measures
from gazefold.features.fixation_statistics import add_saccades
from gazefold.features.gaze_track import has_gaze_positions
from gazefold.features.image_statistics import compute_foreground_distributions
from gazefold.features.table import drop_features, encode_features
from gazefold.methods._tabular.extraction import extract_participant_features
from gazefold.methods.base import Unscorable
from gazefold.methods.fitting import Prepared

# Saved models store these view names and prefixes.
MAP_VIEW = "where they looked on each stimulus"
MEASURES_VIEW = "measures"
DYNAMICS_VIEW = "dynamics"
DISTRIBUTION_PREFIX = "distribution of "


def prepare_views(recordings: Recordings) -> Arrays:
    """Compute one participant's named features, fixation maps and distributions.

    The features listed in `dynamics` are appended to those of the `features` method.
    """
    arrays: dict[str, np.ndarray] = {}
    dynamics: dict[str, float] = {}
    densities: dict[str, np.ndarray] = {}
    fixations, trials = recordings.fixations, recordings.trials
    if fixations is not None and trials is not None:
        with_saccades, _ = add_saccades(fixations, trials)
        dynamics = compute_dynamics_features(with_saccades)
        arrays[DYNAMICS_VIEW] = np.array(list(dynamics), dtype=str)
        arrays |= distributions.compute_fixation_maps(fixations, trials)
        densities |= distributions.compute_saccade_distributions(Scanpath(with_saccades))
    if recordings.samples is not None and trials is not None and has_gaze_positions(recordings):
        densities |= distributions.compute_drift_distribution(recordings.samples, trials)
    if recordings.images is not None:
        densities |= compute_foreground_distributions(recordings.images)
    if measures := average_measures(recordings):
        arrays[MEASURES_VIEW] = np.array(list(measures), dtype=str)
    try:
        arrays |= extract_participant_features(recordings, dynamics)
    except Unscorable:
        # Webcam gaze without AOIs has no named feature, but it has densities.
        if not has_gaze_positions(recordings):
            raise
        arrays |= encode_features({})
    return arrays | {
        DISTRIBUTION_PREFIX + name: density.astype(np.float32)
        for name, density in densities.items()
        if np.isfinite(density).all()
    }


def select_shared_features(prepared: Prepared) -> Prepared:
    """Return the arrays of the `features` method, which has no dynamics, for those who have a feature."""
    selected = {
        participant_id: drop_features(arrays, np.asarray(arrays.get(DYNAMICS_VIEW, [])).tolist())
        for participant_id, arrays in prepared.items()
    }
    return {participant_id: arrays for participant_id, arrays in selected.items() if len(arrays["values"])}
