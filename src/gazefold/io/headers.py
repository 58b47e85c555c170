"""Normalization and matching of column headers."""

import re
from functools import lru_cache

from gazefold._utils.text import normalize_text


def normalize_header(header: str, *, alphanumeric: bool = False) -> str:
    """Normalize case, Unicode form and whitespace. With `alphanumeric`, keep only letters and digits."""
    text = normalize_text(header).casefold()
    return re.sub(r"[\W_]+", "", text) if alphanumeric else " ".join(text.split())


def find_column(headers: tuple[str, ...], header_pattern: str) -> int | None:
    """Return the column index for the first alternative of `header_pattern` that matches a header.

    `|` separates alternatives and `*` matches any text. Only letters and digits are compared.
    """
    indices = _index_headers(headers)
    for pattern in _compile_header_pattern(header_pattern):
        key = pattern if isinstance(pattern, str) else next(filter(pattern.fullmatch, indices), None)
        if key in indices:
            return indices[key]
    return None


@lru_cache(maxsize=4096)
def _index_headers(headers: tuple[str, ...]) -> dict[str, int]:
    return {
        normalize_header(header, alphanumeric=True): index
        for index, header in reversed(list(enumerate(headers)))
    }


@lru_cache(maxsize=4096)
def _compile_header_pattern(header_pattern: str) -> list[str | re.Pattern[str]]:
    alternatives = (
        [normalize_header(literal, alphanumeric=True) for literal in alternative.split("*")]
        for alternative in header_pattern.split("|")
    )
    return [parts[0] if len(parts) == 1 else re.compile(".*".join(parts)) for parts in alternatives]
