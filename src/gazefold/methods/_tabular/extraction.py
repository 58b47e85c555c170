"""One participant's named features as cacheable arrays."""

from collections.abc import Mapping

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.features.extraction import build_keyed_features, compute_participant_features
from gazefold.features.table import encode_features
from gazefold.methods.base import Unscorable


def extract_participant_features(recordings: Recordings, additional: Mapping[str, float] = {}) -> Arrays:
    """Encode the features and the `additional` ones. Raise `Unscorable` if the data support no feature."""
    features = compute_participant_features(recordings)
    if not features:
        raise Unscorable("no fixations" if recordings.images is None else "only blank images")
    return encode_features(features | build_keyed_features(additional))
