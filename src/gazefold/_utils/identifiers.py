"""Matching and sorting of user-typed IDs, labels and visit names."""

import re
import unicodedata
from typing import Any

from natsort import natsort_keygen, ns

_INTEGER_PATTERN = re.compile(r"0*(\d+?)(?:[.,]0+)?")
_compute_natural_key = natsort_keygen(alg=ns.IGNORECASE)


def normalize_identifier(value: object) -> str:
    """Map `7`, `07`, `7.0` and ` 7 ` to one key, ignoring letter case."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    integer_match = _INTEGER_PATTERN.fullmatch(text)
    return integer_match[1] if integer_match else text


def get_natural_sort_key(text: str) -> tuple[Any, str]:
    """Sort `P2` before `P10`. The text itself breaks ties, such as `P2` and `p02`."""
    return _compute_natural_key(text), text
