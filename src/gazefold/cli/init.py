"""The `gazefold init` command."""

from pathlib import Path
from typing import Annotated

import typer

import gazefold


def init(
    directory: Annotated[
        Path,
        typer.Argument(metavar="DIRECTORY", help="Directory with the exports and the participant sheet."),
    ] = Path(),
) -> None:
    """Scan a directory and write its study.toml."""
    proposal = gazefold.init(directory)
    print(*proposal.findings, sep="\n")
    next_step = "Next" if proposal.is_complete else "Fill in what is marked, then run"
    print(f'\nWrote {proposal.path}.\n{next_step}: gazefold check "{proposal.path}"')
