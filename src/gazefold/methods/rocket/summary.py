"""The sizes of the ROCKET models fitted during an evaluation."""

from pydantic import Field

from gazefold.core.result import Result


class RocketFit(Result):
    """The size of one fold's model."""

    retained_fraction: float = Field(alias="kept_share")
    """Proportion of the features that pruning retained."""
    window_length: int = Field(alias="window")
    """Length of the input window, in fixations."""
    repeat: int
    """Index of the repeat, from 0."""
    fold: int
    """Index of the fold, from 0."""


class RocketSummary(Result):
    """The `details` of `rocket`."""

    feature_count: int = Field(alias="features")
    """Number of features before pruning, which is two for each kernel."""
    fits: list[RocketFit]
