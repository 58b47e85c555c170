"""`[detection]`: the source of the fixations, and the detectors' parameters."""

from typing import Literal

from pydantic import Field, PositiveFloat

from gazefold.config.base import ConfigTable

Detector = Literal["auto", "adaptive", "ivt", "idt", "vendor"]


class AdaptiveConfig(ConfigTable):
    """`[detection.adaptive]`. A saved model stores these values, so new defaults do not affect it."""

    split_noise_ratio: PositiveFloat = 3.25
    """The displacement that ends a fixation, as a multiple of the noise."""
    merge_noise_ratio: PositiveFloat = 5.5
    """The smallest distance between distinct fixations, as a multiple of the noise."""
    min_saccade_share: float = Field(0.008, ge=0, le=0.1)
    """The smallest saccade, as a proportion of the screen's width if that is known. The default is about 0.3°
    on a typical screen.
    """
    refine_boundaries: bool = True
    """Whether velocity sets the boundaries at saccades that stand out from the noise."""
    keep_pursuit: bool = True
    """Whether smooth pursuit stays in the fixations table, marked, and so counts as time on an AOI."""


class DetectionConfig(ConfigTable):
    method: Detector = "auto"
    """The source of the fixations."""
    flicker_ms: float = Field(75.0, ge=0, le=1000)
    """The longest loss of tracking, as lost or missing rows, that a fixation may span."""
    min_duration_ms: float | None = Field(None, ge=0, le=10_000)
    """The shortest fixation. The default is 50 for `adaptive`, 60 for `ivt` and 100 for `idt`. The vendor's
    fixations are all kept.
    """
    adaptive: AdaptiveConfig = AdaptiveConfig()
    """The parameters of the adaptive detector."""
    velocity_deg_s: PositiveFloat = 30.0
    """The velocity threshold of `ivt`, in degrees per second."""
    velocity_px_s: PositiveFloat | None = None
    """The velocity threshold of `ivt` in pixels per second, in place of `velocity_deg_s`."""
    window_ms: float = Field(20.0, ge=0, le=200)
    """The period over which `ivt` measures velocity. 0 means adjacent samples."""
    dispersion_deg: PositiveFloat = 1.5
    """The threshold of `idt` on width plus height, in degrees."""
    dispersion_px: PositiveFloat | None = None
    """The threshold of `idt` in pixels, in place of `dispersion_deg`."""
    rate_hz: float | None = Field(None, ge=10)
    """Recordings that are over 10% faster are downsampled to this rate for detection. The default is the
    study's lowest rate, and at least 30.
    """
    in_degrees: bool | None = None
    """Whether features are in degrees rather than pixels. The default is true if the geometry of every screen
    is known.
    """
