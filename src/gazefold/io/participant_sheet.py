"""Merging of the participant sheets' rows into one validated row per participant."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key, normalize_identifier
from gazefold.config.participants import ParticipantsConfig, SheetConfig
from gazefold.config.study import Study
from gazefold.core.exclusions import Exclusion
from gazefold.core.families import merge_families
from gazefold.core.schemas import PARTICIPANT_SCHEMA
from gazefold.exceptions import InputError, format_quoted_list, make_row_error
from gazefold.io.sheet_table import (
    COVARIATE_PREFIX,
    FAMILY_PREFIX,
    OTHER_PREFIX,
    SheetTable,
    read_sheet_table,
    unify_spelling,
)
from gazefold.io.visit_order import order_study_visits, sort_visits

_MAX_ROWS_PER_PARTICIPANT = 200

Row = dict[str, Any]


@dataclass(frozen=True)
class ParticipantSheet:
    """One row per participant, in natural order. `label` is null outside the classes."""

    participants: pl.DataFrame
    covariates: pl.DataFrame
    classes: tuple[str, ...] = ("negative", "positive")
    exclusions: tuple[Exclusion, ...] = ()
    checksums: Mapping[Path, str] = field(default_factory=dict)
    # Each participant's site (or None) and their ID as the sheet spells it, by their ID in the study.
    local_ids: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    # The text of the columns that the study file does not name, by header and participant.
    other_columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    visits: tuple[str, ...] = ()
    # The columns whose value differs between a participant's visits, as in `Cohort.visit_columns`.
    visit_columns: pl.DataFrame | None = None


def qualify_id(site: str | None, local_id: str) -> str:
    """Return an ID that is unique across sites."""
    return f"{site}_{local_id}" if site else local_id


def read_participant_sheet(
    path: Path, settings: ParticipantsConfig, has_site_sources: bool = False
) -> ParticipantSheet:
    """Read a single sheet. With `has_site_sources`, an ID is unique only within a site."""
    return _merge_sheets(
        [(SheetConfig(file=str(path)), read_sheet_table(path, settings))], settings, has_site_sources
    )


def read_participant_sheets(study: Study, settings: ParticipantsConfig) -> ParticipantSheet:
    """Read all sheets of a study. If its sheets or sources name sites, an ID is unique only within a site."""
    sheets = [
        (sheet, read_sheet_table(study.resolve_path(sheet.file), sheet_settings))
        for sheet, sheet_settings in settings.list_sheets()
    ]
    has_site_sources = any(source.site or "{site}" in source.files for source in study.list_sources())
    return _merge_sheets(sheets, settings, has_site_sources)


def _merge_sheets(
    sheets: Sequence[tuple[SheetConfig, SheetTable]], settings: ParticipantsConfig, has_site_sources: bool
) -> ParticipantSheet:
    rows = pl.concat(
        (_add_sheet_settings(*sheet, has_site_sources) for sheet in sheets), how="diagonal_relaxed"
    )
    rows = rows.with_columns(
        unify_spelling(rows[name]) for name in ("group", "site", "id_site") if name in rows
    )
    labels, classes = _assign_labels(rows, settings)
    headers = {str(table.path): table.headers for _, table in sheets}
    rows_by_id = [sort_visits(visits) for visits in _group_by_participant(rows.to_dicts(), headers)]
    participants = [_merge_visits(visits, settings.only_visit) for visits in rows_by_id]
    local_ids = _assign_study_ids(participants)
    visit_columns = _tabulate_visit_columns(rows, rows_by_id, participants)
    participants.sort(
        key=lambda participant: get_natural_sort_key(normalize_identifier(participant["participant"]))
    )
    family_roles = [name for name in rows.columns if name.startswith(FAMILY_PREFIX)]
    families = merge_families(
        [
            [row[role] and qualify_id(row["id_site"], row[role]) for row in participants]
            for role in family_roles
        ],
        len(participants),
    )
    for participant, family in zip(participants, families, strict=True):
        participant |= {"label": labels.get(participant.get("group")), "family": family}
    duplicate_count = sum(len(visits) - len({row.get("visit") for row in visits}) for visits in rows_by_id)
    totals_count = sum(table.totals_count for _, table in sheets)
    dropped = {"repeated in the sheet": duplicate_count, "a row of totals": totals_count}
    covariates = {COVARIATE_PREFIX + name: name for name in settings.covariates}
    return ParticipantSheet(
        pl.DataFrame(participants, schema=PARTICIPANT_SCHEMA),
        pl.DataFrame(participants, schema=rows.select("participant", *covariates).schema).rename(covariates),
        classes,
        tuple(Exclusion("row", reason, count) for reason, count in dropped.items() if count),
        {table.path: table.checksum for _, table in sheets},
        local_ids,
        {
            role.removeprefix(OTHER_PREFIX): {
                row["participant"]: row[role] for row in participants if row[role]
            }
            for role in rows.columns
            if role.startswith(OTHER_PREFIX)
        },
        order_study_visits(rows_by_id),
        visit_columns,
    )


def _tabulate_visit_columns(
    rows: pl.DataFrame, rows_by_id: Sequence[list[Row]], participants: Sequence[Row]
) -> pl.DataFrame | None:
    """Return a row for each participant and visit, with the columns that differ between visits."""
    if "visit" not in rows:
        return None
    table = pl.DataFrame(
        [
            row | {"participant": participant["participant"]}
            for participant, visits in zip(participants, rows_by_id, strict=True)
            for row in visits
        ],
        schema=rows.schema,
    ).drop_nulls("visit")
    candidates = pl.selectors.starts_with(COVARIATE_PREFIX, OTHER_PREFIX) | pl.selectors.by_name(
        "age", "outcome", "site", require_all=False
    )
    varies = table.select((candidates.drop_nulls().n_unique().over("participant") > 1).any())
    if not (names := [column.name for column in varies if column.item()]):
        return None
    return table.group_by("participant", "visit", maintain_order=True).agg(pl.col(names).drop_nulls().first())


def _add_sheet_settings(sheet: SheetConfig, table: SheetTable, has_site_sources: bool) -> pl.DataFrame:
    """Rename the sheet's labels, and add its `path` and `id_site`, the site within which an ID is unique."""
    rows, site_name = table.rows, pl.lit(sheet.site_name, pl.String)
    if "group" in rows:
        names = {normalize_identifier(local_name): name for local_name, name in sheet.labels.items()}
        groups = [group and names.get(normalize_identifier(group), group) for group in rows["group"]]
        rows = rows.with_columns(group=pl.Series(groups, dtype=pl.String))
    rows = rows.with_columns(site=pl.coalesce("^site$", site_name), path=pl.lit(str(table.path)))
    return rows.with_columns(id_site=pl.coalesce(site_name, "site") if has_site_sources else site_name)


def _assign_study_ids(participants: list[Row]) -> dict[str, tuple[str | None, str]]:
    """Prefix every ID with its site if any ID occurs at two sites. Return `ParticipantSheet.local_ids`."""
    has_collision = len({normalize_identifier(row["participant"]) for row in participants}) < len(
        participants
    )
    local_ids, keys = {}, set()
    for row in participants:
        local_id = row["participant"]
        row["participant"] = qualify_id(row["id_site"], local_id) if has_collision else local_id
        if (key := normalize_identifier(row["participant"])) in keys:
            cause = f'with its site, the ID is "{row["participant"]}", which another participant has.'
            raise make_row_error(row["path"], row["row"], cause)
        keys.add(key)
        local_ids[row["participant"]] = row["id_site"], local_id
    return local_ids


def _assign_labels(
    rows: pl.DataFrame, settings: ParticipantsConfig
) -> tuple[dict[Any, int], tuple[str, ...]]:
    """Return the label of each group, and the name of each label."""
    if not (settings.positive or settings.classes):
        return {}, ("negative", "positive")
    path = ", ".join(rows["path"].unique(maintain_order=True))
    header = settings.label or "the label"
    groups = [group for group, _ in Counter(rows["group"].drop_nulls()).most_common()]
    groups_by_key = {normalize_identifier(group): group for group in groups}
    for name in (*settings.positive, *settings.negative, *settings.classes):
        if normalize_identifier(name) not in groups_by_key:
            available = format_quoted_list(groups) or "nothing"
            raise InputError(f'{path}: no row has {header} "{name}"; the column contains {available}.')
    if classes := tuple(groups_by_key[normalize_identifier(name)] for name in settings.classes):
        return {name: label for label, name in enumerate(classes)}, classes
    positive = [groups_by_key[normalize_identifier(name)] for name in settings.positive]
    other_groups = [group for group in groups if group not in positive]
    negative = [groups_by_key[normalize_identifier(name)] for name in settings.negative] or other_groups[:1]
    if not settings.negative and len(other_groups) > 1:
        row = rows.row(index=rows["group"].index_of(other_groups[-1]), named=True)
        raise make_row_error(
            row["path"],
            row["row"],
            f'{header} is "{other_groups[-1]}"; the other rows hold '
            f"{format_quoted_list(positive + other_groups[:-1])}. "
            "Correct it or, if it is a third group, name the comparison group with `negative`."
            + (" A sheet's `labels` can rename it." if settings.sheets else ""),
        )
    labels = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    return labels, (" + ".join(negative) or "negative", " + ".join(positive))


def _group_by_participant(rows: list[Row], headers: Mapping[str, Mapping[str, str]]) -> list[list[Row]]:
    """Group the rows by site and ID. `headers` has each sheet's headers by role."""
    rows_by_id: dict[tuple[str | None, str], list[Row]] = {}
    for row in rows:
        participant_id, path = row["participant"], row["path"]
        if participant_id is None:
            raise make_row_error(
                path, row["row"], f"{headers[path]['participant']} is empty, but the row is not."
            )
        visits = rows_by_id.setdefault((row["id_site"], normalize_identifier(participant_id)), [])
        for previous in visits:
            if cause := _describe_conflict(row, previous, headers[path]):
                raise make_row_error(path, row["row"], cause)
        if len(visits) == _MAX_ROWS_PER_PARTICIPANT:
            cause = f'participant "{participant_id}" has over {len(visits)} rows; expected one per visit.'
            raise make_row_error(path, row["row"], cause)
        visits.append(row)
    return list(rows_by_id.values())


def _describe_conflict(row: Row, previous: Row, headers: Mapping[str, str]) -> str | None:
    """Describe why two rows with equivalent IDs cannot be one participant, or return None."""
    is_same_sheet = previous["path"] == row["path"]
    location = f"row {previous['row']}" + ("" if is_same_sheet else f" of {previous['path']}")
    if previous["participant"] != row["participant"]:
        return (
            f'the ID "{row["participant"]}" is equivalent to "{previous["participant"]}" in {location}. '
            "Use one spelling per participant, and distinct IDs for different participants."
        )
    invariant_roles = ["group", *(role for role in headers if role.startswith(FAMILY_PREFIX)), "fold"]
    for role in invariant_roles + (list(headers) if previous.get("visit") == row.get("visit") else []):
        if None in (row.get(role), previous.get(role)) or row[role] == previous[role]:
            continue
        hint = "" if role in invariant_roles else " If the rows are visits, name their column with `visit`."
        if not is_same_sheet:
            hint = " If the sheets are from different sites, give each a `site_name`."
        elif row["site"] != previous["site"]:
            hint += " If the ID was used at two sites, set `site` in each data source."
        return (
            f'participant "{row["participant"]}" has {headers[role]} "{row[role]}", '
            f'but "{previous[role]}" in {location}.{hint}'
        )
    return None


def _merge_visits(visits: list[Row], only_visit: str | None) -> Row:
    """Merge into the row of `only_visit` or the first visit; invariant roles may come from any visit."""
    selected_visit = None if only_visit is None else normalize_identifier(only_visit)
    visit = (
        selected_visit
        if any(row.get("visit") == selected_visit for row in visits)
        else visits[0].get("visit")
    )
    participant: Row = {}
    for role in visits[0]:
        is_invariant = role in ("participant", "group", "sex", "fold") or role.startswith(
            (FAMILY_PREFIX, OTHER_PREFIX)
        )
        values = (row[role] for row in visits if is_invariant or row.get("visit") == visit)
        participant[role] = next((value for value in values if value is not None), None)
    return participant
