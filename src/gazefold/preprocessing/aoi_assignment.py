"""The step that assigns samples and fixations to AOIs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gazefold._utils.frames import filter_rows, mark_changes
from gazefold.config.aois import AoiRules
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.exceptions import InputError
from gazefold.preprocessing.aoi_geometry import AoiIndex, AoiShape, iter_aoi_hits
from gazefold.preprocessing.continuity import expand_row_spans, find_trial_spans
from gazefold.preprocessing.placement import add_placement_column, apply_placement
from gazefold.preprocessing.result import PreprocessingResult

# The columns of the trials that determine the AOI shapes on the screen.
DISPLAY_COLUMNS = ("stimulus", "stimulus_as_exported", "screen_width_px", "screen_height_px")
# Row codes. The AOIs are numbered from 1.
_NO_SHAPES_CODE, _NO_HIT_CODE = -1, 0


@dataclass(frozen=True)
class _Display:
    """AOI shapes, and the trials that display them."""

    shapes: list[AoiShape]
    trial_indices: np.ndarray


def assign_aois(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Set the column `aoi` from the shapes of the resolved `study`, and list the AOIs of each trial.

    A stimulus without shapes keeps the vendor's AOIs.
    """
    if (trials := data.recordings.trials) is None:
        return data
    tables, rules = data.recordings.get_tables(), study.aoi_rules
    trial_aois = _list_vendor_trial_aois(data.recordings, rules)
    trials = trials.drop("active_aois", strict=False)
    if study.aois:
        displays = _group_trials_by_display(trials, study)
        for display in displays:
            aoi_names = sorted({shape.aoi for shape in display.shapes})
            for trial_index in display.trial_indices:
                trial_aois[trial_index] = aoi_names
        for name in tables.keys() & {"samples", "pre_window_samples", "fixations"}:
            table = tables[name]
            times_ms = (
                table["time_ms"] if "time_ms" in table else table["start_ms"] + table["duration_ms"] / 2
            )
            tables[name] = _add_aoi_column(table, times_ms.to_numpy(), trials, displays, rules)
        winner = "the smallest" if rules.overlap == "smallest" else "the one listed first"
        unit = (
            "A fixation was in the AOI that held its centre"
            if "fixations" in tables
            else "A sample was in the AOI that held it"
        )
        note = f"{unit}; where AOIs overlapped, in {winner}."
        data = data.extend_log(notes=[note])
    if not any(trial_aois):
        return data.replace_tables(trials=trials)
    tables["trials"] = trials.with_columns(aois=_build_list_column(trial_aois))
    if rules.groups:
        groups = {aoi: rules.get_group(aoi) for aoi in set().union(*trial_aois)}
        trial_groups = [sorted({groups[aoi] for aoi in aois}) for aois in trial_aois]
        tables["trials"] = tables["trials"].with_columns(aoi_groups=_build_list_column(trial_groups))
        # Without fixations, the AOI measures use the samples.
        if (name := "fixations" if "fixations" in tables else "samples") in tables:
            aoi_group = pl.col("aoi").cast(pl.String).replace(groups)
            tables[name] = tables[name].with_columns(aoi_group=aoi_group)
    return data.replace_tables(**tables)


def add_exported_stimulus_column(trials: pl.DataFrame) -> pl.DataFrame:
    """Add `stimulus_as_exported`, which equals `stimulus` if no stimulus was renamed."""
    return trials.with_columns(stimulus_as_exported=pl.coalesce("^stimulus_as_exported$", "stimulus"))


def get_displayed_shapes(
    aoi_index: AoiIndex,
    stimulus: str | None,
    exported_name: str | None,
    width_px: float | None,
    height_px: float | None,
) -> list[AoiShape]:
    """Return the shapes, in screen coordinates, for one row of `DISPLAY_COLUMNS`."""
    screen_size = (width_px, height_px) if width_px and height_px else None
    return aoi_index.get_shapes((stimulus, exported_name), screen_size)


def list_vendor_aois(recordings: Recordings) -> pl.DataFrame:
    """Return one row for each trial and each AOI that its export names."""
    columns = [*TRIAL_KEY, "aoi"]
    hits = [recordings.get_trials().select(*TRIAL_KEY, aoi=pl.lit(None, pl.String)).clear()]
    for table in (recordings.samples, recordings.fixations):
        if table is not None and "aoi" in table.columns:
            is_entry = mark_changes(table, columns) & table["aoi"].is_not_null().to_numpy()
            hits.append(filter_rows(table[:, columns], is_entry).cast({"aoi": pl.String}))
    return pl.concat(hits).unique()


def _list_vendor_trial_aois(recordings: Recordings, rules: AoiRules) -> list[list[str]]:
    """List each trial's vendor AOIs: those hit, and those that the export or `rules.names` lists."""
    hits = list_vendor_aois(recordings).group_by(TRIAL_KEY).agg(pl.col("aoi"))
    trials = recordings.get_trials().select(*TRIAL_KEY, "stimulus", "file")
    trials = trials.join(hits, on=TRIAL_KEY, how="left", nulls_equal=True, maintain_order="left")
    # A multi-trial file without any hit is assumed to have been exported without AOIs.
    has_hit = pl.col("aoi").is_not_null().any()
    has_aois = has_hit.over("file") | ((pl.len().over("file") == 1) & has_hit.over("participant"))
    rows = trials.select(pl.col("stimulus").fill_null(""), "aoi", has_aois=has_aois).rows()
    stated_aois = recordings.get_trials().get_column("active_aois", default=None)
    return [
        sorted({*(rules.names.get(stimulus, ()) if active_aois is None else active_aois), *(hit_aois or ())})
        if is_exported or active_aois
        else []
        for (stimulus, hit_aois, is_exported), active_aois in zip(
            rows, [None] * len(rows) if stated_aois is None else stated_aois.to_list(), strict=True
        )
    ]


def _group_trials_by_display(trials: pl.DataFrame, study: Study) -> list[_Display]:
    indexed_trials = add_placement_column(add_exported_stimulus_column(trials)).with_row_index()
    # Shapes are on the screen, so they apply only to trials that have positions on it.
    is_head_mounted = pl.coalesce("^device$", pl.lit("screen")) == "head-mounted"
    indexed_trials = indexed_trials.filter(
        ~is_head_mounted, pl.col("position_unit").ne_missing(NO_POSITION_UNIT)
    )
    aoi_indices = {
        name: AoiIndex(apply_placement(study.aois, name)) for name in indexed_trials["placement"].unique()
    }
    trial_groups = indexed_trials.group_by("placement", *DISPLAY_COLUMNS, maintain_order=True).agg("index")
    displays = [
        _Display(shapes, np.array(trial_indices))
        for placement, *display_key, trial_indices in trial_groups.rows()
        if (shapes := get_displayed_shapes(aoi_indices[placement], *display_key))
    ]
    onsets_ms = trials["onset_ms"].to_numpy()
    for display in displays:
        if np.isnan(onsets_ms[display.trial_indices]).any() and any(
            shape.is_dynamic for shape in display.shapes
        ):
            raise InputError(f"{study.path}: moving AOIs need fixations' start times, which the data lack.")
    return displays


def _add_aoi_column(
    table: pl.DataFrame, times_ms: np.ndarray, trials: pl.DataFrame, displays: list[_Display], rules: AoiRules
) -> pl.DataFrame:
    """Hit-test the rows of the trials in `displays`. All other rows keep the vendor's `aoi`."""
    aoi_names = sorted({shape.aoi for display in displays for shape in display.shapes})
    aoi_codes = {name: code for code, name in enumerate(aoi_names, start=1)}
    x, y, onsets_ms = table["x_px"].to_numpy(), table["y_px"].to_numpy(), trials["onset_ms"].to_numpy()
    start_rows, row_counts = find_trial_spans(table, trials)
    row_codes = np.full(table.height, _NO_SHAPES_CODE, dtype=np.int32)
    for display in displays:
        indices = display.trial_indices
        rows = expand_row_spans(start_rows[indices], row_counts[indices])
        row_codes[rows] = _NO_HIT_CODE
        elapsed_ms = times_ms[rows] - np.repeat(onsets_ms[indices], row_counts[indices])
        for aoi, is_hit in iter_aoi_hits(display.shapes, rules.overlap, elapsed_ms, x[rows], y[rows]):
            row_codes[rows[is_hit]] = aoi_codes[aoi]
    shape_aoi = pl.Series([None, *aoi_names], dtype=pl.String).gather(np.maximum(row_codes, _NO_HIT_CODE))
    vendor_aoi = pl.col("aoi").cast(pl.String) if "aoi" in table.columns else None
    has_shapes = pl.Series(row_codes != _NO_SHAPES_CODE)
    return table.with_columns(aoi=pl.when(has_shapes).then(shape_aoi).otherwise(vendor_aoi))


def _build_list_column(rows: list[list[str]]) -> pl.Series:
    """Convert lists to a series, with null for an empty list."""
    # Polars constructs lists slowly, so each distinct list is constructed once.
    distinct_rows: dict[tuple[str, ...], int] = {}
    indices = [distinct_rows.setdefault(tuple(row), len(distinct_rows)) for row in rows]
    return pl.Series([list(row) or None for row in distinct_rows], dtype=pl.List(pl.String)).gather(indices)
