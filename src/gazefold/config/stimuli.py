"""`[stimuli]`: selection, renaming, images and paradigms of the stimuli."""

from typing import Literal

from pydantic import PositiveFloat

from gazefold.config.base import ConfigTable, StringList
from gazefold.config.patterns import find_matching_pattern

# A rule, or the left, top, width and height in screen pixels.
Placement = Literal["centred", "fit", "stretch"] | tuple[float, float, PositiveFloat, PositiveFloat]


class StimuliConfig(ConfigTable):
    include: StringList = []
    """The only stimuli to analyse. A pattern may match the name before or after `rename`."""
    exclude: StringList = []
    """The stimuli to exclude. A pattern may match the name before or after `rename`."""
    rename: dict[str, str] = {}
    """The new name, by name or pattern."""
    keep_unnamed: bool = False
    """Whether to analyse trials without a stimulus in a recording that names its stimuli."""
    pictures: str | None = None
    """A pattern of picture or video files, each named after its stimulus or captured by `{stimulus}`."""
    size_px: tuple[PositiveFloat, PositiveFloat] | None = None
    """The width and height of the stimuli that have no picture."""
    placement: Placement | None = None
    """How the stimuli were shown: centred at their own size, fitted or stretched to the screen, or at `[left,
    top, width, height]` in screen pixels.
    """
    paradigms: dict[str, StringList] = {}
    """The stimuli of each paradigm, by its name."""

    def rename_stimulus(self, stimulus: str) -> str:
        """Apply the first matching entry of `rename` to an exported stimulus name."""
        pattern = find_matching_pattern(self.rename, stimulus)
        return stimulus if pattern is None else self.rename[pattern]

    def get_exclusion_reason(self, stimulus: str) -> str | None:
        """Return the reason for excluding an exported stimulus name, or None if it is included."""
        names = (stimulus, self.rename_stimulus(stimulus))
        if any(find_matching_pattern(self.exclude, name) for name in names):
            return "its stimulus is excluded in the study file"
        if self.include and not any(find_matching_pattern(self.include, name) for name in names):
            return "its stimulus is not among those included"
        return None
