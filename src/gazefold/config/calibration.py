"""`[calibration]`: stimuli at known positions, which measure each participant's gaze offset."""

from typing import Self

from pydantic import PositiveFloat, model_validator

from gazefold.config.base import ConfigTable
from gazefold.config.trials import Window


class CalibrationTarget(ConfigTable):
    stimulus: str
    """The target's name or pattern. A stimulus that `[stimuli]` excludes can still be a target."""
    position_px: tuple[float, float] | None = None
    """The target's position on the screen. The default is the centre."""
    window_ms: Window | None = None
    """When the target is at that position, from the trial's start. The default is the whole trial."""


class CalibrationConfig(ConfigTable):
    targets: list[CalibrationTarget] = []
    """The stimuli at known positions."""
    correct: bool = False
    """Whether to subtract the measured offset from all gaze of the same participant and visit."""
    max_offset_px: PositiveFloat = 200.0
    """Gaze that is farther than this from a target does not count as a look at it."""

    @model_validator(mode="after")
    def _require_targets(self) -> Self:
        if self.correct and not self.targets:
            raise ValueError("correct = true needs at least one entry in targets")
        return self
