"""The `cache` command."""

from typing import Annotated

import typer

lazy from gazefold._utils.cache import get_cache
lazy from gazefold.workflows.cache import clear_cache, compute_cache_size


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete every cache entry.")] = False) -> None:
    """Show the location and size of the cache, or clear it."""
    if clear:
        clear_cache()
    print(f"{get_cache().directory} holds {compute_cache_size() / 1e6:,.0f} MB.")
