"""The range of each input descriptor that a model accepts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from gazefold.persistence.descriptors import DESCRIPTORS, SPREAD_KEY, Descriptor, Observation

# The accepted range extends beyond the training extremes by this many standard deviations, times
# (1 + `_SMALL_COHORT_SIZE` / participant count), because few participants underestimate the range.
_MARGIN_SD, _SMALL_COHORT_SIZE = 1.5, 15
_MIN_LOGARITHM_ARGUMENT = 1e-9


def estimate_input_ranges(
    observations: Iterable[Observation], participant_count: int
) -> dict[str, tuple[float, float]]:
    """Return the lowest and the highest accepted value of each descriptor."""
    values_by_name = defaultdict(list)
    for observation in observations:
        for name, value in observation.values.items():
            values_by_name[name].append(value)
    ranges = {}
    for name, raw_values in values_by_name.items():
        if len(raw_values) < 2:
            continue
        descriptor = _get_descriptor(name)
        values = (
            np.log(np.maximum(raw_values, _MIN_LOGARITHM_ARGUMENT))
            if descriptor.is_logarithmic
            else np.array(raw_values)
        )
        margin = _MARGIN_SD * (1 + _SMALL_COHORT_SIZE / participant_count) * values.std(ddof=1)
        min_margin = descriptor.min_margin * (
            np.mean(values_by_name[SPREAD_KEY]) if descriptor.is_position else 1
        )
        limits = np.array([values.min(), values.max()]) + np.array([-1, 1]) * max(margin, min_margin)
        ranges[name] = tuple((np.exp(limits) if descriptor.is_logarithmic else limits).tolist())
    return ranges


def check_input_ranges(
    ranges: Mapping[str, tuple[float, float]], observations: Iterable[Observation]
) -> Iterator[str]:
    """Yield a message for each observation that has a value outside its range."""
    for observation in observations:
        for name, value in observation.values.items():
            low, high = ranges.get(name, (-np.inf, np.inf))
            if not low <= value <= high:
                advice = ": check screen and units" if name.startswith("gaze/") else ""
                yield (
                    f"{observation.title} is unlike the model's training data{advice}. Its "
                    f"{_get_descriptor(name).title} is {value:.4g}; the model accepts "
                    f"{low:.4g} to {high:.4g}."
                )
                break


def _get_descriptor(name: str) -> Descriptor:
    return DESCRIPTORS.get(name) or Descriptor(f'"{name}"', 0)
