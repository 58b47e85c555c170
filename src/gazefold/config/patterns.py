"""Name patterns of the study file: `*` matches any text, and matching ignores letter case."""

import re
from collections.abc import Iterable
from functools import lru_cache

from gazefold._utils.identifiers import normalize_identifier

_EXTENSION_PATTERN = re.compile(r"\.[a-z][a-z0-9]{1,4}$")
_VIDEO_EXTENSIONS = ("avi", "wmv", "mp4", "m4v", "mov", "mkv", "mpg", "mpeg", "webm", "xvd")
VIDEO_EXTENSION_PATTERN = re.compile(rf"\.({'|'.join(_VIDEO_EXTENSIONS)})$")
_TOKEN_REGEXES = {"*": ".*", "{stimulus}": "(?P<stimulus>.+?)"}


@lru_cache(maxsize=4096)
def convert_pattern_to_regex(pattern: str) -> str:
    """Translate `pattern` to a regular expression for Python and Polars. `{stimulus}` is a named group."""
    tokens = re.split(r"(\*|\{stimulus\}|\s+)", re.sub(r"\*+", "*", pattern.strip()))
    body = "".join(
        r"\s+" if token.isspace() else _TOKEN_REGEXES.get(token) or re.escape(token) for token in tokens
    )
    return rf"(?is)^\s*{body}\s*$"


@lru_cache(maxsize=1 << 16)
def get_name_variants(name: str) -> frozenset[str]:
    """Return the spellings of `name`, and for a video those of its copies in other formats."""
    spellings = _get_spellings(name)
    return spellings | {
        VIDEO_EXTENSION_PATTERN.sub(f".{extension}", spelling)
        for spelling in spellings
        for extension in _VIDEO_EXTENSIONS
    }


@lru_cache(maxsize=1 << 16)
def _get_spellings(name: str) -> frozenset[str]:
    """Return the normalized `name` with and without its directory and its file extension."""
    full_name = normalize_identifier(name).replace("\\", "/")
    names = {full_name, full_name.rpartition("/")[2]}
    stems = {_EXTENSION_PATTERN.sub("", variant) for variant in names}
    return frozenset(map(normalize_identifier, names | stems))


def matches_pattern(pattern: str, name: str) -> bool:
    """Return whether `pattern` matches any variant of `name`."""
    normalized_pattern = normalize_identifier(pattern).replace("\\", "/")
    if "*" not in normalized_pattern:
        return normalized_pattern in get_name_variants(name)
    regex = convert_pattern_to_regex(normalized_pattern)
    return any(re.match(regex, variant) for variant in (*_get_spellings(name), name))


def find_matching_pattern(patterns: Iterable[str], name: str | None) -> str | None:
    """Return the first of `patterns` that matches `name`, or None."""
    if name is None:
        return None
    return next((pattern for pattern in patterns if matches_pattern(pattern, name)), None)
