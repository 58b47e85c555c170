"""The `cache` command."""

import shutil

from gazefold._utils.cache import get_cache


def compute_cache_size() -> int:
    """Return the total size of gazefold's cache entries, in bytes."""
    return sum(path.stat().st_size for entry in get_cache().list_entries() for path in entry.iterdir())


def clear_cache() -> None:
    """Delete gazefold's cache entries.

    Other files in the cache directory are kept. Do not call this while a run is using the cache.
    """
    for entry in get_cache().list_entries():
        shutil.rmtree(entry)
