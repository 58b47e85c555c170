"""The steps that apply `[stimuli]`: `include`, `exclude` and `rename`."""

from collections.abc import Callable, Iterable

import polars as pl

from gazefold.config.patterns import matches_pattern
from gazefold.config.study import Study
from gazefold.core.exclusions import ExclusionCode
from gazefold.exceptions import InputError, format_quoted_list, format_suggestion
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode, count_exclusions_by_reason, exclude_trials


def validate_stimulus_patterns(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Check that each stimulus pattern matches the data.

    An unmatched pattern raises InputError in `include` and `windows_ms`, and adds a note in `exclude` and
    `rename`.
    """
    tables = (table for table in (data.recordings.trials, data.recordings.images) if table is not None)
    exported_names = {name for table in tables for name in table["stimulus"].drop_nulls().unique()}
    names = sorted(exported_names | set(map(study.stimuli.rename_stimulus, exported_names)))

    def find_unmatched(patterns: Iterable[str]) -> list[str]:
        return [pattern for pattern in patterns if not any(matches_pattern(pattern, name) for name in names)]

    for pattern in find_unmatched([*study.stimuli.include, *study.trials.windows_ms]):
        contents = f"have {format_quoted_list(names, conjunction='and')}" if names else "name no stimuli"
        raise InputError(
            f'{study.path}: no stimulus matches "{pattern}". The data {contents}.'
            + format_suggestion(pattern, names)
        )
    if unmatched := find_unmatched([*study.stimuli.exclude, *study.stimuli.rename]):
        note = (
            f"No stimulus matches {format_quoted_list(unmatched)}, which the study file excludes or renames."
        )
        return data.extend_log(notes=[note])
    return data


def filter_image_stimuli(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Rename the stimuli of the scanpath images, and drop the images of excluded stimuli."""
    if (images := data.recordings.images) is None:
        return data
    reasons = _map_stimuli(images, study.stimuli.get_exclusion_reason)
    exclusions = count_exclusions_by_reason(images, reasons, "file", ExclusionCode.STIMULUS_FILTER)
    images = images.with_columns(_map_stimuli(images, study.stimuli.rename_stimulus))
    return data.replace_tables(images=images.filter(reasons.is_null())).extend_log(exclusions)


def filter_trial_stimuli(data: PreprocessingResult, study: Study, mode: ExclusionMode) -> PreprocessingResult:
    """Rename the stimuli in the gaze tables, and exclude inter-stimulus intervals and excluded stimuli."""
    if (trials := data.recordings.trials) is None:
        return data
    config = study.stimuli
    is_interval = pl.col("stimulus").is_null() & (
        (pl.col("stimulus").count().over("participant", "file") > 0) | bool(config.include)
    )
    interval_reason = pl.when(is_interval & (not config.keep_unnamed)).then(pl.lit("it has no stimulus"))
    # A stimulus that the vendor's software inserted is analysed only if `include` selects it.
    vendor_reason = pl.when(not config.include).then(
        pl.coalesce("^vendor_exclusion$", pl.lit(None, pl.String))
    )
    reasons = trials.select(
        pl.coalesce(_map_stimuli(trials, config.get_exclusion_reason), interval_reason, vendor_reason)
    )
    data = data.replace_tables(trials=trials.drop("vendor_exclusion", strict=False))
    if config.rename:
        tables = {
            name: table.with_columns(_map_stimuli(table, config.rename_stimulus))
            for name, table in data.recordings.get_tables().items()
            if "trial" in table
        }
        tables["trials"] = tables["trials"].with_columns(stimulus_as_exported=trials["stimulus"])
        data = data.replace_tables(**tables)
    return exclude_trials(data, reasons.to_series(), ExclusionCode.STIMULUS_FILTER, mode)


def _map_stimuli(table: pl.DataFrame, function: Callable[[str], str | None]) -> pl.Series:
    """Apply `function` to the `stimulus` column, calling it once per distinct name."""
    names = table["stimulus"].cast(pl.String)
    mapping = {name: function(name) for name in names.drop_nulls().unique()}
    return names.replace_strict(mapping, default=None, return_dtype=pl.String) if mapping else names
