"""Preprocessing of new participants' raw data with the settings of a saved model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

import polars as pl

from gazefold._utils.workers import map_tasks
from gazefold.config.stimuli import StimuliConfig
from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.exceptions import InputError
from gazefold.preprocessing.pipeline import FittedPreprocessor
from gazefold.preprocessing.result import PreprocessingResult

# The pipeline has a fixed cost per call, which exceeds the cost of a typical recording.
_BATCH_SIZE = 32


@dataclass(frozen=True)
class ParticipantInput:
    """One participant's preprocessed recordings, or the messages that explain why there are none."""

    recordings: Recordings = field(default_factory=Recordings)
    problems: tuple[str, ...] = ()
    # How the stimuli were displayed, as far as the participant's own study file states it.
    stimuli: StimuliConfig = field(default_factory=StimuliConfig)


def describe_exclusions(data: PreprocessingResult, participant_id: str | None = None) -> str:
    reasons = dict.fromkeys(
        exclusion.reason for exclusion in data.exclusions if participant_id in (None, exclusion.participant)
    )
    return f"Nothing in it can be analysed{': ' if reasons else ''}{'; '.join(reasons)}."


def preprocess_in_batches(study: Study, parts: Sequence[PreprocessingResult]) -> dict[str, ParticipantInput]:
    """Preprocess `parts`, which share no participant, and return the data by participant ID.

    Only parts with identical columns share a batch, so that no participant's tables gain a column.
    """
    parts_by_layout = defaultdict(list)
    for part in parts:
        schemas = tuple((name, *table.schema.items()) for name, table in part.recordings.get_tables().items())
        parts_by_layout[schemas, part.variables].append(part)
    batches = [
        batch
        for layout_parts in parts_by_layout.values()
        for batch in batched(layout_parts, _BATCH_SIZE, strict=False)
    ]
    results = map_tasks(partial(_preprocess_batch, study), batches, allow_workers=len(batches) > 1)
    return {participant_id: data for inputs in results for participant_id, data in inputs.items()}


def _preprocess_batch(study: Study, parts: Sequence[PreprocessingResult]) -> dict[str, ParticipantInput]:
    """Preprocess `parts` together. After an error, they are retried singly, to confine it to its source."""
    raw_data = _concatenate_parts(parts)
    participant_ids = raw_data.recordings.get_participant_ids()
    try:
        data = FittedPreprocessor(study).transform(raw_data)
    except InputError as error:
        if len(parts) == 1:
            return dict.fromkeys(participant_ids, ParticipantInput(problems=(str(error),)))
        return {key: value for part in parts for key, value in _preprocess_batch(study, [part]).items()}
    recordings = data.recordings.split_by_participant()
    return {
        participant_id: ParticipantInput(recordings[participant_id])
        if participant_id in recordings
        else ParticipantInput(problems=(describe_exclusions(data, participant_id),))
        for participant_id in participant_ids
    }


def _concatenate_parts(parts: Sequence[PreprocessingResult]) -> PreprocessingResult:
    first_part, *other_parts = parts
    tables = {
        name: _sort_by_participant(
            pl.concat((getattr(part.recordings, name) for part in parts), rechunk=True)
        )
        for name in first_part.recordings.get_tables()
    }
    exclusions = (exclusion for part in other_parts for exclusion in part.exclusions)
    return first_part.replace_tables(**tables).extend_log(exclusions)


def _sort_by_participant(table: pl.DataFrame) -> pl.DataFrame:
    return table if table["participant"].is_sorted() else table.sort("participant", maintain_order=True)
