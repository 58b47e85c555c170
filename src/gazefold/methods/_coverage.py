"""Selection of the inputs that enough participants of every class have."""

import numpy as np

# With lower coverage in a class, missingness would encode the protocol or the tracker, and so the label.
MIN_CLASS_COVERAGE = 0.8


def has_class_coverage(is_present: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return whether each column of `is_present`, which has one row per participant, has enough coverage."""
    coverage = [is_present[labels == label].mean(axis=0) for label in np.unique(labels)]
    return np.min(coverage, axis=0) >= MIN_CLASS_COVERAGE
