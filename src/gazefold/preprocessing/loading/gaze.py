"""Concatenation of a study's gaze exports into one set of tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import attrgetter, itemgetter
from os import cpu_count
from pathlib import Path

import numpy as np
import polars as pl

from gazefold._utils.frames import assign_columns, gather_rows
from gazefold._utils.progress import track_progress
from gazefold._utils.workers import get_process_count, map_tasks
from gazefold.config.patterns import VIDEO_EXTENSION_PATTERN
from gazefold.config.sources import GazeSource
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.exclusions import count_exclusions
from gazefold.core.schemas import (
    FIXATION_SCHEMA,
    MESSAGE_SCHEMA,
    SAMPLE_SCHEMA,
    TRIAL_LABEL_SCHEMA,
    TRIAL_SCHEMA,
    get_tracked_mask,
    get_user_column_name,
)
from gazefold.exceptions import InputError
from gazefold.io.gaze_file import FileTrial, GazeFile, ParsedGazeFile, load_gaze_file
from gazefold.io.raw_recording import ReadOptions, RecordingKind
from gazefold.io.readers.bids import get_recording_key
from gazefold.preprocessing.continuity import link_fixations_by_time
from gazefold.preprocessing.loading.duplicate_trials import drop_duplicate_trials
from gazefold.preprocessing.loading.export_cache import open_export_cache
from gazefold.preprocessing.loading.participant_ids import IdNormalizer, qualify_file_id
from gazefold.preprocessing.loading.sources import FileFinder, find_source_files
from gazefold.preprocessing.loading.spilled_rows import load_and_spill_file
from gazefold.preprocessing.result import PreprocessingResult

# Each thread holds one whole file in memory.
_MAX_THREAD_COUNT = 4
BATCH_ROWS = 500_000


@dataclass
class SampleSpill:
    """The samples of a study, in temporary files under `directory`. `load_gaze` fills it."""

    directory: Path
    # By the values of `TRIAL_KEY`.
    file_trials: dict[tuple, FileTrial] = field(default_factory=dict)

    def iter_batches(self, recordings: Recordings) -> Iterator[Recordings]:
        """Split `recordings` into groups of participants with about `BATCH_ROWS` samples, and add those."""
        files = {id(trial.file): trial.file for trial in self.file_trials.values()}.values()
        # Every batch gets the columns of all files.
        headers = [file.rows[0:0] for file in files if file.kind == "samples"]
        headers = list({tuple(header.columns): header for header in headers}.values())
        row_counts = Counter[str]()
        for key in recordings.get_trials().select(TRIAL_KEY).rows():
            row_counts[key[0]] += self.file_trials[key].end - self.file_trials[key].start
        batch_indices = np.cumsum(list(row_counts.values())) // BATCH_ROWS
        for _, members in groupby(zip(row_counts, batch_indices, strict=True), itemgetter(1)):
            batch = recordings.select_participants([participant_id for participant_id, _ in members])
            file_trials = [self.file_trials[key] for key in batch.get_trials().select(TRIAL_KEY).rows()]
            yield replace(
                batch, samples=_concatenate_rows(file_trials, batch.get_trials(), "samples", headers)
            )


def find_gaze_files(
    study: Study, as_written: bool = False, file_finder: FileFinder = find_source_files
) -> list[GazeFile]:
    """List the files of `[[gaze]]` and `[[fixations]]`, each with the options for reading it."""
    sources: dict[RecordingKind, list[GazeSource]] = {"samples": study.gaze, "fixations": study.fixations}
    return [
        GazeFile(file, ReadOptions(source, source.screen.fill_missing_from(study.screen), as_written), kind)
        for kind, kind_sources in sources.items()
        for source in kind_sources
        for file in file_finder(study, source)
    ]


def load_gaze(
    files: list[GazeFile], normalize_id: IdNormalizer = qualify_file_id, spill: SampleSpill | None = None
) -> PreprocessingResult:
    """Read `files` into the samples, fixations, trials and messages tables, without duplicate trials.

    The fixations table has only the rows of files that have no samples. With `spill`, the samples are stored
    there, and the result has none.
    """
    if not files:
        return PreprocessingResult()
    data = _concatenate_files(files, normalize_id, spill)
    data = _merge_aoi_case_variants(data)
    if (fixations := data.recordings.fixations) is None:
        return data
    exclusions = count_exclusions(
        fixations.filter(~get_tracked_mask(fixations)), "row", "a fixation without a position"
    )
    return data.replace_tables(fixations=link_fixations_by_time(fixations)).extend_log(exclusions)


def _concatenate_files(
    files: list[GazeFile], normalize_id: IdNormalizer, spill: SampleSpill | None
) -> PreprocessingResult:
    # The per-eye files of a BIDS recording are read together, so one of them stands for all.
    files = list(
        {
            (get_recording_key(file.matched_file.path), id(file.options.settings)): file for file in files
        }.values()
    )
    parsed_files = _read_files(files, spill)
    for file, parsed_file in zip(files, parsed_files, strict=True):
        local_ids = dict.fromkeys(trial.participant for trial in parsed_file.trials)
        study_ids = {local_id: normalize_id(local_id, file.matched_file) for local_id in local_ids}
        for trial in parsed_file.trials:
            trial.participant = study_ids[trial.participant]
    all_trials = [trial for file in parsed_files for trial in file.trials]
    replacements = _find_name_variants((trial.stimulus for trial in all_trials), _get_stimulus_key)
    for trial in all_trials:
        trial.stimulus = trial.stimulus and replacements.get(trial.stimulus, trial.stimulus)
    file_trials, duplicates = drop_duplicate_trials(all_trials)
    if not file_trials:
        suffix = ", and no other file of the study does" if len(files) > 1 else ""
        raise InputError(f"{files[0].matched_file.path} holds no rows of gaze{suffix}.")
    file_trials.sort(key=lambda trial: (trial.participant, trial.visit is not None, trial.visit or ""))
    trials, variables = _add_trial_values(_build_trials_table(file_trials), file_trials)
    if spill:
        spill.file_trials = dict(zip(trials.select(TRIAL_KEY).rows(), file_trials, strict=True))
    recordings = Recordings(
        samples=None if spill else _concatenate_rows(file_trials, trials, "samples"),
        fixations=_concatenate_rows(file_trials, trials, "fixations"),
        trials=trials,
        messages=_concatenate_messages(file_trials, trials),
    )
    for parsed_file in parsed_files:
        parsed_file.trials.clear()  # breaks the reference cycle, so that the file's rows are freed on return
    file_notes = dict.fromkeys(note for file in parsed_files for note in file.notes)
    return PreprocessingResult(
        recordings,
        exclusions=(*(exclusion for file in parsed_files for exclusion in file.exclusions), *duplicates),
        notes=(*file_notes, *_describe_name_variants(replacements)),
        checksums={path: checksum for file in parsed_files for path, checksum in file.checksums.items()},
        variables=variables,
    )


def _read_files(files: list[GazeFile], spill: SampleSpill | None) -> list[ParsedGazeFile]:
    cache = open_export_cache(files)
    load_file = cache.load_file if cache else load_gaze_file
    if spill:
        load_file = partial(load_and_spill_file, load_file, spill.directory)
    if len(files) == 1:
        return [load_file(files[0])]
    # Receiving a file from a worker process takes longer than reading it from the cache.
    is_cached = cache and sum(map(cache.contains_file, files)) > len(files) / 2
    with ThreadPoolExecutor(min(cpu_count() or 1, _MAX_THREAD_COUNT)) as pool:
        try:
            map_files = map_tasks if get_process_count() > 1 and not is_cached else pool.map
            parsed_files = map_files(load_file, files)
            return list(track_progress(parsed_files, "Reading", len(files)))
        finally:
            pool.shutdown(cancel_futures=True)


def _merge_aoi_case_variants(data: PreprocessingResult) -> PreprocessingResult:
    tables = {name: table for name, table in data.recordings.get_tables().items() if "aoi" in table}
    replacements = _find_name_variants(
        (
            aoi
            for table in tables.values()
            for aoi in sorted(filter(None, table["aoi"].unique()), reverse=True)
        ),
        str.casefold,
    )
    if not replacements:
        return data
    tables = {name: table.with_columns(pl.col("aoi").replace(replacements)) for name, table in tables.items()}
    return data.replace_tables(**tables).extend_log(notes=_describe_name_variants(replacements))


def _get_stimulus_key(name: str) -> str:
    return VIDEO_EXTENSION_PATTERN.sub(".video", name.casefold())


def _find_name_variants(names: Iterable[str | None], get_key: Callable[[str], str]) -> dict[str, str]:
    """Map each name to the most frequent other name with its key. A tie goes to the first occurrence."""
    counts = Counter(filter(None, names))
    canonical_names = {get_key(name): name for name, _ in reversed(counts.most_common())}
    return {name: canonical for name in counts if (canonical := canonical_names[get_key(name)]) != name}


def _describe_name_variants(replacements: dict[str, str]) -> list[str]:
    if not replacements:
        return []
    is_case_only = all(variant.casefold() == name.casefold() for variant, name in replacements.items())
    difference = "letter case" if is_case_only else "letter case or video format"
    pairs = [f'"{variant}" was read as "{name}"' for variant, name in replacements.items()]
    return [f"Spellings that differ only in {difference} are one name: {'; '.join(pairs)}."]


def _build_trials_table(file_trials: list[FileTrial]) -> pl.DataFrame:
    rows = [
        {
            "participant": trial.participant,
            "visit": trial.visit,
            "trial": trial_number,
            "stimulus": trial.stimulus,
            "trial_name": trial.name,
            **trial.file.trial_metadata,
        }
        for _, visit_trials in groupby(file_trials, attrgetter("participant", "visit"))
        for trial_number, trial in enumerate(visit_trials, start=1)
    ]
    return pl.DataFrame(rows, TRIAL_SCHEMA)


def _add_trial_values(
    trials: pl.DataFrame, file_trials: list[FileTrial]
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Append the set-up columns and the trial variables. Return the variables' names too."""
    setup = {
        name: pl.Series([trial.setup.get(name) for trial in file_trials], strict=False)
        for name in dict.fromkeys(name for trial in file_trials for name in trial.setup)
    }
    variables = {
        get_user_column_name(name): pl.Series(
            [trial.variables.get(name) for trial in file_trials], dtype=pl.String
        )
        for name in dict.fromkeys(name for trial in file_trials for name in trial.variables)
    }
    return assign_columns(
        trials, (column.alias(name) for name, column in (setup | variables).items())
    ), tuple(variables)


def _prepend_trial_labels(rows: pl.DataFrame, trials: pl.DataFrame, row_counts: list[int]) -> pl.DataFrame:
    """Prepend the columns of `TRIAL_LABEL_SCHEMA`. Trial `i` has `row_counts[i]` consecutive rows."""
    trial_indices = np.repeat(np.arange(trials.height, dtype=np.uint32), row_counts)
    return gather_rows(trials[:, TRIAL_LABEL_SCHEMA.names()], trial_indices).hstack(rows)


def _concatenate_rows(
    file_trials: list[FileTrial],
    trials: pl.DataFrame,
    kind: RecordingKind,
    headers: Iterable[pl.DataFrame] = (),
) -> pl.DataFrame | None:
    # Adjacent trials of a file are sliced together, because Polars concatenates few slices faster.
    spans: list[tuple[ParsedGazeFile, int, int]] = []
    for trial in (trial for trial in file_trials if trial.file.kind == kind):
        extends_span = spans and spans[-1][0] is trial.file and spans[-1][2] == trial.start
        spans.append((trial.file, spans.pop()[1] if extends_span else trial.start, trial.end))
    if not spans:
        return None
    rows = pl.concat(
        [*headers, *(file.rows[start:end] for file, start, end in spans)], how="diagonal", rechunk=True
    )
    schema = SAMPLE_SCHEMA if kind == "samples" else FIXATION_SCHEMA
    column_names = dict.fromkeys([*(name for name in schema if name in rows), *rows.columns])
    row_counts = [trial.end - trial.start if trial.file.kind == kind else 0 for trial in file_trials]
    return _prepend_trial_labels(rows[:, list(column_names)], trials, row_counts)


def _concatenate_messages(file_trials: list[FileTrial], trials: pl.DataFrame) -> pl.DataFrame | None:
    messages = [message for trial in file_trials for message in sorted(trial.messages, key=itemgetter(0))]
    if not messages:
        return None
    rows = pl.DataFrame(messages, {name: MESSAGE_SCHEMA[name] for name in ("time_ms", "text")}, orient="row")
    return _prepend_trial_labels(rows, trials, [len(trial.messages) for trial in file_trials])
