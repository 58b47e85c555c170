"""Columns of the participant sheet that identify related participants, or one child under several IDs."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import comb, gcd

import numpy as np
lazy from scipy.cluster.hierarchy import DisjointSet

from gazefold._utils.identifiers import normalize_identifier

_FAMILY_HEADER = re.compile(
    r"(fam(il(y|ie|le|ia))?|household|twin|sibship|sibling|pair|pedigree|mother|parent)"
    r"([\W_]*(id|code|number|num|no|nr|pair|set|group))*\W*",
    re.IGNORECASE,
)
_PERSON_HEADER = re.compile(
    r"(child|participant|subject|patient|person)([\W_]*(id|code|number|no|nr))?\W*|id", re.IGNORECASE
)
_ID_WORD = re.compile(r"(?<![a-z])(id|code|no|nr)\W*$", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_DATE = re.compile(r"\d{1,4}[./-]\w{1,3}[./-]\d{1,4}")
_MIN_GROUP_COUNT = 3
# At least 80% of the participants who have a value must be in groups of at most this size.
_MAX_GROUP_SIZE = 8
# A sheet has many columns, so one whose header does not suggest an ID needs stronger evidence.
_MAX_P_VALUE, _MAX_NAMED_P_VALUE = 0.001, 0.05
# For a numeric column with random group sizes. A score that correlates with the label inflates significance.
_MAX_NUMERIC_P_VALUE = 1e-6
# Integers that are this many steps apart are codes: a measurement would hardly ever be tied.
_MIN_CODE_GAP = 20
_MIN_KAPPA = 0.4
# The dispersion of the group sizes at consecutive values is about 1 for a measured variable.
_MAX_IDENTIFIER_DISPERSION = 0.4


@dataclass(frozen=True)
class FamilyColumn:
    """A column with `group_count` small groups, in `concordant_count` of which all share a label."""

    header: str
    group_count: int
    concordant_count: int
    expected_count: float

    def describe(self) -> str:
        return (
            f'"{self.header}" forms {self.group_count} small groups of participants, and '
            f"{self.concordant_count} of them share a label, where "
            f"{self.expected_count:.0f} would by chance"
        )


def is_family_header(header: str) -> bool:
    return bool(_FAMILY_HEADER.fullmatch(header.strip()))


def merge_families(columns: Sequence[Sequence[str | None]], row_count: int) -> list[str | None]:
    """Name each row's family: the rows that are connected by an equal value in any of `columns`."""
    if len(columns) < 2:
        return list(columns[0]) if columns else [None] * row_count
    keys = [
        [f"{number}: {value}" for number, value in enumerate(row, 1) if value]
        for row in zip(*columns, strict=True)
    ]
    families = DisjointSet(key for row_keys in keys for key in row_keys)
    for row_keys in keys:
        for pair in pairwise(row_keys):
            families.merge(*pair)
    return [min(families.subset(row_keys[0])) if row_keys else None for row_keys in keys]


def find_family_columns(
    columns: Mapping[str, Mapping[str, str]],
    labels: Mapping[str, Hashable],
    units: Mapping[str, Hashable] = {},
) -> list[FamilyColumn]:
    """Find the columns with many small groups that share a label far more often than by chance.

    `columns` has each column's text by participant. Participants with an equal value in `units` already stay
    in one fold, and count once.
    """
    results = (_test_column(header, values, labels, units) for header, values in columns.items())
    return [result for result in results if result]


def _test_column(
    header: str, values: Mapping[str, str], labels: Mapping[str, Hashable], units: Mapping[str, Hashable]
) -> FamilyColumn | None:
    members: defaultdict[str, dict[Hashable, Hashable]] = defaultdict(dict)
    for participant_id in sorted(values.keys() & labels.keys()):
        unit = units.get(participant_id, participant_id)
        members[normalize_identifier(values[participant_id])].setdefault(unit, labels[participant_id])
    groups = {value: list(unit_labels.values()) for value, unit_labels in members.items()}
    small_groups = [group for group in groups.values() if len(group) <= _MAX_GROUP_SIZE]
    shared_groups = [group for group in small_groups if len(group) > 1]
    is_named = is_family_header(header) or bool(_PERSON_HEADER.fullmatch(header.strip()))
    # A family column often has one placeholder, such as 0 or "none", for everyone without a relative.
    sizes = sorted(map(len, groups.values()))[: -1 if is_named else None]
    if len(shared_groups) < _MIN_GROUP_COUNT or sum(map(len, small_groups)) < 0.8 * sum(sizes):
        return None
    # A clinical column that is filled for one class only shares its label trivially.
    label_counts = Counter(
        labels.values() if is_named else (label for group in small_groups for label in group)
    )
    chances = [
        sum(comb(count, len(group)) for count in label_counts.values())
        / comb(label_counts.total(), len(group))
        for group in shared_groups
    ]
    concordant_count, expected_count = sum(len(set(group)) == 1 for group in shared_groups), sum(chances)
    p_value = _compute_upper_tail(chances, concordant_count)
    if (
        concordant_count - expected_count < _MIN_KAPPA * (len(shared_groups) - expected_count)
        or p_value > (_MAX_NAMED_P_VALUE if is_named else _MAX_P_VALUE)
        or (not is_named and _is_measurement(header, groups, p_value))
    ):
        return None
    return FamilyColumn(header, len(shared_groups), concordant_count, expected_count)


def _compute_upper_tail(probabilities: Iterable[float], count: int) -> float:
    """Return the probability of at least `count` successes in independent trials (Poisson binomial)."""
    distribution = np.ones(1)
    for probability in probabilities:
        distribution = np.convolve(distribution, [1 - probability, probability])
    return float(distribution[count:].sum())


def _is_measurement(header: str, groups: Mapping[str, list[Hashable]], p_value: float) -> bool:
    """Return whether the ties arise from a date or a measured variable, such as a score, and not from an ID.

    The ties of a score share labels because neighboring scores do, and their counts vary randomly.
    """
    sizes = Counter(len(group) for group in groups.values())
    common_size, common_count = sizes.most_common(1)[0]
    if common_size > 1 and common_count >= 0.8 * len(groups):
        return False
    if sum(bool(_DATE.match(value)) for value in groups) > len(groups) / 2:
        return not re.search("birth|dob", header, re.IGNORECASE)
    numbers = {
        float(value.replace(",", ".")): group for value, group in groups.items() if _NUMBER.fullmatch(value)
    }
    if len(numbers) < 0.8 * len(groups) or _ID_WORD.search(header):
        return False
    gaps = np.diff(sorted(numbers))
    if not (gaps % 1).any() and np.median(gaps) >= _MIN_CODE_GAP * gcd(*map(int, gaps)):
        return False
    neighbors = [(numbers[low], numbers[high]) for low, high in pairwise(sorted(numbers))]
    labels = Counter(label for group in numbers.values() for label in group)
    chance = sum((count / labels.total()) ** 2 for count in labels.values())
    is_smooth = np.mean([low[0] == high[0] for low, high in neighbors]) >= chance + (1 - chance) / 3
    if not is_smooth and p_value <= _MAX_NUMERIC_P_VALUE:
        return False
    counts = Counter({number: len(group) for number, group in numbers.items()})
    steps = [(counts[low], counts[low + 1]) for low in {*counts, *(number - 1 for number in counts)}]
    return sum((low - high) ** 2 for low, high in steps) / (2 * counts.total()) > _MAX_IDENTIFIER_DISPERSION
