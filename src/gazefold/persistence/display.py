"""Conversion of gaze from another display to the one on which a model was trained.

Where a child looks depends on the stimulus, so gaze is mapped to the same point of the stimulus on the
model's display. Features in degrees are then those that the model's viewing distance would have given.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from gazefold.config.aois import Point
from gazefold.config.stimuli import StimuliConfig
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.schemas import STIMULUS_RELATIVE_PLACEMENT
from gazefold.preprocessing.aoi_assignment import assign_aois
from gazefold.preprocessing.aoi_geometry import compute_stimulus_box
from gazefold.preprocessing.placement import add_placement_column, parse_placement
from gazefold.preprocessing.result import PreprocessingResult

# Scales and aspect ratios within this relative difference are equal.
_TOLERANCE = 0.02
# Beyond this ratio of the stimuli's visual angles, eye movements differ in more than scale.
_MAX_VISUAL_ANGLE_RATIO = 1.5
_DISPLAY_COLUMNS = ("screen_width_px", "screen_height_px", "px_per_deg")


class IncompatibleDisplayError(Exception):
    """Gaze cannot be converted to the model's display. The message is the reason."""


class Display(NamedTuple):
    """A screen's geometry. None is unknown."""

    width_px: float | None
    height_px: float | None
    px_per_deg: float | None

    @property
    def size_px(self) -> tuple[float, float] | None:
        return (self.width_px, self.height_px) if self.width_px and self.height_px else None

    def describe_geometry(self) -> str:
        size = "{:g}×{:g} px".format(*self.size_px) if self.size_px else "an unknown size"
        return f"{size} at {self.px_per_deg:.1f} px per degree" if self.px_per_deg else size

    def matches_display(self, other: Display) -> bool:
        scales = self.px_per_deg or 1, other.px_per_deg or 1
        return self.size_px == other.size_px and max(scales) <= (1 + _TOLERANCE) * min(scales)


def list_displays(trials: pl.DataFrame) -> list[Display]:
    """List the distinct displays of the trials in px, the most frequent first."""
    rows = trials[:, ("position_unit", *_DISPLAY_COLUMNS)].rows()
    counts = Counter(Display(*geometry) for unit, *geometry in rows if unit == "px")
    return [display for display, _ in counts.most_common()]


def convert_to_model_display(
    recordings: Recordings, stimuli: StimuliConfig, model_study: Study, model_displays: list[Display]
) -> tuple[Recordings, list[str]]:
    """Return `recordings` on the model's display, and a note on each conversion.

    `stimuli` gives the placement of the stimuli in `recordings`. Raise IncompatibleDisplayError if the
    conversion is undefined.
    """
    if recordings.trials is None or not model_displays:
        return recordings, []
    stimuli = _apply_source_placement(stimuli, recordings.trials, model_study)
    model_placement = model_study.stimuli.placement
    has_other_placement = stimuli.placement and model_placement and stimuli.placement != model_placement
    notes = []
    for display in list_displays(recordings.trials):
        if not has_other_placement and any(map(display.matches_display, model_displays)):
            continue
        target = model_displays[0]
        if display.size_px and target.size_px:
            scale, offset = _compute_mapping(display, stimuli, target, model_study)
            notes.append(
                f"Gaze was converted from a screen of {display.describe_geometry()} to the same points "
                f"of the stimuli on the model's screen of {target.describe_geometry()}."
            )
        else:
            scale, offset = np.ones(2), np.zeros(2)
            notes.append("The size of one screen is unknown, so the model's screen was assumed.")
        recordings = _transform_positions(recordings, display, target, scale, offset)
    if notes and model_study.aois:
        recordings = assign_aois(PreprocessingResult(recordings), model_study).recordings
    return recordings, notes


def _apply_source_placement(
    stimuli: StimuliConfig, trials: pl.DataFrame, model_study: Study
) -> StimuliConfig:
    """Override `stimuli.placement` with that of the trials' source, unless the model learned on it too."""
    texts = add_placement_column(trials)["placement"].drop_nulls()
    if texts.is_empty() or texts[0] == STIMULUS_RELATIVE_PLACEMENT:
        return stimuli
    placement = parse_placement(texts[0])
    is_known = any(source.placement == placement for source in (*model_study.gaze, *model_study.fixations))
    return stimuli.model_copy(update={"placement": None if is_known else placement})


def _compute_mapping(
    display: Display, stimuli: StimuliConfig, target: Display, model_study: Study
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scale and the offset that map x and y on `display` to `target`."""
    assert display.size_px and target.size_px
    difference = (
        f"The screen is {display.describe_geometry()}, and the model learned on {target.describe_geometry()}"
    )
    if (boxes := _locate_stimuli((stimuli, model_study.stimuli), (display.size_px, target.size_px))) is None:
        raise IncompatibleDisplayError(
            f"{difference}. To convert between them, both study files need [stimuli] placement and size_px."
        )
    box, target_box = boxes
    scale = target_box[2:] / box[2:]
    if display.px_per_deg and target.px_per_deg:
        angle_ratio = target.px_per_deg / (display.px_per_deg * np.sqrt(scale.prod()))
        if not 1 / _MAX_VISUAL_ANGLE_RATIO <= angle_ratio <= _MAX_VISUAL_ANGLE_RATIO:
            raise IncompatibleDisplayError(
                f"{difference}. The stimuli subtend {angle_ratio:.2f} times the model's visual angle; "
                f"the limit is a factor of {_MAX_VISUAL_ANGLE_RATIO}."
            )
    detection = model_study.detection
    has_px_threshold = {"ivt": detection.velocity_px_s, "idt": detection.dispersion_px}.get(detection.method)
    if has_px_threshold and not np.allclose(scale, 1):
        raise IncompatibleDisplayError(f"{difference}. The model detects fixations with a threshold in px.")
    return scale, target_box[:2] - scale * box[:2]


def _locate_stimuli(
    configs: tuple[StimuliConfig, StimuliConfig], screens: tuple[Point, Point]
) -> np.ndarray | None:
    """Return the stimuli's left, top, width and height on the new screen and the model's, if determined."""
    if screens[0] == screens[1] and not (configs[0].placement and configs[1].placement):
        return np.array([(0, 0, *screen) for screen in screens])
    size = configs[1].size_px or configs[0].size_px
    placements = [config.placement or "fit" for config in configs]
    aspect_ratios = [width / height for width, height in screens]
    has_equal_shape = max(aspect_ratios) <= (1 + _TOLERANCE) * min(aspect_ratios)
    # In these two cases, the mapping is the same for stimuli of any size.
    is_symmetric = placements == ["centred"] * 2 or (placements == ["fit"] * 2 and has_equal_shape)
    is_stated = all(config.placement for config in configs) and (
        size or not {"fit", "centred"} & set(placements)
    )
    if not (is_symmetric or is_stated):
        return None
    return np.array(
        [
            compute_stimulus_box(placement, size or screens[1], screen)
            for placement, screen in zip(placements, screens, strict=True)
        ]
    )


def _transform_positions(
    recordings: Recordings, display: Display, target: Display, scale: np.ndarray, offset: np.ndarray
) -> Recordings:
    """Map the trials on `display` to `target`. The saccades table, which no method reads, is dropped."""
    is_on_display = pl.all_horizontal(
        pl.col(name).eq_missing(value) for name, value in zip(_DISPLAY_COLUMNS, display, strict=True)
    )
    trials = recordings.get_trials()
    flags = trials.select(*TRIAL_KEY, is_on_display=is_on_display)
    mappings = {"precision_rms_px": (np.sqrt(scale.prod()), 0.0)}
    for axis, axis_scale, axis_offset in zip("xy", scale, offset, strict=True):
        mappings |= {f"{axis}_px": (axis_scale, axis_offset), f"dispersion_{axis}_px": (axis_scale, 0.0)}
    tables = {}
    for name, table in (recordings.get_row_tables() | {"trials": trials}).items():
        is_selected = table.select(TRIAL_KEY).join(
            flags, TRIAL_KEY, "left", nulls_equal=True, maintain_order="left"
        )["is_on_display"]
        tables[name] = table.with_columns(
            pl.when(is_selected).then(pl.col(column) * factor + shift).otherwise(column)
            for column, (factor, shift) in mappings.items()
            if column in table
        )
    # The stimuli now have the model's placement. An export's own screen size no longer applies.
    tables["trials"] = (
        tables["trials"]
        .with_columns(pl.when(~is_on_display).then(pl.col("^(placement|stated_width_px|stated_height_px)$")))
        .with_columns(
            pl.when(is_on_display).then(pl.lit(value, pl.Float64)).otherwise(name).alias(name)
            for name, value in zip(_DISPLAY_COLUMNS, target, strict=True)
        )
    )
    return replace(recordings, **tables | {"saccades": None})
