"""Generation of a commented study file from a directory inventory."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from gazefold._utils.identifiers import get_natural_sort_key, normalize_identifier
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.discovery.analysis_example import propose_analysis_example
from gazefold.io.discovery.id_matching import IdMatch, PatternCandidate
from gazefold.io.discovery.inventory import FileGroup, Inventory, scan_directory
from gazefold.io.discovery.participant_settings import propose_participant_tables
from gazefold.io.discovery.patterns import add_optional_captures, build_skip_patterns, build_wildcard_pattern
from gazefold.io.discovery.sheet_candidates import read_candidate
from gazefold.io.discovery.sites import Site, find_sites
from gazefold.io.discovery.toml_text import (
    FILL_IN,
    GUESS,
    ConfigEntry,
    ProposedTable,
    format_study_file,
    format_toml_value,
)
from gazefold.io.id_suggestions import pair_unmatched_ids

_MAX_SHEET_COUNT = 100
_GAZE_TABLES = ("gaze", "fixations")


@dataclass(frozen=True)
class StudyProposal:
    """Text of a study file, and the findings for the user to verify."""

    text: str
    findings: list[str]


class SourceTable(TypedDict):
    """Keys of a `[[gaze]]` or `[[fixations]]` table."""

    files: str
    skip: list[str]


def propose_study(directory: Path) -> StudyProposal:
    """Infer a study file from the exports and the participant sheet in `directory`."""
    inventory = scan_directory(directory)
    file_groups = inventory.file_groups
    if not file_groups:
        message = f"{directory} contains no export that gazefold can read."
        raise InputError(" ".join([message, *inventory.notes]))
    sheet_names = sorted(inventory.tables, key=lambda name: name.count("/"))[:_MAX_SHEET_COUNT]
    sheets = [sheet for name in sheet_names if (sheet := read_candidate(directory, name))]
    sites = find_sites(inventory, sheets)

    tables = propose_participant_tables(directory, sites)
    if any(file_group.table in _GAZE_TABLES for file_group in file_groups):
        tables.append(("[screen]", _propose_screen(file_groups)))
    used_sheets = {site.match.sheet.name: site.match.id_column for site in sites if site.match.sheet}
    article = "A" if len(used_sheets) > 1 else "The"
    findings = [f'{article} sheet is {name}, with IDs in "{header}".' for name, header in used_sheets.items()]
    for site in sites:
        for file_group, candidate in zip(site.file_groups, site.match.patterns, strict=True):
            other_names = [name for name in inventory.names if name not in used_sheets]
            entries = _propose_source(file_group, candidate, site, other_names)
            tables.append((f"[[{file_group.table}]]", entries))
            findings.append(entries[0].comment)
    tables += _propose_optional_tables(file_groups) + propose_analysis_example(file_groups, tables)
    notes = list(dict.fromkeys([*_describe_unused_tables(inventory, set(used_sheets)), *inventory.notes]))
    findings = [*(text for text in findings if FILL_IN not in text), *notes, *_list_marked_entries(tables)]
    return StudyProposal(format_study_file(tables, notes), list(dict.fromkeys(findings)))


def _describe_unused_tables(inventory: Inventory, used_names: set[str]) -> list[str]:
    if not (names := [name for name in inventory.tables if name not in used_names]):
        return []
    return [
        f"Tables that are not used as a sheet: {format_quoted_list(names, _MAX_SHEET_COUNT, 'and')}. "
        "If one lists more participants, name each sheet in a [[participants.sheets]] table."
    ]


def _list_marked_entries(tables: list[ProposedTable]) -> list[str]:
    """List the guesses of each table, and then the entries to fill in."""
    guesses, incomplete_entries = [], []
    for header, entries in tables:
        settings = [
            f"{entry.key} = {format_toml_value(entry.value)}"
            for entry in entries
            if entry.comment.startswith(GUESS)
        ]
        if settings:
            guesses.append(f"Guessed under {header}, so check them: {', '.join(settings)}.")
        incomplete_entries += [
            f"{header} {entry.key}: {entry.comment}" for entry in entries if FILL_IN in entry.comment
        ]
    return guesses + incomplete_entries


def propose_sources(directory: Path) -> dict[str, list[SourceTable]]:
    """Return the `gaze` and `fixations` tables for the exports of known formats in `directory`."""
    inventory = scan_directory(directory)
    tables: dict[str, list[SourceTable]] = {}
    for file_group in inventory.file_groups:
        if file_group.table in _GAZE_TABLES and not file_group.settings:
            pattern = build_wildcard_pattern(file_group.names)
            skip_patterns = build_skip_patterns(pattern, file_group.names, inventory.names)
            tables.setdefault(file_group.table, []).append({"files": pattern, "skip": skip_patterns})
    if not tables:
        message = f"{directory} has no study.toml, and no export in a known format."
        raise InputError(" ".join([message, *inventory.notes]))
    return tables


def _propose_screen(file_groups: list[FileGroup]) -> list[ConfigEntry]:
    metadata = [trial.file.trial_metadata for file_group in file_groups for trial in file_group.list_trials()]
    sizes = list(dict.fromkeys((item["stated_width_px"], item["stated_height_px"]) for item in metadata))
    if metadata and all(item["px_per_deg"] for item in metadata):
        return [ConfigEntry("", None, "The exports state the screen's size and distance.")]
    if sizes and (None, None) not in sizes:
        resolutions = " and ".join(f"{width} x {height}" for width, height in sizes)
        resolution_entry = ConfigEntry("", None, f"The exports state {resolutions} px.")
    elif len(stated_sizes := [size for size in sizes if size != (None, None)]) == 1:
        comment = f"{GUESS}: the size that some exports state. Set `screen` in a source that used another."
        resolution_entry = ConfigEntry("size_px", list(stated_sizes[0]), comment)
    elif stated_sizes or len({item["position_unit"] for item in metadata}) > 1:
        comment = (
            f"{FILL_IN}: the exports' units or screens differ. Set the size here, or `screen` in each source."
        )
        resolution_entry = ConfigEntry("# size_px", [1920, 1080], comment)
    else:
        resolution_entry = ConfigEntry(
            "# size_px", [1920, 1080], "Not every export states the screen's size."
        )
    size_comment = "With the size in cm and the distance, features are in degrees."
    return [
        resolution_entry,
        ConfigEntry("# size_cm", [53.0, 30.0], size_comment),
        ConfigEntry("# distance_cm", 60),
    ]


def _propose_source(
    file_group: FileGroup, candidate: PatternCandidate, site: Site, other_names: list[str]
) -> list[ConfigEntry]:
    pattern, skip_patterns = candidate.pattern, []
    if file_group.table in _GAZE_TABLES:
        has_stimuli = any(trial.stimulus for trial in file_group.list_trials())
        pattern = add_optional_captures(pattern, file_group.names, has_stimuli)
        skip_patterns = build_skip_patterns(pattern, file_group.names, other_names)
    entries = [ConfigEntry("files", pattern, _describe_files(file_group, candidate, site.match))]
    if site.name:
        entries.append(ConfigEntry("site", site.name))
    if skip_patterns:
        entries.append(ConfigEntry("skip", skip_patterns, "These match the pattern but have another format."))
    id_column = {"participant": candidate.id_header} if candidate.id_header else {}
    if columns := file_group.settings.get("columns"):
        status = f"{FILL_IN}: the empty names." if "" in columns.values() else f"{GUESS}: by their headers."
        headers = format_quoted_list(file_group.header, 40, "and")
        entries.append(ConfigEntry("columns", columns | id_column, f"{status} The files have {headers}."))
    elif id_column:
        entries.append(ConfigEntry("columns", id_column, f"{GUESS}: its values are the sheet's IDs."))
    if units := file_group.settings.get("units"):
        entries.append(ConfigEntry("units", units, f"{GUESS}: the values lie between 0 and 1."))
    if file_group.table == "faces":
        comment = "Where the set was photographed. Use a separate [[faces]] table for each set."
        entries.append(ConfigEntry("# domain", "clinic", comment))
    return entries


def _describe_files(file_group: FileGroup, candidate: PatternCandidate, match: IdMatch) -> str:
    known_ids = [pair for pair in candidate.ids if normalize_identifier(pair[1]) in match.keys]
    name, participant_id = (known_ids or candidate.ids)[0]
    file_count = "1 file" if len(file_group.names) == 1 else f"{len(file_group.names):,} files"
    comment = f'{file_count} of {file_group.format}. {name} has the ID "{participant_id}".'
    if match.sheet and not known_ids:
        sheet_ids = format_quoted_list(match.sheet.columns[match.id_column], 3, "and")
        comment += (
            f" {FILL_IN}: that is not in the sheet, which has {sheet_ids}. Put {{participant}} where the "
            "file's name has the ID, or map IDs with `aliases` under [participants]."
        )
    if match.sheet:
        matched_keys = {normalize_identifier(known_id) for _, known_id in known_ids}
        unmatched_ids = {text for _, text in candidate.ids if normalize_identifier(text) not in match.keys}
        sheet_only_ids = [
            text
            for text in match.sheet.columns[match.id_column]
            if normalize_identifier(text) not in matched_keys
        ]
        for data_id, sheet_id in list(pair_unmatched_ids(unmatched_ids, sheet_only_ids).items())[:1]:
            comment += f' "{data_id}" may be the sheet\'s "{sheet_id}"; `gazefold check` lists such pairs.'
    return comment


def _propose_optional_tables(file_groups: list[FileGroup]) -> list[ProposedTable]:
    trials = [trial for file_group in file_groups for trial in file_group.list_trials()]
    stimuli = sorted({trial.stimulus for trial in trials if trial.stimulus}, key=get_natural_sort_key)
    tables: list[ProposedTable] = []
    if stimuli:
        comment = f"All are included by default. Among them are {format_quoted_list(stimuli, 20, 'and')}."
        tables.append(("[stimuli]", [ConfigEntry("# exclude", ["*calibration*", "attention*"], comment)]))
    if trials:
        comment = "By default, only data that cannot be analysed are excluded."
        entries = [
            ConfigEntry("# participants", {"P07": "fell asleep"}, comment),
            ConfigEntry("# max_lost_share", 0.75),
        ]
        tables.append(("[exclude]", entries))
    return tables
