"""Saccade onsets of EyeLink's own parser, as the reference for the detector."""

import re

import numpy as np

from gazefold import convert
from gazefold.preprocessing.fixations.detection import detect_events


def read_asc_saccades(path):
    """Return the detected onsets and the tracker's, in ms. Of two eyes, the reference is the right one."""
    recording = convert(path)
    events = re.findall(r"^ESACC (\w)\s+(\d+)", path.read_text(errors="replace"), re.MULTILINE)
    reference_eye = max(eye for eye, _ in events)
    detected = detect_events(recording.samples, trials=recording.trials).saccades["start_ms"].to_numpy()
    return detected, np.array([float(onset) for eye, onset in events if eye == reference_eye])


def count_matched_onsets(detected, expected, tolerance_ms=10):
    """Return the numbers of matched, detected and expected onsets. No onset is matched twice."""
    distances = np.abs(detected[:, None] - expected)
    nearest = distances.argmin(axis=0)[distances.min(axis=0) <= tolerance_ms]
    return len(set(nearest)), len(detected), len(expected)
