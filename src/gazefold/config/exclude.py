"""`[exclude]`: participants to exclude, and data quality limits. By default nothing is excluded."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from gazefold.config.base import ConfigTable

Proportion = Annotated[float, Field(ge=0, le=1)]


class ExclusionConfig(ConfigTable):
    participants: dict[str, Annotated[str, Field(min_length=1)]] = {}
    """The reason for excluding a participant, by ID."""

    max_lost_share: Proportion | None = None
    """Excludes a participant with a larger proportion of time without gaze."""
    max_off_screen_share: Proportion | None = None
    """Excludes a participant with a larger proportion of gaze outside the screen."""
    max_precision_rms_deg: PositiveFloat | None = None
    """Excludes a participant with more sample-to-sample noise (RMS), in degrees."""
    max_precision_rms_px: PositiveFloat | None = None
    """Excludes a participant with more sample-to-sample noise (RMS), in pixels."""
    min_tracked_s: PositiveFloat | None = None
    """Excludes a participant with fewer seconds of tracked gaze."""
    min_trials: PositiveInt | None = None
    """Excludes a participant with fewer remaining trials that have gaze."""

    trial_max_lost_share: Proportion | None = None
    """Excludes a trial with a larger proportion of time without gaze."""
    trial_max_off_screen_share: Proportion | None = None
    """Excludes a trial with a larger proportion of gaze outside the screen."""
    trial_max_precision_rms_deg: PositiveFloat | None = None
    """Excludes a trial with more sample-to-sample noise (RMS), in degrees."""
    trial_max_precision_rms_px: PositiveFloat | None = None
    """Excludes a trial with more sample-to-sample noise (RMS), in pixels."""
    trial_min_tracked_s: PositiveFloat | None = None
    """Excludes a trial with fewer seconds of tracked gaze."""
