"""Division of a directory's exports into sites, within each of which an ID is unique."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from gazefold._utils.identifiers import normalize_identifier
from gazefold.io.discovery.id_matching import IdMatch, find_best_match
from gazefold.io.discovery.inventory import FileGroup, Inventory, sample_trials
from gazefold.io.discovery.patterns import VISIT_NAME
from gazefold.io.discovery.sheet_candidates import SheetCandidate

_MAX_SITE_COUNT = 60
_MAX_DEPTH = 3

# File groups by the directory or the format that they share.
type _Partition = dict[str, list[FileGroup]]


@dataclass(frozen=True)
class Site:
    """Exports and the sheet that lists their participants. `name` is None in a study of one site."""

    name: str | None
    file_groups: list[FileGroup]
    match: IdMatch


def find_sites(inventory: Inventory, sheets: list[SheetCandidate]) -> list[Site]:
    """Return several sites if each has its own sheet, or if one sheet uses an ID at several sites."""
    labelled_sheets = [sheet for sheet in sheets if sheet.find_label_columns()] or sheets
    match = find_best_match(inventory, inventory.file_groups, sheets)
    for partition in _iter_partitions(inventory.file_groups):
        sites = _match_separate_sheets(inventory, partition, labelled_sheets) or _match_site_column(
            inventory, partition, match
        )
        if sites:
            return sites
    return [Site(None, inventory.file_groups, match)]


def _iter_partitions(file_groups: list[FileGroup]) -> Iterator[_Partition]:
    """Yield the partitions of the exports by their directory at each depth, and then by their format."""
    for depth in (*range(1, _MAX_DEPTH + 1), None):
        partition: _Partition = defaultdict(list)
        for file_group in file_groups:
            names_by_key = defaultdict(list)
            for name in file_group.names:
                key = "/".join(name.split("/")[:-1][:depth]) if depth else file_group.format
                names_by_key[key].append(name)
            for key, names in names_by_key.items():
                partition[key].append(replace(file_group, names=names, trials={}))
        # The same participants recur in directories of visits.
        has_visits = all(VISIT_NAME.fullmatch(key.rpartition("/")[2]) for key in partition)
        if 1 < len(partition) <= _MAX_SITE_COUNT and not has_visits:
            yield partition


def _match_separate_sheets(
    inventory: Inventory, partition: _Partition, sheets: list[SheetCandidate]
) -> list[Site]:
    """Pair each part with a different sheet that lists most of its IDs, or return no sites."""
    if len(sheets) < len(partition):
        return []
    sites: list[Site] = []
    for key, file_groups in partition.items():
        affinities = [_compute_affinity(key, sheet.name, list(partition)) for sheet in sheets]
        closest_sheets = [
            sheet for sheet, value in zip(sheets, affinities, strict=True) if value == max(affinities)
        ]
        match = _match_part(inventory, file_groups, closest_sheets)
        if (
            match.sheet is None
            or match.matched_share < 0.5
            or any(site.match.sheet is match.sheet for site in sites)
        ):
            return []
        path = PurePosixPath(match.sheet.name)
        name = (
            PurePosixPath(key).name if max(affinities) else path.with_suffix("").as_posix().replace("/", "-")
        )
        sites.append(
            Site(
                name if all(site.name != name for site in sites) else key.replace("/", "-"),
                file_groups,
                match,
            )
        )
    return sites


def _match_site_column(inventory: Inventory, partition: _Partition, match: IdMatch) -> list[Site]:
    """Pair each part with the value of the sheet's site column that its directory names."""
    if (sheet := match.sheet) is None or not (header := sheet.find_role_columns().get("site")):
        return []
    pairs = {
        (normalize_identifier(name), site)
        for name, site in zip(sheet.cells[match.id_column], sheet.cells[header], strict=True)
        if name and site
    }
    if len(pairs) == len({name for name, _ in pairs}):
        return []
    names = {
        key: [name for name in sheet.list_groups(header) if _split_words(name) <= _split_words(key)]
        for key in partition
    }
    if any(len(key_names) != 1 for key_names in names.values()):
        return []
    return [
        Site(names[key][0], groups, _match_part(inventory, groups, [sheet]))
        for key, groups in partition.items()
    ]


def _match_part(inventory: Inventory, file_groups: list[FileGroup], sheets: list[SheetCandidate]) -> IdMatch:
    for file_group in file_groups:
        sample_trials(file_group, inventory)
    return find_best_match(inventory, file_groups, sheets)


def _compute_affinity(key: str, sheet_name: str, all_keys: list[str]) -> int:
    """Return 2 if the sheet is in the directory `key`, 1 if its path has that directory's name, or else 0."""
    if key and sheet_name.startswith(f"{key}/"):
        return 2
    distinctive_words = _split_words(key) - set.intersection(*map(_split_words, all_keys))
    return int(bool(distinctive_words) and distinctive_words <= _split_words(sheet_name))


def _split_words(text: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+|\d+", text)}
