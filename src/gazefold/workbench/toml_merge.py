"""Minimal updates of a TOML document, which keep the comments and the layout of unchanged values."""

import json
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, InlineTable

# A table as `tomllib` parses it. It is not validated, because an invalid study file must stay editable.
type TomlTable = dict[str, Any]


def merge_table(table: Any, old_values: TomlTable, new_values: TomlTable) -> None:
    """Edit `table`, whose content is `old_values`, so that its content is `new_values`."""
    for key in old_values.keys() - new_values.keys():
        del table[key]
    for key, value in new_values.items():
        if key not in old_values or not _merge_item(table[key], old_values[key], value):
            is_root = isinstance(table, tomlkit.TOMLDocument)
            table[key] = (
                _create_block(value) if is_root else _create_inline(value, not isinstance(table, InlineTable))
            )


def _merge_item(item: Any, old_value: Any, new_value: Any) -> bool:
    """Update `item` in place, or return False if it must be replaced."""
    if isinstance(old_value, dict) and isinstance(new_value, dict):
        merge_table(item, old_value, new_value)
    elif isinstance(item, AoT | Array) and isinstance(new_value, list) and new_value:
        _merge_array(item, old_value, new_value)
    else:
        return old_value == new_value
    return True


def _merge_array(array: AoT | Array, old_values: list[Any], new_values: list[Any]) -> None:
    old_keys, new_keys = ([_format_key(value) for value in values] for values in (old_values, new_values))
    create_item = _create_block if isinstance(array, AoT) else _create_inline
    operations = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
    # From the end, so that the indices of the remaining operations stay valid.
    for tag, start, stop, new_start, new_stop in reversed(operations):
        if tag == "equal":
            continue
        paired_count = min(stop - start, new_stop - new_start)
        for index in reversed(range(start + paired_count, stop)):
            del array[index]
        for index, value in enumerate(new_values[new_start:new_stop], start):
            if index >= start + paired_count:
                array.insert(index, create_item(value))
            elif not _merge_item(array[index], old_values[index], value):
                array[index] = create_item(value)


def _format_key(value: Any) -> str:
    """Serialize `value` so that 1 and 1.0, which JavaScript does not distinguish, are equal."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_int=float), sort_keys=True)


def _is_table_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _create_block(value: Any) -> Any:
    """Create a table or an array of tables with headers. Its own tables are inline."""
    if _is_table_list(value):
        tables = tomlkit.aot()
        tables.extend(map(_create_block, value))
        return tables
    if isinstance(value, dict):
        table = tomlkit.table()
        merge_table(table, {}, value)
        return table
    return value


def _create_inline(value: Any, allow_multiline: bool = False) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _create_inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_create_inline, value))
        return array.multiline(allow_multiline and _is_table_list(value))
    return value
