"""The choice between detected fixations and the vendor's, and the step that extracts them."""

import numpy as np
import polars as pl

from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.exclusions import ExclusionCode
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.preprocessing.continuity import find_trial_spans
from gazefold.preprocessing.fixations.detection import (
    describe_detection,
    detect_events,
    extract_vendor_events,
)
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode, exclude_trials


def get_sample_trial_mask(recordings: Recordings) -> pl.Series:
    """Return, for each trial, whether it has samples."""
    sample_count = pl.coalesce("^samples$", pl.repeat(None, pl.len()))
    return recordings.get_trials().select(sample_count.is_not_null()).to_series()


def get_fixation_support_mask(recordings: Recordings) -> pl.Series:
    """Return, for each trial, whether its positions are precise enough to detect fixations."""
    trials = recordings.get_trials()
    is_coarse = pl.coalesce("^device$", pl.lit("screen")).eq("webcam") | (
        pl.col("position_unit") == NO_POSITION_UNIT
    )
    return trials.select(~(is_coarse & get_sample_trial_mask(recordings))).to_series()


def get_vendor_fixation_trial_mask(recordings: Recordings) -> pl.Series:
    """Return, for each trial, whether its file lists fixations or labels samples as fixations."""
    trials, samples = recordings.get_trials(), recordings.samples
    has_fixations = ~get_sample_trial_mask(recordings)
    if samples is not None and "event" in samples.columns:
        fixation_samples = samples.select(TRIAL_KEY).filter(samples["event"].eq_missing("fixation"))
        has_fixations |= pl.Series(find_trial_spans(fixation_samples, trials)[1] > 0)
    trials = trials.with_columns(has_fixations=has_fixations)
    return trials.select(pl.col("has_fixations").any().over("file")).to_series()


def extract_fixations(data: PreprocessingResult, study: Study, mode: ExclusionMode) -> PreprocessingResult:
    """Build the fixations table from the resolved source, and exclude the trials that lack that source."""
    if (trials := data.recordings.trials) is None:
        return data
    if trials.height and not get_fixation_support_mask(data.recordings).any():
        note = (
            "No fixations were detected: the data are AOI hits or webcam gaze, so measures use the samples."
        )
        return data.extend_log(notes=[note])
    config, has_samples = study.detection, get_sample_trial_mask(data.recordings)
    uses_vendor = config.method == "vendor" or (config.method == "auto" and not has_samples.any())
    if uses_vendor:
        has_source = get_vendor_fixation_trial_mask(data.recordings)
        reason = "its export marks no fixations, and the study uses the tracker's"
    else:
        has_source, reason = has_samples, "it has only the tracker's fixations, and the study detects its own"
    if config.in_degrees is False:
        data = data.replace_tables(trials=trials.with_columns(px_per_deg=pl.lit(None, pl.Float64)))
    reasons = pl.select(pl.when(~has_source).then(pl.lit(reason))).to_series()
    data = exclude_trials(data, reasons, ExclusionCode.FIXATION_SOURCE, mode)

    samples, listed_fixations = data.recordings.samples, _select_listed_fixations(data.recordings)
    if samples is not None and not (is_supported := get_fixation_support_mask(data.recordings)).all():
        _, row_counts = find_trial_spans(samples, data.recordings.get_trials())
        samples = samples.filter(np.repeat(is_supported.to_numpy(), row_counts))
    tables, events = [] if listed_fixations is None else [listed_fixations], None
    if samples is not None and not uses_vendor:
        events = detect_events(samples, config, data.recordings.get_trials())
        notes = [describe_detection(config)]
        if listed_fixations is not None and listed_fixations.height:
            notes.append("Files without samples have the fixations of the tracker's software instead.")
    else:
        if samples is not None and "event" in samples.columns:
            events = extract_vendor_events(samples, config.flicker_ms, data.recordings.get_trials())
        notes = ["Fixations are those marked by the tracker's software."]
    if events is not None:
        tables.append(events.fixations)
        data = data.replace_tables(saccades=events.saccades)
    return data.replace_tables(fixations=_concatenate_fixations(tables)).extend_log(notes=notes)


def _select_listed_fixations(recordings: Recordings) -> pl.DataFrame | None:
    """Return the exported fixations of the trials that have no samples."""
    if recordings.fixations is None:
        return None
    trials = recordings.get_trials().filter(~get_sample_trial_mask(recordings))
    return recordings.fixations.join(
        trials, on=TRIAL_KEY, how="semi", nulls_equal=True, maintain_order="left"
    )


def _concatenate_fixations(tables: list[pl.DataFrame]) -> pl.DataFrame | None:
    # An empty table must not contribute columns.
    tables = [table for table in tables if table.height] or tables[-1:]
    if len(tables) > 1:
        return pl.concat(tables, how="diagonal_relaxed").sort(TRIAL_KEY, maintain_order=True)
    return tables[0] if tables else None
