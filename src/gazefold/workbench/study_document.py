"""Validated, atomic edits of the study file, with detection of concurrent changes."""

import copy
import json
import shutil
import threading
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import tomlkit
from pydantic import BaseModel, Field, ValidationError

from gazefold._utils.staging import write_atomically
from gazefold._utils.text import decode_text, read_bytes
from gazefold.config.base import format_validation_error
from gazefold.config.study import Study
from gazefold.exceptions import InputError
from gazefold.workbench.toml_merge import TomlTable, merge_table

type KeyPath = list[str | int]

_MAX_QUOTED_LENGTH = 80


class Edit(BaseModel):
    """Replace the value `expected` at `path` with `value`. None stands for an absent key."""

    path: KeyPath = Field(min_length=1)
    value: Any = None
    expected: Any = None


class SettingError(TypedDict):
    path: KeyPath
    message: str


class EditError(InputError):
    """Edits were refused, because they are invalid or because the file has changed."""

    def __init__(self, errors: list[SettingError], *, is_conflict: bool = False) -> None:
        super().__init__(" ".join(error["message"] for error in errors))
        self.errors, self.is_conflict = errors, is_conflict


class StudyDocument:
    """The study file at `path`. Every call reads the file again, because an editor may have changed it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()

    def read_values(self) -> TomlTable:
        return self._parse_text(decode_text(read_bytes(self.path)))

    def apply_edits(self, edits: Sequence[Edit]) -> TomlTable:
        """Write all of `edits` or none, and return the new values. Other keys may have changed meanwhile."""
        with self._lock:
            content = read_bytes(self.path)
            text = decode_text(content)
            old_values = self._parse_text(text)
            _require_expected_values(old_values, edits)
            new_values = compute_edited_values(old_values, edits)
            if new_values == old_values:
                return old_values
            document = tomlkit.parse(text.replace("\r\n", "\n"))
            merge_table(document, old_values, new_values)
            new_text = document.as_string()
            if self._parse_text(new_text) != new_values:
                raise InputError(f"The layout of {self.path} prevents this edit. Make it in a text editor.")
            self._write_text(new_text, "\r\n" if "\r\n" in text else "\n", content)
            return new_values

    def _parse_text(self, text: str) -> TomlTable:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self.path} is not a valid study file: {error}.") from None

    def _write_text(self, text: str, newline: str, expected_content: bytes) -> None:
        target = self.path.resolve()
        with write_atomically(target) as staged_path:
            staged_path.write_text(text, encoding="utf-8", newline=newline)
            shutil.copymode(target, staged_path)
            if read_bytes(target) != expected_content:
                message = f"Another program changed {self.path.name} while it was being saved."
                raise EditError([{"path": [], "message": message}], is_conflict=True)


def compute_edited_values(values: TomlTable, edits: Sequence[Edit]) -> TomlTable:
    """Apply `edits` to a copy of `values`. Errors that `values` already has do not block other edits."""
    new_values = copy.deepcopy(values)
    for edit in edits:
        if edit.value is None and _get_value(new_values, edit.path) is None:
            continue
        table: Any = new_values
        for key in edit.path[:-1]:
            table = table[int(key)] if isinstance(table, list) else table.setdefault(key, {})
        if edit.value is None:
            del table[edit.path[-1]]
        else:
            table[edit.path[-1]] = edit.value
    old_errors = list_setting_errors(values)
    if new_errors := [error for error in list_setting_errors(new_values) if error not in old_errors]:
        raise EditError(new_errors)
    return new_values


def list_setting_errors(values: TomlTable) -> list[SettingError]:
    try:
        Study.model_validate(values)
    except ValidationError as error:
        return [
            {"path": list(item["loc"]), "message": format_validation_error(item)} for item in error.errors()
        ]
    return []


def _get_value(values: Any, path: KeyPath) -> Any:
    try:
        for key in path:
            values = values[key]
    except LookupError, TypeError:
        return None
    return values


def _require_expected_values(values: TomlTable, edits: Sequence[Edit]) -> None:
    errors: list[SettingError] = []
    for edit in edits:
        table_path = edit.path[:-1]
        is_table_missing = int in map(type, table_path) and _get_value(values, table_path) is None
        if (current := _get_value(values, edit.path)) not in (edit.expected, edit.value) or is_table_missing:
            quoted = "not set" if current is None else json.dumps(current, ensure_ascii=False, default=str)
            detail = f", and is now {quoted}" if len(quoted) <= _MAX_QUOTED_LENGTH else ""
            message = f"Not saved: {edit.path[-1]} was changed in an editor or another tab{detail}."
            errors.append({"path": edit.path, "message": message})
    if errors:
        raise EditError(errors, is_conflict=True)
