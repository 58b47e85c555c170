"""The `convert` command."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import gazefold
from gazefold.exceptions import InputError
lazy from gazefold._utils.formatting import format_plural


def _make_table_option(contents: str) -> Any:
    return typer.Option(metavar="OUT", help=f"Write the {contents} to this .csv or .parquet file.")


def convert(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="One export, a directory of exports, or a study file.")
    ],
    samples: Annotated[Path | None, _make_table_option("gaze samples")] = None,
    fixations: Annotated[Path | None, _make_table_option("fixations")] = None,
    saccades: Annotated[Path | None, _make_table_option("saccades")] = None,
    trials: Annotated[Path | None, _make_table_option("trials and their quality")] = None,
    messages: Annotated[Path | None, _make_table_option("messages and events")] = None,
    aois: Annotated[Path | None, _make_table_option("measures by trial and AOI")] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw scanpath images into this directory.")
    ] = None,
    screen: Annotated[
        str | None, typer.Option(metavar="1920x1080", help="The screen's resolution in pixels.")
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The source of the fixations: auto, adaptive, ivt, idt or vendor."),
    ] = None,
) -> None:
    """Write one export or a whole study as plain tables."""
    table_paths = {
        "samples": samples,
        "fixations": fixations,
        "saccades": saccades,
        "trials": trials,
        "messages": messages,
    }
    screen_size = _parse_screen_size(screen) if screen else None
    result = gazefold.convert(
        source, **table_paths, screen=screen_size, aois=aois, images=images, detector=detector
    )
    for name, table in result.get_tables().items():
        if name in table_paths:
            path = table_paths[name]
            status = f"written to {path}" if path else f"(--{name} OUT writes them)"
            print(format_plural(table.height, name.removesuffix("s")), status)
    if aois and result.trials is not None and "aois" in result.trials:
        print(f"Measures by trial and AOI written to {aois}")
    if images:
        print(f"Scanpath images written to {images}; images.csv there lists them")
    exclusion_counts: Counter[tuple[str, str]] = Counter()
    for exclusion in result.exclusions:
        exclusion_counts[exclusion.unit, exclusion.reason] += exclusion.count
    for (unit, reason), count in exclusion_counts.items():
        print(f"Excluded {format_plural(count, unit)}: {reason}")
    for note in result.notes:
        print(note)


def _parse_screen_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×,]\s*(\d+)\s*", text)):
        raise InputError(f'--screen is "{text}"; expected WIDTHxHEIGHT in px, such as 1920x1080.')
    return int(match[1]), int(match[2])
