"""The `placement` column of the trials: where a source showed its stimuli, if it overrides the study's."""

import json

import polars as pl

from gazefold.config.aois import AoiSource
from gazefold.config.stimuli import Placement
from gazefold.core.schemas import STIMULUS_RELATIVE_PLACEMENT


def add_placement_column(trials: pl.DataFrame) -> pl.DataFrame:
    """Add `placement`, which is null if no source sets one."""
    return trials.with_columns(placement=pl.coalesce("^placement$", pl.lit(None, pl.String)))


def parse_placement(text: str) -> Placement:
    """Parse a rule's name, or a rectangle as a JSON list."""
    return tuple(json.loads(text)) if text.startswith("[") else text  # type: ignore[return-value]


def apply_placement(sources: list[AoiSource], placement: str | None) -> list[AoiSource]:
    """Return resolved AOI sources as they apply to trials with this value of `placement`."""
    if placement is None:
        return sources
    if placement != STIMULUS_RELATIVE_PLACEMENT:
        return [source.model_copy(update={"placement": parse_placement(placement)}) for source in sources]
    # Gaze is already in the pixels of the stimulus, so the regions need no transformation.
    return [
        source.model_copy(
            update={"regions": [region.model_copy(update={"picture_px": None}) for region in source.regions]}
        )
        for source in sources
    ]
