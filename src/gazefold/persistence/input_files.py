"""Reading of new participants' files with the settings of a saved model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.progress import track_progress
from gazefold._utils.workers import map_tasks
from gazefold.config.sources import FileSource, GazeSource
from gazefold.config.study import SOURCE_KEYS, Study
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.file_patterns import MatchedFile, compile_file_pattern
from gazefold.persistence.participant_input import (
    ParticipantInput,
    describe_exclusions,
    preprocess_in_batches,
)
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.result import PreprocessingResult

# The ID of a single participant whose files contain none.
_PLACEHOLDER_ID = "the child"
_BATCH_SIZE = 2
_EXTENSION_PATTERN = re.compile(r"\.\w+(\.gz)?$")


@dataclass(frozen=True)
class _SourceMatch:
    """A file, paired with one of the model's sources whose settings might read it."""

    path: Path
    source_key: str
    source: FileSource
    captures: dict[str, str]
    # Number of trailing path components that match the source's pattern; -1 for the fallback source.
    matched_component_count: int = 0
    default_id: str | None = None

    def assign_participant(self, participant_id: str) -> _SourceMatch:
        """Override the ID in the path. An ID inside the file still takes precedence."""
        captures = {
            key: participant_id if key == "participant" else text for key, text in self.captures.items()
        }
        return replace(self, captures=captures, default_id=participant_id)


@dataclass(frozen=True)
class _InputFile:
    match: _SourceMatch
    data: PreprocessingResult

    @cached_property
    def participant_ids(self) -> set[str]:
        return self.data.recordings.get_participant_ids()


def read_input_files(
    study: Study, paths: Sequence[Path], single_participant: bool = False
) -> dict[str, ParticipantInput]:
    """Read and preprocess `paths` with a model's `study`, and return the data by participant ID.

    An unreadable file affects only its own participant. With `single_participant`, IDs in the paths are
    ignored and the result has exactly one entry.
    """
    files: dict[Path, _InputFile] = {}
    failures: list[tuple[Path, str, str]] = []
    canonical_ids: dict[str, str] = {}
    rankings = [_rank_sources(study, path, canonical_ids) for path in paths]
    if single_participant:
        rankings = [[match.assign_participant(_PLACEHOLDER_ID) for match in matches] for matches in rankings]
    results = map_tasks(partial(_read_file, study), rankings, _BATCH_SIZE, allow_workers=not study.faces)
    for path, matches, result in zip(
        paths, rankings, track_progress(results, "Reading", len(paths)), strict=True
    ):
        if isinstance(result, str):
            failures.append((path.resolve(), matches[0].captures.get("participant", path.stem), result))
        else:
            files[path] = result
    # A companion file, such as BIDS events, fails on its own but is read with its recording.
    read_paths = {path.resolve() for file in files.values() for path in file.data.checksums}
    problems: dict[str, list[str]] = {}
    for path, participant_id, message in failures:
        if path not in read_paths:
            problems.setdefault(participant_id, []).append(message)
    if single_participant:
        all_messages = [message for messages in problems.values() for message in messages]
        return _preprocess_single_participant(study, list(files.values()), all_messages)
    inputs = _preprocess_groups(study, _group_files_by_participants(files.values()))
    # A participant whose rows were all excluded has no recordings, but must appear in the results.
    for file in files.values():
        for excluded_id in {row.participant for row in file.data.exclusions if row.participant} - set(inputs):
            inputs[excluded_id] = ParticipantInput(problems=(describe_exclusions(file.data, excluded_id),))
    for participant_id, messages in problems.items():
        earlier_messages = inputs.get(participant_id, ParticipantInput()).problems
        inputs[participant_id] = ParticipantInput(problems=(*earlier_messages, *messages))
    return inputs


def _read_file(study: Study, matches: list[_SourceMatch]) -> _InputFile | str:
    """Return the file of `matches`, or the message that explains why it is unreadable."""
    path = matches[0].path
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        return _load_best_match(study, matches)
    except InputError as error:
        return str(error).replace(str(path), path.name)


def identify_export(study: Study, path: Path) -> tuple[set[str], PreprocessingResult]:
    """Return the participant IDs that one export states, and its raw data. Raise InputError if unreadable.

    Without an ID in the content, the one in the file name counts if it has a digit, unlike `export.csv`.
    """
    matches = _rank_sources(study, path, {})
    anonymous_matches = [
        replace(
            match,
            captures={key: text for key, text in match.captures.items() if key != "participant"},
            default_id=_PLACEHOLDER_ID,
        )
        for match in matches
    ]
    file = _load_best_match(study, anonymous_matches)
    participant_ids = file.participant_ids - {_PLACEHOLDER_ID}
    name_id = matches[0].captures.get("participant", "") if matches[0].matched_component_count else ""
    if not participant_ids and name_id in path.name and re.search(r"\d", name_id):
        participant_ids = {name_id}
    return participant_ids, file.data


def _rank_sources(study: Study, path: Path, canonical_ids: dict[str, str]) -> list[_SourceMatch]:
    """Order the study's sources by how well they match `path`, and append a source with default settings.

    `canonical_ids` accumulates the first spelling of each participant ID.
    """
    matches = []
    for source_key in SOURCE_KEYS:
        for source in getattr(study, source_key):
            captures, component_count = _match_pattern_suffix(source.files, path)
            if participant_id := captures.get("participant"):
                captures["participant"] = canonical_ids.setdefault(
                    normalize_identifier(participant_id), participant_id
                )
            matches.append(_SourceMatch(path, source_key, source, captures, component_count))
    matches.sort(key=lambda match: (-match.matched_component_count, getattr(match.source, "cropped", False)))
    best_match = matches[0]
    fallback_source = GazeSource(files="*", screen=getattr(best_match.source, "screen", study.screen))
    captures = best_match.captures if best_match.matched_component_count else {}
    return [*matches, _SourceMatch(path, "gaze", fallback_source, captures, -1)]


def _match_pattern_suffix(pattern: str, path: Path) -> tuple[dict[str, str], int]:
    """Return the captures and the length of the longest suffix of `pattern` that matches `path`.

    File extensions are ignored.
    """
    *directories, file_name = pattern.split("/")
    stem, extension_count = _EXTENSION_PATTERN.subn("", file_name)
    path_text = path.absolute().as_posix()
    if extension_count:
        path_text = _EXTENSION_PATTERN.sub("", path_text)
    components = [*directories, stem]
    for start in range(len(components)):
        if match := compile_file_pattern("/".join(["**", *components[start:]])).fullmatch(path_text):
            captures = match.groupdict()
            if "{participant}" not in pattern or "participant" in captures:
                return captures, len(components) - start
    return {"participant": path.stem} if "{participant}" in pattern else {}, 0


def _load_best_match(study: Study, matches: list[_SourceMatch]) -> _InputFile:
    """Read a file with the best-ranked source that succeeds. Sources of equal rank must give equal data."""
    candidates: list[_InputFile] = []
    errors, attempted_settings = [], []
    for match in matches:
        # A photograph in which a face was detected is not read again.
        if candidates and (
            match.source_key == "faces"
            or match.matched_component_count < candidates[0].match.matched_component_count
        ):
            break
        settings = match.source_key, match.source.model_dump(exclude={"files", "domain"})
        if settings not in attempted_settings:
            attempted_settings.append(settings)
            try:
                candidates.append(_InputFile(match, _load_matches(study, [match])))
            except InputError as error:
                errors.append(error)
    if not candidates:
        raise errors[0]
    if len(candidates) > 1 and len({file.data.recordings.compute_content_hash() for file in candidates}) > 1:
        patterns = format_quoted_list(file.match.source.files for file in candidates)
        raise InputError(
            f"{matches[0].path}: the model's study read such files in several ways. "
            f"Rename or move the file so that it matches exactly one of {patterns}."
        )
    return candidates[0]


def _load_matches(study: Study, matches: Sequence[_SourceMatch]) -> PreprocessingResult:
    sources: dict[str, list[FileSource]] = {source_key: [] for source_key in SOURCE_KEYS}
    files_by_pattern = {}
    for index, match in enumerate(matches):
        # Each file gets its own source, identified by a unique pattern.
        pattern = f"{index}/{match.source.files}"
        sources[match.source_key].append(match.source.model_copy(update={"files": pattern}))
        files_by_pattern[pattern] = [MatchedFile(match.path, match.captures, match.default_id)]
    data = load_study_data(
        study.model_copy(update=sources), file_finder=lambda _, source: files_by_pattern[source.files]
    )
    if not data.recordings.get_participant_ids():
        raise InputError(f"{matches[0].path}: {describe_exclusions(data)}")
    return data


def _group_files_by_participants(files: Iterable[_InputFile]) -> list[tuple[set[str], list[_InputFile]]]:
    """Partition `files` so that no participant is in two groups. Each group comes with its IDs."""
    groups: dict[int, tuple[set[str], list[_InputFile]]] = {}
    group_indices: dict[str, int] = {}
    for file_index, file in enumerate(files):
        merged_ids, merged_files = file.participant_ids, [file]
        for index in sorted({group_indices[name] for name in merged_ids if name in group_indices}):
            group_ids, group_files = groups.pop(index)
            merged_ids, merged_files = merged_ids | group_ids, group_files + merged_files
        groups[file_index] = merged_ids, merged_files
        group_indices |= dict.fromkeys(merged_ids, file_index)
    return list(groups.values())


def _preprocess_groups(
    study: Study, groups: Iterable[tuple[set[str], list[_InputFile]]]
) -> dict[str, ParticipantInput]:
    inputs: dict[str, ParticipantInput] = {}
    raw_parts = []
    for participant_ids, files in groups:
        try:
            # Several files are read again together, to number their trials and drop duplicates.
            raw_parts.append(
                files[0].data if len(files) == 1 else _load_matches(study, [file.match for file in files])
            )
        except InputError as error:
            inputs |= dict.fromkeys(participant_ids, ParticipantInput(problems=(str(error),)))
    return inputs | preprocess_in_batches(study, raw_parts)


def _preprocess_single_participant(
    study: Study, files: list[_InputFile], problems: list[str]
) -> dict[str, ParticipantInput]:
    embedded_ids = set().union(*(file.participant_ids for file in files)) - {_PLACEHOLDER_ID}
    if len(embedded_ids) > 1:
        problems = [
            *problems,
            f"The files hold {len(embedded_ids)} participants. Export this child's data alone.",
        ]
    if problems or not files:
        return {"": ParticipantInput(problems=tuple(problems) or ("There are no files.",))}
    participant_id = embedded_ids.pop() if embedded_ids else _PLACEHOLDER_ID
    files = [replace(file, match=file.match.assign_participant(participant_id)) for file in files]
    return _preprocess_groups(study, [({participant_id}, files)])
