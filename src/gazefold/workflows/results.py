"""The return value of `run`, `demo` and `predict`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from gazefold.core.result import Result


@dataclass(frozen=True, repr=False)
class Results[ResultT: Result]:
    """The output of a workflow.

    Attributes
    ----------
    output_directory : pathlib.Path
        Directory that contains the report and tables.
    result : Result
        Typed content of `results.json`.
    predictions : polars.DataFrame
        Content of `predictions.csv`.
    """

    output_directory: Path
    result: ResultT
    predictions: pl.DataFrame

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The content of `results.json` in JSON types."""
        return self.result.to_dict()

    @property
    def report(self) -> Path:
        """The path of the HTML report."""
        return self.output_directory / "report.html"

    def __repr__(self) -> str:
        return f"<Results: {self.predictions.height} predictions, report at {str(self.report)!r}>"

    def _repr_html_(self) -> str:
        return self.result._repr_html_()
