"""Validation of an analysis's measure against a cohort, and its computation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.analyses.planned.measures.gaze import FIXATION_MEASURES, GAZE_MEASURES, GazeQuery
from gazefold.analyses.planned.measures.pupil import PUPIL_COLUMNS, measure_pupil_change
from gazefold.analyses.planned.measures.timeline import GazeTimeline, TimeBins
from gazefold.analyses.planned.variables import make_name_error
from gazefold.config.analyses import DEFAULT_BIN_MS, MEASURE_TITLES, AnalysisConfig
from gazefold.config.patterns import matches_pattern
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.core.schemas import get_user_column_name
from gazefold.exceptions import InputError
from gazefold.features.coordinates import normalize_positions
from gazefold.preprocessing.aoi_assignment import add_exported_stimulus_column
from gazefold.preprocessing.epochs import find_pre_onset_ms

MAX_BIN_COUNT = 5000


@dataclass(frozen=True)
class Measure:
    """A validated measure. `units` has a row for each trial, or for each row of `[[measures]]`."""

    title: str
    units: pl.DataFrame
    bins: TimeBins
    _compute: Callable[[], pl.DataFrame]
    # False for the trials that do not show the measure's AOI.
    is_applicable: pl.Series | None = None
    # Whether a window's mean pools the events of all trials. Otherwise every trial counts equally.
    is_pooled: bool = False

    def compute_values(self) -> pl.DataFrame:
        """Return the defined values: `row` (an index into `units`), `bin`, `value` and `weight`."""
        values = self._compute()
        if self.bins.width_ms is None and not self.is_pooled:
            values = values.drop("weight", strict=False)
        defaults = {
            name: pl.lit(x) for name, x in {"bin": 0, "weight": 1}.items() if name not in values.columns
        }
        values = values.with_columns(**defaults).select(
            pl.col("row", "bin").cast(pl.Int64), pl.col("value", "weight").cast(pl.Float64)
        )
        return values.filter(pl.col("value").is_finite(), pl.col("weight") > 0).sort("row", "bin")


def validate_measure_names(study: Study) -> None:
    """Refuse an unknown measure before any data are read. The columns of `[[measures]]` are checked later."""
    for config in study.analyses:
        if not study.measures and config.measure not in MEASURE_TITLES:
            error = make_name_error("measure", config.measure, list(MEASURE_TITLES))
            raise InputError(f'{study.path}, analysis "{config.name}": {error}')


def resolve_measure(config: AnalysisConfig, cohort: Cohort, timeline: GazeTimeline) -> Measure:
    """Check that the cohort has the measure, its AOIs and its time window, or raise an `InputError`."""
    scores, trials = cohort.recordings.measures, cohort.recordings.trials
    score_names = [] if scores is None else scores.drop("participant", "visit").columns
    has_gaze_keys = any([config.aoi, config.among, config.from_aoi, config.window_ms, config.baseline_ms])
    is_builtin = trials is not None and config.measure in MEASURE_TITLES
    score_name = get_user_column_name(config.measure, "measure")
    if scores is not None and score_name in score_names and not (is_builtin and has_gaze_keys):
        if has_gaze_keys or config.type == "time-course":
            raise InputError(f'"{config.measure}" is a column of [[measures]], which has no AOIs or times.')
        values = scores.select(value=score_name).with_row_index("row")
        return Measure(config.measure, scores.select("participant", "visit"), TimeBins(), lambda: values)
    if trials is None or not is_builtin:
        raise make_name_error(
            "measure", config.measure, [*score_names, *(() if trials is None else MEASURE_TITLES)]
        )
    units = trials.select("participant", "visit", "trial", "stimulus", *cohort.variables)
    bins, title = _resolve_bins(config, cohort, timeline), MEASURE_TITLES[config.measure]
    if config.baseline_ms:
        column = _find_pupil_column(cohort)
        _validate_baseline(config.baseline_ms, cohort)
        compute = partial(measure_pupil_change, timeline, column, bins, TimeBins(*config.baseline_ms))
        return Measure(
            f"{title} ({'mm' if column == 'pupil_mm' else 'arbitrary units'})", units, bins, compute
        )
    fixations = cohort.recordings.fixations
    if config.measure in FIXATION_MEASURES and fixations is None:
        raise InputError(f'measure "{config.measure}" needs fixations, which these data do not have.')
    if config.measure == "saccade_amplitude" and fixations is not None:
        title += f" ({normalize_positions(fixations.head(0), trials).unit})"
    aois, regions, from_aois = (_expand_aois(key, config, cohort) for key in ("aoi", "among", "from_aoi"))
    if config.measure == "switches" and "aois" not in trials.columns:
        raise InputError('measure "switches" needs AOIs, which these data do not have.')
    query = GazeQuery(timeline, bins, list(aois), regions, list(from_aois), _list_window_starts(cohort))
    is_shown = trials["aois"].list.eval(pl.element().is_in(list(aois))).list.any() if aois else None
    title += f": {' + '.join(config.aoi)}" if config.aoi else ""
    return Measure(
        title,
        units,
        bins,
        partial(GAZE_MEASURES[config.measure], query),
        is_shown,
        config.measure in FIXATION_MEASURES,
    )


def list_aoi_members(cohort: Cohort) -> dict[str, list[str]]:
    """Map each AOI to itself, and each AOI group to its members, in natural order."""
    trials, rules = cohort.recordings.trials, cohort.resolved_study.aoi_rules
    if trials is None or "aois" not in trials.columns:
        return {}
    aois = sorted(trials["aois"].explode().drop_nulls().unique(), key=get_natural_sort_key)
    members = {aoi: [aoi] for aoi in aois}
    for aoi in aois:
        if (group := rules.get_group(aoi)) != aoi:
            members.setdefault(group, []).append(aoi)
    return members


def _expand_aois(key: str, config: AnalysisConfig, cohort: Cohort) -> dict[str, str]:
    """Map each AOI that `key` selects to the name or pattern that selects it."""
    members = list_aoi_members(cohort)
    selected: dict[str, str] = {}
    for pattern in getattr(config, key):
        names = (
            [pattern] if pattern in members else [name for name in members if matches_pattern(pattern, name)]
        )
        if not names:
            raise make_name_error(key, pattern, list(members))
        selected |= {aoi: pattern for name in names for aoi in members[name]}
    return selected


def _find_pupil_column(cohort: Cohort) -> str:
    samples = cohort.recordings.samples
    columns = [
        name for name in PUPIL_COLUMNS if samples is not None and name in samples and samples[name].count()
    ]
    if len(columns) != 1:
        problem = "mix mm and arbitrary units" if columns else "have no samples with a pupil size"
        raise InputError(f'measure is "pupil_change", but the data {problem}.')
    return columns[0]


def _list_window_starts(cohort: Cohort) -> pl.Series:
    """Return the time from each trial's onset to the start of its window in `[trials]`, in ms."""
    settings, trials = (
        cohort.resolved_study.trials,
        add_exported_stimulus_column(cohort.recordings.get_trials()),
    )
    windows = (settings.get_window(*names) for names in trials["stimulus_as_exported", "stimulus"].rows())
    return pl.Series([window[0] if window else 0.0 for window in windows], dtype=pl.Float64)


def _validate_baseline(baseline_ms: tuple[float, float], cohort: Cohort) -> None:
    if (start_ms := baseline_ms[0]) < -find_pre_onset_ms(cohort.resolved_study.analyses):
        raise InputError(
            f"baseline_ms starts at {start_ms:g}, but the cohort was loaded without those samples. Add the "
            "analysis to the study file before load_cohort, or pass it to analyze."
        )


def _resolve_bins(config: AnalysisConfig, cohort: Cohort, timeline: GazeTimeline) -> TimeBins:
    settings, fixations = cohort.resolved_study.trials, cohort.recordings.fixations
    is_timed = (
        config.window_ms
        or config.type == "time-course"
        or config.measure in ("latency_ms", "disengagement_ms")
    )
    if is_timed and fixations is not None and fixations["start_ms"].has_nulls():
        raise InputError("it needs the fixations' start times, which the data lack.")
    windows = [settings.window_ms or (0, math.inf), *settings.windows_ms.values()]
    first_ms, last_ms = min(start for start, _ in windows), max(end for _, end in windows)
    start_ms, end_ms = config.window_ms or (first_ms, last_ms)
    if start_ms < first_ms or end_ms > last_ms:
        raise InputError(
            f"window_ms is [{start_ms:g}, {end_ms:g}]; expected times from {first_ms:g} to "
            f"{last_ms:g} ms after trial onset, the part of each trial that [trials] keeps."
        )
    if config.type != "time-course":
        return TimeBins(start_ms, end_ms)
    width_ms = config.bin_ms or DEFAULT_BIN_MS
    tables = [table for table in (timeline.samples, timeline.fixations) if table is not None]
    duration_ms = min(end_ms, max(table.select(pl.max("end_ms")).item() or 0 for table in tables)) - start_ms
    if duration_ms / width_ms > MAX_BIN_COUNT:
        raise InputError(
            f"bin_ms is {width_ms:g}, which gives {duration_ms / width_ms:,.0f} bins; the limit is "
            f"{MAX_BIN_COUNT:,}. Increase bin_ms, or set window_ms."
        )
    return TimeBins(start_ms, end_ms, width_ms)
