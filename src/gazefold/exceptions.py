"""Errors that the user can correct. The command prints them without a traceback and exits with status 2."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path


class InputError(Exception):
    """Invalid input. The message names the cause and, where they apply, the file and the row."""


class MissingDependencyError(InputError):
    """An optional dependency or a pretrained checkpoint is not available on this computer."""


def make_row_error(path: Path, row_number: int, cause: str) -> InputError:
    return InputError(f"{path}, row {row_number}: {cause}")


def format_quoted_list(values: Iterable[object], max_count: int = 8, conjunction: str = "or") -> str:
    """Format values as `"a", "b" or "c"`, with a count in place of those after `max_count`."""
    items = [f'"{value}"' for value in values]
    if len(items) > max_count:
        items = [*items[:max_count], f"{len(items) - max_count} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_suggestion(value: str, valid_values: Iterable[str]) -> str:
    """Suggest the closest valid value, or return an empty string if none is close."""
    matches = get_close_matches(value, list(valid_values), n=1)
    return f' Did you mean "{matches[0]}"?' if matches else ""


def require_extra(extra: str, *modules: str) -> None:
    """Raise an error with the install command if any module is missing. No module is imported."""
    if missing_modules := [module for module in modules if find_spec(module) is None]:
        names = format_quoted_list(missing_modules, conjunction="and")
        raise MissingDependencyError(
            f'This needs {names}, from gazefold\'s "{extra}" extra. '
            f'In the gazefold directory, run: pip install ".[{extra}]"'
        )
