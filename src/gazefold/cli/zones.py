"""The `zones` command."""

from typing import Annotated

import typer

import gazefold
from gazefold.cli.options import DEFAULT_OUTPUT_DIRECTORY, OutputDirectoryOption, SeedOption, StudyArgument
from gazefold.cli.terminal import print_table
lazy from gazefold._utils.formatting import format_amount, format_percent, format_window_feature


def zones(
    study: StudyArgument,
    out: OutputDirectoryOption = DEFAULT_OUTPUT_DIRECTORY,
    group: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Analyse only the participants with this label.")
    ] = None,
    as_published: Annotated[
        bool,
        typer.Option("--as-published", help="For comparison with the paper: treat lost samples as gaze."),
    ] = False,
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A numeric column of the sheet to test. May be repeated."),
    ] = None,
    window_ms: Annotated[int, typer.Option(metavar="MS", help="The window length in ms.")] = 1000,
    clusters: Annotated[int, typer.Option(metavar="K", help="The number of zones.")] = 4,
    seed: SeedOption = None,
) -> None:
    """Cluster short windows of gaze into behavioural zones, and write a report."""
    output = gazefold.find_zones(
        study,
        out,
        group=group,
        as_published=as_published,
        covariates=covariate or (),
        window_ms=window_ms,
        clusters=clusters,
        seed=seed,
    )
    result = output.result
    features = ("gaze_dispersion", "fixation_time_ms")
    rows = []
    for zone in result.zones:
        means = zone.mean if zone.zone in result.names else {}
        amounts = [format_amount(means.get(name)) for name in features]
        shares = map(format_percent, (means.get("motion_ratio"), zone.lost_share))
        rows.append([zone.zone, f"{zone.windows:,}", *amounts, *shares])
    print(result.cohort.name)
    feature_titles = [format_window_feature(name, result.position_unit) for name in features]
    print_table(["Zone", "Windows", *feature_titles, "Moving", "Samples lost"], rows)
    for name, reason in result.excluded_features.items():
        print(f"Not clustered on {name}: {reason}.")
    if as_published:
        print("As published, lost samples count as gaze, so a zone can consist of tracking loss.")
    print(f"Report: {output.report.resolve()}")
