"""The `workbench` command."""

from pathlib import Path
from typing import Annotated

import typer

import gazefold


def workbench(
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIRECTORY]", help="A study's directory. Default: choose one, or the demo."),
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", help="0 selects a free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the link in the default browser.")] = True,
) -> None:
    """Set up a study, replay its gaze, draw AOIs and run analyses, in a browser."""
    gazefold.open_workbench(directory, port=port, browser=browser)
