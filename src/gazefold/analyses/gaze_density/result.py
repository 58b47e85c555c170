"""The result of the gaze density analysis."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from gazefold.core.result import Result
from gazefold.features.plot_data import Bounds
from gazefold.preprocessing.stimulus_images import StimulusImage


class SpanSeparation(Result):
    """How well gaze separates the groups in one second of a video, or in one phase of viewing a picture.

    Attributes
    ----------
    stimulus : str
        Name of the stimulus.
    is_video : bool
        Whether the stimulus was treated as a video, which its name or duration decides.
    start_ms : int
        Time from the trial's onset. For a picture, 0 is the first second and 1000 is the remainder.
    viewer_counts : list of int
        Number of tracked participants, by class index.
    roc_auc : float
        ROC-AUC of the leave-one-family-out log-likelihood ratio.
    """

    stimulus: str
    is_video: bool
    start_ms: int
    viewer_counts: list[int]
    roc_auc: float


@dataclass(frozen=True)
class DensityScene:
    """Each group's gaze density (classes × rows × columns) in one span, over the area `bounds`."""

    span: SpanSeparation
    bounds: Bounds
    densities: np.ndarray
    image: StimulusImage | None


class GazeDensityResult(Result):
    """The separation of the groups over time.

    Attributes
    ----------
    spans : list of SpanSeparation
        Sorted by stimulus and time. It is empty if the groups share no stimulus.
    scenes : list of DensityScene
        The spans with the strongest evidence of separation. They are not part of `results.json`.
    """

    spans: list[SpanSeparation]
    scenes: list[DensityScene] = Field([], exclude=True)
