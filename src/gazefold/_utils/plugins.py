"""Lookup of the entry points through which methods, readers and analyses register."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points


@cache
def find_entry_points(group: str) -> dict[str, EntryPoint]:
    """Map names to unloaded entry points. gazefold's come first, and no plugin can replace them."""
    entry_points_by_name: dict[str, EntryPoint] = {}
    for entry_point in sorted(entry_points(group=group), key=lambda item: not is_builtin(item.module)):
        entry_points_by_name.setdefault(entry_point.name, entry_point)
    return entry_points_by_name


def is_builtin(module_name: str) -> bool:
    return module_name.startswith("gazefold.")
