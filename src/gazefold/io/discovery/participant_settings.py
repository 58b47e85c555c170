"""Proposal of `[participants]`, for one sheet or for one sheet per site."""

from pathlib import Path
from statistics import median

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.participants import ParticipantsConfig
from gazefold.core.families import find_family_columns, is_family_header
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.discovery.sheet_candidates import SheetCandidate
from gazefold.io.discovery.sites import Site
from gazefold.io.discovery.toml_text import FILL_IN, GUESS, ConfigEntry, ProposedTable
from gazefold.io.participant_sheet import read_participant_sheet
from gazefold.io.sheet_table import read_sheet_table

_STUDY_KEYS = ("id", "label", "positive", "negative")
# Median ages that differ by this factor between sites are probably in different units.
_MAX_AGE_RATIO = 6


def propose_participant_tables(directory: Path, sites: list[Site]) -> list[ProposedTable]:
    """Return `[participants]`, and a `[[participants.sheets]]` for each sheet if there are several."""
    sheets = [(site, site.match.sheet) for site in sites if site.match.sheet]
    if not sheets:
        return [("[participants]", _propose_missing_sheet())]
    if len({sheet.name for _, sheet in sheets}) == 1:
        site, sheet = sheets[0]
        return [("[participants]", _propose_sheet(directory, sheet, site.match.id_column, len(sites) > 1))]
    proposals = [_propose_sheet(directory, sheet, site.match.id_column) for site, sheet in sheets]
    # The sheet with the most complete classes names them for the whole study.
    reference_index = max(
        range(len(sheets)), key=lambda index: len(_find_classes(sheets[index][1], proposals[index]))
    )
    classes = _find_classes(sheets[reference_index][1], proposals[reference_index])
    study_entries = [entry for entry in proposals[reference_index] if entry.key in _STUDY_KEYS]
    study_values = {entry.key: entry.value for entry in study_entries}
    omits_age = _have_different_age_units(directory, proposals)
    tables: list[ProposedTable] = [("[participants]", study_entries)]
    for (site, sheet), entries in zip(sheets, proposals, strict=True):
        comment = f"{GUESS}: a separate site, so that an ID at two sites is two participants."
        sheet_entries = [entries[0], ConfigEntry("site_name", site.name, comment)]
        for entry in entries[1:]:
            if entry.key == "age" and omits_age:
                sheet_entries.append(
                    ConfigEntry("# age", entry.value, "Omitted: the sheets' units of age differ.")
                )
            elif (
                entry.key not in ("positive", "negative", "site")
                and study_values.get(entry.key) != entry.value
            ):
                sheet_entries.append(entry)
        labels = {
            name: classes[role]
            for role, name in _find_classes(sheet, entries).items()
            if role in classes and normalize_identifier(name) != normalize_identifier(classes[role])
        }
        if labels:
            sheet_entries.append(
                ConfigEntry("labels", labels, f"{GUESS}: this sheet's names of the classes.")
            )
        tables.append(("[[participants.sheets]]", sheet_entries))
    return tables


def _propose_missing_sheet() -> list[ConfigEntry]:
    file_comment = f"{FILL_IN}: no sheet was found. Create one with a row for each participant."
    return [
        ConfigEntry("file", "participants.csv", file_comment),
        ConfigEntry("id", "id", "Its column of IDs."),
        ConfigEntry("label", "group", "Its column of diagnoses."),
        ConfigEntry("positive", "", f"{FILL_IN}: the label to detect."),
    ]


def _propose_sheet(
    directory: Path, sheet: SheetCandidate, id_column: str, has_site_sources: bool = False
) -> list[ConfigEntry]:
    label_headers = [header for header in sheet.find_label_columns() if header != id_column]
    id_comment = f"{GUESS}: the column that matches the most IDs of the data."
    entries = [ConfigEntry("file", sheet.name), ConfigEntry("id", id_column, id_comment)]
    if label_headers:
        alternatives = (
            f" Also possible: {format_quoted_list(label_headers[1:], 4)}." if label_headers[1:] else ""
        )
        entries.append(
            ConfigEntry("label", label_headers[0], f"{GUESS}: by its values and header.{alternatives}")
        )
        entries += _propose_classes(sheet, label_headers[0])
    else:
        headers = format_quoted_list(sheet.columns, 12, "and")
        comment = f"{FILL_IN}: the column of diagnoses, if you will train a model. The sheet has {headers}."
        entries += [
            ConfigEntry("label", "", comment),
            ConfigEntry("positive", "", f"{FILL_IN}: the label to detect."),
        ]
    entries += _propose_roles(directory, sheet, id_column, has_site_sources)
    assigned_headers = {entry.value for entry in entries[1:] if entry.key not in ("positive", "negative")}
    columns = {
        header: sheet.index_column(header, id_column)
        for header in sheet.columns
        if header not in assigned_headers
    }
    labels = sheet.index_column(label_headers[0], id_column) if label_headers else {}
    return entries + _propose_family(
        columns, {name: normalize_identifier(label) for name, label in labels.items()}
    )


def _propose_roles(
    directory: Path, sheet: SheetCandidate, id_column: str, has_site_sources: bool
) -> list[ConfigEntry]:
    """Propose the optional columns. One that the sheet cannot be read with is commented out."""
    path, entries = directory / sheet.name, []
    valid_settings = {"file": sheet.name, "id": id_column}
    roles = sheet.find_role_columns()
    # Unless it tells equal IDs apart, the site may change between visits, and so is validated after `visit`.
    for role in sorted(roles, key=lambda role: role == "site" and not has_site_sources):
        try:
            settings = ParticipantsConfig.model_validate(valid_settings | {role: roles[role]})
            read_participant_sheet(path, settings, has_site_sources)
        except InputError as error:
            entries.append(
                ConfigEntry(f"# {role}", roles[role], f"Omitted: {str(error).replace(str(path), sheet.name)}")
            )
        else:
            valid_settings[role] = roles[role]
            entries.append(ConfigEntry(role, roles[role], f"{GUESS}: by its header."))
    return entries


def _propose_family(columns: dict[str, dict[str, str]], labels: dict[str, str]) -> list[ConfigEntry]:
    evidence = {
        header: f'"{header}" is named like a family'
        for header in columns
        if is_family_header(header) and _has_small_groups(columns[header])
    }
    evidence |= {column.header: column.describe() for column in find_family_columns(columns, labels)}
    if not evidence:
        return []
    comment = (
        f"{GUESS}: {'; '.join(evidence.values())}. Participants who share a value stay in one fold. "
        "If they are unrelated, rename this key to not_family."
    )
    return [ConfigEntry("family", list(evidence) if len(evidence) > 1 else next(iter(evidence)), comment)]


def _has_small_groups(values: dict[str, str]) -> bool:
    """Distinguish a family ID from a column such as `Twin`, with the values yes and no."""
    return len(set(values.values())) > max(2, len(values) / 5)


def _propose_classes(sheet: SheetCandidate, label: str) -> list[ConfigEntry]:
    groups, cases, controls = (
        sheet.list_groups(label),
        sheet.find_case_groups(label),
        sheet.find_control_groups(label),
    )
    values_comment = f"The column contains {format_quoted_list(groups, conjunction='and')}."
    if len(cases) == 1:
        entries = [
            ConfigEntry("positive", cases[0], f"{GUESS}: {values_comment[0].lower()}{values_comment[1:]}")
        ]
    else:
        entries = [ConfigEntry("positive", "", f"{FILL_IN}: the label to detect. {values_comment}")]
    if len(groups) > 2 and len(controls) == 1:
        entries.append(
            ConfigEntry(
                "negative", controls[0], f"{GUESS}: the other groups are excluded. A list is also allowed."
            )
        )
    elif len(groups) > 2:
        entries.append(
            ConfigEntry("negative", "", f"{FILL_IN}: the label, or list of labels, to compare with.")
        )
    return entries


def _find_classes(sheet: SheetCandidate, entries: list[ConfigEntry]) -> dict[str, str]:
    """Return the sheet's names of the positive and the negative class, where they are unambiguous."""
    if not (label := next(str(entry.value) for entry in entries if entry.key == "label")):
        return {}
    cases, controls = sheet.find_case_groups(label), sheet.find_control_groups(label)
    if cases and not controls:
        controls = [group for group in sheet.list_groups(label) if group not in cases]
    return {
        role: names[0] for role, names in (("positive", cases), ("negative", controls)) if len(names) == 1
    }


def _have_different_age_units(directory: Path, proposals: list[list[ConfigEntry]]) -> bool:
    median_ages = []
    for entries in proposals:
        values = {entry.key: entry.value for entry in entries if entry.key in ("file", "id", "age")}
        if "age" in values:
            settings = ParticipantsConfig.model_validate(values)
            median_ages.append(
                median(read_sheet_table(directory / settings.file, settings).rows["age"].drop_nulls())
            )
    return max(median_ages, default=0) > _MAX_AGE_RATIO * min(median_ages, default=0)
