"""Pairing of the IDs that match nothing with their likely partners in the sheet."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from gazefold._utils.identifiers import get_natural_sort_key, normalize_identifier


def _strip_formatting(participant_id: str) -> str:
    """Remove punctuation and leading zeros, and read the letter O as 0 next to a digit."""
    text = re.sub(r"(?<=\d)o|o(?=\d)", "0", normalize_identifier(participant_id))
    return " ".join(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text))


def _extract_numbers(participant_id: str) -> str:
    return " ".join(re.findall(r"\d+", _strip_formatting(participant_id)))


def _index_ids(ids: Iterable[str], compute_key: Callable[[str], str]) -> dict[str, str]:
    """Index the IDs whose key is unique and not empty."""
    ids_by_key = defaultdict(list)
    for participant_id in ids:
        ids_by_key[compute_key(participant_id)].append(participant_id)
    return {key: members[0] for key, members in ids_by_key.items() if key and len(members) == 1}


def pair_unmatched_ids(data_ids: Collection[str], sheet_ids: Collection[str]) -> dict[str, str]:
    """Map IDs that only the data have to IDs that only the sheet has, where the partner is unambiguous."""
    partners: dict[str, str] = {}
    for compute_key in (_strip_formatting, _extract_numbers):
        candidates = _index_ids(set(sheet_ids) - set(partners.values()), compute_key)
        unpaired_ids = _index_ids(set(data_ids) - partners.keys(), compute_key)
        partners |= {name: candidates[key] for key, name in unpaired_ids.items() if key in candidates}
    return {name: partners[name] for name in sorted(partners, key=get_natural_sort_key)}


def describe_partners(partners: dict[str, str]) -> str:
    """Suggest the `aliases` setting for `partners`."""
    entries = (" = ".join(json.dumps(name, ensure_ascii=False) for name in pair) for pair in partners.items())
    return (
        "IDs in the data resemble IDs in the sheet that have no data. If they are the same participants, add "
        f"under [participants]: aliases = {{ {', '.join(entries)} }}"
    )
