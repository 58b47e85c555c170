from pathlib import Path
from typing import Annotated

import typer

import gazefold
from gazefold.cli.options import DeviceOption, SchedulerOption, StudyArgument
lazy from gazefold._utils.formatting import format_interval
lazy from gazefold.persistence.model_card import ModelCard


def train(
    study: StudyArgument,
    method: Annotated[
        str, typer.Option("-m", "--method", metavar="METHOD", help="A method, or NAME:VARIANT.")
    ] = "auto",
    out: Annotated[Path, typer.Option("-o", "--out", metavar="MODEL", help="The model file.")] = Path(
        "model.gazefold"
    ),
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
) -> None:
    """Fit a model on all participants, and save it with its model card."""
    card = ModelCard.model_validate(gazefold.train(study, method, out, device=device, scheduler=scheduler))
    print(f"{card.method} on {card.cohort.participants} participants of {card.study}")
    metric = card.target.primary_metric
    print(f"Cross-validated {card.target.metric_titles[metric]}: {format_interval(card.metrics[metric])}")
    print(*card.verdict, sep="\n  - ")
    print(f"Model: {out.resolve()}")
