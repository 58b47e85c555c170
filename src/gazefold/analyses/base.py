"""The interface of an analysis."""

from abc import ABC, abstractmethod
from typing import ClassVar

from gazefold.core.target import TargetKind
from gazefold.report.section import Section


class Analysis[InputT, ResultT](ABC):
    """A computation on a cohort or an evaluation, with its section of the report.

    `run` instantiates every class in the entry point group `gazefold.analyses` without arguments, and
    stores each applicable result under `analyses[name]` in `results.json`.

    Attributes
    ----------
    name : str
        Key of the result.
    input_type : type
        `Cohort`, `Evaluation`, or `CrossValidation` for an analysis that fits the methods again.
    target_kinds : tuple of str, default ("binary",)
        The kinds of `Target` for which the analysis runs.
    order : int, default 100
        Sections are sorted by this value. With a negative one, the section directly follows the verdict.
    """

    name: ClassVar[str]
    input_type: ClassVar[type]
    target_kinds: ClassVar[tuple[TargetKind, ...]] = ("binary",)
    order: ClassVar[int] = 100

    def is_applicable(self, data: InputT) -> bool:
        """Return whether `data` has what the analysis needs."""
        return True

    @abstractmethod
    def compute(self, data: InputT) -> ResultT:
        """Compute the result: a `Result`, or a dictionary of them."""

    @abstractmethod
    def build_section(self, result: ResultT, data: InputT) -> Section:
        """Build the report section that presents `result`."""
