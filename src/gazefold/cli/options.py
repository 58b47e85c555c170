"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", help="A study.toml, or its directory.")]
OutputDirectoryOption = Annotated[
    Path, typer.Option("-o", "--out", metavar="DIR", help="The output directory.")
]
MethodsOption = Annotated[
    list[str] | None,
    typer.Option(
        "-m",
        "--method",
        metavar="METHOD",
        help="A method's name, NAME:VARIANT, or all. May be repeated. Default: auto.",
    ),
]
SeedOption = Annotated[
    int | None, typer.Option(metavar="N", help="The random seed, in place of the study's.")
]
DeviceOption = Annotated[
    str, typer.Option(metavar="D", help="Where neural networks run: auto, cpu, cuda, cuda:N or mps.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Train on the cluster of this Dask scheduler.")
]

DEFAULT_OUTPUT_DIRECTORY = Path("results")
