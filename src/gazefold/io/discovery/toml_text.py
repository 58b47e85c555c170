"""Formatting of a commented study file."""

import json
import re
import textwrap
from typing import NamedTuple

# Comment prefixes: a value that the user must supply, and one that was inferred and needs a check.
FILL_IN, GUESS = "FILL IN", "GUESS"
_COMMENT_WIDTH = 100


class ConfigEntry(NamedTuple):
    """A study file line. If `value` is None, only `comment` is written."""

    key: str
    value: object
    comment: str = ""


# A TOML table header and its entries.
type ProposedTable = tuple[str, list[ConfigEntry]]


def format_study_file(tables: list[ProposedTable], notes: list[str]) -> str:
    introduction = f"Proposed by `gazefold init`. Verify each {GUESS}, then run `gazefold check` on it."
    blocks = ["".join(map(_format_comment, [introduction, *notes]))]
    blocks += [f"{header}\n" + "".join(map(_format_entry, entries)) for header, entries in tables]
    return "\n".join(blocks)


def _format_entry(entry: ConfigEntry) -> str:
    assignment = "" if entry.value is None else f"{entry.key} = {format_toml_value(entry.value)}\n"
    return _format_comment(entry.comment) + assignment


def _format_comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "".join(f"# {line}\n" for line in textwrap.wrap(printable, _COMMENT_WIDTH, break_on_hyphens=False))


def format_toml_value(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(f"{_format_key(key)} = {format_toml_value(item)}" for key, item in value.items())
            + " }"
        )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _format_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else format_toml_value(key)
