"""Progress bars on standard error, shown only on a terminal."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sized

from rich import progress
from rich.console import Console

# If this variable is set, progress is printed for a parent process: its value, followed by JSON.
PROGRESS_PREFIX_VARIABLE = "GAZEFOLD_PROGRESS_PREFIX"

_console = Console(stderr=True)


def track_progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a progress bar with the remaining time. Bars can be nested."""
    if not _console.quiet and (prefix := os.environ.get(PROGRESS_PREFIX_VARIABLE)):
        total = total or (len(items) if isinstance(items, Sized) else None)
        state = {"description": description, "total": total}
        print(prefix + json.dumps(state | {"completed": 0}), file=sys.stderr, flush=True)
        for count, item in enumerate(items, start=1):
            yield item
            print(prefix + json.dumps(state | {"completed": count}), file=sys.stderr, flush=True)
        return
    if _console.quiet or not _console.is_terminal:
        yield from items
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=_console, transient=True, speed_estimate_period=3600) as bar:
        yield from bar.track(items, total=total, description=description)


def hide_progress() -> None:
    """Disable progress bars in a worker process, where they would overwrite those of the parent."""
    _console.quiet = True
