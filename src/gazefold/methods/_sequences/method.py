"""Base class of the methods that classify each trial's fixation sequence."""

from typing import ClassVar

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.methods._sequences.extraction import prepare_sequences
from gazefold.methods.base import Method


class SequenceMethod(Method):
    # The time of one fit on one core, per 1,000 fixations of the study. It assumes 20 epochs.
    fit_s_per_1000_fixations: ClassVar[float]

    def estimate_cpu_seconds(self, recordings: Recordings, fit_count: int) -> float:
        fixation_count = 0 if recordings.fixations is None else recordings.fixations.height
        return fit_count * self.fit_s_per_1000_fixations * fixation_count / 1000

    def lacks(self, recordings: Recordings) -> str | None:
        return "fixations or raw gaze" if recordings.fixations is None else None

    def get_preparation_key(self) -> str:
        return "sequences"

    def prepare(self, recordings: Recordings) -> Arrays:
        return prepare_sequences(recordings)
