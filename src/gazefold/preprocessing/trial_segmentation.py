"""The steps that apply `[trials]`: validation of its patterns, and extraction of epochs."""

from dataclasses import replace

import polars as pl

from gazefold.config.patterns import convert_pattern_to_regex
from gazefold.config.study import Study
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.preprocessing.epochs import add_trial_onsets, extract_epochs, find_pre_onset_ms
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode


def validate_message_patterns(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Raise InputError if a `[trials]` setting matches no message, which usually indicates a typo."""
    if data.recordings.trials is None:
        return data
    messages = data.recordings.messages
    texts = pl.Series([], dtype=pl.String) if messages is None else messages["text"]
    for key in ("start", "end", "stimulus"):
        patterns = getattr(study.trials, key)
        if patterns and not any(texts.str.contains(convert_pattern_to_regex(p)).any() for p in patterns):
            raise InputError(
                f"{study.path}: [trials] {key} is {format_quoted_list(patterns)}, which matches no message "
                f"or event in the exports; a pattern must match the whole text. {_describe_messages(texts)}"
            )
    return data


def _describe_messages(texts: pl.Series) -> str:
    if texts.is_empty():
        return "The exports contain no messages."
    counts = texts.str.replace_all(r"\d+", "*").value_counts().sort("count", pl.first(), descending=True)
    return f"The most frequent messages are {format_quoted_list(counts[:, 0], 12, 'and')}."


def apply_epochs(data: PreprocessingResult, study: Study, mode: ExclusionMode) -> PreprocessingResult:
    """Add the trials' onsets, and segment the trials by the messages and time windows of `[trials]`."""
    if data.recordings.trials is None:
        return data
    recordings = add_trial_onsets(data.recordings)
    if not (study.trials.model_dump(exclude_defaults=True) or find_pre_onset_ms(study.analyses)):
        return replace(data, recordings=recordings)
    recordings, exclusions = extract_epochs(recordings, study, mode is ExclusionMode.MARK)
    return replace(data, recordings=recordings).extend_log(exclusions)
