"""A study's preprocessed gaze, including the excluded data, indexed by stimulus and screen."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.config.aois import Point
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY
from gazefold.exceptions import InputError
from gazefold.preprocessing.aoi_assignment import add_exported_stimulus_column
from gazefold.preprocessing.continuity import expand_row_spans, find_trial_spans
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import Preprocessor
from gazefold.preprocessing.placement import add_placement_column
from gazefold.preprocessing.trial_exclusion import ExclusionMode

_PREPROCESSING_KEYS = ("path", "screen", "gaze", "fixations", "trials", "calibration", "detection")
_DISPLAY_KEY = ("stimulus", "screen_width_px", "screen_height_px", "placement")
_UNUSED_SHEET_SETTINGS: dict[str, object] = {
    **dict.fromkeys(("label", "outcome", "age", "sex")),
    **{key: [] for key in ("positive", "negative", "classes", "covariates")},
}
_UNNAMED_STIMULUS = "(no stimulus name)"


def select_preprocessing_settings(study: Study) -> Study:
    """Drop the settings that are applied for each request, so that editing them reloads no data."""
    sheet = study.participants
    return Study(
        **{key: getattr(study, key) for key in _PREPROCESSING_KEYS},
        participants=sheet and sheet.model_copy(update=_UNUSED_SHEET_SETTINGS),
        stimuli=study.stimuli.model_copy(update={"pictures": None, "placement": None, "paradigms": {}}),
    )


@dataclass(frozen=True)
class Display:
    """One stimulus on one screen size, and its trials."""

    name: str
    # The stimulus's name after and before `[stimuli] rename`.
    stimulus_names: tuple[str | None, str | None]
    screen_size: Point | None
    # The source's own placement, as the trials table encodes it.
    placement: str | None
    trials: pl.DataFrame


class StudyData:
    """The recordings for `settings`. The trials have `display`, an index into `displays`."""

    def __init__(self, settings: Study) -> None:
        if not (settings.gaze or settings.fixations):
            raise InputError(
                f"{settings.path} has no [[gaze]] or [[fixations]], so there is no gaze to show."
            )
        self.settings = settings
        data = Preprocessor(settings, ExclusionMode.MARK).fit_transform(load_study_data(settings))[1]
        self.variables = data.variables
        self.tables = {
            name: _select_analysed_rows(table)
            for name, table in data.recordings.get_row_tables().items()
            if name in ("samples", "fixations", "messages")
        }
        trials = add_placement_column(add_exported_stimulus_column(data.recordings.get_trials()))
        # Intervals between stimuli are omitted.
        trials = trials.filter(pl.col("left_out").is_null() | pl.col("stimulus").is_not_null())
        if trials.is_empty():
            raise InputError(f"{settings.path}: [trials] and [stimuli] leave no trial.")
        for name, table in self.tables.items():
            first_rows, row_counts = find_trial_spans(table, trials)
            trials = trials.with_columns(
                pl.Series(f"{name}_first", first_rows), pl.Series(f"{name}_count", row_counts)
            )
        self.displays = _split_by_display(trials)
        self.trials = pl.concat(
            display.trials.with_columns(display=index) for index, display in enumerate(self.displays)
        ).sort(TRIAL_KEY)

    def get_display(self, name: str) -> Display:
        for display in self.displays:
            if display.name == name:
                return display
        raise InputError(f'The study has no stimulus "{name}".')

    def select_rows(self, table_name: str, trials: pl.DataFrame) -> pl.DataFrame | None:
        """Return the rows of `trials` in a table, or None if the study lacks the table."""
        if table_name not in self.tables:
            return None
        spans = (trials[f"{table_name}_{suffix}"].to_numpy() for suffix in ("first", "count"))
        return self.tables[table_name][expand_row_spans(*spans)]


def _select_analysed_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Remove the rows and positions that `ExclusionMode.MARK` keeps only for export."""
    if "in_window" in table:
        table = table.filter("in_window")
    if "faded" in table:
        table = table.with_columns(pl.when(~pl.col("faded")).then(pl.col("x_px", "y_px")))
    return table


def _split_by_display(trials: pl.DataFrame) -> list[Display]:
    displays, groups = [], trials.partition_by(_DISPLAY_KEY, as_dict=True)
    display_counts = Counter(stimulus for stimulus, *_ in groups)
    for (stimulus, width, height, placement), rows in groups.items():
        screen_size = (width, height) if width and height else None
        name = stimulus or _UNNAMED_STIMULUS
        if display_counts[stimulus] > 1:
            size_text = f"{width:g}×{height:g} px" if screen_size else "unknown screen"
            name += f" ({', '.join(filter(None, [size_text, placement]))})"
        displays.append(
            Display(name, (stimulus, rows["stimulus_as_exported"][0]), screen_size, placement, rows)
        )
    return sorted(displays, key=lambda display: get_natural_sort_key(display.name))
