"""Matching of files to the participant sheet: the ID column, and the location of IDs in paths."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gazefold._utils.identifiers import normalize_identifier
from gazefold.exceptions import InputError
from gazefold.io.discovery.inventory import FileGroup, Inventory
from gazefold.io.discovery.patterns import build_wildcard_pattern, generate_capture_patterns
from gazefold.io.discovery.sheet_candidates import SheetCandidate, is_id_header
from gazefold.io.file_patterns import compile_file_pattern
from gazefold.io.source_file import SourceFile
from gazefold.io.table import find_closest_table

_MIN_ROWS_PER_ID = 3


@dataclass(frozen=True)
class PatternCandidate:
    """A candidate `files` pattern and the IDs that it yields for the sampled files."""

    pattern: str
    # Pairs of relative path and participant ID.
    ids: list[tuple[str, str]]
    # The files' column from which the IDs come, if it was found by its values.
    id_header: str | None = None

    def find_known_ids(self, keys: set[str]) -> set[str]:
        return {normalize_identifier(participant_id) for _, participant_id in self.ids} & keys


@dataclass(frozen=True)
class IdMatch:
    sheet: SheetCandidate | None
    id_column: str
    keys: set[str]
    patterns: list[PatternCandidate]

    @property
    def matched_share(self) -> float:
        """The share of the sampled files' IDs that the sheet lists."""
        ids = {normalize_identifier(name) for candidate in self.patterns for _, name in candidate.ids}
        return len(ids & self.keys) / max(len(ids), 1)


def find_best_match(
    inventory: Inventory, file_groups: list[FileGroup], sheets: list[SheetCandidate]
) -> IdMatch:
    """Return the sheet, ID column and patterns that match the most file IDs."""
    columns = [(sheet, header, keys) for sheet in sheets for header, keys in sheet.find_id_columns().items()]
    all_keys = {key for _, _, keys in columns for key in keys}
    candidates_by_group = [list(_generate_candidates(file_group, all_keys)) for file_group in file_groups]

    for file_group, candidates in zip(file_groups, candidates_by_group, strict=True):
        is_matched = any(
            len(candidate.find_known_ids(all_keys)) * 2 > len(candidate.ids) for candidate in candidates
        )
        if not is_matched and file_group.table in ("gaze", "fixations"):
            candidates += _generate_column_candidates(inventory.directory, file_group, all_keys)

    def match_column(sheet: SheetCandidate, header: str, keys: set[str]) -> IdMatch:
        # Ties go to the first candidate, which has no capture.
        return IdMatch(
            sheet,
            header,
            keys,
            [
                max(candidates, key=lambda candidate: len(candidate.find_known_ids(keys)))
                for candidates in candidates_by_group
            ],
        )

    def score_match(match: IdMatch) -> tuple[bool, float, bool]:
        assert match.sheet is not None
        match_count, has_id_header = (
            sum(len(candidate.find_known_ids(match.keys)) for candidate in match.patterns),
            is_id_header(match.id_column),
        )
        has_label = bool(set(match.sheet.find_label_columns()) - {match.id_column})
        return (
            has_label and match_count > 0,
            match_count * (2 if has_id_header else 1),
            has_id_header and has_label,
        )

    no_match = IdMatch(None, "", set(), [candidates[0] for candidates in candidates_by_group])
    best = max((match_column(*column) for column in columns), key=score_match, default=no_match)
    return best if best.sheet and any(score_match(best)) else no_match


def _generate_candidates(file_group: FileGroup, all_keys: set[str]) -> Iterable[PatternCandidate]:
    file_ids = [
        (name, participant_id)
        for name, trials in file_group.trials.items()
        for participant_id in dict.fromkeys(trial.participant for trial in trials) or [Path(name).stem]
    ]
    yield PatternCandidate(build_wildcard_pattern(file_group.names), file_ids)
    if len(file_ids) > len(file_group.trials):  # a file has several participants, so its name is not an ID
        return
    for pattern in generate_capture_patterns(
        file_group.names, lambda text: normalize_identifier(text) in all_keys
    ):
        matches = {name: compile_file_pattern(pattern).fullmatch(name) for name in file_group.trials}
        yield PatternCandidate(
            pattern, [(name, match["participant"]) for name, match in matches.items() if match]
        )


def _generate_column_candidates(
    directory: Path, file_group: FileGroup, all_keys: set[str]
) -> Iterator[PatternCandidate]:
    """Yield the files' columns whose values are the sheets' IDs, whatever their header."""
    ids_by_header = defaultdict[str, list[tuple[str, str]]](list)
    for name in file_group.trials:
        with suppress(InputError):
            for header, values in _read_id_columns(directory / name, all_keys).items():
                ids_by_header[header] += [(name, value) for value in values]
    other_headers = {
        header for role, header in file_group.settings.get("columns", {}).items() if role != "participant"
    }
    for header, ids in ids_by_header.items():
        distinct_ids = {normalize_identifier(value) for _, value in ids}
        # Trial numbers can equal IDs too, but every file has the same ones.
        is_specific = (
            len(ids) < 0.75 * len(distinct_ids) * len(file_group.trials) or len(file_group.trials) == 1
        )
        if (
            header not in other_headers
            and is_specific
            and len(distinct_ids & all_keys) > max(1, len(distinct_ids) / 2)
        ):
            yield PatternCandidate(build_wildcard_pattern(file_group.names), ids, header)


def _read_id_columns(path: Path, all_keys: set[str]) -> dict[str, list[str]]:
    """Return the values of the columns that start with a known ID and have one block of rows per value."""
    table = find_closest_table(SourceFile(path))
    head_cells = {
        (index, cell) for row in table.iter_head_rows() for index, cell in enumerate(row[: len(table.names)])
    }
    indices = {index for index, cell in head_cells if normalize_identifier(cell) in all_keys}
    if not indices:
        return {}
    rows = table.read_columns({str(index): index for index in sorted(indices)})
    blocks = {
        table.names[index].strip(): rows[str(index)].drop_nulls().rle().struct["value"]
        for index in sorted(indices)
    }
    return {
        header: values.to_list()
        for header, values in blocks.items()
        if values.is_unique().all() and len(values) * _MIN_ROWS_PER_ID <= rows.height
    }
