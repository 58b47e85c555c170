"""Reject duplicate data, which would place one person in both a training and a test fold."""

from collections import defaultdict

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.analyses.audit.duplicates.faces import find_duplicate_faces
from gazefold.analyses.audit.duplicates.gaze import find_duplicate_trials
from gazefold.analyses.audit.duplicates.images import find_duplicate_images
from gazefold.core.cohort import Cohort
from gazefold.core.result import Result
from gazefold.exceptions import InputError

_MAX_LISTED_PAIRS = 10


class DuplicatePair(Result):
    """Two participants with the same data. Each of `locations` names both copies of one trial or file."""

    participant_ids: tuple[str, str]
    locations: list[str]

    def describe(self) -> str:
        """Name the participants, the first duplicate and the number of others."""
        first_id, second_id = self.participant_ids
        remainder = f", and {len(self.locations) - 1} more" if len(self.locations) > 1 else ""
        return f'"{first_id}" and "{second_id}": {self.locations[0]}{remainder}'


def find_duplicates(cohort: Cohort) -> list[DuplicatePair]:
    """Find the pairs of participants with identical or nearly identical recordings or images."""
    locations_by_pair: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for find_matches in (find_duplicate_trials, find_duplicate_images, find_duplicate_faces):
        for match in find_matches(cohort.recordings):
            copies = zip(match.participant_ids, match.locations, strict=True)
            pair, locations = zip(
                *sorted(copies, key=lambda copy: get_natural_sort_key(copy[0])), strict=True
            )
            locations_by_pair[pair].add(" and ".join(locations))
    return [
        DuplicatePair(
            participant_ids=pair, locations=sorted(locations_by_pair[pair], key=get_natural_sort_key)
        )
        for pair in sorted(locations_by_pair, key=lambda pair: list(map(get_natural_sort_key, pair)))
    ]


def check_duplicates(cohort: Cohort) -> None:
    """Raise `InputError` if two participants have identical or nearly identical data."""
    if not (pairs := find_duplicates(cohort)):
        return
    lines = [f"  {pair.describe()}" for pair in pairs[:_MAX_LISTED_PAIRS]]
    if len(pairs) > _MAX_LISTED_PAIRS:
        lines.append(f"  and {len(pairs) - _MAX_LISTED_PAIRS} more pairs, which `gazefold check` lists")
    raise InputError(
        "Duplicate data: these participants have identical or nearly identical recordings or images, "
        "so the test folds would contain training data.\n" + "\n".join(lines) + "\n"
        "Remove the copies, use one ID for each person, or list an ID under [exclude] participants."
    )
