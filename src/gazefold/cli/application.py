"""The subcommands and global options. Subcommands import their dependencies lazily, so `--help` is fast."""

import typer

from gazefold import __version__
from gazefold.cli import analyze, cache, check, convert, init, predict, run, serve, train, workbench, zones

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.demo,
    workbench.workbench,
    init.init,
    check.check,
    convert.convert,
    analyze.analyze,
    run.run,
    run.audit,
    zones.zones,
    train.train,
    predict.predict,
    serve.serve,
    cache.cache,
):
    app.command()(command)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """How well does gaze separate the groups in children the model never saw?

    Research software: it never diagnoses.
    """
