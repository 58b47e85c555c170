"""The inputs of a method's summary, report section and explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from gazefold.core.cohort import Recordings
from gazefold.core.target import BinaryTarget, Target


@dataclass(frozen=True)
class HeldOutPredictions:
    """A method's output for held-out participants, over all folds and repeats.

    Attributes
    ----------
    participants : DataFrame
        `participant`, `label`, `probability` and `spread`, the standard deviation between repeats.
        Another target has its own `column` and `score_columns`.
    samples : DataFrame
        The rows of `Method.predict`, with `repeat` and `fold`.
    explanations : dict of str to DataFrame
        The tables of `Method.explain`, with `repeat` and `fold`.
    timings : DataFrame, optional
        One row per fit: `fit_s`, `predict_s` per test participant, `device`, `repeat` and `fold`.
    target : Target, default BinaryTarget()
    """

    participants: pl.DataFrame
    samples: pl.DataFrame
    explanations: dict[str, pl.DataFrame]
    timings: pl.DataFrame | None = None
    target: Target = field(default_factory=BinaryTarget)


@dataclass(frozen=True)
class SectionContext:
    """Input of `Method.build_section`.

    Attributes
    ----------
    method_name : str
        The method's `label`. Use it as the prefix of plot names, which must be unique in a report.
    class_names : sequence of str
        Display names, by class index.
    target : Target, default BinaryTarget()
    """

    method_name: str
    class_names: Sequence[str]
    target: Target = field(default_factory=BinaryTarget)


@dataclass(frozen=True)
class ExplanationContext:
    """Input of `Method.build_explanation`, for one participant.

    Attributes
    ----------
    explanations : mapping of str to DataFrame
        The tables of `Method.explain`.
    samples : DataFrame
        The rows of `Method.predict`.
    recordings : Recordings
        The participant's data.
    class_names : sequence of str
        Display names, by class index.
    show_faces : bool, default False
        Whether the output may contain photographs of the participant.
    target : Target, default BinaryTarget()
    """

    explanations: Mapping[str, pl.DataFrame]
    samples: pl.DataFrame
    recordings: Recordings
    class_names: Sequence[str]
    show_faces: bool = False
    target: Target = field(default_factory=BinaryTarget)
