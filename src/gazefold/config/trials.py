"""`[trials]`: segmentation of trials by messages and time windows."""

from typing import Annotated, Self

from pydantic import AfterValidator, NonNegativeFloat, model_validator

from gazefold.config.base import ConfigTable, StringList
from gazefold.config.patterns import find_matching_pattern


def _validate_window(window: tuple[float, float]) -> tuple[float, float]:
    if window[1] <= window[0]:
        raise ValueError("a window is [from, to] in ms, and must end after it starts")
    return window


Window = Annotated[tuple[NonNegativeFloat, NonNegativeFloat], AfterValidator(_validate_window)]


class TrialsConfig(ConfigTable):
    start: StringList = []
    """Patterns of the messages that start a trial. A pattern matches the whole text, and may capture
    `{stimulus}`.
    """
    end: StringList = []
    """Patterns of the messages that end a trial, even in a later trial of the export. By default, a trial
    lasts until the next start or the end of the export's trial.
    """
    stimulus: StringList = []
    """Patterns of a message before or after each start that names the stimulus, such as `!V IMGLOAD *
    {stimulus}`.
    """
    window_ms: Window | None = None
    """The period to analyse, from the trial's start."""
    windows_ms: dict[str, Window] = {}
    """The period for particular stimuli, by name or pattern."""

    @model_validator(mode="after")
    def _validate_captures(self) -> Self:
        if any("{stimulus}" not in pattern for pattern in self.stimulus):
            raise ValueError('stimulus needs {stimulus} where the message names it, as in "image {stimulus}"')
        if any(pattern.count("{stimulus}") > 1 for pattern in (*self.start, *self.end, *self.stimulus)):
            raise ValueError("a pattern can contain {stimulus} only once")
        return self

    def get_window(self, *names: str | None) -> tuple[float, float] | None:
        """Return the window, in ms, of the first of `names` that has one, or else the default window."""
        pattern = next(filter(None, (find_matching_pattern(self.windows_ms, name) for name in names)), None)
        return self.window_ms if pattern is None else self.windows_ms[pattern]
