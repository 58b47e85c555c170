"""The chronological order of visits. Names such as `pre` and `post` cannot be sorted alphabetically."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from gazefold._utils.identifiers import get_natural_sort_key


def sort_visits[Row: Mapping[str, Any]](rows: list[Row]) -> list[Row]:
    """Sort one participant's rows by `date`, else by the number in `visit`, else keep the sheet's order."""
    if _differ_only_in_numbers([row.get("visit") or "" for row in rows]):
        rows = sorted(rows, key=lambda row: get_natural_sort_key(row.get("visit") or ""))
    return sorted(rows, key=lambda row: row["date"]) if all(row.get("date") for row in rows) else rows


def order_study_visits(sorted_rows: Iterable[Sequence[Mapping[str, Any]]]) -> tuple[str, ...]:
    """Order the visit names by how many other visits precede each one in most participants."""
    sequences = [
        list(dict.fromkeys(row["visit"] for row in rows if row.get("visit"))) for rows in sorted_rows
    ]
    names = list(dict.fromkeys(name for sequence in sequences for name in sequence))
    if _differ_only_in_numbers(names):
        names.sort(key=get_natural_sort_key)
    pair_counts = Counter(pair for sequence in sequences for pair in combinations(sequence, 2))
    ranks = Counter(
        later for (earlier, later), count in pair_counts.items() if count > pair_counts[later, earlier]
    )
    return tuple(sorted(names, key=lambda name: ranks[name]))


def _differ_only_in_numbers(names: Collection[str]) -> bool:
    return len({re.sub(r"\d+", "", name) for name in names}) == 1
