"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    console.print(table)
