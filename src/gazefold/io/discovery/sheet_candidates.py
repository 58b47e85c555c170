"""Identification of the participant sheet and of the roles of its columns."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gazefold._utils.identifiers import normalize_identifier
from gazefold.core.families import is_family_header
from gazefold.exceptions import InputError
from gazefold.io.numbers import MISSING_MARKERS
from gazefold.io.source_file import SourceFile
from gazefold.io.table import find_closest_table

_MAX_BYTES = 50 << 20
_MAX_GROUPS = 8
_ID_HEADER = r"(.*\b)?(id|code|participant|subject|subj|child|patient|pid)(.*)|.*id"
_LABEL_HEADER = r".*(diagnos|group|class|label|dx|status|condition|cohort|outcome|result|asd|autis).*"
_CASE_VALUE = r"asd|asc|autis\w*( spectrum.*)?|tsa|cases?|patients?"
_CONTROL_VALUE = r"td|tdc|nt|hc|tc|ctrl|ctl|controls?|(neuro)?typical.*|healthy.*|non[ -]?(asd|autis\w*)"
_NOT_CHILD = r"(?!.*\b(parent|mother|father|caregiver|sibling|experimenter|maternal|paternal))"
_ROLE_HEADERS = {
    "site": r"site\b.*|cent(er|re)|lab( id)?|clinic|hospital",
    "visit": r"visit|session|ses|timepoint|time point|wave",
    "age": r"((chronological|participant|child|subject)('s)? )?age\b.*|age(months|years)|âge|alter|edad",
    "sex": _NOT_CHILD + r"((.*\s)?(sex|gender)\b.*|sexe|geschlecht|sexo)",
    "date": r"(?!.*(birth|dob|diagnos))((.*\b)?(date|datum|fecha)\b.*|do[tv]|tested( on)?|test day)",
}


def _matches_pattern(pattern: str, text: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return any(re.fullmatch(pattern, name.replace("_", " ").strip(), re.IGNORECASE) for name in (text, words))


@dataclass
class SheetCandidate:
    """A table that may be the participant sheet."""

    name: str
    # Each row's cell by header, with None for a missing value.
    cells: dict[str, list[str | None]]

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """Non-missing cells by header."""
        return {header: list(filter(None, cells)) for header, cells in self.cells.items()}

    def index_column(self, header: str, id_column: str) -> dict[str, str]:
        """Return a column's first value for each ID."""
        pairs = zip(reversed(self.cells[id_column]), reversed(self.cells[header]), strict=True)
        return {participant_id: cell for participant_id, cell in pairs if participant_id and cell}

    def find_role_columns(self) -> dict[str, str]:
        """Return the first column whose header suggests each optional role, such as `age`."""
        filled_headers = [header for header, cells in reversed(self.columns.items()) if cells]
        return {
            role: header
            for role, pattern in _ROLE_HEADERS.items()
            for header in filled_headers
            if _matches_pattern(pattern, header)
        }

    def find_id_columns(self) -> dict[str, set[str]]:
        """Return the normalized values of each column with enough distinct values to be an ID."""
        keys = {header: set(map(normalize_identifier, cells)) for header, cells in self.columns.items()}
        max_unique_count = max(map(len, keys.values()))
        return {
            header: column_keys
            for header, column_keys in keys.items()
            if len(column_keys) >= max_unique_count / 4
        }

    def list_groups(self, header: str) -> list[str]:
        counts = Counter(self.columns[header]).most_common()
        return list({normalize_identifier(cell): cell for cell, _ in reversed(counts)}.values())[::-1]

    def find_label_columns(self) -> list[str]:
        """Return candidate label columns, ranked by their values and then by their headers."""
        optional = "|".join(_ROLE_HEADERS.values())
        categorical_headers = [
            name
            for name in self.columns
            if len(self.list_groups(name)) <= _MAX_GROUPS
            and not (_matches_pattern(optional, name) or is_family_header(name))
            # One site of a study may have recruited only one class.
            and (
                len(self.list_groups(name)) > 1
                or self.find_case_groups(name)
                or self.find_control_groups(name)
            )
        ]
        return sorted(
            categorical_headers,
            key=lambda header: (
                not self.find_case_groups(header),
                len(self.list_groups(header)) == 1,
                not _matches_pattern(_LABEL_HEADER, header),
                len(self.list_groups(header)),
            ),
        )

    def find_case_groups(self, header: str) -> list[str]:
        pattern = "1|yes|y|true" if _matches_pattern(r"(has |is )?(asd|autis\w*)\??", header) else _CASE_VALUE
        groups = self.list_groups(header)
        # In a column coded 1 and 2, the positive value is ambiguous.
        return [group for group in groups if _matches_pattern(pattern, group)] if "2" not in groups else []

    def find_control_groups(self, header: str) -> list[str]:
        return [group for group in self.list_groups(header) if _matches_pattern(_CONTROL_VALUE, group)]


def is_id_header(header: str) -> bool:
    return _matches_pattern(_ID_HEADER, header)


def read_candidate(directory: Path, name: str) -> SheetCandidate | None:
    try:
        if (directory / name).stat().st_size > _MAX_BYTES:
            return None
        table = find_closest_table(SourceFile(directory / name))
        headers = {
            table.names[index].strip(): index
            for index in sorted(table.column_indices.values())
            if table.names[index].strip()
        }
        if table.separator == " " or len(headers) < 2:
            return None
        rows = table.read_columns({str(index): index for index in headers.values()})
    except InputError:
        return None
    columns = {
        header: [cell if cell and cell.lower() not in MISSING_MARKERS else None for cell in rows[str(index)]]
        for header, index in headers.items()
    }
    return SheetCandidate(name, columns) if rows.height > 1 else None
