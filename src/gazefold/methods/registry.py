"""Lookup of methods by name, through the `gazefold.methods` entry point group."""

from collections.abc import Mapping
from typing import Any

from gazefold._utils.plugins import find_entry_points, is_builtin
from gazefold.core.cohort import Recordings
from gazefold.exceptions import InputError, format_quoted_list, format_suggestion
from gazefold.methods.base import Method

_ENTRY_POINT_GROUP = "gazefold.methods"


def list_method_names() -> list[str]:
    """List the registered methods: the built-in ones by their `order`, then those of other packages."""
    entry_points = find_entry_points(_ENTRY_POINT_GROUP)
    builtin_names = [name for name, entry_point in entry_points.items() if is_builtin(entry_point.module)]
    builtin_names.sort(key=lambda name: entry_points[name].load().order)
    return builtin_names + [name for name in entry_points if name not in builtin_names]


def create_method(label: str, settings: Mapping[str, Mapping[str, Any]] = {}, device: str = "auto") -> Method:
    """Instantiate a registered method.

    Parameters
    ----------
    label : str
        "name" or "name:variant", case-insensitive.
    settings : mapping, default empty
        The study's `[methods]` table: settings by method name.
    device : str, default "auto"
        PyTorch device.

    Returns
    -------
    Method
        The configured method.
    """
    name, _, variant = label.strip().lower().partition(":")
    entry_points = find_entry_points(_ENTRY_POINT_GROUP)
    if name not in entry_points:
        expected = format_quoted_list(list_method_names(), 20)
        raise InputError(
            f'Unknown method "{name}"; expected {expected}.{format_suggestion(name, entry_points)}'
        )
    return entry_points[name].load()(variant or None, settings.get(name, {}), device)


def resolve_auto_name(recordings: Recordings) -> str:
    """Return "auto", or the label of the built-in method that replaces it for data without gaze."""
    if create_method("auto").lacks(recordings):
        for name, entry_point in find_entry_points(_ENTRY_POINT_GROUP).items():
            if is_builtin(entry_point.module) and (
                variant := entry_point.load().get_auto_variant(recordings)
            ):
                return f"{name}:{variant}"
    return "auto"
