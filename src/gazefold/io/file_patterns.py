"""Matching of `files` patterns, with capture of identifiers from paths."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold._utils.manifest import Manifest
from gazefold.config.study import Study
from gazefold.exceptions import InputError, format_quoted_list

CAPTURES = ("participant", "visit", "stimulus", "trial", "site")
_TOKEN = re.compile(r"(\{\w*\}|\*\*/|\*+|\?)")
_WILDCARDS = {"**/": "(?:.*/)?", "?": "[^/]"}


@dataclass(frozen=True)
class MatchedFile:
    path: Path
    captured: Mapping[str, str] = field(default_factory=dict)
    # Overrides the file stem as the fallback participant ID.
    name: str | None = None


def find_files(study: Study, pattern: str, skip: Sequence[str] = ()) -> list[MatchedFile]:
    """Return the files that match `pattern`, ignoring case, in natural order."""
    text = Path(pattern.replace("\\", "/")).expanduser().as_posix()
    tokens = _TOKEN.split(text)
    literal_prefix, _, tokens[0] = tokens[0].rpartition("/")
    root = study.resolve_path(literal_prefix + "/" if "/" in text[: len(literal_prefix) + 1] else "")
    wildcard = "".join(_convert_to_glob(token, index % 2 == 1) for index, token in enumerate(tokens))
    matcher = compile_file_pattern("".join(tokens))
    # A pattern without wildcards may name a sheet, which can also contain measures.
    sheets = study.participants.list_sheets() if study.participants and tokens[1:] else []
    reserved_paths = {study.path, *(study.resolve_path(sheet.file) for sheet, _ in sheets)}
    names = (Path(name).as_posix() for name in glob.glob(wildcard, root_dir=root, recursive=True))  # noqa: PTH207
    skip_matchers = [compile_file_pattern(skip_pattern.replace("\\", "/")) for skip_pattern in skip]
    matched_files = []
    for name in sorted(set(names), key=get_natural_sort_key):
        path, match = root / name, matcher.fullmatch(name)
        is_office_lock = path.name.startswith("~$")
        if any(
            skip_pattern.fullmatch(f"{literal_prefix}/{name}" if literal_prefix else name)
            for skip_pattern in skip_matchers
        ):
            continue
        if match and path.is_file() and not is_office_lock and path not in reserved_paths:
            matched_files.append(MatchedFile(path, match.groupdict()))
    if not matched_files:
        raise InputError(f'{study.path}: files = "{pattern}" matches no file in {root.resolve()}.')
    # A pattern that matches only gazefold's output names it on purpose, such as the tables of `convert`.
    output_paths = find_output_files(file.path for file in matched_files)
    return [file for file in matched_files if file.path not in output_paths] or matched_files


def find_output_files(paths: Iterable[Path]) -> set[Path]:
    """Return those of `paths` that the manifest of an enclosing directory lists as written by gazefold."""

    @cache
    def list_outputs(directory: Path) -> frozenset[Path]:
        inherited = list_outputs(directory.parent) if directory.parent != directory else frozenset()
        return inherited | {directory / name for name in Manifest.read(directory).records}

    return {path for path in paths if path.absolute() in list_outputs(path.absolute().parent)}


def compile_file_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a `files` pattern to a regular expression with a named group for each capture."""
    parts, captured_names = [], set()
    for index, token in enumerate(_TOKEN.split(pattern)):
        if index % 2 == 0:
            parts.append(re.escape(token))
        elif token.startswith("{"):
            name = token[1:-1]
            if name not in CAPTURES:
                allowed = format_quoted_list(f"{{{capture}}}" for capture in CAPTURES)
                raise InputError(f'files = "{pattern}" has {token}; a pattern may capture {allowed}.')
            parts.append(f"(?P={name})" if name in captured_names else f"(?P<{name}>[^/]+?)")
            captured_names.add(name)
        else:
            parts.append(_WILDCARDS.get(token, "[^/]*"))
    return re.compile("".join(parts), re.IGNORECASE)


def _convert_to_glob(token: str, is_wildcard: bool) -> str:
    if is_wildcard:
        return "?*" if token.startswith("{") else token
    return "".join(
        f"[{character.lower()}{character.upper()}]"
        if character.isascii() and character.isalpha()
        else glob.escape(character)
        for character in token
    )
